#include "oracles/machine/arithmetic.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/error.h"

namespace loopsmith::machine {
namespace {

// Holds every value of every integer type, and every quotient of two.
using Wide = __int128;

Wide widen(Scalar type, Cell cell) { return type == Scalar::U64 ? Wide{static_cast<std::uint64_t>(cell)} : Wide{cell}; }

Value narrow(Scalar type, Wide exact) {
    const Cell cell = wrap(type, static_cast<Cell>(exact));
    return {cell, is_signed(type) && cell != exact ? origin::overflow : origin::defined};
}

[[noreturn]] void no_such_operation(Op op, Scalar type) {
    throw InternalError("malformed kernel: " + std::string(to_string(op)) + " does not apply to " +
                        std::string(to_string(type)));
}

template <typename Number>
bool compare(Op op, Number a, Number b) {
    switch (op) {
        case Op::Eq: return a == b;
        case Op::Ne: return a != b;
        case Op::Lt: return a < b;
        case Op::Le: return a <= b;
        case Op::Gt: return a > b;
        default: return a >= b;
    }
}

Wide quotient(Op op, Wide a, Wide b) {
    const Wide truncated = a / b;
    const Wide rest = a - truncated * b;
    if (op == Op::Div || op == Op::Mod) return rest != 0 && (rest < 0) != (b < 0) ? truncated - 1 : truncated;
    if ((op == Op::DivEuclid || op == Op::ModEuclid) && rest < 0) return b > 0 ? truncated - 1 : truncated + 1;
    return truncated;
}

Value shifted(Op op, Scalar type, Wide value, Cell count) {
    if (count < 0 || count >= bits(type)) return {poison(type, false), origin::shift};
    if (op == Op::ShiftRight) return {static_cast<Cell>(value >> count)};
    return {wrap(type, static_cast<Cell>(static_cast<std::uint64_t>(value) << count))};
}

Value on_integers(const Instruction& instruction, Cell left, Cell right) {
    const Op op = instruction.op;
    const Scalar type = instruction.type;
    const Wide a = widen(instruction.from, left);
    const Wide b = widen(instruction.from, right);
    if (is_comparison(op)) return {compare(op, a, b)};
    switch (op) {
        case Op::Neg: return narrow(type, -a);
        case Op::Abs: return narrow(type, a < 0 ? -a : a);
        case Op::Min: return narrow(type, std::min(a, b));
        case Op::Max: return narrow(type, std::max(a, b));
        case Op::Div:
        case Op::DivTrunc:
        case Op::DivEuclid: return b == 0 ? Value{} : narrow(type, quotient(op, a, b));
        case Op::Mod:
        case Op::ModTrunc:
        case Op::ModEuclid: return b == 0 ? Value{} : narrow(type, a - quotient(op, a, b) * b);
        case Op::BitAnd: return {left & right};
        case Op::BitOr: return {left | right};
        case Op::BitXor: return {left ^ right};
        case Op::Not: return {wrap(type, ~left)};
        case Op::ShiftLeft:
        case Op::ShiftRight: return shifted(op, type, a, right);
        default: no_such_operation(op, type);
    }
}

Cell on_floats(Op op, Scalar type, double a, double b) {
    if (is_comparison(op)) return compare(op, a, b);
    switch (op) {
        case Op::Neg: return float_cell(-a);
        case Op::Abs: return float_cell(std::fabs(a));
        case Op::Sub: return round_to(type, a - b);
        case Op::Min: return float_cell(std::min(a, b));
        case Op::Max: return float_cell(std::max(a, b));
        case Op::Div:
        case Op::DivTrunc:
        case Op::DivEuclid: return round_to(type, a / b);
        case Op::Mod:
        case Op::ModEuclid: return round_to(type, a - b * std::floor(a / b));
        case Op::ModTrunc: return round_to(type, std::fmod(a, b));
        case Op::Floor: return float_cell(std::floor(a));
        case Op::Ceil: return float_cell(std::ceil(a));
        case Op::Trunc: return float_cell(std::trunc(a));
        default: no_such_operation(op, type);
    }
}

Value convert(Scalar to, Scalar from, Cell cell) {
    if (to == Scalar::Bool) return {is_float(from) ? cell_float(cell) != 0 : cell != 0};
    if (!is_float(from)) {
        if (!is_float(to)) return {wrap(to, cell)};
        const Wide value = widen(from, cell);
        return {float_cell(to == Scalar::F32 ? static_cast<float>(value) : static_cast<double>(value))};
    }
    if (is_float(to)) return {round_to(to, cell_float(cell))};
    const double whole = std::trunc(cell_float(cell));
    const double end = std::ldexp(1.0, is_signed(to) ? bits(to) - 1 : bits(to));
    if (whole >= (is_signed(to) ? -end : 0) && whole < end) return {static_cast<Cell>(static_cast<Wide>(whole))};
    return {poison(to, false), origin::conversion};
}

Cell reinterpret(Scalar to, Scalar from, Cell cell) {
    if (from == Scalar::F32) cell = std::bit_cast<std::uint32_t>(static_cast<float>(cell_float(cell)));
    if (to == Scalar::F32) return float_cell(std::bit_cast<float>(static_cast<std::uint32_t>(cell)));
    return to == Scalar::F64 ? cell : wrap(to, cell);
}

}  // namespace

Cell poison(Scalar type, bool negative) {
    if (is_float(type)) return float_cell(negative ? -0x5b5b5b00 : 0x5b5b5b00);
    constexpr Cell pattern = 0x5b5b5b5b5b5b5b5b;
    return wrap(type, negative ? ~pattern : pattern);
}

Value compute(const Instruction& instruction, Cell a, Cell b) {
    if (instruction.op == Op::Cast) return convert(instruction.type, instruction.from, a);
    if (instruction.op == Op::Reinterpret) return {reinterpret(instruction.type, instruction.from, a)};
    if (is_float(instruction.from)) return {on_floats(instruction.op, instruction.from, cell_float(a), cell_float(b))};
    return on_integers(instruction, a, b);
}

}  // namespace loopsmith::machine
