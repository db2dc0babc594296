#pragma once

#include <array>
#include <cstdint>

#include "oracles/machine/code.h"

namespace loopsmith::machine {

// The low bits of `raw`, as a value of this integer type.
inline Cell wrap(Scalar type, Cell raw) {
    struct Width {
        std::uint64_t bias;
        std::uint64_t mask;
    };
    static constexpr std::array<Width, 9> widths = {{{0, 1},
                                                     {0x80, 0xff},
                                                     {0x8000, 0xffff},
                                                     {0x80000000, 0xffffffff},
                                                     {0, ~std::uint64_t{0}},
                                                     {0, 0xff},
                                                     {0, 0xffff},
                                                     {0, 0xffffffff},
                                                     {0, ~std::uint64_t{0}}}};
    const auto [bias, mask] = widths[static_cast<std::size_t>(type)];
    return static_cast<Cell>(((static_cast<std::uint64_t>(raw) + bias) & mask) - bias);
}

inline Cell round_to(Scalar type, double value) {
    return float_cell(type == Scalar::F32 ? static_cast<float>(value) : value);
}

// What memory that was never written holds: a value far from zero, of either sign.
Cell poison(Scalar type, bool negative);

// The result of a Compute or Divide instruction, with the garbage that it makes itself. A result that does not fit
// a signed type is marked origin::overflow, whether or not the kernel leaves that undefined.
Value compute(const Instruction& instruction, Cell a, Cell b);

}  // namespace loopsmith::machine
