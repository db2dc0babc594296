#include "oracles/halide/library/lifter.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include "oracles/halide/library/sharing.h"

namespace loopsmith::halide {
namespace {

namespace H = Halide::Internal;
using Node = H::IRNodeType;

// A construct that the checked machine has no form for. The case then runs natively.
struct Unknown {
    std::string what;
};

// Checks of how the pipeline is called, which our calls always pass.
constexpr std::array calling_checks = {"halide_error_buffer_argument_is_null",
                                       "halide_error_host_is_null",
                                       "halide_error_bad_type",
                                       "halide_error_bad_dimensions",
                                       "halide_error_unaligned_host_ptr",
                                       "halide_error_device_dirty_with_no_device_support"};

Type type_of(const Halide::Type& type) {
    for (int i = 0; i <= static_cast<int>(Scalar::F64); ++i) {
        const auto scalar = static_cast<Scalar>(i);
        const halide_type_code_t code = is_float(scalar)    ? halide_type_float
                                        : is_signed(scalar) ? halide_type_int
                                                            : halide_type_uint;
        if (type.code() == code && type.bits() == (scalar == Scalar::Bool ? 1 : bits(scalar))) {
            return {scalar, type.lanes()};
        }
    }
    throw Unknown{type.is_handle() ? "a pointer" : "an unusual type"};
}

Expr widened(Expr value, int lanes) {
    if (value->type.lanes == lanes) return value;
    const Type type(value->type.scalar, lanes);
    return make_expr(Op::Broadcast, type, {std::move(value)});
}

Expr filled(Type type, std::int64_t value) {
    return widened(constant(type.scalar, cell_of(type.scalar, value)), type.lanes);
}

Expr converted(Expr value, Type type) {
    if (value->type == type) return value;
    if (type.scalar == Scalar::Bool) return make_expr(Op::Ne, type, {value, filled(value->type, 0)});
    return make_expr(Op::Cast, type, {std::move(value)});
}

struct Range {
    Expr min;
    Expr extent;
};

// Each part of a tuple has a buffer of its own.
std::string part_name(const std::string& func, std::size_t part, bool tuple) {
    return tuple ? func + "." + std::to_string(part) : func;
}

// Halide's names in scope. Ours last to the end of their body, so one that hides another gets a prime.
class Scope {
public:
    void reserve(const std::string& name) { depth_[name] = 1; }
    std::string enter(const std::string& name) { return name + std::string(depth_[name]++, '\''); }
    void leave(const std::string& name) { --depth_[name]; }
    [[nodiscard]] bool has(const std::string& name) const { return depth_.contains(name) && depth_.at(name) > 0; }

    [[nodiscard]] std::string find(const std::string& name) const {
        const auto found = depth_.find(name);
        if (found == depth_.end() || found->second == 0) throw Unknown{"the name " + name};
        return name + std::string(found->second - 1, '\'');
    }

private:
    std::unordered_map<std::string, std::size_t> depth_;
};

class Lifter {
public:
    Lifter(const Interface& interface, const ExternalBuffers& buffers)
        : external_(buffers), origin_(literal(interface.origin)), predicates_stores_(interface.predicates_stores) {
        const Program& program = interface.program;
        for (const Size& size : program.sizes) {
            sizes_.emplace(size_variable(size.name).name, variable(size.name));
            variables_.reserve(size.name);
        }
        for (const Tensor& tensor : program.tensors) {
            for (std::size_t column = 0; column < program.columns(); ++column) {
                for (const std::int64_t extent : program.shape_in(tensor, column))
                    longest_extent_ = std::max(longest_extent_, extent);
            }
        }
        for (const auto& [name, tensor] : buffers) {
            buffers_.reserve(tensor->name);
            origins_[tensor->name].assign(tensor->shape.size(), origin_);
        }
    }

