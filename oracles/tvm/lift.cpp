#include "oracles/tvm/lift.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <utility>

#include "oracles/tvm/nodes.h"

namespace loopsmith::tvm {
namespace {

// By node class, or by intrinsic. TVM's `and` and `or` evaluate both sides.
std::optional<Op> binary_operator(std::string_view name) {
    static const absl::flat_hash_map<std::string_view, Op> operators = {{"Add", Op::Add},
                                                                        {"Sub", Op::Sub},
                                                                        {"Mul", Op::Mul},
                                                                        {"Div", Op::DivTrunc},
                                                                        {"Mod", Op::ModTrunc},
                                                                        {"FloorDiv", Op::Div},
                                                                        {"FloorMod", Op::Mod},
                                                                        {"Min", Op::Min},
                                                                        {"Max", Op::Max},
                                                                        {"EQ", Op::Eq},
                                                                        {"NE", Op::Ne},
                                                                        {"LT", Op::Lt},
                                                                        {"LE", Op::Le},
                                                                        {"GT", Op::Gt},
                                                                        {"GE", Op::Ge},
                                                                        {"And", Op::BitAnd},
                                                                        {"Or", Op::BitOr},
                                                                        {"BitwiseAnd", Op::BitAnd},
                                                                        {"BitwiseOr", Op::BitOr},
                                                                        {"BitwiseXor", Op::BitXor},
                                                                        {"LShift", Op::ShiftLeft},
                                                                        {"RShift", Op::ShiftRight},
                                                                        {"bitwise_and", Op::BitAnd},
                                                                        {"bitwise_or", Op::BitOr},
                                                                        {"bitwise_xor", Op::BitXor},
                                                                        {"shift_left", Op::ShiftLeft},
                                                                        {"shift_right", Op::ShiftRight}};
    const auto found = operators.find(name);
    return found == operators.end() ? std::nullopt : std::optional(found->second);
}

Type known_type(const Value& node) {
    if (const auto type = type_of(node)) return *type;
    throw Unliftable(fmt::format("the type of a {}", node.kind()));
}

std::string intrinsic_of(const Value& call) {
    const std::string name = call["op"].kind() == "Op" ? call["op"]["name"].text() : "a function";
    return name.substr(name.rfind('.') + 1);
}

// `cache_index` gives its buffers one stride, whatever their rank. The passes take those for dense.
std::span<const Value> strides_of(const Value& buffer) {
    const Value layout = layout_of(buffer);
    const auto strides = layout["strides"].items();
    return strides.size() == layout["shape"].items().size() ? strides : std::span<const Value>();
}

// A condition takes a whole byte.
int bytes_in_memory(Scalar type) { return (bits(type) + 7) / 8; }

Expr widened(Expr value, int lanes) {
    if (value->type.lanes == lanes) return value;
    const Type type(value->type.scalar, lanes);
    return make_expr(Op::Broadcast, type, {std::move(value)});
}

Expr retyped(Expr value, Scalar type) { return value->type.scalar == type ? value : cast(type, std::move(value)); }

Expr ramp(const Expr& base, int lanes) {
    return make_expr(Op::Ramp, {base->type.scalar, lanes}, {base, literal(1, base->type.scalar)});
}

// Address arithmetic, over operands of any width and lanes.
Expr address(Op op, const Expr& left, const Expr& right) {
    const int lanes = std::max(left->type.lanes, right->type.lanes);
    return binary(op, widened(retyped(left, Scalar::I64), lanes), widened(retyped(right, Scalar::I64), lanes));
}

Expr checked_binary(Op op, Expr left, Expr right) {
    if (left->type != right->type) throw Unliftable("operands of different types");
    if (is_float(left->type.scalar)) {
        if (op == Op::Div || op == Op::Mod || op == Op::ModTrunc) throw Unliftable("a rounding division of floats");
        if (op == Op::DivTrunc) op = Op::Div;
    }
    return binary(op, std::move(left), std::move(right));
}

class Lifter {
public:
    Kernel lift(const Value& function, const Program& program) {
        const std::vector<Value> parameters = parameters_of(function);
        auto parameter = parameters.begin();
        for (const Size& size : program.sizes) {
            taken_.insert(size.name);
            define(*parameter, retyped(variable(size.name), known_type(*parameter).scalar));
            ++parameter;
        }
        for (const Role role : {Role::Input, Role::Output}) {
            for (const Tensor& tensor : program.tensors) {
                if (tensor.role != role) continue;
                taken_.insert(tensor.name);
                add_storage(*parameter++, {.name = tensor.name, .type = tensor.type});
            }
        }
        return {.body = scope(function["body"])};
    }

private:
    struct Storage {
        std::string name;
        Scalar type;
        Value dense;  // the buffer whose dimensions it has, or None if it is flat
        std::vector<Expr> shape;
        Body* home = nullptr;  // where it is allocated; null for a parameter
        std::vector<std::pair<Scalar, std::string>> twins;
    };

