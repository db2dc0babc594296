#include <algorithm>

#include "transforms/resolve/state.h"

// The rules that depend on extents or on where things stand. A later step can break them as well as their own.
namespace loopsmith::engine {
namespace {

constexpr std::int64_t longest_unrolled = 1024;

// How the loops run the iterations that a split makes twice.
struct Repetition {
    bool alone = true;     // nothing else writes the tensor in between
    bool in_turn = true;   // never at the same time
    bool restarts = true;  // each time from the init
};

Repetition repetition_of(const Visit& visit, const Relation& split) {
    const LoopMap& map = visit.geometry.map();
    constexpr IteratorSet from_outer = 1;
    constexpr IteratorSet from_inner = 2;
    std::vector<IteratorSet> halves(map.axes.size());
    halves[split.to] = from_outer;
    halves[split.second] = from_inner;
    halves = map.spread(std::move(halves));
    const std::vector<IteratorSet> drives = map.drives();
    const auto is_rival = [&](const Leaf& other) {
        return &other != visit.leaf && other.block->writes_tensor(visit.block().writes.front().tensor);
    };

    // What runs past the end can fold back even within one tile of this split: through a shift further up, or through a
    // fuse whose outer loop is only part of an iterator.
    const bool folds_back =
        split.tail == Tail::RoundUp && std::ranges::any_of(map.relations, [&](const Relation& other) {
            const bool wraps = other.kind == Relation::Kind::Fuse && !has_item(map.roots, other.from);
            return (wraps || other.tail == Tail::ShiftInwards) && (drives[other.from] & drives[split.from]) != 0;
        });

    Repetition result{.restarts = visit.init_level != nullptr};
    bool tile_loop_inside = false;
    for (const Level* level = visit.level; level != visit.site; level = level->outer) {
        const int axis = map.loop_of(level->loop->variable);
        if ((drives[axis] & drives[split.from]) == 0) continue;
        if (any_leaf(*level->branch, is_rival)) result.alone = false;
        const bool picks_tile = folds_back || halves[axis] != from_inner;
        tile_loop_inside = tile_loop_inside || picks_tile;
        if (result.restarts && picks_tile && level->depth() > visit.init_level->depth()) result.restarts = false;
        if (tile_loop_inside && level->is_concurrent()) result.in_turn = false;
    }
    return result;
}

void check_repeats(const Resolution& state, const Visit& visit, const Relation& split) {
    const LoopMap& map = visit.geometry.map();
    const Axis& axis = map.axes[split.from];
    const Block& block = visit.block();
    if (axis.kind != IteratorKind::Spatial) {
        if (block.absorbs_repeats && split.tail == Tail::ShiftInwards) return;
        return state.judge.object("split.extra-terms",
                                  "{} does not divide the extent {} of `{}`, so `{}` would gain terms "
                                  "or repeat some; use tail=guard",
                                  to_string(split.amount), to_string(visit.geometry.extent(split.from)), axis.name,
                                  visit.leaf->stage);
    }
    if (block.defines) return;
    if (visit.unit->computed != Computed::AtProducer) {
        if (split.tail == Tail::RoundUp && has_item(map.roots, split.from)) return;
        const auto [alone, in_turn, restarts] = repetition_of(visit, split);
        if (alone && in_turn && (restarts || block.absorbs_repeats)) return;
    }
    state.judge.object("split.repeats-update",
                       "the tiles of `{}` overlap, so `{}` would update some elements twice; "
                       "use tail=guard",
                       axis.name, visit.leaf->stage);
}

// Storage grows for a tail only where a spatial iterator stands alone. An update's other indices may use one too.
bool scatters_outside(const Resolution& state, const Visit& visit) {
    const Block& block = visit.block();
    const Region& written = block.writes.front();
    const Box whole = whole_of(state.plan.tensor(written.tensor));
    for (std::size_t dimension = 0; dimension < whole.size(); ++dimension) {
        const auto moves_it = [&](const Iterator& each) { return uses_variable(written.index[dimension], each.name); };
        if (block.iterator_of(dimension) >= 0 || std::ranges::none_of(block.body.spatial, moves_it)) continue;
        const Interval reached = region_at(state, visit, written, *visit.site)[dimension];
        if (!proves_inside(reached, whole[dimension], visit.site->scope)) return true;
    }
    return false;
}

void check_overrun(const Resolution& state, const Visit& visit) {
    const Block& block = visit.block();
    const Scope& scope = visit.site->scope;
    const Box reached = visit.geometry.bounds(visit.level->scope, visit.site->depth()).iterators;
    std::size_t iterator = 0;
    while (iterator < reached.size() && (block.kinds[iterator] != IteratorKind::Spatial ||
                                         proves_inside(reached[iterator], first(block.extents[iterator]), scope))) {
        ++iterator;
    }
    const auto is_empty = [&](const Interval& values) {
        return values.low && values.high && scope.proves_at_most(values.high, values.low - 1);
    };
    if (iterator == reached.size() || std::ranges::any_of(reached, is_empty)) return;

    const auto object = [&](const std::string& harm) {
        state.judge.object("split.overrun",
                           "`{}` would run over {}, past its extent {}, and {}; use tail=guard or "
                           "tail=shift_inwards",
                           block.iterators[iterator], box_text({simplify(reached[iterator], scope)}),
                           to_string(block.extents[iterator]), harm);
    };
    for (const Region& written : block.writes) {
        if (state.plan.tensor(written.tensor).role == Role::Output)
            object("write outside the output `" + written.tensor + "`");
    }
    if (scatters_outside(state, visit)) object("write outside `" + block.writes.front().tensor + "`");
    if (block.may_trap) object("might divide by zero there");
    for (const Region& read : block.reads) {
        const auto inside = [&](const Interval& part, const Interval& whole) {
            return proves_inside(part, whole, scope);
        };
        if (std::ranges::equal(region_at(state, visit, read, *visit.site), whole_of(state.plan.tensor(read.tensor)),
                               inside))
            continue;
        object("read outside `" + read.tensor + "`");
    }
}

void check_direction(const Resolution& state, const Visit& visit, int reversed) {
    const Axis& axis = visit.geometry.map().axes[reversed];
    const Expr& extent = visit.geometry.extent(reversed);
    if (axis.kind != IteratorKind::Ordered || !extent || visit.site->scope.proves_at_most(extent, number(1))) return;
    state.judge.object("reverse.ordered",
                       "`{}` depends on the order of its terms, which `{}` runs over; reverse only its "
                       "spatial loops",
                       visit.leaf->stage, axis.name);
}

const Level& common_level(const Visit& left, const Visit& right) {
    const Level* level = left.level;
    while (!level->encloses(*right.level)) level = level->outer;
    return *level;
}

// Whether each iteration of the shared loops reads only elements that the writer touches in no other.
bool reads_own_iteration(const Resolution& state, const Visit& writer, const Visit& reader, const Region& read,
                         const Level& shared) {
    if (shared.depth() < writer.site->depth()) return false;
    const Geometry::Bounds written = writer.geometry.bounds(writer.level->scope, shared.depth(), true);
    if (!written.exact) return false;
    const Box wanted = region_at(state, reader, read, shared);
    for (std::size_t dimension = 0; dimension < wanted.size(); ++dimension) {
        const int iterator = writer.block().iterator_of(dimension);
        if (iterator < 0 || (writer.site->outer == nullptr && (written.moving & only(iterator)) == 0)) continue;
        if (!proves_inside(wanted[dimension], simplify(written.iterators[iterator], shared.scope), shared.scope))
            return false;
    }
    return true;
}

void object_to_dependence(const Resolution& state, const Visit& writer, const Visit& reader, const Region& read,
                          const Level& shared) {
    const std::string cause =
        fmt::format("`{}` would read {}{} before `{}` has finished it", reader.leaf->stage, read.tensor,
                    box_text(region_at(state, reader, read, shared)), writer.leaf->stage);
    if (reader.unit == writer.unit) {
        state.judge.object("merge.dependence", "{}; merge loops further out, or use compute_at", cause);
    } else if (reader.unit->computed == Computed::AtProducer) {
        state.judge.object("reverse_compute_at.incomplete", "{}; pick a spatial loop further out, or use compute_at",
                           cause);
    } else {
        refuse("stage.order", "{}; leave one of them at root", cause);
    }
}

}  // namespace

void refuse_place(const Unit& unit) {
    if (unit.computed == Computed::AtProducer) {
        refuse("reverse_compute_at.form",
               "`{}` can follow only a producer that is at root; use compute_at on the producer instead",
               unit.first_leaf().stage);
    }
    refuse("compute_at.no-consumer", "nothing inside that loop reads `{}`; name a loop of one of its consumers",
           unit.first_leaf().block->writes.front().tensor);
}

void check_loop(const Resolution& state, const Level& level, std::span<const Visit* const> visits) {
    const Loop& loop = *level.loop;
    const Scope& scope = level.outer->scope;
    if (loop.kind == LoopKind::Unrolled) {
        if (scope.proves_at_most(loop.extent, number(longest_unrolled))) return;
        refuse("unroll.no-bound",
               "{} has the extent {}, with no bound of {} or less; split it, and unroll the inner loop", level.name(),
               to_string(loop.extent), longest_unrolled);
    }
    const bool parallel = loop.kind == LoopKind::Parallel;
    for (const Level* around = level.outer; parallel && around->loop != nullptr; around = around->outer) {
        if (around->loop->kind != LoopKind::Vectorized) continue;
        refuse("vectorize.holds-parallel", "the parallel loop {} would be inside the vectorized loop {}; reorder them",
               level.name(), around->name());
    }
    for (const Visit* visit : visits) {
        const int axis = visit->leaf->map.loop_of(loop.variable);
        const IteratorKind kind = visit->leaf->map.axes[axis].kind;
        if (kind == IteratorKind::Spatial || scope.proves_at_most(loop.extent, number(1))) continue;
        if (kind == IteratorKind::Reduce) {
            state.judge.object(
                parallel ? Rule("parallel.reduction") : Rule("vectorize.reduction"),
                "all iterations of {} accumulate into the same elements of `{}`; use rfactor on it first", level.name(),
                visit->leaf->stage);
        } else {
            state.judge.object(parallel ? Rule("parallel.ordered") : Rule("vectorize.ordered"),
                               "each iteration of {} builds on the one before; pick a spatial loop of `{}`",
                               level.name(), visit->leaf->stage);
        }
    }
}

void check_relations(Resolution& state, const Visit& visit) {
    const Geometry& geometry = visit.geometry;
    for (const Relation& split : geometry.map().relations) {
        if (split.kind == Relation::Kind::Reverse) check_direction(state, visit, split.from);
        if (!geometry.has_excess(split)) continue;
        // An init that its own block runs has the same tails, and is judged with it.
        if (geometry.over_computes(split) && !visit.is_own_init) check_repeats(state, visit, split);
        if (split.tail != Tail::Exact) continue;
        const Expr& extent = geometry.extent(split.from);
        state.judge.demand(divides(split.amount, extent), visit.site->scope, "split.not-divisible", [&] {
            return fmt::format(
                "{} does not divide the extent {} of `{}` in `{}`; use a factor that does, or tail=guard",
                to_string(split.amount), to_string(extent), geometry.map().axes[split.from].name, visit.leaf->stage);
        });
    }
    if (geometry.over_computes()) check_overrun(state, visit);
}

void check_dependences(Resolution& state) {
    if (state.group.members.size() == 1 && state.plan.units[state.group.members.front().position].is_unmerged()) return;
    std::vector<const BoundBlock*> order;
    each_block(state.nest, [&](const BoundBlock& bound) { order.push_back(&bound); });
    const auto place = [&](const Visit& visit) { return std::ranges::find(order, visit.bound); };

    for (const Visit& reader : state.visits) {
        for (const Region& read : reader.block().reads) {
            if (reader.block().writes_tensor(read.tensor)) continue;
            state.judge.spend(state.visits.size() / 4);
            for (const Visit& writer : state.visits) {
                if (writer.unit->computed == Computed::AtConsumer || !writer.block().writes_tensor(read.tensor))
                    continue;
                const Level& shared = common_level(writer, reader);
                const bool finished =
                    place(writer) < place(reader) &&
                    (shared.outer == nullptr || reads_own_iteration(state, writer, reader, read, shared));
                if (!finished) object_to_dependence(state, writer, reader, read, shared);
            }
        }
    }
}

}  // namespace loopsmith::engine
