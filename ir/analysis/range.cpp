#include "ir/analysis/range.h"

#include <algorithm>
#include <cstdlib>

#include "ir/analysis/index_math.h"
#include "ir/arithmetic.h"

namespace loopsmith::analysis {
namespace {

bool is_finite(std::int64_t bound) { return std::abs(bound) < unbounded; }

std::int64_t times(std::int64_t left, std::int64_t right) {
    return static_cast<std::int64_t>(std::clamp<__int128>(static_cast<__int128>(left) * right, -unbounded, unbounded));
}

// A bound that has saturated stays so.
Range sum(Range left, Range right) {
    const auto saturated = [](std::int64_t value) { return std::clamp(value, -unbounded, unbounded); };
    return {left.low == -unbounded || right.low == -unbounded ? -unbounded : saturated(left.low + right.low),
            left.high == unbounded || right.high == unbounded ? unbounded : saturated(left.high + right.high)};
}

Range product(Range left, Range right) {
    const auto [low, high] = std::minmax({times(left.low, right.low), times(left.low, right.high),
                                          times(left.high, right.low), times(left.high, right.high)});
    return {low, high};
}

Range quotient(Range dividend, Range divisor) {
    if (divisor.low < 1 || divisor.high < 1) return {};
    const auto divided = [](std::int64_t bound, std::int64_t by) {
        return is_finite(bound) ? floor_div(bound, by) : bound;
    };
    return {divided(dividend.low, dividend.low < 0 ? divisor.low : divisor.high),
            divided(dividend.high, dividend.high < 0 ? divisor.high : divisor.low)};
}

Range remainder(Range dividend, Range divisor) {
    if (divisor.low < 1 || divisor.high < 1) return {};
    if (divisor.low == divisor.high && is_finite(dividend.low) && is_finite(dividend.high) &&
        floor_div(dividend.low, divisor.low) == floor_div(dividend.high, divisor.low)) {
        return {floor_mod(dividend.low, divisor.low), floor_mod(dividend.high, divisor.low)};
    }
    const std::int64_t high = is_finite(divisor.high) ? divisor.high - 1 : unbounded;
    return {0, dividend.low >= 0 ? std::min(dividend.high, high) : high};
}

Range least(Range left, Range right) { return {std::min(left.low, right.low), std::min(left.high, right.high)}; }

Range greatest(Range left, Range right) { return {std::max(left.low, right.low), std::max(left.high, right.high)}; }

// Bounds a form from above by replacing one atom at a time with what bounds it, innermost first, so that terms cancel.
class Maximiser {
public:
    explicit Maximiser(const Scope& scope) : scope_(scope) {}

    // With a goal, stops as soon as it is met or cannot be.
    std::int64_t bound(const Linear& form, std::optional<std::int64_t> goal) {
        const Range quick = scope_.range_of(form);
        if ((goal && (quick.high <= *goal || quick.low > *goal)) || --effort_ < 0) return quick.high;
        const Linear::Term* term = next_term(form);
        return term == nullptr ? quick.high : std::min(quick.high, bound_without(form, *term, goal));
    }

private:
    // Small enough that scaling a form by it cannot overflow.
    static constexpr std::int64_t small = 1 << 14;

    [[nodiscard]] bool is_replaceable(const Linear::Term& term) const {
        const Expr& atom = term.atom;
        switch (atom->op) {
            case Op::Min:
            case Op::Max:
            case Op::If: return true;
            case Op::Div: return as_integer(atom[1]) > 0 && atom[1]->value < small;
            case Op::Mod: return term.factor > 0 && !as_integer(atom[1]) && scope_.range_of(atom[1]).low >= 1;
            case Op::Var: {
                const Scope::Variable* known = scope_.find(atom);
                if (known == nullptr) return false;
                const Expr& limit = term.factor > 0 ? known->high : known->low;
                return limit && limit->op != Op::Const;
            }
            default: return false;
        }
    }

    [[nodiscard]] const Linear::Term* next_term(const Linear& form) const {
        const Linear::Term* best = nullptr;
        std::pair<int, std::uint32_t> best_rank;
        for (const Linear::Term& term : form.terms) {
            if (std::abs(term.factor) >= small) return nullptr;
            if (!is_replaceable(term)) continue;
            // Among equals, first the atom for which every case must hold: each can then pick its own case of the
            // others.
            const bool needs_all = term.atom->op == (term.factor > 0 ? Op::Max : Op::Min);
            const std::pair rank(scope_.depth_of(term.atom), term.atom->depth * 2 + (needs_all ? 1 : 0));
            if (best == nullptr || rank > best_rank) std::tie(best, best_rank) = std::pair(&term, rank);
        }
        return best;
    }

    std::int64_t bound_without(const Linear& form, const Linear::Term& term, std::optional<std::int64_t> goal) {
        const auto& [atom, factor] = term;
        Linear rest = form;
        rest.add(atom, -factor);
        const auto with = [&](const Expr& replacement) {
            Linear next = rest;
            next.add(replacement, factor);
            return bound(next, goal);
        };
        if (atom->op == Op::Var) return with(factor > 0 ? scope_.find(atom)->high : scope_.find(atom)->low);
        if (atom->op == Op::Mod) return with(atom[1] - 1);
        if (atom->op == Op::Div) return bound_quotient(rest, term, goal);

        const bool either_suffices = atom->op == (factor > 0 ? Op::Min : Op::Max);
        const std::int64_t first = with(atom[atom->args.size() - 2]);
        if (goal && (first <= *goal) == either_suffices) return either_suffices ? first : unbounded;
        const std::int64_t second = with(atom->args.back());
        return either_suffices ? std::min(first, second) : std::max(first, second);
    }

