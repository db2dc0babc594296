#include <algorithm>

#include "transforms/resolve/state.h"

namespace loopsmith::engine {
namespace {

Box iterator_region(const Block& block, const Box& dimensions) {
    Box region = block.domain();
    for (std::size_t dimension = 0; dimension < dimensions.size(); ++dimension) {
        if (const int iterator = block.iterator_of(dimension); iterator >= 0) region[iterator] = dimensions[dimension];
    }
    return region;
}

class Instantiator {
public:
    Instantiator(Resolution& state, const Unit& unit, const Level& site, const Task& task)
        : state_(state), unit_(unit), site_(site), task_(task) {}

    // `top` is the unit's, or the nest of one of its inits.
    void build(const Branch& top, const Level& level, Nest& nest) {
        std::vector<Pending> leaves;
        each_leaf(top, [&](const Leaf& leaf) {
            state_.judge.spend(leaf.map.axes.size() + 4);
            Geometry geometry(leaf.map, iterator_region(*leaf.block, task_.region), site_.scope, state_.judge);
            Box wanted = task_.wanted.empty() ? Box() : iterator_region(*leaf.block, task_.wanted);
            Visit& visit = state_.visits.emplace_back(&unit_, &leaf, &site_, std::move(geometry), std::move(wanted),
                                                      &top != &unit_.top);
            leaves.push_back({&visit, leaf.padding ? plan_tile(state_, visit) : nullptr});
        });
        &top == &unit_.top ? build_children(top, leaves, level, nest) : build(top, leaves, level, nest);
    }

private:
    struct Pending {
        Visit* visit;
        std::shared_ptr<const PaddedTile> tile;
        bool in_tile = false;
        BoundBlock* bound = nullptr;
    };

    void build_children(const Branch& branch, std::span<Pending> leaves, const Level& level, Nest& nest) {
        for (const Branch& child : branch.children) {
            const std::size_t count = branch.children.size() == 1 ? leaves.size() : leaf_count(child);
            build(child, leaves.first(count), level, nest);
            leaves = leaves.subspan(count);
        }
    }

    // An init runs as a nest of its own just outside the first reduction loop, so that no order of those loops, and
    // no empty one, can keep it from running first.
    void build(const Branch& branch, std::span<Pending> leaves, const Level& level, Nest& nest) {
        Pending* tiled = nullptr;
        for (Pending& each : leaves) {
            const Leaf& leaf = *each.visit->leaf;
            const int axis = branch.leaf ? -1 : leaf.map.loop_of(branch.variable);
            const bool in_tile = each.tile && (axis < 0 || starts_tile(*each.tile, axis));
            if (each.tile && (in_tile ? leaves.size() > 1 || !branch.marks.empty() : each.in_tile)) {
                refuse("pad.form",
                       "the padded tile of `{}` would share the loop `{}` with something else; keep the "
                       "tile's loops innermost, and place other stages outside them",
                       leaf.stage, branch.variable->name);
            }
            if (in_tile && !std::exchange(each.in_tile, true)) tiled = &each;

            const bool accumulates = axis < 0 || in_tile || leaf.map.axes[axis].kind != IteratorKind::Spatial;
            if (leaf.runs_init && accumulates && each.visit->init_level == nullptr) {
                each.visit->init_level = &level;
                build(state_.inits.emplace_back(shadow_nest(branch, leaf, leaf.stage, leaf.block->init)), level, nest);
            }
        }
        branch.leaf ? build_block(leaves.front(), level, nest) : build_loop(branch, leaves, level, nest);
        if (tiled != nullptr) add_tile_copies(state_, *tiled->tile, *tiled->visit, level, nest, *tiled->bound);
    }

    void build_loop(const Branch& branch, std::span<Pending> leaves, const Level& level, Nest& nest) {
        auto loop = std::make_unique<Loop>(branch.variable, Expr(), branch.kind);
        for (const Pending& each : leaves) {
            const Geometry& geometry = each.visit->geometry;
            const Expr& extent = geometry.extent(geometry.map().loop_of(branch.variable));
            if (extent) loop->extent = loop->extent ? larger(loop->extent, extent) : extent;
            loop->trimmed = loop->trimmed || each.visit->leaf->trimmed;
        }
        const Level& inner = state_.levels.emplace_back(&level, &branch, loop.get(), &loop->body,
                                                        level.scope.with(branch.variable, number(0), loop->extent - 1));
        if (branch.kind != LoopKind::Serial) {
            std::vector<const Visit*> visits;
            for (const Pending& each : leaves) visits.push_back(each.visit);
            check_loop(state_, inner, visits);
        }
        build_children(branch, leaves, inner, loop->body);
        nest.emplace_back(std::move(loop));
    }

    void build_block(Pending& pending, const Level& level, Nest& nest) {
        Visit& visit = *pending.visit;
        const Geometry& geometry = visit.geometry;
        std::vector<Expr> values(geometry.map().axes.size());
        std::vector<Expr> guards;
        for (const Level* around = &level; around != &site_; around = around->outer) {
            const Loop& loop = *around->loop;
            const int axis = geometry.map().loop_of(loop.variable);
            const Expr& extent = geometry.extent(axis);
            values[axis] = loop.variable;
            if (extent && extent != loop.extent) guards.push_back(below(loop.variable, extent));
        }
        Geometry::Binding binding = geometry.bind(std::move(values));
        if (!pending.tile) std::ranges::move(binding.guards, std::back_inserter(guards));
        auto bound = std::make_unique<BoundBlock>(visit.leaf->block, std::move(binding.iterators), std::move(guards),
                                                  geometry.region());
        visit.level = &level;
        visit.bound = pending.bound = bound.get();
        visit.reads_ahead = pending.tile != nullptr;
        nest.emplace_back(std::move(bound));
        check_relations(state_, visit);
    }

    Resolution& state_;
    const Unit& unit_;
    const Level& site_;
    const Task& task_;
};

}  // namespace

bool Level::encloses(const Level& inner) const {
    const Level* around = &inner;
    while (around->depth() > depth()) around = around->outer;
    return around == this;
}

Nest instantiate(Resolution& state, const Unit& unit, const Level& site, const Task& task) {
    Nest nest;
    Instantiator(state, unit, site, task).build(unit.top, site, nest);
    return nest;
}

}  // namespace loopsmith::engine
