#include "oracles/mlir/lift/lifter.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace loopsmith::mlir_target {
namespace {

constexpr int most_statements = 50'000;
// A heavier value is computed once, rather than where it is used.
constexpr int most_weight = 24;

const Handlers& handlers() {
    static const Handlers all = [] {
        Handlers table;
        for (const auto part : {arithmetic_handlers, control_handlers, view_handlers, vector_handlers,
                                transfer_handlers, linalg_handlers}) {
            table.merge(part());
        }
        return table;
    }();
    return all;
}

// MLIR's integers have no sign, and the lifter takes them as signed.
Scalar signed_type(Scalar type) {
    switch (type) {
        case Scalar::U8: return Scalar::I8;
        case Scalar::U16: return Scalar::I16;
        case Scalar::U32: return Scalar::I32;
        default: return type;
    }
}

Expr address(const View& view, const Index& position) {
    Expr offset = view.offset;
    for (std::size_t dimension = 0; dimension < position.size(); ++dimension) {
        offset = offset + position[dimension] * view.strides.at(dimension);
    }
    return offset;
}

Lanes single(Expr value) {
    const int weight = static_cast<int>(value->size);
    return {{}, [value = std::move(value)](const Index& /*lane*/) { return value; }, weight};
}

}  // namespace

bool Lifter::is_view(ValueId value) const { return is_tensor(value) || type(value).kind == ValueType::Kind::Memref; }

const Lanes& Lifter::lanes(ValueId value) const {
    if (!lanes_[value].at) throw NotLifted("an op on numbers has another kind of operand");
    return lanes_[value];
}

const View& Lifter::view(ValueId value) const {
    if (!views_[value].offset) throw NotLifted("an op on memory has another kind of operand");
    return views_[value];
}

Index Lifter::scalars(std::span<const ValueId> values) const {
    Index found;
    for (const ValueId value : values) found.push_back(scalar(value));
    return found;
}

Index Lifter::mixed(const Integers& numbers, std::span<const ValueId> values) const {
    Index found;
    auto next = values.begin();
    for (const std::int64_t number : numbers)
        found.push_back(number == dynamic ? scalar(*next++) : index_literal(number));
    return found;
}

void Lifter::define(ValueId value, Expr scalar) {
    const bool is_shared = tree_.values[value].uses > 1 || scalar->size > most_weight;
    lanes_[value] = single(is_shared ? bind(std::move(scalar)) : std::move(scalar));
}

void Lifter::define(ValueId value, std::function<Expr(const Index&)> at, int weight) {
    const Integers& shape = type(value).shape;
    if (shape.empty()) {
        define(value, at({}));
    } else if (weight * tree_.values[value].uses > most_weight) {
        define_now(value, at);
    } else {
        lanes_[value] = {shape, std::move(at), weight};
    }
}

void Lifter::define_now(ValueId value, FunctionRef<Expr(const Index&)> at) {
    const ValueType& result = type(value);
    if (result.shape.empty()) {
        lanes_[value] = single(bind(at({})));
        return;
    }
    Lanes stored = allocate_lanes(result.element, result.shape);
    for_each(index_literals(result.shape), [&](const Index& lane) { set_lane(stored, lane, at(lane)); });
    lanes_[value] = std::move(stored);
}

void Lifter::define(ValueId value, View view) {
    const ValueType& stated = type(value);
    if (stated.shape.size() != view.sizes.size()) throw NotLifted("a view's rank is not its type's");
    const auto settle = [&](Expr& expr, std::int64_t known) {
        expr = known == dynamic ? bind(expr) : index_literal(known);
    };
    const bool has_layout = stated.kind == ValueType::Kind::Memref;
    settle(view.offset, has_layout ? stated.offset : dynamic);
    for (std::size_t dimension = 0; dimension < view.sizes.size(); ++dimension) {
        settle(view.sizes[dimension], stated.shape[dimension]);
        settle(view.strides[dimension], has_layout ? stated.strides[dimension] : dynamic);
    }
    views_[value] = std::move(view);
}

void Lifter::lift_ops(std::span<const Node> nodes, FunctionRef<void(const Node&)> finish) {
    for (; nodes.size() > 1; nodes = nodes.subspan(1)) {
        const Node& node = nodes.front();
        if (node.name == "scf.if" &&
            std::ranges::any_of(node.results, [&](ValueId result) { return is_view(result); })) {
            split_paths(nodes, finish);
            return;
        }
        lift_op(node);
    }
    finish(nodes.front());
}

// No statement chooses between two buffers, so the ops after such an `scf.if` go into both of its branches.
void Lifter::split_paths(std::span<const Node> nodes, FunctionRef<void(const Node&)> finish) {
    const Node& branch = nodes.front();
    const auto path = [&](const Block& block) {
        return nested([&] {
            lift_ops(block.nodes, [&](const Node& yield) {
                for (std::size_t result = 0; result < branch.results.size(); ++result) {
                    views_[branch.results[result]] = views_[yield.operands[result]];
                    lanes_[branch.results[result]] = lanes_[yield.operands[result]];
                }
                lift_ops(nodes.subspan(1), finish);
            });
        });
    };
    emit(IfThen{scalar(branch.operands[0]), path(branch.regions[0]), path(branch.regions[1])});
}

