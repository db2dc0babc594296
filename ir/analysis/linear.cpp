#include "ir/analysis/linear.h"

#include <algorithm>
#include <cstdlib>

#include "ir/analysis/index_math.h"
#include "ir/error.h"

namespace loopsmith::analysis {
namespace {

// Leaves room to add many of these without overflow.
std::int64_t product(std::int64_t left, std::int64_t right) {
    constexpr std::int64_t limit = std::int64_t{1} << 48;
    std::int64_t result = 0;
    if (__builtin_mul_overflow(left, right, &result) || result > limit || result < -limit) {
        throw LimitReached("an index has too large a coefficient");
    }
    return result;
}

void add_atom(Linear& form, const Expr& atom, std::int64_t factor) {
    const auto same = std::ranges::find(form.terms, atom, &Linear::Term::atom);
    if (same == form.terms.end()) {
        if (factor != 0) form.terms.push_back({atom, factor});
    } else if ((same->factor += factor) == 0) {
        form.terms.erase(same);
    }
}

}  // namespace

void Linear::add(const Expr& expr, std::int64_t scale) {
    switch (expr->op) {
        case Op::Const: offset += product(expr->value, scale); return;
        case Op::Neg: return add(expr[0], -scale);
        case Op::Add: add(expr[0], scale); return add(expr[1], scale);
        case Op::Sub: add(expr[0], scale); return add(expr[1], -scale);
        case Op::Mul:
            if (expr[1]->op == Op::Const) return add(expr[0], product(scale, expr[1]->value));
            if (expr[0]->op == Op::Const) return add(expr[1], product(scale, expr[0]->value));
            [[fallthrough]];
        default: add_atom(*this, expr, scale);
    }
}

void Linear::add(const Linear& other, std::int64_t scale) {
    offset += product(other.offset, scale);
    for (const Term& term : other.terms) add_atom(*this, term.atom, product(term.factor, scale));
}

std::int64_t Linear::factor_of(const Expr& atom) const {
    const auto term = std::ranges::find(terms, atom, &Term::atom);
    return term == terms.end() ? 0 : term->factor;
}

bool Linear::is_multiple_of(std::int64_t divisor) const {
    return offset % divisor == 0 && std::ranges::all_of(terms, [&](auto& term) { return term.factor % divisor == 0; });
}

Expr Linear::to_expr() const {
    if (terms.empty()) return number(offset);
    absl::InlinedVector<const Term*, 8> order;
    for (const Term& term : terms) order.push_back(&term);
    std::ranges::sort(order, [](const Term* left, const Term* right) {
        return std::pair(left->factor, left->atom->hash) > std::pair(right->factor, right->atom->hash);
    });
    const bool offset_leads = order.front()->factor < 0;
    Expr sum = number(offset_leads ? offset : 0);
    for (const Term* term : order) {
        const Expr scaled = term->atom * std::abs(term->factor);
        sum = term->factor > 0 ? sum + scaled : sum - scaled;
    }
    if (offset_leads) return sum;
    return offset >= 0 || offset == lowest(Scalar::I32) ? sum + offset : sum - -offset;
}

Linear difference(const Expr& left, const Expr& right) {
    Linear form(left);
    form.add(right, -1);
    return form;
}

std::optional<Linear> excess_of(const Expr& comparison) {
    const Op op = comparison->op;
    if (op < Op::Lt || op > Op::Ge || comparison[0]->type != Scalar::I32) return std::nullopt;
    Linear excess = op <= Op::Le ? difference(comparison[0], comparison[1]) : difference(comparison[1], comparison[0]);
    if (op == Op::Lt || op == Op::Gt) ++excess.offset;
    return excess;
}

}  // namespace loopsmith::analysis
