#include "fuzz/span.h"

#include "ir/arithmetic.h"

namespace loopsmith {
namespace {

std::int64_t saturated(__int128 value) {
    return static_cast<std::int64_t>(std::clamp<__int128>(value, -Span::unbounded, Span::unbounded));
}

Span over_corners(std::int64_t (*apply)(std::int64_t, std::int64_t), Span left, Span right) {
    const auto [low, high] = std::minmax({apply(left.low, right.low), apply(left.low, right.high),
                                          apply(left.high, right.low), apply(left.high, right.high)});
    return {low, high};
}

}  // namespace

std::int64_t saturating_product(std::int64_t left, std::int64_t right) {
    return saturated(static_cast<__int128>(left) * right);
}

std::int64_t saturating_power(std::int64_t base, std::int64_t exponent) {
    std::int64_t power = 1;
    for (; exponent > 0 && base > 1 && power < Span::unbounded; --exponent) power = saturating_product(power, base);
    return power;
}

Span span_of(Op op, Span left, Span right) {
    switch (op) {
        case Op::Add: return {saturated(left.low + right.low), saturated(left.high + right.high)};
        case Op::Sub: return {saturated(left.low - right.high), saturated(left.high - right.low)};
        case Op::Mul: return over_corners(saturating_product, left, right);
        case Op::Div:
            if (right.contains(Span::exactly(0))) return Span::around_zero(left.magnitude());
            return over_corners(floor_div, left, right);
        case Op::Mod:
            if (left.low >= 0 && left.high < right.low) return left;
            return {std::min<std::int64_t>(right.low + 1, 0), std::max<std::int64_t>(right.high - 1, 0)};
        case Op::Min: return {std::min(left.low, right.low), std::min(left.high, right.high)};
        case Op::Max: return {std::max(left.low, right.low), std::max(left.high, right.high)};
        default: return Span::around_zero(Span::unbounded);
    }
}

}  // namespace loopsmith
