#include "ir/type.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <limits>

#include "ir/names.h"

namespace loopsmith {
namespace {

constexpr std::array<std::string_view, 11> names{"bool", "i8",  "i16", "i32", "i64", "u8",
                                                 "u16",  "u32", "u64", "f32", "f64"};

double largest_float(Scalar type) {
    return type == Scalar::F32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

}  // namespace

int bits(Scalar type) {
    constexpr std::array widths{1, 8, 16, 32, 64, 8, 16, 32, 64, 32, 64};
    return widths[std::to_underlying(type)];
}

std::string_view to_string(Scalar type) { return names[std::to_underlying(type)]; }

std::optional<Scalar> scalar_named(std::string_view name) { return enum_named<Scalar>(names, name); }

std::span<const Scalar> tensor_types() {
    using enum Scalar;
    static constexpr std::array types{I8, I16, I32, I64, U8, U16, U32, F32, F64};
    return types;
}

Cell lowest(Scalar type) {
    if (is_float(type)) return float_cell(-largest_float(type));
    return is_signed(type) ? -highest(type) - 1 : 0;
}

Cell highest(Scalar type) {
    if (is_float(type)) return float_cell(largest_float(type));
    const int magnitude = bits(type) - (is_signed(type) ? 1 : 0);
    return static_cast<Cell>(~std::uint64_t{0} >> (64 - magnitude));
}

bool fits(Scalar type, std::int64_t value) {
    if (is_float(type)) {
        const std::int64_t exact = std::int64_t{1} << (type == Scalar::F32 ? 24 : 53);
        return value >= -exact && value <= exact;
    }
    return value >= lowest(type) && (type == Scalar::U64 || value <= highest(type));
}

std::string cell_text(Scalar type, Cell cell) {
    if (type == Scalar::U64) return fmt::to_string(static_cast<std::uint64_t>(cell));
    if (!is_float(type)) return fmt::to_string(cell);
    const double value = cell_float(cell);
    std::string text = type == Scalar::F32 ? fmt::to_string(static_cast<float>(value)) : fmt::to_string(value);
    // Read back as an integer, these would lose their sign or their last digits.
    const bool needs_point = value == 0 ? std::signbit(value) : std::abs(value) > (1 << 24);
    if (needs_point && text.find_first_of(".en") == std::string::npos) text += ".0";
    return text;
}

}  // namespace loopsmith
