#include "ir/analysis/index_math.h"

#include <algorithm>
#include <array>

#include "ir/arithmetic.h"
#include "ir/error.h"

namespace loopsmith::analysis {
namespace {

bool is_constant(const Expr& expr) { return expr->op == Op::Const; }

bool is(const Expr& expr, std::int64_t value) { return is_constant(expr) && expr->value == value; }

}  // namespace

Expr number(std::int64_t value) {
    // Per thread, so that threads do not fight over reference counts.
    thread_local std::array<Expr, 128> small;
    if (value >= -8 && value < 120) {
        Expr& shared = small[value + 8];
        if (!shared) shared = literal(value);
        return shared;
    }
    if (!fits(Scalar::I32, value)) throw LimitReached("an index or an extent would overflow i32");
    return literal(value);
}

Expr operator+(const Expr& left, const Expr& right) {
    if (is(left, 0)) return right;
    if (is(right, 0)) return left;
    return is_constant(left) && is_constant(right) ? number(left->value + right->value) : binary(Op::Add, left, right);
}

Expr operator-(const Expr& left, const Expr& right) {
    if (is(right, 0)) return left;
    if (left == right) return number(0);
    return is_constant(left) && is_constant(right) ? number(left->value - right->value) : binary(Op::Sub, left, right);
}

Expr operator*(const Expr& left, const Expr& right) {
    if (is(left, 1) || is(right, 0)) return right;
    if (is(right, 1) || is(left, 0)) return left;
    return is_constant(left) && is_constant(right) ? number(left->value * right->value) : binary(Op::Mul, left, right);
}

Expr operator/(const Expr& left, const Expr& right) {
    if (is(right, 1)) return left;
    const bool folds = is_constant(left) && is_constant(right) && right->value != 0;
    return folds ? number(floor_div(left->value, right->value)) : binary(Op::Div, left, right);
}

Expr operator%(const Expr& left, const Expr& right) {
    if (is(right, 1)) return number(0);
    const bool folds = is_constant(left) && is_constant(right) && right->value != 0;
    return folds ? number(floor_mod(left->value, right->value)) : binary(Op::Mod, left, right);
}

Expr smaller(const Expr& left, const Expr& right) {
    if (is_constant(left) && is_constant(right)) return left->value < right->value ? left : right;
    return left == right ? left : binary(Op::Min, left, right);
}

Expr larger(const Expr& left, const Expr& right) {
    if (is_constant(left) && is_constant(right)) return left->value > right->value ? left : right;
    return left == right ? left : binary(Op::Max, left, right);
}

Expr both(const Expr& left, const Expr& right) {
    if (!left || !right) return left ? left : right;
    return binary(Op::And, left, right);
}

Expr substitute_all(const Expr& expr, std::span<const std::string> names, std::span<const Expr> values) {
    return rewrite(expr, [&](const Expr& node) {
        if (node->op != Op::Var) return Expr();
        const auto found = std::ranges::find(names, node->name);
        return found == names.end() ? Expr() : values[found - names.begin()];
    });
}

bool may_divide_by_zero(const Expr& expr) {
    if (!expr) return false;
    const bool divides = (expr->op == Op::Div || expr->op == Op::Mod) && is_integer(expr->type.scalar);
    return (divides && as_integer(expr[1]).value_or(0) == 0) || std::ranges::any_of(expr->args, may_divide_by_zero);
}

}  // namespace loopsmith::analysis