    // What one of TVM's variables stands for.
    struct Meaning {
        const void* variable;
        Expr value;
        Storage* storage = nullptr;
    };

    struct Access {
        std::string buffer;
        std::vector<Expr> indices;
    };

    std::string fresh(std::string name) {
        if (taken_.contains(name)) name = fmt::format("{}.{}", name, taken_.size());
        taken_.insert(name);
        return name;
    }

    void define(const Value& variable, Expr value) { meanings_.push_back({variable.identity(), std::move(value)}); }

    std::string declare(const Value& declared) {
        std::string name = fresh(declared["name"].text());
        define(declared, variable(name, known_type(declared)));
        return name;
    }

    // TVM's code generator will complain of a variable that is out of scope.
    const Meaning& meaning(const Value& variable) const {
        const auto found = std::find_if(meanings_.rbegin(), meanings_.rend(),
                                        [&](const Meaning& known) { return known.variable == variable.identity(); });
        if (found == meanings_.rend()) throw Unliftable("a variable that is not defined");
        return *found;
    }

    Storage& storage_behind(const Value& buffer) const {
        Storage* storage = meaning(storage_of(buffer)).storage;
        if (storage == nullptr) throw Unliftable("a buffer over a computed address");
        return *storage;
    }

    std::vector<Expr> expressions(std::span<const Value> nodes) {
        std::vector<Expr> lifted;
        lifted.reserve(nodes.size());
        for (const Value& node : nodes) lifted.push_back(expression(node));
        return lifted;
    }

    static bool is_dense(const Value& buffer) { return strides_of(buffer).empty() && known_type(buffer).lanes == 1; }

    void add_storage(const Value& buffer, Storage storage) {
        if (is_dense(buffer)) storage.dense = buffer;
        meanings_.push_back({storage_of(buffer).identity(), {}, &storages_.emplace_back(std::move(storage))});
    }

    void allocate(const Value& buffer, Body& out) {
        const Type type = known_type(buffer);
        std::vector<Expr> shape = expressions(layout_of(buffer)["shape"].items());
        if (!is_dense(buffer)) {
            const std::vector<Expr> strides = expressions(strides_of(buffer));
            if (!strides.empty()) shape = {shape.front(), strides.front()};
            Expr elements = literal(type.lanes);
            for (const Expr& extent : shape) elements = address(Op::Mul, elements, extent);
            shape = {elements};
        }
        const std::string name = fresh(buffer["name"].text());
        out.emplace_back(Allocate{name, type.scalar, shape});
        add_storage(buffer, {.name = name, .type = type.scalar, .shape = std::move(shape), .home = &out});
    }

    // TVM reuses an allocation for elements of another type. Correct code never reads one as the other, so each type
    // gets an array of its own, of the same size in bytes.
    std::string array_for(Storage& storage, Scalar type) {
        if (type == storage.type) return storage.name;
        for (const auto& [twin_type, name] : storage.twins) {
            if (twin_type == type) return name;
        }
        if (storage.home == nullptr) throw Unliftable("a buffer viewed as another type");
        Expr size = literal(bytes_in_memory(storage.type));
        for (const Expr& extent : storage.shape) size = address(Op::Mul, size, extent);
        std::string name = fresh(storage.name);
        storage.home->emplace_back(Allocate{name, type, {address(Op::Div, size, literal(bytes_in_memory(type)))}});
        storage.twins.emplace_back(type, name);
        return name;
    }

    Access access(const Value& buffer, std::span<const Value> positions) {
        Storage& storage = storage_behind(buffer);
        std::vector<Expr> indices = expressions(positions);
        if (buffer.same_as(storage.dense)) return {storage.name, std::move(indices)};

        const Value layout = layout_of(buffer);
        const auto shape = layout["shape"].items();
        const auto strides = strides_of(buffer);
        if (shape.size() != indices.size()) throw Unliftable("an access of the wrong rank");
        Expr offset;
        for (std::size_t axis = 0; axis < indices.size(); ++axis) {
            Expr term = indices[axis];
            if (!strides.empty()) {
                term = address(Op::Mul, term, expression(strides[axis]));
            } else if (offset) {
                offset = address(Op::Mul, offset, expression(shape[axis]));
            }
            offset = offset ? address(Op::Add, offset, term) : term;
        }
        if (!offset) offset = literal(0);
        if (constant_of(layout["elem_offset"]) != 0)
            offset = address(Op::Add, offset, expression(layout["elem_offset"]));

        const Type element = known_type(buffer);
        if (element.lanes > 1) {
            if (offset->type.lanes > 1) throw Unliftable("a vector of vectors");
            offset = ramp(address(Op::Mul, offset, literal(element.lanes)), element.lanes);
        }
        return {array_for(storage, element.scalar), {offset}};
    }

