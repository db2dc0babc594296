#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include "fuzz/span.h"
#include "ir/expr.h"

// Expressions that carry what is known of their values. This is what makes generated programs valid.
namespace loopsmith {

// A program with fewer columns of sizes repeats its last.
inline constexpr std::size_t max_columns = 3;
template <typename T>
using PerColumn = std::array<T, max_columns>;

// An i32 expression as a core and a constant that is added to it. A constant has no core.
std::pair<Expr, std::int64_t> split_offset(const Expr& expr);
// `expr + offset`, with constants folded.
Expr shifted(const Expr& expr, std::int64_t offset);
// `left and right`, where either may be absent.
Expr both(Expr left, Expr right);

struct Extent {
    Expr expr;
    PerColumn<std::int64_t> values{};

    static Extent fixed(std::int64_t value) { return {literal(value), {value, value, value}}; }

    [[nodiscard]] bool is_fixed() const { return expr->op == Op::Const; }
    [[nodiscard]] std::int64_t least() const { return std::ranges::min(values); }
    [[nodiscard]] std::int64_t most() const { return std::ranges::max(values); }
    [[nodiscard]] Extent plus(std::int64_t offset) const;
    [[nodiscard]] Extent times(std::int64_t factor) const;
    // Rounds up.
    [[nodiscard]] Extent over(std::int64_t divisor) const;
};

struct Index {
    Expr expr;
    PerColumn<Span> spans{};

    static Index fixed(std::int64_t value);
    // The last index of a dimension.
    static Index last(const Extent& extent);

    [[nodiscard]] Span span() const { return hull(hull(spans[0], spans[1]), spans[2]); }
    [[nodiscard]] Index plus(std::int64_t offset) const;
    [[nodiscard]] Index times(std::int64_t factor) const;
    [[nodiscard]] Index mirrored() const;
};

Index apply(Op op, const Index& left, const Index& right);
Index choose(Expr condition, const Index& then_index, const Index& else_index);

// An iterator.
struct Axis {
    Axis(std::string name, Extent length);

    Extent extent;
    Index index;

    [[nodiscard]] const std::string& name() const { return index.expr->name; }
};

struct Value {
    Expr expr;
    Span span;

    static Value fixed(std::int64_t value, Scalar type) { return {literal(value, type), Span::exactly(value)}; }

    [[nodiscard]] Scalar type() const { return expr->type.scalar; }
};

// The greatest magnitude that values of this type may reach. It leaves room to negate, and keeps floats exact.
std::int64_t magnitude_limit(Scalar type);
// The values of this type up to a magnitude.
Span span_within(Scalar type, std::int64_t limit);
// What a cast to this integer type leaves of the span.
Span low_bits(Span span, Scalar type);
// The span as the type holds it: any value at all, once unsigned arithmetic wraps.
Span wrapped(Span span, Scalar type);
// The caller sees to it that a signed result fits.
Value apply(Op op, const Value& left, const Value& right);
Value choose(Expr condition, const Value& then_value, const Value& else_value);

}  // namespace loopsmith
