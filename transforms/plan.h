#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/step.h"
#include "transforms/loop_map.h"

// What the steps so far have decided. It holds no extents or regions: `resolve` infers those again after each step.
namespace loopsmith::engine {

// What `pad` asked for. How wide each pad is depends on the extents, so the copies are made when resolving.
struct Padding {
    struct TileAxis {
        int own;
        int padded;  // the same, if the loop was not named
    };

    std::vector<TileAxis> tile;
    std::vector<Number> values;
    std::vector<std::int64_t> nofold;
};

// A block, and how the loops around it drive it.
struct Leaf {
    std::string stage;
    BlockRef block;
    LoopMap map;
    bool has_names = true;  // steps on the stage find its loops here, not in a later piece
    bool runs_init = false;
    bool trimmed = false;
    std::optional<Padding> padding;

    [[nodiscard]] bool reads(std::string_view tensor) const;
};

// Says that a unit is computed, or stored, at the start of a loop's body.
struct Mark {
    int unit;
    bool is_storage;
    bool operator==(const Mark&) const = default;
};

// A loop, or a leaf. Leaves are shared between plans, so that trying a step is cheap.
struct Branch {
    Expr variable;
    LoopKind kind = LoopKind::Serial;
    std::vector<Mark> marks;
    std::vector<Branch> children;
    std::shared_ptr<const Leaf> leaf;

    // A private copy of the leaf.
    Leaf& edit();
    bool operator==(const Branch&) const = default;
};

Branch around(Branch inner, Expr variable, LoopKind kind = LoopKind::Serial);
bool any_leaf(const Branch& branch, FunctionRef<bool(const Leaf&)> test);
std::size_t leaf_count(const Branch& branch);
void each_leaf(const Branch& branch, FunctionRef<void(const Leaf&)> visitor);
void edit_leaves(Branch& branch, FunctionRef<void(Leaf&)> editor);
// Parents first, and leaves too.
void each_branch(Branch& branch, FunctionRef<void(Branch&)> visitor);

enum class Computed : std::uint8_t { AtRoot, AtConsumer, AtProducer };
enum class Stored : std::uint8_t { WhereComputed, AtLoop, AtRoot };

// Everything that writes some tensors: a stage with its pieces, its init and its updates, and stages merged with it.
struct Unit {
    int id = 0;
    Computed computed = Computed::AtRoot;
    Stored stored = Stored::WhereComputed;
    Branch top;  // neither a loop nor a leaf

    [[nodiscard]] bool reads(std::string_view tensor) const;
    [[nodiscard]] bool writes(std::string_view tensor) const;
    [[nodiscard]] bool reads_from(const Unit& producer) const;
    [[nodiscard]] const Leaf& first_leaf() const;
    // Whether all of it writes the same tensors.
    [[nodiscard]] bool is_unmerged() const;
    // Whether it is a copy that no step can name.
    [[nodiscard]] bool is_unnamed() const { return first_leaf().stage.contains('.'); }
    bool operator==(const Unit&) const = default;
};

struct Layout {
    std::string tensor;
    std::vector<std::int64_t> order;
    std::vector<std::int64_t> tiles;
    Expr fill;
    bool operator==(const Layout&) const = default;
};

enum class Side : std::uint8_t { Before, After };

struct Plan {
    explicit Plan(const Program& program);

    [[nodiscard]] const Tensor& tensor(std::string_view name) const;
    // A name that no case can write, such as `A.pad`.
    [[nodiscard]] std::string private_name(const std::string& tensor, std::string_view purpose) const;
    void add_temp(std::string name, Scalar type, std::vector<Expr> shape);

    [[nodiscard]] std::size_t position(const Unit& unit) const { return &unit - units.data(); }
    // Null for an input.
    [[nodiscard]] const Unit* writer_of(std::string_view tensor) const;
    // Invalidates references to units. Returns the new one's id.
    int insert(std::size_t position, Branch nest);
    // Inserts a unit that is computed and stored where `model` is.
    void insert_beside(int model, Side side, Branch nest);
    Unit& unit(int id);
    void remove(int id);

    void erase_marks(Mark mark);
    // Computes and stores a unit where `model` is.
    void place_like(int id, int model);
    // Moves the units between two others out of the way, as far as their dependences allow.
    void bring_together(int earlier, int later);

    const Program* program;
    std::vector<std::shared_ptr<const Tensor>> temps;  // those that steps made
    std::vector<Unit> units;                           // producers first
    std::vector<Layout> layouts;
    int next_id = 0;
};

// The name with primes, which no case can write, until the stage has no such iterator.
std::string fresh_iterator(const Stage& stage, std::string name);
// A block in loops of its own, one per iterator and named like it, without the primes.
Branch nest_of(const std::string& stage, BlockRef block);
// A copy of the spatial loops from `from` down to `leaf`, around another block over the same spatial iterators.
Branch shadow_nest(const Branch& from, const Leaf& leaf, const std::string& stage, BlockRef block);
Expr loop_variable(const std::string& stage, const std::string& loop);

}  // namespace loopsmith::engine