    void append(const H::Stmt& statement, Body& body) {
        if (!statement.defined()) return;
        switch (statement->node_type) {
            case Node::Block: {
                const auto& block = *statement.as<H::Block>();
                append(block.first, body);
                return append(block.rest, body);
            }
            case Node::ProducerConsumer: return append(statement.as<H::ProducerConsumer>()->body, body);
            case Node::LetStmt: return append_let(*statement.as<H::LetStmt>(), body);
            case Node::For: return append_loop(*statement.as<H::For>(), body);
            case Node::IfThenElse: {
                const auto& branch = *statement.as<H::IfThenElse>();
                body.emplace_back(IfThen{expr(branch.condition), nested(branch.then_case), nested(branch.else_case)});
                return;
            }
            case Node::Realize: return append_realize(*statement.as<H::Realize>(), body);
            case Node::Provide: return append_provide(*statement.as<H::Provide>(), body);
            case Node::Prefetch: return append(statement.as<H::Prefetch>()->body, body);
#if HALIDE_VERSION_MAJOR >= 17
            case Node::HoistedStorage: return append(statement.as<H::HoistedStorage>()->body, body);
#endif
            case Node::Store: return append_store(*statement.as<H::Store>(), body);
            case Node::Allocate: return append_allocate(*statement.as<H::Allocate>(), body);
            case Node::Free:
                // An empty buffer hides the freed one, so a later access is out of bounds.
                body.emplace_back(freed(statement.as<H::Free>()->name));
                return;
            case Node::Atomic: return append_atomic(*statement.as<H::Atomic>(), body);
            case Node::AssertStmt: return append_assert(*statement.as<H::AssertStmt>(), body);
            case Node::Evaluate: return append_effect(statement.as<H::Evaluate>()->value, body);
            default: throw Unknown{"an asynchronous task"};
        }
    }

private:
    Body nested(const H::Stmt& statement) {
        Body body;
        append(statement, body);
        return body;
    }

    static bool has_no_effect(const Halide::Expr& value) {
        if (const auto* let = value.as<H::Let>()) return has_no_effect(let->body);
        const auto* call = value.as<H::Call>();
        if (call == nullptr) return false;
        if (call->name == "if_then_else") return std::all_of(call->args.begin() + 1, call->args.end(), has_no_effect);
        return call->name == "prefetch" || call->name.ends_with("_marker") || call->name.starts_with("declare_box_");
    }

    // Taking a mutex is an atomic store to it, so one outside its array is out of bounds.
    void append_effect(const Halide::Expr& value, Body& body) {
        const auto* call = value.as<H::Call>();
        if (call != nullptr && call->name.starts_with("halide_mutex_array_")) {
            const auto* array = call->args[0].as<H::Variable>();
            if (array == nullptr) throw Unknown{"a mutex"};
            body.emplace_back(Store{buffer(array->name), {expr(call->args[1])}, literal(0), {}, true});
        } else if (!has_no_effect(value)) {
            expr(value);
        }
    }

    // A value that does not lift matters only if something that runs uses it.
    void append_let(const H::LetStmt& let, Body& body) {
        const auto* call = let.value.as<H::Call>();
        if (let.value.type().is_handle() || (call && is_accessor(*call) && !describes_dimension(*call))) {
            return append(let.body, body);
        }
        Expr value = known(let.value);
        const std::string name = variables_.enter(let.name);
        if (value) body.emplace_back(Let{name, value});
        if (!value) unlifted_.insert(name);
        append(let.body, body);
        unlifted_.erase(name);
        variables_.leave(let.name);
    }

    // Absent if the value does not lift.
    Expr known(const Halide::Expr& value) {
        try {
            return expr(value);
        } catch (const Unknown&) {
            return {};
        }
    }

    // Until its own pass infers them, a realization has no bounds. It then gets ample ones, to judge values alone.
    Range ample_range(std::size_t rank) const {
        constexpr double most_elements = 1 << 18;
        const auto extent = std::min(1024L, std::lround(std::pow(most_elements, 1.0 / static_cast<double>(rank))));
        if (extent < 4 * longest_extent_) throw Unknown{"a realization with no bounds"};
        return {literal(-extent / 4), literal(extent)};
    }

    void append_realize(const H::Realize& realize, Body& body) {
        std::vector<Expr> origin;
        std::vector<Expr> shape;
        for (const Halide::Range& bounds : realize.bounds) {
            Range range{known(bounds.min), known(bounds.extent)};
            if (!range.min || !range.extent) range = ample_range(realize.bounds.size());
            origin.push_back(define(range.min, body));
            shape.insert(shape.begin(), binary(Op::Max, range.extent, literal(0)));
        }
        const std::size_t parts = realize.types.size();
        for (std::size_t part = 0; part < parts; ++part) {
            const std::string name = buffers_.enter(part_name(realize.name, part, parts > 1));
            origins_[name] = origin;
            body.emplace_back(Allocate{name, type_of(realize.types[part]).scalar, shape});
        }
        append(realize.body, body);
        for (std::size_t part = 0; part < parts; ++part) buffers_.leave(part_name(realize.name, part, parts > 1));
    }

