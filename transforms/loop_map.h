#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "transforms/judge.h"

namespace loopsmith::engine {

// A set of a block's iterators.
using IteratorSet = std::uint64_t;

inline constexpr std::size_t most_iterators = 63;

constexpr IteratorSet only(std::size_t iterator) { return IteratorSet{1} << iterator; }

// An iterator, a loop, or what was a loop before some step. Its values start at 0.
struct Axis {
    std::string name;
    Expr variable;  // of its loop
    IteratorKind kind = IteratorKind::Spatial;
    bool is_loop = true;
    bool counts_tiles = false;
};

enum class Tail : std::uint8_t { Guard, Exact, RoundUp, ShiftInwards };

// How one step made new axes from old ones.
struct Relation {
    enum class Kind : std::uint8_t {
        Split,    // from = to * amount + second
        Fuse,     // from, second = to / extent(second), to % extent(second)
        Reverse,  // from = extent - 1 - to
        Slice,    // from = offset + to, for `amount` values or for all the rest
        Pad,      // from = to, which runs to a constant bound rounded up to `amount`
    };

    Kind kind;
    int from;
    int to;
    int second = -1;
    Expr amount;
    std::int64_t offset = 0;
    Tail tail = Tail::Guard;
};

// How a block's iterators follow from its loops. It holds no extents, so it stays true when they are inferred again.
struct LoopMap {
    std::vector<Axis> axes;
    std::vector<Relation> relations;
    std::vector<int> roots;  // the axis of each iterator

    // The loop with this variable or name, or -1.
    [[nodiscard]] int loop_of(const Expr& variable) const;
    [[nodiscard]] int loop_named(std::string_view name) const;

    int add(Axis axis);
    // Replaces a loop by one of the same name.
    int derive(int axis, Relation::Kind kind, Expr amount = {}, std::int64_t offset = 0);

    // For each axis, the union of the sets of the axes that it was made from, and its own.
    [[nodiscard]] std::vector<IteratorSet> spread(std::vector<IteratorSet> sets) const;
    // For each axis, the iterators that it drives.
    [[nodiscard]] std::vector<IteratorSet> drives() const;
};

// A loop map over a known region: the extents, the bindings and the bounds that follow.
class Geometry {
public:
    // One interval per iterator. `scope` is the one around the block's own loops.
    Geometry(const LoopMap& map, Box region, const Scope& scope, const Judge& judge);

    [[nodiscard]] const LoopMap& map() const { return *map_; }
    [[nodiscard]] const Box& region() const { return region_; }
    // Absent for an axis that drives none of the iterators.
    [[nodiscard]] const Expr& extent(int axis) const { return extents_[axis]; }
    // Whether the relation's new axes have more points than its old one.
    [[nodiscard]] bool has_excess(const Relation& relation) const {
        return excess_[&relation - map_->relations.data()];
    }
    [[nodiscard]] bool over_computes(const Relation& relation) const;
    [[nodiscard]] bool over_computes() const;

    // Makes `bind` guard each split with `tail=guard`, even one that divides.
    void guard_every_split();

    struct Binding {
        std::vector<Expr> axes;
        std::vector<Expr> iterators;
        std::vector<Expr> guards;
    };

    // Works back from the axes that have a value. What needs another axis is absent, and so is its guard.
    // Relations that lead to an axis marked in `unguarded` get no guard.
    [[nodiscard]] Binding bind(std::vector<Expr> values, std::vector<bool> unguarded = {}) const;

    struct Bounds {
        Box iterators;
        IteratorSet moving = 0;  // those that a fixed loop drives
        bool exact = true;       // every point of the box is visited, and in no other iteration of the fixed loops
    };

    // What the iterators reach while the loops down to `depth` stand still. `scope` holds all the loops.
    // With `all_pieces`, a partition of a loop that does not stand still counts as not made.
    [[nodiscard]] Bounds bounds(const Scope& scope, int depth, bool all_pieces = false) const;

private:
    void guard_overruns();
    [[nodiscard]] Expr divisor(int axis) const;
    [[nodiscard]] Expr tile_start(const Relation& split, const Expr& tile) const;

    const LoopMap* map_;
    const Judge* judge_;
    Scope scope_;
    Box region_;
    std::vector<Expr> extents_;
    std::vector<bool> excess_;
};

}  // namespace loopsmith::engine
