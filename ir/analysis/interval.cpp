#include "ir/analysis/interval.h"

#include <algorithm>

#include "ir/analysis/index_math.h"
#include "ir/analysis/simplify.h"

namespace loopsmith::analysis {
namespace {

using Combine = Expr (*)(const Expr&, const Expr&);

Expr if_both(Combine combine, const Expr& left, const Expr& right) {
    return left && right ? combine(left, right) : Expr();
}

Expr if_either(Combine combine, const Expr& left, const Expr& right) {
    if (left && right) return combine(left, right);
    return left ? left : right;
}

Interval least(const Interval& left, const Interval& right) {
    return {if_both(smaller, left.low, right.low), if_either(smaller, left.high, right.high)};
}

Interval greatest(const Interval& left, const Interval& right) {
    return {if_either(larger, left.low, right.low), if_both(larger, left.high, right.high)};
}

Interval scaled(const Interval& interval, const Expr& by, Combine combine = operator*) {
    return {if_both(combine, interval.low, by), if_both(combine, interval.high, by)};
}

Interval flipped(const Interval& interval) { return {interval.high, interval.low}; }

class Bounder {
public:
    Bounder(std::span<const std::string> names, std::span<const Interval> box, const Scope& scope)
        : names_(names), box_(box), scope_(scope) {}

    Interval of(const Expr& expr) {
        if (expr->op == Op::Const) return {expr, expr};
        if (expr->op == Op::Var) return of_atom(expr);
        const Linear form(expr);
        Interval total{number(form.offset), number(form.offset)};
        for (const auto& [atom, factor] : form.terms) {
            const Interval inner = of_atom(atom);
            const Interval term = scaled(factor > 0 ? inner : flipped(inner), number(factor));
            total = {if_both(operator+, term.low, total.low), if_both(operator+, term.high, total.high)};
        }
        return total;
    }

private:
    Interval of_atom(const Expr& expr) {
        switch (expr->op) {
            case Op::Var: {
                if (expr->name == accumulator) return {};
                const auto found = std::ranges::find(names_, expr->name);
                return found == names_.end() ? Interval{expr, expr} : box_[found - names_.begin()];
            }
            case Op::Min: return least(of(expr[0]), of(expr[1]));
            case Op::Max: return greatest(of(expr[0]), of(expr[1]));
            case Op::Clamp: return least(greatest(of(expr[0]), of(expr[1])), of(expr[2]));
            case Op::Abs: {
                const Interval inner = of(expr[0]);
                return greatest(greatest(inner, scaled(flipped(inner), number(-1))), {number(0), number(0)});
            }
            case Op::If: return is_fixed(expr) ? Interval{expr, expr} : hull(of(expr[1]), of(expr[2]));
            case Op::Mul: return product(of(expr[0]), of(expr[1]));
            case Op::Div:
            case Op::Mod: return division(expr->op, of(expr[0]), of(expr[1]));
            default: return {};
        }
    }

    [[nodiscard]] bool is_fixed(const Expr& expr) const {
        return is_index_arithmetic(expr) && !may_divide_by_zero(expr) &&
               std::ranges::none_of(names_, [&](auto& name) { return uses_variable(expr, name); });
    }

    [[nodiscard]] bool is_at_least(const Interval& interval, std::int64_t low) const {
        return interval.low && scope_.proves_at_most(number(low), interval.low);
    }

    [[nodiscard]] Interval product(const Interval& left, const Interval& right) const {
        if (left.is_point() && right.is_point()) return scaled(left, right.low);
        if (right.is_point() && is_at_least(right, 0)) return scaled(left, right.low);
        if (left.is_point() && is_at_least(left, 0)) return scaled(right, left.low);
        if (!is_at_least(left, 0) || !is_at_least(right, 0)) return {};
        return {left.low * right.low, if_both(operator*, left.high, right.high)};
    }

    [[nodiscard]] Interval division(Op op, const Interval& dividend, const Interval& divisor) const {
        if (!is_at_least(divisor, 1)) return {};
        if (!divisor.is_point()) {
            if (op == Op::Mod) return {number(0), if_both(operator-, divisor.high, number(1))};
            return is_at_least(dividend, 0) ? Interval{number(0), dividend.high} : Interval();
        }
        const Interval quotient = scaled(dividend, divisor.low, operator/);
        if (op == Op::Div) return quotient;
        if (dividend.is_point() || simplify(quotient, scope_).is_point())
            return scaled(dividend, divisor.low, operator%);
        return first(divisor.low);
    }

    std::span<const std::string> names_;
    std::span<const Interval> box_;
    const Scope& scope_;
};

}  // namespace

Interval first(const Expr& extent) { return {number(0), extent - 1}; }

Interval hull(const Interval& left, const Interval& right) {
    return {if_both(smaller, left.low, right.low), if_both(larger, left.high, right.high)};
}

Interval intersect(const Interval& left, const Interval& right) {
    return {if_either(larger, left.low, right.low), if_either(smaller, left.high, right.high)};
}

Interval simplify(const Interval& interval, const Scope& scope) {
    const Expr low = simplify(interval.low, scope);
    return {low, interval.is_point() ? low : simplify(interval.high, scope)};
}

Expr length(const Interval& interval, const Scope& scope) {
    Linear form = difference(interval.high, interval.low);
    ++form.offset;
    if (form.terms.empty()) return number(std::max<std::int64_t>(form.offset, 0));
    const Expr count = form.to_expr();
    const auto most = scope.upper_bound(count);
    if (most && (*most <= 0 || scope.proves_at_most(number(*most), count)))
        return number(std::max<std::int64_t>(*most, 0));
    return scope.proves_at_most(number(0), count) ? count : larger(count, number(0));
}

bool proves_inside(const Interval& inner, const Interval& outer, const Scope& scope) {
    return inner.low && inner.high && outer.low && outer.high && scope.proves_at_most(outer.low, inner.low) &&
           scope.proves_at_most(inner.high, outer.high);
}

Interval bounds_of(const Expr& expr, std::span<const std::string> names, std::span<const Interval> box,
                   const Scope& scope) {
    return Bounder(names, box, scope).of(expr);
}

Interval relax(Interval interval, Scope scope, int depth) {
    while (scope.depth() > depth) {
        const Scope::Variable& inner = scope.innermost();
        const Interval values{inner.low, inner.high};
        const std::string& name = inner.name->name;
        const Scope outer = scope.outer();
        for (Expr Interval::* end : {&Interval::low, &Interval::high}) {
            if (!uses_variable(interval.*end, name)) continue;
            const Expr bound = bounds_of(interval.*end, {&name, 1}, {&values, 1}, outer).*end;
            interval.*end = simplify(bound, outer);
        }
        scope = outer;
    }
    return interval;
}

}  // namespace loopsmith::analysis
