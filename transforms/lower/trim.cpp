#include "transforms/lower/trim.h"

#include <algorithm>

namespace loopsmith::engine {
namespace {

// A condition that is not linear may change at every step, so it is followed only along a loop this short.
constexpr std::int64_t longest_scanned = 128;

class CutFinder {
public:
    CutFinder(const Scope& scope, Judge& judge) : scope_(scope), judge_(judge) {}

    Expr in_nest(const Nest& nest, const Scope& scope) {
        for (const Node& node : nest) {
            Expr cut;
            if (const auto* inner = std::get_if<std::unique_ptr<Loop>>(&node)) {
                const Loop& loop = **inner;
                if (!loop.trimmed || scope.proves_at_most(loop.extent, number(0))) continue;
                cut = in_nest(loop.body, scope.with(loop.variable, number(0), loop.extent - 1));
            } else if (const auto* bound = std::get_if<std::unique_ptr<BoundBlock>>(&node)) {
                cut = in_block(**bound, scope);
            }
            if (cut) return cut;
        }
        return {};
    }

private:
    Expr in_block(const BoundBlock& bound, const Scope& scope) {
        const Stage& stage = bound.block->body;
        std::vector<Expr> parts = bound.guards;
        const auto add = [&](const Expr& expr) {
            parts.push_back(substitute_all(expr, bound.block->iterators, bound.bindings));
        };
        if (stage.where) add(stage.where);
        std::ranges::for_each(stage.index, add);
        std::ranges::for_each(stage.values, add);

        Expr cut;
        for (const Expr& part : parts) {
            judge_.spend(part->size);
            const Expr open = simplify(part, scope);
            if (open->type == Scalar::Bool && as_integer(open) == 0) break;
            visit(open, [&](const Expr& node) {
                const bool is_candidate =
                    is_comparison(node->op) && node[0]->type == Scalar::I32 && is_index_arithmetic(node);
                if (!cut && is_candidate && uses_variable(node, loop_.name->name) && !may_divide_by_zero(node))
                    cut = for_comparison(node, scope);
            });
            if (cut) break;
        }
        return cut;
    }

    Expr for_comparison(const Expr& comparison, const Scope& scope) {
        const Linear form = difference(comparison[0], comparison[1]);
        const bool is_linear = std::ranges::all_of(form.terms, [&](const Linear::Term& term) {
            return term.atom->op == Op::Var || scope.depth_of(term.atom) < loop_.depth;
        });
        if (!is_linear) return by_scanning(comparison, scope);
        if (const auto excess = excess_of(comparison)) return by_solving(*excess, scope);
        const Expr cut = by_solving(*excess_of(at_most(comparison[0], comparison[1])), scope);
        return cut ? cut : by_solving(*excess_of(below(comparison[0], comparison[1])), scope);
    }

    // Where `excess <= 0` starts or stops to hold for all of the inner loops, or for any of them.
    [[nodiscard]] Expr by_solving(Linear excess, const Scope& scope) const {
        const std::int64_t factor = excess.factor_of(loop_.name);
        if (factor == 0) return {};
        excess.add(loop_.name, -factor);
        const Expr rest = excess.to_expr();
        const bool is_innermost = scope.depth_of(rest) < loop_.depth;
        const Interval reach = relax({rest, rest}, scope, outer_.depth());
        for (const Expr& end : {reach.low, reach.high}) {
            if (!end) continue;
            Expr cut = simplify(factor > 0 ? (number(0) - end) / number(factor) + 1 : tile_count(end, number(-factor)),
                                outer_);
            const bool is_inside =
                !outer_.proves_at_most(cut, loop_.low) && !outer_.proves_at_most(loop_.high + 1, cut);
            // An inner loop gets a variable bound anyway, so here only a constant is worth a copy of the body.
            if (is_inside && (is_innermost || cut->op == Op::Const)) return cut;
        }
        return {};
    }

    [[nodiscard]] Expr by_scanning(const Expr& comparison, const Scope& scope) const {
        const auto low = as_integer(loop_.low);
        const auto high = as_integer(loop_.high);
        bool needs_outer = false;
        visit(comparison, [&](const Expr& node) {
            needs_outer = needs_outer || (node->op == Op::Var && scope.depth_of(node) < loop_.depth);
        });
        if (!low || !high || *high - *low >= longest_scanned || needs_outer) return {};
        const auto at = [&](std::int64_t value) {
            judge_.spend(comparison->size);
            return decide(substitute(comparison, loop_.name->name, number(value)), scope);
        };
        const std::optional<bool> at_start = at(*low);
        for (std::int64_t value = *low + 1; value <= *high; ++value) {
            if (!at_start || at(value) != at_start) return number(value);
        }
        // It never changes, but only single iterations let that be proven.
        return *low < *high ? number(*low + (*high - *low + 1) / 2) : Expr();
    }

    const Scope& scope_;
    Judge& judge_;
    const Scope::Variable& loop_ = scope_.innermost();
    const Scope outer_ = scope_.outer();
};

}  // namespace

Expr find_cut(const Loop& loop, const Scope& scope, Judge& judge) {
    return CutFinder(scope, judge).in_nest(loop.body, scope);
}

}  // namespace loopsmith::engine