    void append_provide(const H::Provide& provide, Body& body) {
        const bool tuple = provide.values.size() > 1;
        std::vector<Expr> values = exprs(provide.values);
        std::vector<Expr> site = exprs(provide.args);
        if (tuple) {
            if (atomic_) throw Unknown{"an atomic tuple"};
            for (Expr& each : values) each = define(each, body);
            for (Expr& each : site) each = define(each, body);
        }
        for (std::size_t part = 0; part < values.size(); ++part) {
            const std::string name = buffer(part_name(provide.name, part, tuple));
            body.emplace_back(Store{name, indices(name, site), values[part], mask(provide.predicate), atomic_});
        }
    }

    Expr element(const H::Call& call, Type type) {
        const bool whole = external_.contains(call.name) || buffers_.has(call.name);
        const std::string name = buffer(part_name(call.name, call.value_index, !whole));
        return read(name, type, indices(name, exprs(call.args)));
    }

    // Our indices start at 0, and with the outermost.
    [[nodiscard]] std::vector<Expr> indices(const std::string& name, std::vector<Expr> site) const {
        const auto origin = origins_.find(name);
        if (origin == origins_.end() || origin->second.size() != site.size()) throw Unknown{"a ring buffer"};
        std::ranges::transform(site, origin->second, site.begin(), std::bind_front(binary, Op::Sub));
        std::ranges::reverse(site);
        return site;
    }

    // A new variable that holds the value.
    Expr define(const Expr& value, Body& body) {
        std::string name = "#" + std::to_string(defined_++);
        body.emplace_back(Let{name, value});
        return variable(std::move(name), value->type);
    }

    void append_loop(const H::For& loop, Body& body) {
        For lifted{.min = expr(loop.min), .extent = expr(extent_of(loop))};
        lifted.variable = variables_.enter(loop.name);
        lifted.body = nested(loop.body);
        if (loop.for_type == H::ForType::Parallel && !may_seem_to_race(loop, predicates_stores_)) {
            lifted.kind = LoopKind::Parallel;
        }
        variables_.leave(loop.name);
        body.emplace_back(std::move(lifted));
    }

    static Halide::Expr extent_of(const auto& loop) {
        if constexpr (requires { loop.max; }) {
            return loop.max - loop.min + 1;
        } else {
            return loop.extent;
        }
    }

    void append_store(const H::Store& store, Body& body) {
        body.emplace_back(
            Store{buffer(store.name), {expr(store.index)}, expr(store.value), mask(store.predicate), atomic_});
    }

    Expr mask(const Halide::Expr& predicate) { return H::is_const_one(predicate) ? Expr() : expr(predicate); }

    static int padding_of(const auto& allocate) {
        if constexpr (requires { allocate.padding; }) {
            return allocate.padding;
        } else {
            return 0;
        }
    }

    void append_allocate(const H::Allocate& allocate, Body& body) {
        const auto* maker = allocate.new_expr.as<H::Call>();
        const bool mutexes = maker != nullptr && maker->name == "halide_mutex_array_create";
        if (allocate.new_expr.defined() && !mutexes) throw Unknown{"a custom allocation"};
        const Type type = mutexes ? Type(Scalar::I32) : type_of(allocate.type);
        Expr size = mutexes ? converted(expr(maker->args[0]), Scalar::I32) : literal(type.lanes);
        for (const Halide::Expr& extent : allocate.extents)
            size = binary(Op::Mul, size, converted(expr(extent), Scalar::I32));
        size = binary(Op::Add, binary(Op::Max, size, literal(0)), literal(padding_of(allocate)));
        if (!H::is_const_one(allocate.condition)) size = if_then_else(expr(allocate.condition), size, literal(0));
        const std::string name = buffers_.enter(allocate.name);
        allocated_types_[name] = type.scalar;
        body.emplace_back(Allocate{name, type.scalar, {std::move(size)}});
        append(allocate.body, body);
        buffers_.leave(allocate.name);
    }

    Allocate freed(const std::string& halide_name) {
        const std::string name = buffers_.find(halide_name);
        return {name, allocated_types_.at(name), {literal(0)}};
    }

    void append_atomic(const H::Atomic& atomic, Body& body) {
        // Until its own pass has made the mutexes, or found that none is needed, a race could not be told.
        if (!atomic.mutex_name.empty() && !buffers_.has(atomic.mutex_name)) throw Unknown{"a mutex"};
        const bool outer = std::exchange(atomic_, true);
        append(atomic.body, body);
        atomic_ = outer;
    }