void Lifter::lift_op(const Node& node) {
    if (node.is_structured()) return lift_structured(*this, node);
    const auto handler = handlers().find(node.name);
    const auto is_known = [&](ValueId value) {
        return type(value).kind != ValueType::Kind::Other && type(value).stood_for.empty();
    };
    if (handler == handlers().end() || !std::ranges::all_of(node.results, is_known)) {
        throw NotLifted(std::string(node.name));
    }
    handler->second(*this, node);
}

void Lifter::emit(Statement statement) {
    if (++statements_ > most_statements) throw NotLifted(fmt::format("more than {} statements", most_statements));
    body_.push_back(std::move(statement));
}

Body Lifter::nested(FunctionRef<void()> work) {
    Body outer = std::exchange(body_, {});
    work();
    return std::exchange(body_, std::move(outer));
}

void Lifter::when(const Expr& condition, FunctionRef<void()> work) {
    if (condition) {
        emit(IfThen{condition, nested(work)});
    } else {
        work();
    }
}

void Lifter::loop(const Expr& min, const Expr& extent, LoopKind kind, FunctionRef<void(const Expr&)> work) {
    const std::string name = fresh_name();
    if (as_integer(min) == 0) extents_[name] = extent;
    emit(For{name, min, extent, kind, nested([&] { work(variable(name, Scalar::I64)); })});
}

void Lifter::for_each(const Index& sizes, FunctionRef<void(const Index&)> work) {
    Index position;
    const auto descend = [&](const auto& self) -> void {
        if (position.size() == sizes.size()) return work(position);
        const auto enter = [&](const Expr& step) {
            position.push_back(step);
            self(self);
            position.pop_back();
        };
        if (as_integer(sizes[position.size()]) == 1) return enter(index_literal(0));
        loop(index_literal(0), sizes[position.size()], LoopKind::Serial, enter);
    };
    descend(descend);
}

Expr Lifter::bind(Expr value) {
    if (value->args.empty() && value->op != Op::Read) return value;
    Expr name = variable(fresh_name(), value->type);
    emit(Let{name->name, std::move(value)});
    return name;
}

std::string Lifter::fresh_name() { return fmt::format("%{}", names_++); }

Lanes Lifter::allocate_lanes(Scalar element, const Integers& shape) {
    const std::string buffer = fresh_name();
    emit(Allocate{buffer, element, index_literals(shape)});
    return {shape, [buffer, element](const Index& lane) { return read(buffer, element, lane); }, 1, buffer};
}

void Lifter::set_lane(const Lanes& stored, const Index& lane, Expr value) {
    emit(Store{stored.buffer, lane, std::move(value)});
}

Lanes Lifter::stored_copy(ValueId value) {
    Lanes stored = allocate_lanes(type(value).element, type(value).shape);
    for_each(index_literals(stored.shape), [&](const Index& lane) { set_lane(stored, lane, lanes(value).at(lane)); });
    return stored;
}

View Lifter::allocate(Scalar element, const Index& sizes) {
    View view{fresh_name(), element, index_literal(0), sizes, sizes};
    Expr count = index_literal(1);
    for (std::size_t dimension = sizes.size(); dimension-- > 0;) {
        view.sizes[dimension] = bind(sizes[dimension]);
        view.strides[dimension] = count;
        count = bind(count * view.sizes[dimension]);
    }
    emit(Allocate{view.buffer, element, {count}});
    return view;
}

bool Lifter::is_below(const Expr& position, const Expr& size) const {
    const auto limit = as_integer(size);
    if (const auto value = as_integer(position)) return *value >= 0 && value < limit;
    const auto loop = position->op == Op::Var ? extents_.find(position->name) : extents_.end();
    if (loop == extents_.end()) return false;
    const auto trips = as_integer(loop->second);
    return loop->second == size || (trips && trips <= limit);
}

void Lifter::check_bounds(const View& view, const Index& position, std::string_view access) {
    Expr inside;
    for (std::size_t dimension = 0; dimension < position.size(); ++dimension) {
        const Expr& index = position[dimension];
        if (is_below(index, view.sizes[dimension])) continue;
        inside = both(inside, is_within(index, view.sizes[dimension]));
    }
    if (inside) emit(Assert{inside, Verdict::OutOfBounds, {}, fmt::format("a {} is outside its operand", access)});
}

Expr Lifter::load(const View& view, const Index& position) const {
    return reinterpret(signed_type(view.stored), read(view.buffer, view.stored, {address(view, position)}));
}

void Lifter::store(const View& view, const Index& position, const Expr& value) {
    emit(Store{view.buffer, {address(view, position)}, reinterpret(view.stored, value)});
}

void Lifter::copy(const View& from, const View& to) {
    if (from.buffer == to.buffer && from.offset == to.offset && from.strides == to.strides) return;
    for_each(from.sizes, [&](const Index& position) {
        check_bounds(to, position, "write");
        store(to, position, load(from, position));
    });
}

View Lifter::dense_copy(const View& from) {
    View to = allocate(signed_type(from.stored), from.sizes);
    copy(from, to);
    return to;
}

View Lifter::writable(ValueId value) { return is_tensor(value) ? dense_copy(view(value)) : view(value); }

}  // namespace loopsmith::mlir_target