    Expr load(Type type, const Value& buffer, std::span<const Value> positions, const Value& mask) {
        auto [name, indices] = access(buffer, positions);
        if (mask.is_none()) return read(std::move(name), type, std::move(indices));
        indices.push_back(expression(mask));
        return make_expr(Op::MaskedRead, type, std::move(indices), std::move(name));
    }

    void store(const Value& buffer, const Value& value, std::span<const Value> positions, const Value& mask,
               Body& out) {
        auto [name, indices] = access(buffer, positions);
        Expr stored = expression(value);
        if (stored->type.scalar != known_type(buffer).scalar) throw Unliftable("a store of another type");
        out.emplace_back(
            Store{std::move(name), std::move(indices), std::move(stored), mask.is_none() ? Expr() : expression(mask)});
    }

    static Value predicate_of(const Value& access) { return access.has("predicate") ? access["predicate"] : Value(); }

    Expr choice(Op op, Type type, const Value& condition, const Value& chosen, const Value& otherwise) {
        Expr result = make_expr(
            op, type, {widened(expression(condition), type.lanes), expression(chosen), expression(otherwise)});
        if (result[1]->type != type || result[2]->type != type) throw Unliftable("arms of different types");
        return result;
    }

    Expr intrinsic(const Value& call) {
        const std::string name = intrinsic_of(call);
        const auto operands = call["args"].items();
        const Type type = known_type(call);
        if (name == "likely") return expression(operands[0]);
        if (name == "if_then_else") return choice(Op::If, type, operands[0], operands[1], operands[2]);
        if (name == "fabs") return unary(Op::Abs, expression(operands[0]));
        if (name == "masked_load")
            return load(type, operands[0], operands.subspan(1, operands.size() - 2), operands.back());
        if (name == "get_active_lane_mask") {
            return address(Op::Lt, ramp(expression(operands[0]), type.lanes), expression(operands[1]));
        }
        if (const auto op = binary_operator(name)) {
            return checked_binary(*op, expression(operands[0]), expression(operands[1]));
        }
        throw Unliftable("a call of " + name);
    }

    Expr expression(const Value& node) {
        const std::string_view kind = node.kind();
        if (kind == "Var" || kind == "SizeVar") {
            if (const Expr& value = meaning(node).value) return value;
            throw Unliftable("an address as a value");
        }
        if (const auto op = binary_operator(kind)) {
            return checked_binary(*op, expression(node["a"]), expression(node["b"]));
        }
        if (kind == "Call") return intrinsic(node);
        const Type type = known_type(node);
        if (const auto value = constant_of(node)) return constant(type.scalar, *value);
        if (kind == "TensorLoad" || kind == "BufferLoad") {
            return load(type, buffer_of(node), node["indices"].items(), predicate_of(node));
        }
        if (kind == "FloatImm") {
            const double value = node["value"].real();
            return constant(type.scalar, float_cell(type.scalar == Scalar::F32 ? static_cast<float>(value) : value));
        }
        if (kind == "Cast") {
            const Expr value = expression(node["value"]);
            if (type.scalar != Scalar::Bool) return retyped(value, type.scalar);
            return binary(Op::Ne, value, widened(constant(value->type.scalar, 0), type.lanes));
        }
        if (kind == "Not") return unary(Op::Not, expression(node["a"]));
        if (kind == "Select")
            return choice(Op::Select, type, node["condition"], node["true_value"], node["false_value"]);
        if (kind == "Broadcast") return widened(expression(node["value"]), type.lanes);
        if (kind == "Ramp") return make_expr(Op::Ramp, type, {expression(node["base"]), expression(node["stride"])});
        if (kind == "Shuffle") {
            std::vector<Expr> operands = expressions(node["vectors"].items());
            std::ranges::move(expressions(node["indices"].items()), std::back_inserter(operands));
            return make_expr(Op::Shuffle, type, std::move(operands));
        }
        if (kind == "Let") {
            Expr value = expression(node["value"]);
            std::string name = declare(node["var"]);
            Expr body = expression(node["body"]);
            meanings_.pop_back();
            return make_expr(Op::Let, type, {std::move(value), std::move(body)}, std::move(name));
        }
        throw Unliftable(fmt::format("a {}", kind));
    }

    // Whatever `fill` defines lasts to the end of the body.
    Body scope(FunctionRef<void(Body&)> fill) {
        const std::size_t outer = meanings_.size();
        Body body;
        fill(body);
        meanings_.resize(outer);
        return body;
    }