    void append_assert(const H::AssertStmt& check, Body& body) {
        Halide::Expr message = check.message;
        while (const auto* let = message.as<H::Let>()) message = let->body;
        const auto* error = message.as<H::Call>();
        constexpr std::string_view error_prefix = "halide_error_";
        if (error == nullptr || !error->name.starts_with(error_prefix)) throw Unknown{"a call into the runtime"};
        if (std::ranges::find(calling_checks, error->name) != calling_checks.end()) return;
        std::string text = error->name;
        for (const Halide::Expr& arg : error->args) {
            if (const auto* word = arg.as<H::StringImm>()) text += ", " + word->value;
        }
        body.emplace_back(
            Assert{.condition = expr(check.condition), .rule = std::string(rule_run_time), .message = std::move(text)});
    }

    [[nodiscard]] std::string buffer(const std::string& name) const {
        const auto found = external_.find(name);
        return found != external_.end() ? found->second->name : buffers_.find(name);
    }

    template <typename Binary>
    Expr pair(Op op, const Halide::Expr& value) {
        const auto& node = *value.as<Binary>();
        return make_expr(op, type_of(node.type), {expr(node.a), expr(node.b)});
    }

    std::vector<Expr> exprs(const std::vector<Halide::Expr>& values) {
        std::vector<Expr> lifted;
        for (const Halide::Expr& value : values) lifted.push_back(expr(value));
        return lifted;
    }

    Expr expr(const Halide::Expr& value) {
        const Type type = type_of(value.type());
        switch (value->node_type) {
            case Node::IntImm: return constant(type.scalar, value.as<H::IntImm>()->value);
            case Node::UIntImm: return constant(type.scalar, static_cast<Cell>(value.as<H::UIntImm>()->value));
            case Node::FloatImm: return constant(type.scalar, float_cell(value.as<H::FloatImm>()->value));
            case Node::Variable: return named_value(value.as<H::Variable>()->name, type);
            case Node::Cast: return converted(expr(value.as<H::Cast>()->value), type);
#if HALIDE_VERSION_MAJOR >= 15
            case Node::Reinterpret: return reinterpreted(value.as<H::Reinterpret>()->value, type);
#endif
            case Node::Add: return pair<H::Add>(Op::Add, value);
            case Node::Sub: return pair<H::Sub>(Op::Sub, value);
            case Node::Mul: return pair<H::Mul>(Op::Mul, value);
            case Node::Div: return pair<H::Div>(is_float(type.scalar) ? Op::Div : Op::DivEuclid, value);
            case Node::Mod: return pair<H::Mod>(is_float(type.scalar) ? Op::Mod : Op::ModEuclid, value);
            case Node::Min: return pair<H::Min>(Op::Min, value);
            case Node::Max: return pair<H::Max>(Op::Max, value);
            case Node::EQ: return pair<H::EQ>(Op::Eq, value);
            case Node::NE: return pair<H::NE>(Op::Ne, value);
            case Node::LT: return pair<H::LT>(Op::Lt, value);
            case Node::LE: return pair<H::LE>(Op::Le, value);
            case Node::GT: return pair<H::GT>(Op::Gt, value);
            case Node::GE: return pair<H::GE>(Op::Ge, value);
            case Node::And: return pair<H::And>(Op::BitAnd, value);
            case Node::Or: return pair<H::Or>(Op::BitOr, value);
            case Node::Not: return make_expr(Op::Not, type, {expr(value.as<H::Not>()->a)});
            case Node::Select: {
                const auto& select = *value.as<H::Select>();
                return make_expr(
                    Op::Select, type,
                    {widened(expr(select.condition), type.lanes), expr(select.true_value), expr(select.false_value)});
            }
            case Node::Load: {
                const auto& load = *value.as<H::Load>();
                if (H::is_const_one(load.predicate)) return read(buffer(load.name), type, {expr(load.index)});
                return make_expr(Op::MaskedRead, type, {expr(load.index), expr(load.predicate)}, buffer(load.name));
            }
            case Node::Ramp: {
                const auto& ramp = *value.as<H::Ramp>();
                return make_expr(Op::Ramp, type, {expr(ramp.base), expr(ramp.stride)});
            }
            case Node::Broadcast: return widened(expr(value.as<H::Broadcast>()->value), type.lanes);
            case Node::Let: {
                const auto& let = *value.as<H::Let>();
                Expr bound = expr(let.value);
                std::string name = variables_.enter(let.name);
                const absl::Cleanup leave = [&] { variables_.leave(let.name); };
                return make_expr(Op::Let, type, {std::move(bound), expr(let.body)}, std::move(name));
            }
            case Node::Shuffle: {
                const auto& shuffle = *value.as<H::Shuffle>();
                std::vector<Expr> args = exprs(shuffle.vectors);
                if (std::ranges::min(shuffle.indices) < 0) throw Unknown{"a shuffle with an open lane"};
                for (const int index : shuffle.indices) args.push_back(literal(index));
                return make_expr(Op::Shuffle, type, std::move(args));
            }
            case Node::VectorReduce: {
                const auto& reduce = *value.as<H::VectorReduce>();
                return make_expr(Op::ReduceLanes, type, {expr(reduce.value)}, {},
                                 static_cast<Cell>(combiner_of(reduce)));
            }
            case Node::Call: return call(*value.as<H::Call>(), type);
            default: throw Unknown{"a kind of expression"};
        }
    }

