#pragma once

#include <span>
#include <string>
#include <vector>

#include "transforms/plan.h"

namespace loopsmith::engine {

// A stage in the plan: the branches from its unit's top down to the leaf that holds its names.
// Adding or removing a unit or a branch invalidates it.
class StagePath {
public:
    StagePath(Plan& plan, const std::string& stage);

    [[nodiscard]] Unit& unit() const { return *unit_; }
    [[nodiscard]] const Leaf& leaf() const { return *branches_.back()->leaf; }
    [[nodiscard]] const Block& block() const { return *leaf().block; }
    [[nodiscard]] Leaf& edit_leaf() const { return branches_.back()->edit(); }

    // Loops lie at depths 1 to loop_count(). At 0 is the unit's top.
    [[nodiscard]] std::size_t loop_count() const { return branches_.size() - 2; }
    [[nodiscard]] std::size_t depth_of(const std::string& loop) const;
    [[nodiscard]] Branch& at(std::size_t depth) const { return *branches_[depth]; }
    [[nodiscard]] Branch& loop(const std::string& name) const { return at(depth_of(name)); }
    [[nodiscard]] int axis_at(std::size_t depth) const { return leaf().map.loop_of(at(depth).variable); }
    [[nodiscard]] IteratorKind kind_at(std::size_t depth) const { return leaf().map.axes[axis_at(depth)].kind; }
    // Where the branch at this depth stands among its parent's children.
    [[nodiscard]] std::vector<Branch>::iterator slot(std::size_t depth) const;

    // A variable for a new loop, unlike any that the unit has had.
    [[nodiscard]] Expr fresh_variable(const std::string& loop) const;
    // Marks the loop, and its copies in the stage's other pieces.
    void mark(const std::string& loop, Mark mark) const;
    // Refuses unless the unit holds nothing but this stage's block, in any number of pieces.
    void require_one_block(std::string_view step) const;

private:
    Unit* unit_ = nullptr;
    std::vector<Branch*> branches_;
};

// What a step works on. It changes the plan, or throws Refused, and the caller then drops the plan.
struct Editor {
    Plan& plan;
    Judge& judge;
    const Step& step;
    StagePath own;

    // What a leaf calls a loop that this step makes. Only the step's own stage gets the name.
    [[nodiscard]] std::string name_in(const Leaf& leaf, const std::string& name, const Expr& variable) const;
};

// Rebuilds the blocks of the leaves that `picks` accepts. Leaves that shared a block still do.
void rewrite_blocks(Branch& branch, FunctionRef<bool(const Leaf&)> picks, FunctionRef<void(Stage&)> change);
// Applies a `rewrite` rule to each expression of the stage.
void rewrite_stage(Stage& stage, FunctionRef<Expr(const Expr&)> rule);
void rename_reads(Stage& stage, const std::string& from, const std::string& to);
// A stage with loops i0, i1, ... that copies one tensor to another of the same shape.
Branch copy_nest(const std::string& stage, const std::string& from, const Tensor& to);

}  // namespace loopsmith::engine
