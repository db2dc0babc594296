#include "transforms/loop_map.h"

#include <algorithm>
#include <bitset>
#include <ranges>

#include "ir/arithmetic.h"

namespace loopsmith::engine {
namespace {

using enum Relation::Kind;

constexpr std::size_t most_axes = 256;

// The values of one axis while some loops stand still.
struct Reach {
    Interval values;
    bool whole = false;
    bool moves = false;
};

}  // namespace

int LoopMap::loop_of(const Expr& variable) const {
    const auto found =
        std::ranges::find_if(axes, [&](auto& axis) { return axis.is_loop && axis.variable == variable; });
    return found == axes.end() ? -1 : static_cast<int>(found - axes.begin());
}

int LoopMap::loop_named(std::string_view name) const {
    const auto found = std::ranges::find_if(axes, [&](auto& axis) { return axis.is_loop && axis.name == name; });
    return found == axes.end() ? -1 : static_cast<int>(found - axes.begin());
}

int LoopMap::add(Axis axis) {
    if (axes.size() == most_axes) refuse("stage.too-large", "the stage has had {} loops; use fewer steps", most_axes);
    if (loop_named(axis.name) >= 0)
        refuse("loop.name-taken", "there is a loop `{}` already; pick another name", axis.name);
    axes.push_back(std::move(axis));
    return static_cast<int>(axes.size()) - 1;
}

int LoopMap::derive(int axis, Relation::Kind kind, Expr amount, std::int64_t offset) {
    Axis next = axes[axis];
    axes[axis].is_loop = false;
    relations.push_back(
        {.kind = kind, .from = axis, .to = add(std::move(next)), .amount = std::move(amount), .offset = offset});
    return relations.back().to;
}

std::vector<IteratorSet> LoopMap::spread(std::vector<IteratorSet> sets) const {
    for (const Relation& relation : relations) {
        sets[relation.to] |= sets[relation.from];
        if (relation.kind == Split) sets[relation.second] |= sets[relation.from];
        if (relation.kind == Fuse) sets[relation.to] |= sets[relation.second];
    }
    return sets;
}

std::vector<IteratorSet> LoopMap::drives() const {
    std::vector<IteratorSet> sets(axes.size());
    for (std::size_t iterator = 0; iterator < roots.size(); ++iterator) sets[roots[iterator]] = only(iterator);
    return spread(std::move(sets));
}

Geometry::Geometry(const LoopMap& map, Box region, const Scope& scope, const Judge& judge)
    : map_(&map), judge_(&judge), scope_(scope), region_(std::move(region)), extents_(map.axes.size()) {
    for (std::size_t iterator = 0; iterator < region_.size(); ++iterator) {
        extents_[map.roots[iterator]] = length(region_[iterator], scope);
    }
    excess_.reserve(map.relations.size());
    for (const Relation& relation : map.relations) {
        excess_.push_back(false);
        const Expr& whole = extents_[relation.from];
        if (!whole) continue;
        Expr& made = extents_[relation.to];
        switch (relation.kind) {
            case Split:
                made = simplify(tile_count(whole, relation.amount), scope);
                extents_[relation.second] = relation.amount;
                excess_.back() = decide(divides(relation.amount, whole), scope) != true;
                break;
            case Fuse: made = extents_[relation.second] ? whole * extents_[relation.second] : Expr(); break;
            case Reverse: made = whole; break;
            case Slice:
                made = larger(whole - relation.offset, number(0));
                made = simplify(relation.amount ? smaller(made, relation.amount) : made, scope);
                break;
            case Pad: {
                const auto bound = scope.upper_bound(whole);
                if (!bound) {
                    refuse("pad.no-bound",
                           "the extent of `{}` is {}, which has no constant bound to pad to; split the "
                           "loop and pad the inner half, or declare a bound, as in `size n <= 16`",
                           map.axes[relation.from].name, to_string(whole));
                }
                made = number(ceil_div(*bound, relation.amount->value) * relation.amount->value);
                excess_.back() = made != whole;
            }
        }
        if (made && made->size > largest_expression)
            refuse("stage.too-large", "an extent has grown too large; use fewer steps");
    }
    guard_overruns();
}

// A split that divides still needs its guard if one of its halves is rounded up. With an unknown extent it has that
// guard, and learning the extent must not make the schedule illegal.
void Geometry::guard_overruns() {
    std::bitset<most_axes> overruns;
    for (std::size_t position = excess_.size(); position-- > 0;) {
        const Relation& relation = map_->relations[position];
        const bool from_below = overruns[relation.to] || (relation.kind == Split && overruns[relation.second]);
        const bool has_guard =
            relation.kind == Split && (relation.tail == Tail::Guard || relation.tail == Tail::ShiftInwards);
        if (has_guard && from_below) excess_[position] = true;
        if (!has_guard && (from_below || (relation.tail == Tail::RoundUp && excess_[position])))
            overruns.set(relation.from);
    }
}

void Geometry::guard_every_split() {
    for (std::size_t position = 0; position < excess_.size(); ++position) {
        const Relation& relation = map_->relations[position];
        if (relation.kind == Split && relation.tail == Tail::Guard) excess_[position] = true;
    }
}

bool Geometry::over_computes(const Relation& relation) const {
    if (relation.tail < Tail::RoundUp || !has_excess(relation)) return false;
    // A single tile has nowhere to shift to, and keeps its guard.
    return relation.tail == Tail::RoundUp || !scope_.proves_at_most(extents_[relation.from], relation.amount);
}

bool Geometry::over_computes() const {
    return std::ranges::any_of(map_->relations, [&](auto& relation) { return over_computes(relation); });
}

// Bounds are evaluated even where the loop has no trips.
Expr Geometry::divisor(int axis) const { return simplify(larger(extents_[axis], number(1)), scope_); }

Expr Geometry::tile_start(const Relation& split, const Expr& tile) const {
    if (split.tail != Tail::ShiftInwards || !over_computes(split)) return tile * split.amount;
    const Expr last = extents_[split.from] - split.amount - judge_->planted("plant.shift-too-far");
    return smaller(tile * split.amount, larger(last, number(0)));
}

Geometry::Binding Geometry::bind(std::vector<Expr> values, std::vector<bool> unguarded) const {
    Binding binding;
    unguarded.resize(values.size());
    for (const auto& relation : std::views::reverse(map_->relations)) {
        const auto& [kind, from, to, second, amount, offset, tail] = relation;
        if (values[from] || !values[to] || !extents_[to] || (kind == Split && !values[second])) continue;
        unguarded[from] = unguarded[to] || (kind == Split && unguarded[second]);
        switch (kind) {
            case Split: values[from] = tile_start(relation, values[to]) + values[second]; break;
            case Fuse:
                values[from] = values[to] / divisor(second);
                values[second] = values[to] % divisor(second);
                unguarded[second] = unguarded[to];
                break;
            case Reverse:
                values[from] = extents_[from] - (1 - judge_->planted("plant.reverse-off-by-one")) - values[to];
                // The search for neutral values takes it that no iterator is negative, in the padding either.
                if (unguarded[to]) values[from] = larger(values[from], number(0));
                break;
            case Slice: values[from] = values[to] + offset; break;
            case Pad: values[from] = values[to];
        }
        // Each fuse doubles a binding, unless it undoes a split.
        if (kind == Split && values[from]->size > 24) values[from] = simplify(values[from], Scope());
        if (values[from]->size > largest_expression)
            refuse("stage.too-large", "a binding has grown too large; use fewer steps");
        // A shifted tile still needs its guard if the whole extent is shorter.
        const bool guarded =
            tail == Tail::Guard ? kind != Split || !judge_->waives("plant.dropped-guard") : tail == Tail::ShiftInwards;
        if (guarded && has_excess(relation) && !unguarded[from])
            binding.guards.push_back(below(values[from], extents_[from]));
    }
    for (std::size_t iterator = 0; iterator < region_.size(); ++iterator) {
        const Expr& value = values[map_->roots[iterator]];
        binding.iterators.push_back(value ? region_[iterator].low + value : value);
    }
    binding.axes = std::move(values);
    return binding;
}

Geometry::Bounds Geometry::bounds(const Scope& scope, int depth, bool all_pieces) const {
    Bounds result;
    std::vector<Reach> reach(extents_.size());
    const auto whole = [&](int axis) { return Reach{.whole = static_cast<bool>(extents_[axis])}; };
    const auto values_of = [&](int axis) { return reach[axis].whole ? first(extents_[axis]) : reach[axis].values; };

    for (int axis = 0; axis < std::ssize(reach); ++axis) {
        if (!map_->axes[axis].is_loop || !extents_[axis]) continue;
        const Expr& variable = map_->axes[axis].variable;
        const Scope::Variable* loop = scope.find(variable);
        if (loop == nullptr || loop->depth > depth) {
            reach[axis] = whole(axis);
            continue;
        }
        // A merged loop may be longer than this block needs.
        const Expr last = extents_[axis] - 1;
        reach[axis] = {{variable, loop->high == last ? variable : smaller(variable, last)}, false, true};
        if (map_->axes[axis].kind != IteratorKind::Spatial) result.exact = false;
    }

    for (const auto& relation : std::views::reverse(map_->relations)) {
        const auto& [kind, from, to, second, amount, offset, tail] = relation;
        if (!extents_[to]) continue;
        const bool moves = reach[to].moves || (kind == Split && reach[second].moves);
        const bool overruns = over_computes(relation);
        if (overruns) result.exact = false;
        if (reach[to].whole && (kind != Slice || all_pieces) &&
            (kind != Split || (reach[second].whole && (!overruns || tail != Tail::RoundUp)))) {
            reach[from] = whole(from);
            if (kind == Fuse) reach[second] = whole(second);
            continue;
        }
        const Interval made = values_of(to);
        Interval values = made;
        if (kind == Split) {
            const Interval inner = values_of(second);
            values = {tile_start(relation, made.low) + inner.low, tile_start(relation, made.high) + inner.high};
            if (!made.is_point() && !reach[second].whole) result.exact = false;
        } else if (kind == Fuse) {
            const Expr by = divisor(second);
            values = {made.low / by, made.high / by};
            reach[second] = made.is_point() ? Reach{{made.low % by, made.low % by}} : whole(second);
            reach[second].moves = moves;
            if (!made.is_point()) result.exact = false;
        } else if (kind == Reverse) {
            values = {extents_[from] - 1 - made.high, extents_[from] - 1 - made.low};
        } else if (kind == Slice) {
            values = {made.low + offset, made.high + offset};
        }
        if (has_excess(relation) && (tail == Tail::Guard || tail == Tail::ShiftInwards)) {
            values.high = smaller(values.high, extents_[from] - 1);
        }
        reach[from] = {values, false, moves};
    }

    for (std::size_t iterator = 0; iterator < region_.size(); ++iterator) {
        const Reach& root = reach[map_->roots[iterator]];
        const Expr& start = region_[iterator].low;
        result.iterators.push_back(root.whole ? region_[iterator]
                                              : Interval{start + root.values.low, start + root.values.high});
        if (root.moves) result.moving |= only(iterator);
    }
    return result;
}

}  // namespace loopsmith::engine
