#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace loopsmith {

// Bool is the type of conditions, and U64 occurs only in lifted code. No tensor has either.
enum class Scalar : std::uint8_t { Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64 };

struct Type {
    Scalar scalar = Scalar::I32;
    int lanes = 1;

    constexpr Type() = default;
    constexpr Type(Scalar element, int lane_count = 1) : scalar(element), lanes(lane_count) {}
    bool operator==(const Type&) const = default;
};

constexpr bool is_float(Scalar type) { return type >= Scalar::F32; }
constexpr bool is_signed(Scalar type) { return type >= Scalar::I8 && type <= Scalar::I64; }
constexpr bool is_unsigned(Scalar type) { return type >= Scalar::U8 && type <= Scalar::U64; }
constexpr bool is_integer(Scalar type) { return is_signed(type) || is_unsigned(type); }

int bits(Scalar type);
std::string_view to_string(Scalar type);
std::optional<Scalar> scalar_named(std::string_view name);
std::span<const Scalar> tensor_types();

// One value of any scalar type: an integer as itself, a float as the bits of a double.
using Cell = std::int64_t;

constexpr Cell float_cell(double value) { return std::bit_cast<Cell>(value); }
constexpr double cell_float(Cell cell) { return std::bit_cast<double>(cell); }
// An integer as a value of this type. It must fit.
constexpr Cell cell_of(Scalar type, std::int64_t value) {
    return is_float(type) ? float_cell(static_cast<double>(value)) : value;
}

// The finite extremes.
Cell lowest(Scalar type);
Cell highest(Scalar type);
// Whether the type holds this integer exactly.
bool fits(Scalar type, std::int64_t value);
std::string cell_text(Scalar type, Cell cell);

}  // namespace loopsmith
