#pragma once

#include <span>
#include <string>
#include <vector>

#include "fuzz/edit/edit.h"
#include "ir/function_ref.h"

// The operations that edits are made of. They keep a program's parts consistent, but not the program valid.
namespace loopsmith {

using Rule = FunctionRef<Expr(const Expr&)>;

// The expressions that a stage evaluates.
std::vector<Expr*> slots_of(Stage& stage);
std::vector<const Expr*> slots_of(const Stage& stage);
void rewrite_slots(Stage& stage, Rule rule);
void rewrite_slots(Program& program, Rule rule);
// Calls `visitor` on each tensor's and each iterator's extent.
void visit_extents(Program& program, FunctionRef<void(Expr&)> visitor);
// A rule that folds arithmetic on i32 constants, and drops `+ 0` and `* 1`.
Expr fold_index(const Expr& node);

// A node of a stage's expressions.
struct Place {
    std::size_t stage;
    std::size_t slot;
    std::vector<std::size_t> path;  // of operands
    bool in_index;
};

// Parents first.
void visit_places(const Program& program, FunctionRef<void(const Place&, const Expr&)> visitor);
// If the node is in an index, the tensors grow to hold what it now reads.
void replace(Program& program, const Place& place, const Expr& replacement);

Tensor& tensor_in(Program& program, std::string_view name);
// The tensor, with the others of its tuple.
std::vector<std::string> tuple_of(const Program& program, const std::string& tensor);
// Whether a stage that does not write the tensor reads it.
bool is_read(const Program& program, const std::string& tensor);
// The spatial iterator that stands alone in this position of the stage's index, or null.
Iterator* iterator_at(Stage& stage, std::size_t dimension);
// Removes an iterator, which becomes 0.
void drop_iterator(Stage& stage, std::string name);
// Removes the declarations that nothing needs, unless nothing needed them in `before` either.
void drop_unused(Case& subject, const Program& before);
void retype(Program& program, Scalar from, Scalar to);

// extents.cpp
void set_extent(Program& program, const std::string& tensor, std::size_t dimension, std::int64_t extent);
// Keeps the first element along the dimension.
void drop_dimension(Program& program, const std::string& tensor, std::size_t dimension);
// Changes every constant extent that is `from`, and the bounds in indices and conditions that go with it.
void resize(Program& program, std::int64_t from, std::int64_t to);
// Gives the tensors that are read the extents that their readers need, but no more than in `before`.
void fit_to_reads(Program& program, const Program& before);
// The same, but extents only grow, and only by a little.
void grow_to_reads(Program& program);

// follow.cpp
// In steps of `stage`, of the stages that those make, and where other steps name a loop of one of them.
void rename_loop(std::span<Step> steps, const std::string& stage, const std::string& from, const std::string& to);
void rename_stage(std::span<Step> steps, const std::string& from, const std::string& to);
// Brings the steps of `after` into line with its program. They still correspond one to one to those of `before`.
void follow_edit(const Case& before, Case& after, Follow follow);

}  // namespace loopsmith
