#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ir/expr.h"

namespace loopsmith {

// From the loosest to the tightest.
enum class Precedence : std::uint8_t { If, Or, And, Not, Comparison, Sum, Product, Unary };

constexpr Precedence tighter(Precedence level) { return static_cast<Precedence>(static_cast<int>(level) + 1); }

struct Infix {
    Op op;
    std::string_view symbol;
    Precedence precedence;
};

inline constexpr std::array<Infix, 13> infix_operators{{
    {Op::Or, "or", Precedence::Or},
    {Op::And, "and", Precedence::And},
    {Op::Eq, "==", Precedence::Comparison},
    {Op::Ne, "!=", Precedence::Comparison},
    {Op::Lt, "<", Precedence::Comparison},
    {Op::Le, "<=", Precedence::Comparison},
    {Op::Gt, ">", Precedence::Comparison},
    {Op::Ge, ">=", Precedence::Comparison},
    {Op::Add, "+", Precedence::Sum},
    {Op::Sub, "-", Precedence::Sum},
    {Op::Mul, "*", Precedence::Product},
    {Op::Div, "/", Precedence::Product},
    {Op::Mod, "%", Precedence::Product},
}};

}  // namespace loopsmith
