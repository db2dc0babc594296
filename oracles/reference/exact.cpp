#include "oracles/reference/exact.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ir/error.h"

namespace loopsmith::reference {
namespace {

// Every integer up to this is exact.
double exact_integers(Scalar type) { return type == Scalar::F32 ? 0x1p24 : 0x1p53; }

[[noreturn]] void not_in_language(Op op) { throw InternalError(fmt::format("a program holds `{}`", to_string(op))); }

template <typename Number>
Cell holds(Op op, Number a, Number b) {
    switch (op) {
        case Op::Eq: return a == b;
        case Op::Ne: return a != b;
        case Op::Lt: return a < b;
        case Op::Le: return a <= b;
        case Op::Gt: return a > b;
        case Op::Ge: return a >= b;
        default: not_in_language(op);
    }
}

Cell negated(const Domain& domain, Cell value) {
    Cell result = 0;
    const bool overflowed = __builtin_sub_overflow(Cell{0}, value, &result);
    return domain.fit(result, overflowed);
}

Cell divided(Op op, const Domain& domain, Cell a, Cell b) {
    if (b == 0) throw Invalid{"divides by zero"};
    if (b == -1) {
        // Hardware traps on the lowest value's remainder too.
        const Cell quotient = negated(domain, a);
        return op == Op::Div ? quotient : 0;
    }
    const Cell rest = a % b;
    const bool rounded_up = rest != 0 && (rest < 0) != (b < 0);
    if (op == Op::Div) return a / b - (rounded_up ? 1 : 0);
    return rounded_up ? rest + b : rest;
}

Cell rounded(Scalar type, double value, bool& exact) {
    const double result = type == Scalar::F32 ? static_cast<float>(value) : value;
    exact &= result == value && std::isfinite(result);
    return float_cell(result);
}

double sum(double a, double b, bool& exact) {
    const double result = a + b;
    exact &= result - a == b && result - b == a;
    return result;
}

double product(Scalar type, double a, double b, bool& exact) {
    const double result = a * b;
    // A double holds the product of two floats.
    exact &= type == Scalar::F32 || (std::fma(a, b, -result) == 0 && (std::isnormal(result) || a == 0 || b == 0));
    return result;
}

// The greatest power of two that divides a positive, normal number.
double lowest_bit(double value) {
    const auto pattern = std::bit_cast<std::uint64_t>(value);
    constexpr std::uint64_t fraction = (std::uint64_t{1} << 52) - 1;
    return (pattern & fraction) == 0 ? value : value - std::bit_cast<double>(pattern & (pattern - 1));
}

[[noreturn]] void overflows_in_some_order(std::string_view what, Scalar type) {
    throw Invalid{fmt::format("overflows {} with the terms of its {} in some order", to_string(type), what)};
}

}  // namespace

Domain::Domain(Scalar scalar) : type(scalar) {
    if (!is_integer(type)) return;
    low = lowest(type);
    high = highest(type);
}

Cell Domain::wrap_or_throw(Cell exact) const {
    if (is_signed(type)) throw Invalid{fmt::format("overflows {}", to_string(type))};
    return exact & high;
}

Cell on_integers(Op op, const Domain& domain, Cell a, Cell b) {
    switch (op) {
        case Op::Abs: return a < 0 ? negated(domain, a) : a;
        case Op::Div:
        case Op::Mod: return divided(op, domain, a, b);
        case Op::Min: return std::min(a, b);
        case Op::Max: return std::max(a, b);
        case Op::Not: return a == 0;
        default: return holds(op, a, b);
    }
}

Cell on_floats(Op op, Scalar type, double a, double b, bool& exact) {
    if ((op == Op::Div || op == Op::Mod) && b == 0) throw Invalid{"divides by zero"};
    switch (op) {
        case Op::Neg: return float_cell(-a);
        case Op::Abs: return float_cell(std::fabs(a));
        case Op::Add: return rounded(type, sum(a, b, exact), exact);
        case Op::Sub: return rounded(type, sum(a, -b, exact), exact);
        case Op::Mul: return rounded(type, product(type, a, b, exact), exact);
        case Op::Div: exact &= std::fma(a / b, b, -a) == 0; return rounded(type, a / b, exact);
        case Op::Mod: {
            const double quotient = std::floor(a / b);
            exact &= std::floor(type == Scalar::F32 ? static_cast<float>(a / b) : a / b) == quotient;
            const double whole = cell_float(rounded(type, product(type, b, quotient, exact), exact));
            return rounded(type, sum(a, -whole, exact), exact);
        }
        case Op::Min: return float_cell(std::min(a, b));
        case Op::Max: return float_cell(std::max(a, b));
        default: return holds(op, a, b);
    }
}

Cell convert(const Domain& to, Scalar from, Cell value, bool& exact) {
    if (is_float(to.type)) {
        if (is_float(from)) return rounded(to.type, cell_float(value), exact);
        const double result = to.type == Scalar::F32 ? static_cast<float>(value) : static_cast<double>(value);
        exact &= result < 0x1p63 && static_cast<Cell>(result) == value;
        return float_cell(result);
    }
    if (is_float(from)) {
        const double whole = std::trunc(cell_float(value));
        if (whole >= static_cast<double>(to.low) && whole < static_cast<double>(to.high) + 1) {
            return static_cast<Cell>(whole);
        }
        throw Invalid{
            fmt::format("converts {} to {}, which cannot hold it", cell_text(from, value), to_string(to.type))};
    }
    // A narrower integer keeps the low bits.
    const auto low = static_cast<std::uint64_t>(to.low);
    const std::uint64_t mask = static_cast<std::uint64_t>(to.high) - low;
    return static_cast<Cell>(((static_cast<std::uint64_t>(value) - low) & mask) + low);
}

void AnyOrder::add(const Domain& domain, Cell term, bool& exact) {
    if (is_signed(domain.type)) {
        positive_sum_ += std::max<Cell>(term, 0);
        negative_sum_ += std::min<Cell>(term, 0);
        if (positive_sum_ > domain.high || negative_sum_ < domain.low) overflows_in_some_order("sum", domain.type);
    } else if (const double value = cell_float(term); is_float(domain.type) && value != 0) {
        above_zero_ += std::max(value, 0.0);
        below_zero_ += std::max(-value, 0.0);
        quantum_ = std::min(quantum_, lowest_bit(std::fabs(value)));
        const double largest = std::max(above_zero_, below_zero_);
        exact &= largest < quantum_ * exact_integers(domain.type) &&
                 (domain.type == Scalar::F64 || largest <= std::numeric_limits<float>::max());
    }
}

void AnyOrder::multiply(const Domain& domain, Cell factor, bool& exact) {
    if (is_signed(domain.type) && factor != 0) {
        magnitude_ *= static_cast<unsigned __int128>(factor < 0 ? -__int128{factor} : __int128{factor});
        if (factor < 0) sign_changes_ = std::min(sign_changes_ + (factor == -1 ? 2 : 1), 2);
        const auto most = static_cast<unsigned __int128>(domain.high) + (sign_changes_ == 1 ? 1 : 0);
        if (magnitude_ > most) overflows_in_some_order("product", domain.type);
    } else if (const double value = std::fabs(cell_float(factor)); is_float(domain.type) && value != 0) {
        odd_product_ *= value / lowest_bit(value);
        (value > 1 ? large_product_ : small_product_) *= value;
        const auto is_normal = [&](double each) {
            return domain.type == Scalar::F32 ? std::isnormal(static_cast<float>(each)) : std::isnormal(each);
        };
        exact &= odd_product_ < exact_integers(domain.type) && is_normal(large_product_) && is_normal(small_product_);
    }
}

}  // namespace loopsmith::reference
