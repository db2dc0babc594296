#pragma once

#include <list>
#include <vector>

#include "transforms/resolve/groups.h"

// What the parts of `resolve` share.
namespace loopsmith::engine {

// The inside of a loop of the nest being built, or the root.
struct Level {
    const Level* outer = nullptr;
    const Branch* branch = nullptr;
    const Loop* loop = nullptr;
    Nest* nest = nullptr;
    Scope scope;

    [[nodiscard]] int depth() const { return scope.depth(); }
    [[nodiscard]] bool is_concurrent() const { return loop != nullptr && loop->kind >= LoopKind::Vectorized; }
    [[nodiscard]] bool encloses(const Level& inner) const;
    [[nodiscard]] std::string_view name() const {
        return loop != nullptr ? std::string_view(loop->variable->name) : "root";
    }
};

// A leaf in its place.
struct Visit {
    const Unit* unit;
    const Leaf* leaf;
    const Level* site;  // just outside the unit's own loops
    Geometry geometry;
    Box wanted;  // its region before a window took out what is already computed, or empty
    bool is_own_init = false;
    const Level* level = nullptr;
    const Level* init_level = nullptr;  // where its own init runs
    const BoundBlock* bound = nullptr;
    bool reads_ahead = false;  // a padded tile is copied whatever the block's conditions say

    [[nodiscard]] const Block& block() const { return *leaf->block; }
};

struct Resolution {
    const Plan& plan;
    const Group& group;
    Judge& judge;
    Nest nest;
    // Lists, because these point at each other.
    std::list<Level> levels;
    std::list<Visit> visits;
    std::list<Branch> inits;
};

// Which part of its tensors a unit computes, per dimension. An empty box means all.
struct Task {
    Box region;
    Box wanted;
};

// instantiate.cpp: builds a unit's loops and blocks for the inside of `site`.
Nest instantiate(Resolution& state, const Unit& unit, const Level& site, const Task& task);

// tile_padding.cpp
struct PaddedTile;
// What a leaf's `pad` comes to with these extents. Null if it disappears.
std::shared_ptr<const PaddedTile> plan_tile(Resolution& state, const Visit& visit);
bool starts_tile(const PaddedTile& tile, int axis);
// Puts the copies around the nest's last node, which holds the block, and points the block at them.
void add_tile_copies(Resolution& state, const PaddedTile& tile, const Visit& visit, const Level& level, Nest& nest,
                     BoundBlock& bound);

// regions.cpp
Box whole_of(const Tensor& tensor);
// What one iteration of `level` touches. With `unslid`, as if the visit's unit had no sliding window.
Box region_at(const Resolution& state, const Visit& visit, const Region& region, const Level& level,
              bool unslid = false);
std::string box_text(const Box& box);

// window.cpp
struct Window {
    int dimension;
    Interval fresh;  // what the previous iteration did not compute
};
// `free` says in which dimensions the unit can compute a part.
std::optional<Window> find_window(const Box& region, const std::vector<bool>& free, const Level& site,
                                  const Level& storage, const Judge& judge);

// checks.cpp
// Refuses a unit that is not at root, and that no loop can hold.
[[noreturn]] void refuse_place(const Unit& unit);
void check_loop(const Resolution& state, const Level& level, std::span<const Visit* const> visits);
void check_relations(Resolution& state, const Visit& visit);
void check_dependences(Resolution& state);

}  // namespace loopsmith::engine