    Body scope(const Value& node) {
        return node.is_none() ? Body() : scope([&](Body& body) { statement(node, body); });
    }

    void bind(const Value& declared, Expr value, Body& out) {
        value = retyped(std::move(value), known_type(declared).scalar);
        out.emplace_back(Let{declare(declared), std::move(value)});
    }

    void loop(const Value& node, Body& out) {
        // The last is for virtual threads, which become a serial loop or its copies.
        constexpr LoopKind kinds[] = {LoopKind::Serial, LoopKind::Parallel, LoopKind::Vectorized, LoopKind::Unrolled,
                                      LoopKind::Serial};
        const auto kind = static_cast<std::size_t>(node["kind"].integer());
        if (kind >= std::size(kinds)) throw Unliftable("a loop of an unknown kind");
        if (!node["step"].is_none() && constant_of(node["step"]) != 1) throw Unliftable("a loop with a step");
        // TVM refuses these only in its code generator, and its passes share temps between the inner threads.
        if (kind == ParallelFor && in_parallel_) throw Unliftable("nested parallel loops");
        const bool outside = std::exchange(in_parallel_, in_parallel_ || kind == ParallelFor);
        const Scalar type = known_type(node["loop_var"]).scalar;
        For lifted{.min = retyped(expression(node["min"]), type),
                   .extent = retyped(expression(node["extent"]), type),
                   .kind = kinds[kind]};
        lifted.body = scope([&](Body& body) {
            lifted.variable = declare(node["loop_var"]);
            statement(node["body"], body);
        });
        in_parallel_ = outside;
        out.emplace_back(std::move(lifted));
    }

    // A block's init runs where each reduce iterator is at the start of its domain.
    void block(const Value& realized, Body& out) {
        const Value node = realized["block"];
        if (!node["match_buffers"].items().empty()) throw Unliftable("a matched buffer");
        const std::vector<Expr> bindings = expressions(realized["iter_values"].items());
        Expr is_first = boolean(true);
        auto binding = bindings.begin();
        for (const Value& iterator : node["iter_vars"].items()) {
            bind(iterator["var"], *binding++, out);
            if (iterator["iter_type"].integer() != ReduceIter) continue;
            is_first = binary(Op::BitAnd, is_first,
                              address(Op::Eq, expression(iterator["var"]), expression(iterator["dom"]["min"])));
        }
        for (const Value& buffer : node["alloc_buffers"].items()) allocate(buffer, out);
        if (!node["init"].is_none()) out.emplace_back(IfThen{is_first, scope(node["init"])});
        statement(node["body"], out);
    }

    // In 0.27 the statement names what the view is of. Before, the buffer does.
    void declare_view(const Value& node) {
        if (!node.has("data")) return;
        const Value data = node["data"];
        if (data.kind() != "Call" || intrinsic_of(data) != "buffer_data") throw Unliftable("a view of an address");
        Storage& storage = storage_behind(data["args"].items().front());
        meanings_.push_back({node["buffer"].identity(), {}, &storage});
    }

    void evaluate(const Value& value, Body& out) {
        if (constant_of(value)) return;
        if (value.kind() != "Call" || intrinsic_of(value) != "masked_store") throw Unliftable("a call as a statement");
        const auto operands = value["args"].items();
        store(operands[0], operands[1], operands.subspan(2, operands.size() - 3), operands.back(), out);
    }

    void statement(const Value& node, Body& out) {
        const std::string_view kind = node.kind();
        if (kind == "BufferStore")
            return store(node["buffer"], node["value"], node["indices"].items(), predicate_of(node), out);
        if (kind == "For") return loop(node, out);
        if (kind == "Bind") return bind(node["var"], expression(node["value"]), out);
        if (kind == "AllocBuffer") return allocate(node["buffer"], out);
        if (kind == "DeclBuffer") return declare_view(node);
        if (kind == "AttrStmt") return statement(node["body"], out);
        if (kind == "Evaluate") return evaluate(node["value"], out);
        if (kind == "SeqStmt") {
            for (const Value& child : node["seq"].items()) statement(child, out);
        } else if (kind == "IfThenElse") {
            out.emplace_back(IfThen{expression(node["condition"]), scope(node["then_case"]), scope(node["else_case"])});
        } else if (kind == "SBlockRealize") {
            out.emplace_back(IfThen{expression(node["predicate"]), scope([&](Body& body) { block(node, body); })});
        } else {
            throw Unliftable(fmt::format("a {}", kind));
        }
    }

    std::vector<Meaning> meanings_;  // innermost last
    std::deque<Storage> storages_;
    bool in_parallel_ = false;
    absl::flat_hash_set<std::string> taken_;
};

}  // namespace

Kernel lift(const Value& function, const Program& program) { return Lifter().lift(function, program); }

}  // namespace loopsmith::tvm