    // c * (x / c) lies in x - c + 1..x.
    std::int64_t bound_quotient(const Linear& rest, const Linear::Term& term, std::optional<std::int64_t> goal) {
        if (!fits(Scalar::I32, rest.offset) || !fits(Scalar::I32, goal.value_or(0))) return unbounded;
        const std::int64_t divisor = term.atom[1]->value;
        Linear scaled;
        scaled.add(rest, divisor);
        scaled.add(term.atom[0], term.factor);
        if (term.factor < 0) scaled.offset -= term.factor * (divisor - 1);
        if (goal) goal = *goal * divisor + divisor - 1;
        const std::int64_t high = bound(scaled, goal);
        return is_finite(high) ? floor_div(high, divisor) : unbounded;
    }

    const Scope& scope_;
    int effort_ = 48;
};

}  // namespace

Scope::Scope(const std::vector<Size>& sizes) {
    for (const Size& size : sizes) push(variable(size.name), {}, {}, {0, size.bound.value_or(unbounded)});
}

void Scope::push(Expr name, Expr low, Expr high, Range range) {
    const int next_depth = depth() + 1;
    innermost_ = std::make_shared<const Variable>(std::move(name), std::move(low), std::move(high), range, next_depth,
                                                  std::move(innermost_));
}

Scope Scope::with(const Expr& name, const Expr& low, const Expr& high) const {
    Range range{lower_bound(low).value_or(-unbounded), upper_bound(high).value_or(unbounded)};
    // Nothing runs in an empty range, so any value will do.
    range.high = std::max(range.low, range.high);
    Scope inner = *this;
    inner.push(name, low, high, range);
    return inner;
}

const Scope::Variable* Scope::find(const Expr& name) const {
    const Variable* each = innermost_.get();
    while (each != nullptr && (each->name->hash != name->hash || each->name != name)) each = each->outer.get();
    return each;
}

int Scope::depth_of(const Expr& expr) const {
    const Variable* known = expr->op == Op::Var ? find(expr) : nullptr;
    int deepest = known != nullptr ? known->depth : 0;
    for (const Expr& arg : expr->args) deepest = std::max(deepest, depth_of(arg));
    return deepest;
}

Range range_of(const Expr& expr, FunctionRef<Range(const Expr&)> range_of_variable) {
    if (expr->type != Scalar::I32) return {};
    const auto operand = [&](std::size_t position) { return range_of(expr[position], range_of_variable); };
    const auto negated = [](Range range) { return Range{-range.high, -range.low}; };
    switch (expr->op) {
        case Op::Const: return {expr->value, expr->value};
        case Op::Var: return range_of_variable(expr);
        case Op::Neg: return negated(operand(0));
        case Op::Abs: {
            const Range inner = operand(0);
            return greatest(greatest(inner, negated(inner)), {0, 0});
        }
        case Op::Add: return sum(operand(0), operand(1));
        case Op::Sub: return sum(operand(0), negated(operand(1)));
        case Op::Mul: return product(operand(0), operand(1));
        case Op::Div: return quotient(operand(0), operand(1));
        case Op::Mod: return remainder(operand(0), operand(1));
        case Op::Min: return least(operand(0), operand(1));
        case Op::Max: return greatest(operand(0), operand(1));
        case Op::Clamp: return least(greatest(operand(0), operand(1)), operand(2));
        case Op::If: {
            const Range taken = operand(1);
            const Range other = operand(2);
            return {std::min(taken.low, other.low), std::max(taken.high, other.high)};
        }
        default: return {};
    }
}

Range Scope::range_of(const Expr& expr) const {
    return analysis::range_of(expr, [this](const Expr& name) {
        const Variable* known = find(name);
        return known != nullptr ? known->range : Range();
    });
}

Range Scope::range_of(const Linear& form) const {
    Range total{form.offset, form.offset};
    for (const auto& [atom, factor] : form.terms) total = sum(total, product(range_of(atom), {factor, factor}));
    return total;
}

std::optional<std::int64_t> Scope::upper_bound(const Expr& expr) const {
    if (expr->op == Op::Const) return expr->value;
    const std::int64_t high = Maximiser(*this).bound(Linear(expr), std::nullopt);
    return fits(Scalar::I32, high) ? std::optional(high) : std::nullopt;
}

std::optional<std::int64_t> Scope::lower_bound(const Expr& expr) const {
    if (expr->op == Op::Const) return expr->value;
    const std::int64_t low = -Maximiser(*this).bound(difference(number(0), expr), std::nullopt);
    return fits(Scalar::I32, low) ? std::optional(low) : std::nullopt;
}

bool Scope::proves_at_most(const Linear& form, std::int64_t limit) const {
    return Maximiser(*this).bound(form, limit) <= limit;
}

bool Scope::proves_at_most(const Expr& left, const Expr& right) const {
    if (left->op == Op::Const && right->op == Op::Const) return left->value <= right->value;
    return proves_at_most(difference(left, right), 0);
}

}  // namespace loopsmith::analysis
