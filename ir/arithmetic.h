#pragma once

#include <cstdint>

namespace loopsmith {

// The divisor is not zero.
constexpr std::int64_t floor_div(std::int64_t dividend, std::int64_t divisor) {
    const bool rounded_up = dividend % divisor != 0 && (dividend < 0) != (divisor < 0);
    return dividend / divisor - (rounded_up ? 1 : 0);
}

constexpr std::int64_t floor_mod(std::int64_t dividend, std::int64_t divisor) {
    return dividend - floor_div(dividend, divisor) * divisor;
}

constexpr std::int64_t ceil_div(std::int64_t dividend, std::int64_t divisor) { return -floor_div(-dividend, divisor); }

}  // namespace loopsmith
