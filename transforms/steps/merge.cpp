#include <algorithm>

#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {
namespace {

bool share_a_tensor(std::span<const Branch> left, std::span<const Branch> right) {
    const auto any_in = [](std::span<const Branch> branches, FunctionRef<bool(const Leaf&)> test) {
        return std::ranges::any_of(branches, [&](const Branch& branch) { return any_leaf(branch, test); });
    };
    return any_in(left, [&](const Leaf& one) {
        return any_in(right,
                      [&](const Leaf& other) { return other.block->writes_tensor(one.block->writes.front().tensor); });
    });
}

void join_units(Plan& plan, int earlier, int later) {
    plan.bring_together(earlier, later);
    Unit& first = plan.unit(earlier);
    Unit& second = plan.unit(later);
    for (const Unit& between : std::span(&first + 1, &second)) {
        if (!second.reads_from(between)) continue;
        refuse("stage.order", "`{}` must run after `{}` and before `{}`; inline it first", between.first_leaf().stage,
               first.first_leaf().stage, second.first_leaf().stage);
    }
    std::ranges::move(second.top.children, std::back_inserter(first.top.children));
    plan.units.erase(plan.units.begin() + plan.position(second));
}

// What stands between the two loops follows the merged one, unless it belongs to the second loop's stage.
void join_loops(std::vector<Branch>& siblings, std::vector<Branch>::iterator first,
                std::vector<Branch>::iterator second) {
    const auto leading =
        std::find_if(first + 1, second, [&](const Branch& each) { return share_a_tensor({&each, 1}, {&*second, 1}); });
    if (share_a_tensor({first, leading}, {leading, second + 1})) {
        refuse("merge.form", "{} and {} write the same tensor; merge the loops of different stages",
               first->variable->name, second->variable->name);
    }
    edit_leaves(*second,
                [&](Leaf& leaf) { leaf.map.axes[leaf.map.loop_of(second->variable)].variable = first->variable; });
    if (first->kind == LoopKind::Serial) first->kind = second->kind;
    for (const Mark& mark : second->marks) add_once(first->marks, mark);
    std::ranges::move(second->children, std::back_inserter(first->children));
    std::rotate(first, leading, second);
    siblings.erase(second);
}

}  // namespace

void merge(Editor& edit) {
    const std::string partner = edit.step.word("stage");
    const StagePath other(edit.plan, partner);
    const std::size_t depth = edit.own.depth_of(edit.step.word("v"));
    if (depth != other.depth_of(edit.step.word("w"))) {
        refuse("merge.form", "`{}` and `{}` are not equally deep; split or fuse until they are", edit.step.word("v"),
               edit.step.word("w"));
    }
    if (partner == edit.step.stage || edit.own.unit().computed != Computed::AtRoot ||
        other.unit().computed != Computed::AtRoot) {
        refuse("merge.form", "`{}` and `{}` must be two stages at root; merge before placing either", edit.step.stage,
               partner);
    }
    if (const auto [earlier, later] = std::minmax({&edit.own.unit(), &other.unit()}); earlier != later) {
        join_units(edit.plan, earlier->id, later->id);
    }
    for (std::size_t level = 1; level <= depth; ++level) {
        const StagePath left(edit.plan, edit.step.stage);
        const StagePath right(edit.plan, partner);
        const auto [first, second] = std::minmax({left.slot(level), right.slot(level)});
        if (first != second) join_loops(left.at(level - 1).children, first, second);
    }
}

}  // namespace loopsmith::engine::steps