    Expr reinterpreted(const Halide::Expr& value, Type type) {
        if (value.type().lanes() != type.lanes) throw Unknown{"a reinterpretation across lanes"};
        return make_expr(Op::Reinterpret, type, {expr(value)});
    }

    static Op combiner_of(const H::VectorReduce& reduce) {
        switch (reduce.op) {
            case H::VectorReduce::Add: return Op::Add;
            case H::VectorReduce::Mul: return Op::Mul;
            case H::VectorReduce::Min: return Op::Min;
            case H::VectorReduce::Max: return Op::Max;
            case H::VectorReduce::And: return Op::BitAnd;
            case H::VectorReduce::Or: return Op::BitOr;
            default: throw Unknown{"a saturating reduction"};
        }
    }

    static bool is_query(const H::Call& call) { return call.name == "_halide_buffer_is_bounds_query"; }
    static bool is_accessor(const H::Call& call) { return call.name.starts_with("_halide_buffer_") && !is_query(call); }
    static bool describes_dimension(const H::Call& call) { return call.args.size() == 2; }

    // Until buffers are unpacked, their shapes are free names such as f.extent.0.
    [[nodiscard]] Expr named_value(const std::string& name, Type type) const {
        if (variables_.has(name)) {
            std::string ours = variables_.find(name);
            if (unlifted_.contains(ours)) throw Unknown{"the value of " + name};
            return variable(std::move(ours), type);
        }
        if (const auto size = sizes_.find(name); size != sizes_.end()) return size->second;
        const std::size_t dot = name.rfind('.');
        if (dot == std::string::npos || dot + 2 != name.size()) throw Unknown{"the name " + name};
        return measure(name.substr(0, name.rfind('.', dot - 1)), name.substr(0, dot), name.back() - '0');
    }

    [[nodiscard]] Expr accessor(const H::Call& call) const {
        const auto* handle = describes_dimension(call) ? call.args[0].as<H::Variable>() : nullptr;
        if (handle == nullptr) throw Unknown{call.name};
        return measure(handle->name.substr(0, handle->name.rfind(".buffer")), call.name,
                       call.args[1].as<H::IntImm>()->value);
    }

    // Our buffers are dense. Halide counts dimensions from the innermost.
    [[nodiscard]] Expr measure(const std::string& halide_name, const std::string& field, std::int64_t position) const {
        const auto found = external_.find(halide_name);
        if (found == external_.end() || position < 0 || position >= std::ssize(found->second->shape))
            throw Unknown{field};
        const std::vector<Expr>& shape = found->second->shape;
        const auto dimension = shape.end() - 1 - position;
        if (field.ends_with("min")) return origin_;
        if (field.ends_with("extent")) return *dimension;
        if (field.ends_with("max")) return binary(Op::Add, *dimension, literal(origin_->value - 1));
        if (!field.ends_with("stride")) throw Unknown{field};
        Expr stride = literal(1);
        for (auto inner = dimension + 1; inner != shape.end(); ++inner) stride = binary(Op::Mul, stride, *inner);
        return stride;
    }

    // A negative count shifts the other way.
    Expr shift(const H::Call& call, Type type) {
        const bool left = call.name == "shift_left";
        const Expr value = expr(call.args[0]);
        const Expr count = expr(call.args[1]);
        const auto shifted = [&](bool leftwards, const Expr& by) {
            return make_expr(leftwards ? Op::ShiftLeft : Op::ShiftRight, type, {value, converted(by, type)});
        };
        if (!is_signed(count->type.scalar)) return shifted(left, count);
        const Expr negative = binary(Op::Lt, count, filled(count->type, 0));
        return make_expr(Op::If, type, {negative, shifted(!left, unary(Op::Neg, count)), shifted(left, count)});
    }

