#include "ir/analysis/simplify.h"

#include <algorithm>

#include "ir/analysis/index_math.h"
#include "ir/arithmetic.h"

namespace loopsmith::analysis {
namespace {

class Simplifier {
public:
    explicit Simplifier(const Scope& scope) : scope_(scope) {}

    Expr any(const Expr& expr) {
        if (expr->op == Op::Const) return expr;
        if (expr->type == Scalar::Bool) return condition(expr);
        if (is_index_arithmetic(expr)) return index(expr);
        return expr->op == Op::If ? choice(expr) : operands(expr);
    }

private:
    Expr operands(const Expr& expr) {
        std::vector<Expr> args;
        args.reserve(expr->args.size());
        for (const Expr& arg : expr->args) args.push_back(any(arg));
        return args == expr->args ? expr : with_args(expr, std::move(args));
    }

    Expr choice(const Expr& expr) {
        const Expr test = condition(expr[0]);
        if (test->op == Op::Const) return any(expr[test->value != 0 ? 1 : 2]);
        const Expr taken = any(expr[1]);
        const Expr other = any(expr[2]);
        return taken == other && taken->op == Op::Const ? taken : if_then_else(test, taken, other);
    }

    Expr condition(const Expr& expr) {
        if (expr->op == Op::Const) return expr;
        if (expr->op == Op::Not) {
            const Expr inner = condition(expr[0]);
            return inner->op == Op::Const ? boolean(inner->value == 0) : unary(Op::Not, inner);
        }
        if (expr->op == Op::And || expr->op == Op::Or) {
            const Cell decisive = expr->op == Op::Or ? 1 : 0;
            Expr left = condition(expr[0]);
            if (left->op == Op::Const) return left->value == decisive ? left : condition(expr[1]);
            Expr right = condition(expr[1]);
            if (right->op == Op::Const) return right->value == decisive ? right : left;
            return binary(expr->op, left, right);
        }
        Expr compared = operands(expr);
        if (!is_index_arithmetic(compared)) return compared;
        const auto holds = comparison(compared);
        return holds ? boolean(*holds) : compared;
    }

    std::optional<bool> comparison(const Expr& expr) {
        if (const auto excess = excess_of(expr)) {
            if (scope_.proves_at_most(*excess, 0)) return true;
            Linear slack;
            slack.add(*excess, -1);
            return scope_.proves_at_most(slack, -1) ? std::optional(false) : std::nullopt;
        }
        const Linear above = difference(expr[0], expr[1]);
        const Linear under = difference(expr[1], expr[0]);
        if (scope_.proves_at_most(above, -1) || scope_.proves_at_most(under, -1)) return expr->op == Op::Ne;
        if (scope_.proves_at_most(above, 0) && scope_.proves_at_most(under, 0)) return expr->op == Op::Eq;
        return std::nullopt;
    }

    Expr index(const Expr& expr) {
        if (expr->op == Op::Var) return atom(expr);
        return expr->op == Op::Const ? expr : linear(expr).to_expr();
    }

    Linear linear(const Expr& expr) {
        const Linear written(expr);
        Linear form;
        form.offset = written.offset;
        for (const auto& [each, factor] : written.terms) form.add(atom(each), factor);
        while (rejoin(form)) {
        }
        return form;
    }

    // x / c * c + x % c is x.
    static bool rejoin(Linear& form) {
        for (const Linear::Term& term : form.terms) {
            if (term.atom->op != Op::Mod || as_integer(term.atom[1]) <= 0) continue;
            const auto [remainder, factor] = term;
            const auto quotient = std::ranges::find_if(form.terms, [&](const Linear::Term& other) {
                return other.atom->op == Op::Div && other.atom->args == remainder->args &&
                       other.factor == factor * remainder[1]->value;
            });
            if (quotient == form.terms.end()) continue;
            form.terms.erase(quotient);
            form.add(remainder, -factor);
            form.add(remainder[0], factor);
            return true;
        }
        return false;
    }

    Expr atom(const Expr& expr) {
        switch (expr->op) {
            case Op::Var: {
                // A variable that may have no value at all stays, since its bounds say when that is.
                const Scope::Variable* known = scope_.find(expr);
                return known != nullptr && as_integer(known->low) && known->low == known->high ? known->low : expr;
            }
            case Op::Mul: return index(expr[0]) * index(expr[1]);
            case Op::Div:
            case Op::Mod: return division(expr->op, linear(expr[0]), index(expr[1]));
            case Op::Min:
            case Op::Max: return extreme(expr->op, index(expr[0]), index(expr[1]));
            case Op::Clamp: return extreme(Op::Min, extreme(Op::Max, index(expr[0]), index(expr[1])), index(expr[2]));
            case Op::If: return choice(expr);
            default: return operands(expr);
        }
    }

    Expr extreme(Op op, const Expr& left, const Expr& right) {
        if (scope_.proves_at_most(left, right)) return op == Op::Min ? left : right;
        if (scope_.proves_at_most(right, left)) return op == Op::Min ? right : left;
        const bool in_order = std::pair(left->size, left->hash) > std::pair(right->size, right->hash);
        return in_order ? binary(op, left, right) : binary(op, right, left);
    }

    // Takes the multiples of a constant divisor out of the dividend.
    Expr division(Op op, const Linear& dividend, const Expr& divisor) {
        const std::int64_t by = as_integer(divisor).value_or(0);
        if (by <= 0) return binary(op, dividend.to_expr(), divisor);
        Linear whole;
        Linear rest;
        whole.offset = floor_div(dividend.offset, by);
        rest.offset = floor_mod(dividend.offset, by);
        for (const auto& [each, factor] : dividend.terms)
            factor % by == 0 ? whole.add(each, factor / by) : rest.add(each, factor);

        const Range range = scope_.range_of(rest);
        const std::int64_t times = floor_div(range.low, by);
        if (times != floor_div(range.high, by)) {
            return op == Op::Div ? whole.to_expr() + rest.to_expr() / divisor : rest.to_expr() % divisor;
        }
        whole.offset += times;
        rest.offset -= times * by;
        return (op == Op::Div ? whole : rest).to_expr();
    }

    const Scope& scope_;
};

}  // namespace

bool is_index_arithmetic(const Expr& expr) {
    if ((expr->type != Scalar::I32 && expr->type != Scalar::Bool) || expr->op == Op::Read) return false;
    if (expr->op == Op::Var) return expr->name != accumulator;
    return std::ranges::all_of(expr->args, is_index_arithmetic);
}

Expr simplify(const Expr& expr, const Scope& scope) { return expr ? Simplifier(scope).any(expr) : expr; }

std::optional<bool> decide(const Expr& condition, const Scope& scope) {
    return as_integer(simplify(condition, scope)).transform([](std::int64_t value) { return value != 0; });
}

}  // namespace loopsmith::analysis
