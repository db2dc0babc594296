#include <algorithm>

#include "ir/text/join.h"
#include "transforms/resolve/state.h"

namespace loopsmith::engine {
namespace {

// Narrows what `subject` can be, given that `excess` is at most 0. `fixed` says whether the remainder is known.
void narrow(Interval& values, const Linear& subject, const Linear& excess, const auto& fixed) {
    if (subject.terms.empty()) return;
    const auto& [atom, factor] = subject.terms.front();
    const std::int64_t times = excess.factor_of(atom) / factor;
    if (times == 0) return;
    Linear rest;
    rest.add(excess, -1);
    rest.add(subject, times);
    // Now times * subject <= rest.
    const Expr limit = rest.to_expr();
    if (!fixed(limit)) return;
    values = intersect(
        values, times > 0 ? Interval{{}, limit / number(times)} : Interval{number(0) - limit / number(-times), {}});
}

const Level& deeper(const Level& left, const Level& right) { return left.depth() >= right.depth() ? left : right; }

}  // namespace

Box whole_of(const Tensor& tensor) {
    Box box;
    box.reserve(tensor.shape.size());
    for (const Expr& extent : tensor.shape) box.push_back(first(extent));
    return box;
}

Box region_at(const Resolution& state, const Visit& visit, const Region& region, const Level& level, bool unslid) {
    state.judge.spend(16);
    const std::vector<std::string>& names = visit.block().iterators;
    const Level& inner = deeper(level, *visit.site);
    const bool as_wanted = unslid && !visit.wanted.empty() && &inner == visit.site;
    Box iterators = as_wanted ? visit.wanted : visit.geometry.bounds(visit.level->scope, inner.depth()).iterators;

    std::vector<Linear> excesses;
    if (!visit.reads_ahead) {
        for (const Expr& condition : region.conditions) {
            excesses.push_back(excess_of(condition).value());
            excesses.back().offset += state.judge.planted("plant.border-too-wide");
        }
    }
    const auto fixed = [&](const Expr& limit) {
        return !may_divide_by_zero(limit) &&
               std::ranges::none_of(names, [&](auto& name) { return uses_variable(limit, name); });
    };
    for (const Linear& excess : excesses) {
        for (std::size_t iterator = 0; iterator < names.size(); ++iterator) {
            narrow(iterators[iterator], Linear(variable(names[iterator])), excess, fixed);
        }
    }

    Box box;
    box.reserve(region.index.size());
    for (const Expr& index : region.index) {
        Interval values = bounds_of(index, names, iterators, inner.scope);
        if (index->op != Op::Var) {
            for (const Linear& excess : excesses) narrow(values, Linear(index), excess, fixed);
        }
        box.push_back(relax(simplify(values, inner.scope), inner.scope, level.depth()));
    }
    return box;
}

std::string box_text(const Box& box) {
    return "[" +
           join(box,
                [](const Interval& each) {
                    if (!each.low || !each.high) return std::string("anything");
                    return each.is_point() ? to_string(each.low) : to_string(each.low) + " .. " + to_string(each.high);
                }) +
           "]";
}

}  // namespace loopsmith::engine