    Expr call(const H::Call& call, Type type) {
        static const std::unordered_map<std::string_view, Op> direct = {
            {"bitwise_and", Op::BitAnd}, {"bitwise_or", Op::BitOr},
            {"bitwise_xor", Op::BitXor}, {"div_round_to_zero", Op::DivTrunc},
            {"floor_f32", Op::Floor},    {"mod_round_to_zero", Op::ModTrunc},
            {"floor_f64", Op::Floor},    {"strict_add", Op::Add},
            {"strict_sub", Op::Sub},     {"strict_mul", Op::Mul},
            {"strict_div", Op::Div},     {"strict_min", Op::Min},
            {"strict_max", Op::Max},     {"strict_eq", Op::Eq},
            {"strict_le", Op::Le},       {"strict_lt", Op::Lt}};
        const std::string& name = call.name;
        const std::vector<Halide::Expr>& args = call.args;
        if (const auto found = direct.find(name); found != direct.end())
            return make_expr(found->second, type, exprs(args));
        if (call.call_type == H::Call::Halide || call.call_type == H::Call::Image) return element(call, type);
        if (is_query(call)) return boolean(false);
        if (is_accessor(call)) return accessor(call);
        if (name == "strict_float" || name.starts_with("likely") || name == "promise_clamped") return expr(args[0]);
        if (name == "if_then_else") {
            const Expr otherwise = args.size() == 3 ? expr(args[2]) : make_expr(Op::Garbage, type, {});
            return make_expr(Op::If, type, {widened(expr(args[0]), type.lanes), expr(args[1]), otherwise});
        }
        if (name == "abs") return converted(unary(Op::Abs, expr(args[0])), type);
        if (name == "absd") {
            const Expr high = make_expr(Op::Max, type_of(args[0].type()), exprs(args));
            return binary(Op::Sub, converted(high, type), converted(make_expr(Op::Min, high->type, exprs(args)), type));
        }
        if (name == "bitwise_not") {
            if (type.scalar == Scalar::Bool) return make_expr(Op::Not, type, exprs(args));
            return binary(Op::Sub, unary(Op::Neg, expr(args[0])), filled(type, 1));
        }
        if (name == "shift_left" || name == "shift_right") return shift(call, type);
        if (name == "reinterpret") return reinterpreted(args[0], type);
        if (name == "mux") return expr(H::lower_mux(&call));
        if (name.starts_with("inf_f") || name.starts_with("neg_inf_f")) {
            constexpr double infinity = std::numeric_limits<double>::infinity();
            return widened(constant(type.scalar, float_cell(name.starts_with("neg") ? -infinity : infinity)),
                           type.lanes);
        }
        if (const Halide::Expr plain = H::lower_intrinsic(&call); plain.defined()) return expr(plain);
        throw Unknown{name};
    }

    const ExternalBuffers& external_;
    Expr origin_;
    bool predicates_stores_;
    std::unordered_map<std::string, Expr> sizes_;
    std::unordered_map<std::string, Scalar> allocated_types_;
    std::unordered_map<std::string, std::vector<Expr>>
        origins_;  // of buffers that still have dimensions, innermost first
    std::unordered_set<std::string> unlifted_;
    std::int64_t longest_extent_ = 1;
    int defined_ = 0;
    Scope variables_;
    Scope buffers_;
    bool atomic_ = false;
};

}  // namespace

std::string essential_text(const H::Stmt& lowered) {
    std::stringstream whole;
    whole << lowered;
    std::string text;
    for (std::string line; std::getline(whole, line);) {
        const auto in_line = [&](std::string_view word) { return line.contains(word); };
        if (!in_line("_halide_buffer_") && std::ranges::none_of(calling_checks, in_line)) text += line + '\n';
    }
    return text;
}

Lifted lift_statement(const H::Stmt& lowered, const Interface& interface, const ExternalBuffers& buffers) {
    try {
        // Overflow wraps, although Halide leaves it undefined from 32 bits on: its simplifier regroups sums freely.
        Kernel kernel;
        Lifter(interface, buffers).append(lowered, kernel.body);
        return {.kernel = std::move(kernel)};
    } catch (const Unknown& unknown) {
        return {.unknown = unknown.what};
    }
}

}  // namespace loopsmith::halide
