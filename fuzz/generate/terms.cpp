#include "fuzz/generate/terms.h"

namespace loopsmith {

std::pair<Expr, std::int64_t> split_offset(const Expr& expr) {
    if (expr->op == Op::Const) return {Expr(), expr->value};
    if ((expr->op == Op::Add || expr->op == Op::Sub) && expr[1]->op == Op::Const) {
        return {expr[0], expr->op == Op::Add ? expr[1]->value : -expr[1]->value};
    }
    return {expr, 0};
}

Expr shifted(const Expr& expr, std::int64_t offset) {
    if (offset == 0) return expr;
    auto [core, total] = split_offset(expr);
    total += offset;
    if (!core) return literal(total);
    if (total == 0) return core;
    return total > 0 ? binary(Op::Add, core, literal(total)) : binary(Op::Sub, core, literal(-total));
}

Expr both(Expr left, Expr right) {
    if (left && right) return binary(Op::And, std::move(left), std::move(right));
    return left ? left : right;
}

Extent Extent::plus(std::int64_t offset) const {
    return {shifted(expr, offset), {values[0] + offset, values[1] + offset, values[2] + offset}};
}

Extent Extent::times(std::int64_t factor) const {
    if (is_fixed()) return fixed(values[0] * factor);
    if (factor == 1) return *this;
    return {binary(Op::Mul, literal(factor), expr), {values[0] * factor, values[1] * factor, values[2] * factor}};
}

Extent Extent::over(std::int64_t divisor) const {
    if (divisor == 1) return *this;
    Extent result = plus(divisor - 1);
    for (std::int64_t& value : result.values) value /= divisor;
    result.expr = is_fixed() ? literal(result.values[0]) : binary(Op::Div, result.expr, literal(divisor));
    return result;
}

Index Index::fixed(std::int64_t value) {
    const Span span = Span::exactly(value);
    return {literal(value), {span, span, span}};
}

Index Index::last(const Extent& extent) {
    Index result{shifted(extent.expr, -1)};
    for (std::size_t column = 0; column < max_columns; ++column) {
        result.spans[column] = Span::exactly(extent.values[column] - 1);
    }
    return result;
}

Index Index::plus(std::int64_t offset) const {
    Index result{shifted(expr, offset), spans};
    for (Span& span : result.spans) span = {span.low + offset, span.high + offset};
    return result;
}

Index Index::times(std::int64_t factor) const { return factor == 1 ? *this : apply(Op::Mul, fixed(factor), *this); }

Index Index::mirrored() const {
    Index result{unary(Op::Abs, expr), spans};
    for (Span& span : result.spans) span = {0, span.magnitude()};
    return result;
}

Index apply(Op op, const Index& left, const Index& right) {
    Index result{binary(op, left.expr, right.expr)};
    for (std::size_t column = 0; column < max_columns; ++column) {
        result.spans[column] = span_of(op, left.spans[column], right.spans[column]);
    }
    return result;
}

Index choose(Expr condition, const Index& then_index, const Index& else_index) {
    Index result{if_then_else(std::move(condition), then_index.expr, else_index.expr)};
    std::ranges::transform(then_index.spans, else_index.spans, result.spans.begin(), hull);
    return result;
}

Axis::Axis(std::string name, Extent length) : extent(std::move(length)), index{variable(std::move(name))} {
    std::ranges::transform(extent.values, index.spans.begin(), Span::below);
}

std::int64_t magnitude_limit(Scalar type) {
    if (type == Scalar::F32) return std::int64_t{1} << 23;
    if (type == Scalar::F64 || type == Scalar::I64) return std::int64_t{1} << 44;
    return highest(type);
}

Span span_within(Scalar type, std::int64_t limit) { return {is_unsigned(type) ? 0 : -limit, limit}; }

Span low_bits(Span span, Scalar type) {
    const Span whole{lowest(type), highest(type)};
    return whole.contains(span) ? span : whole;
}

Span wrapped(Span span, Scalar type) { return is_unsigned(type) ? low_bits(span, type) : span; }

Value apply(Op op, const Value& left, const Value& right) {
    return {binary(op, left.expr, right.expr), wrapped(span_of(op, left.span, right.span), left.type())};
}

Value choose(Expr condition, const Value& then_value, const Value& else_value) {
    return {if_then_else(std::move(condition), then_value.expr, else_value.expr),
            hull(then_value.span, else_value.span)};
}

}  // namespace loopsmith
