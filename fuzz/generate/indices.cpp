#include <algorithm>

#include "fuzz/generate/nested_index.h"
#include "fuzz/generate/scope.h"
#include "ir/names.h"

namespace loopsmith {

Scope::Scope(Draft& draft, std::vector<Axis> axes, std::vector<const DraftTensor*> hidden)
    : draft_(draft), random_(draft.random), policy_(draft.policy), axes_(std::move(axes)), hidden_(std::move(hidden)) {
    for (const Axis& axis : axes_) {
        for (std::size_t column = 0; column < max_columns; ++column) runs_[column] &= axis.extent.values[column] > 0;
    }
}

bool Scope::may_precede(const Index& index) const {
    for (std::size_t column = 0; column < max_columns; ++column) {
        if (runs_[column] && index.spans[column].low < 0) return true;
    }
    return false;
}

bool Scope::may_exceed(const Index& index, const Extent& dimension) const {
    for (std::size_t column = 0; column < max_columns; ++column) {
        if (runs_[column] && index.spans[column].high >= dimension.values[column]) return true;
    }
    return false;
}

bool Scope::is_hidden(const DraftTensor& tensor) const { return has_item(hidden_, &tensor); }

bool Scope::can_read(const DraftTensor& tensor) const {
    const auto is_empty = [&](const Extent& dimension) { return may_exceed(Index{}, dimension); };
    return !is_hidden(tensor) && std::ranges::none_of(tensor.shape, is_empty);
}

Index Scope::any_index() {
    if (axes_.empty()) return Index::fixed(random_.between(0, 2));
    const Axis& axis = random_.pick(axes_);
    const Axis& other = random_.pick(axes_);
    const std::int64_t small = random_.between(2, 4);
    const std::int64_t offset = random_.percent(30) ? random_.between(-1, 2) : 0;
    switch (policy_.indices.draw(random_)) {
        case IndexForm::Offset: return axis.index.plus(random_.pick(std::array{1, 1, 2, 3, -1, -2}));
        case IndexForm::Reverse: return apply(Op::Sub, Index::last(axis.extent).plus(offset), axis.index);
        case IndexForm::Sum: return apply(Op::Add, axis.index.times(random_.percent(25) ? small : 1), other.index);
        case IndexForm::Difference: return apply(Op::Sub, axis.index, other.index).plus(offset);
        case IndexForm::Scaled: return axis.index.times(small).plus(offset);
        case IndexForm::Quotient: return apply(Op::Div, axis.index.plus(offset), Index::fixed(small));
        case IndexForm::Remainder: return apply(Op::Mod, axis.index.plus(offset), Index::fixed(small));
        case IndexForm::Nested: {
            const bool of_two = &axis != &other && random_.percent(50);
            return nested_index(draft_, of_two ? apply(Op::Add, axis.index.times(small), other.index) : axis.index);
        }
        case IndexForm::Pair: {
            if (random_.percent(40)) {
                const Index divisor = other.extent.is_fixed() || random_.percent(40)
                                          ? other.index.plus(1)
                                          : Index::last(other.extent).plus(1);
                return apply(random_.percent(50) ? Op::Div : Op::Mod, axis.index.plus(small + offset), divisor);
            }
            const Op op = &axis == &other ? Op::Mul : random_.pick(std::array{Op::Mul, Op::Min, Op::Max});
            return apply(op, axis.index, other.index.plus(offset));
        }
        case IndexForm::Choice: {
            const Expr test = binary(Op::Lt, axis.index.expr, literal(random_.between(1, axis.extent.most() + 1)));
            return choose(test, axis.index.plus(offset), other.index.plus(1 - small));
        }
        case IndexForm::Constant: break;
    }
    return Index::fixed(random_.between(0, 2));
}

Index Scope::confined(const Index& index, const Extent& dimension) {
    const bool precedes = may_precede(index);
    const bool exceeds = may_exceed(index, dimension);
    if (!precedes && !exceeds) return index;
    if (index.expr->op == Op::Const) return random_.percent(50) ? Index::fixed(0) : Index::last(dimension);

    Index result;
    std::ranges::transform(dimension.values, result.spans.begin(), Span::below);
    if (dimension.least() > 0 && random_.percent(25)) {
        result.expr = binary(Op::Mod, index.expr, dimension.expr);
    } else if (precedes == exceeds || random_.percent(40)) {
        result.expr = clamp(index.expr, literal(0), shifted(dimension.expr, -1));
    } else {
        result.expr = precedes ? binary(Op::Max, index.expr, literal(0))
                               : binary(Op::Min, index.expr, shifted(dimension.expr, -1));
    }
    return result;
}

Index Scope::index_from_data(const Extent& dimension) {
    if (!draft_.has_type(Scalar::I32)) return confined(any_index(), dimension);
    ++depth_;
    const Value data = read_any(Scalar::I32, 1000);
    --depth_;
    Index index{data.expr};
    // A compiler that infers bounds cannot see the data's range, so the index states one.
    index.spans.fill(hull(data.span, {-1, dimension.most()}));
    return confined(index, dimension);
}

Expr Scope::bounds_test(const Index& index, const Extent& dimension) const {
    const auto [core, offset] = split_offset(index.expr);
    return both(may_precede(index) ? binary(Op::Ge, core, literal(-offset)) : Expr(),
                may_exceed(index, dimension) ? binary(Op::Lt, core, shifted(dimension.expr, -offset)) : Expr());
}

Value Scope::load(DraftTensor& tensor, std::vector<Expr> indices, Scalar type, std::int64_t limit) {
    const Span allowed = span_within(type, limit);
    if (tensor.is_input() && !tensor.read && !allowed.contains(tensor.span)) {
        // Nothing relies on this input's range yet, so narrow it and keep the read plain.
        const Span stored = span_within(tensor.declared.type, std::max<std::int64_t>(tensor.span.magnitude(), 9));
        tensor.span = {std::max(stored.low, allowed.low), std::min(stored.high, allowed.high)};
        tensor.declared.range = {tensor.span.low, tensor.span.high};
    }
    tensor.read = true;
    return converted({loopsmith::read(tensor.declared.name, tensor.declared.type, std::move(indices)), tensor.span},
                     type, limit);
}

Guarded Scope::read(DraftTensor& tensor, std::span<const Index> indices, Scalar type, std::int64_t limit,
                    bool always_guard) {
    const bool guards = always_guard || random_.percent(45);
    Expr guard;
    std::vector<Expr> safe;
    safe.reserve(indices.size());
    for (std::size_t dimension = 0; dimension < indices.size(); ++dimension) {
        const Index& index = indices[dimension];
        if (guards && split_offset(index.expr).first) {
            guard = both(guard, bounds_test(index, tensor.shape[dimension]));
            safe.push_back(index.expr);
        } else {
            safe.push_back(confined(index, tensor.shape[dimension]).expr);
        }
    }
    return {load(tensor, std::move(safe), type, limit), guard};
}

Value Scope::read_concatenated(DraftTensor& tensor, std::vector<Index> indices, Scalar type, std::int64_t limit) {
    const Guarded first = read(tensor, indices, type, limit, true);
    std::size_t place = 0;
    while (place < indices.size() && !may_exceed(indices[place], tensor.shape[place])) ++place;
    if (place == indices.size()) return first.value;

    const Extent& dimension = tensor.shape[place];
    const Index rest = apply(Op::Sub, indices[place], Index::last(dimension).plus(1));
    std::vector<Expr> moved;
    for (const Index& index : indices) moved.push_back(index.expr);
    moved[place] = rest.expr;
    std::vector<Extent> shape = tensor.shape;
    shape[place] = Extent::fixed(rest.span().high + 1);
    const bool repeats = !may_exceed(rest, dimension) && random_.percent(35);
    DraftTensor& second = repeats ? tensor : draft_.add_input(tensor.declared.type, std::move(shape));
    return choose(first.guard, first.value, load(second, std::move(moved), type, limit));
}

Value Scope::read_somewhere(DraftTensor& tensor, Scalar type, std::int64_t limit) {
    std::vector<const Axis*> unused;
    for (const Axis& axis : axes_) unused.push_back(&axis);
    if (random_.percent(policy_.transposed)) random_.shuffle(unused);

    std::vector<Index> indices;
    for (const Extent& dimension : tensor.shape) {
        auto found =
            std::ranges::find_if(unused, [&](const Axis* axis) { return axis->extent.values == dimension.values; });
        if (found == unused.end()) {
            found = std::ranges::find_if(unused, [&](const Axis* axis) { return !may_exceed(axis->index, dimension); });
        }
        if (depth_ < 2 && random_.percent(policy_.data_index)) {
            indices.push_back(index_from_data(dimension));
        } else if (found == unused.end() || random_.percent(policy_.odd_index)) {
            indices.push_back(any_index());
        } else {
            indices.push_back((*found)->index);
            unused.erase(found);
        }
    }
    return or_constant(read(tensor, indices, type, limit), limit);
}

Value Scope::read_input_over(std::span<const Axis> axes, Scalar stored, Scalar type, std::int64_t limit) {
    std::vector<Extent> shape;
    std::vector<Expr> indices;
    for (const Axis& axis : axes) {
        shape.push_back(axis.extent);
        indices.push_back(axis.index.expr);
    }
    return load(draft_.add_input(stored, std::move(shape)), std::move(indices), type, limit);
}

Value Scope::read_new_input(Scalar type, std::int64_t limit) {
    return read_new_input(random_.percent(policy_.mixed_types) ? draft_.draw_type() : type, type, limit);
}

Value Scope::read_new_input(Scalar stored, Scalar type, std::int64_t limit) {
    std::vector<Extent> shape;
    std::vector<Expr> indices;
    std::int64_t elements = 1;
    for (const Axis& axis : axes_) {
        if (shape.size() == 3 || random_.percent(axes_.size() == 1 ? 8 : 30)) continue;
        Extent extent = axis.extent;
        Index index = axis.index;
        if (random_.percent(policy_.odd_index)) {
            const Index odd = any_index();
            const Span span = odd.span();
            if (elements * (span.high - span.low) <= policy_.work) {
                index = odd.plus(std::max<std::int64_t>(-span.low, 0));
                const auto [core, offset] = split_offset(index.expr);
                extent =
                    core.same_node(axis.index.expr) ? axis.extent.plus(offset) : Extent::fixed(index.span().high + 1);
            }
        }
        elements *= std::max<std::int64_t>(extent.most(), 1);
        shape.push_back(std::move(extent));
        indices.push_back(std::move(index.expr));
    }
    if (random_.percent(policy_.transposed)) {
        std::ranges::reverse(shape);
        std::ranges::reverse(indices);
    }
    return load(draft_.add_input(stored, std::move(shape)), std::move(indices), type, limit);
}

}  // namespace loopsmith
