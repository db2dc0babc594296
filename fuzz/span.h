#pragma once

#include <algorithm>
#include <cstdint>

#include "ir/expr.h"

namespace loopsmith {

// The integers that an expression may take, inclusive. Arithmetic saturates at `unbounded`.
struct Span {
    static constexpr std::int64_t unbounded = std::int64_t{1} << 61;

    std::int64_t low = 0;
    std::int64_t high = 0;

    static Span exactly(std::int64_t value) { return {value, value}; }
    static Span around_zero(std::int64_t magnitude) { return {-magnitude, magnitude}; }
    // Of an iterator. An empty one counts as 0.
    static Span below(std::int64_t extent) { return {0, std::max<std::int64_t>(extent - 1, 0)}; }

    [[nodiscard]] std::int64_t magnitude() const { return std::max(-low, high); }
    [[nodiscard]] bool contains(Span other) const { return low <= other.low && other.high <= high; }
};

inline Span hull(Span left, Span right) { return {std::min(left.low, right.low), std::max(left.high, right.high)}; }
std::int64_t saturating_product(std::int64_t left, std::int64_t right);
std::int64_t saturating_power(std::int64_t base, std::int64_t exponent);
// For Add, Sub, Mul, Div, Mod, Min and Max. Any other operator is unbounded.
Span span_of(Op op, Span left, Span right);

}  // namespace loopsmith
