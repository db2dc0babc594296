#include "transforms/steps/editor.h"

#include <algorithm>

namespace loopsmith::engine {
namespace {

bool descend(Branch& branch, const std::string& stage, std::vector<Branch*>& path) {
    path.push_back(&branch);
    if (branch.leaf && branch.leaf->has_names && branch.leaf->stage == stage) return true;
    for (Branch& child : branch.children) {
        if (descend(child, stage, path)) return true;
    }
    path.pop_back();
    return false;
}

}  // namespace

StagePath::StagePath(Plan& plan, const std::string& stage) {
    branches_.reserve(12);
    for (Unit& unit : plan.units) {
        unit_ = &unit;
        if (descend(unit.top, stage, branches_)) return;
    }
    refuse("skip.no-such-name", "there is no stage `{}`", stage);
}

std::size_t StagePath::depth_of(const std::string& loop) const {
    const int axis = leaf().map.loop_named(loop);
    for (std::size_t depth = 1; axis >= 0 && depth <= loop_count(); ++depth) {
        if (at(depth).variable == leaf().map.axes[axis].variable) return depth;
    }
    refuse("skip.no-such-name", "a step on a stage that shared `{}` with `{}` has replaced that loop", loop,
           leaf().stage);
}

std::vector<Branch>::iterator StagePath::slot(std::size_t depth) const {
    std::vector<Branch>& siblings = at(depth - 1).children;
    return siblings.begin() + (&at(depth) - siblings.data());
}

Expr StagePath::fresh_variable(const std::string& loop) const {
    for (std::string name = loop;; name += "'") {
        Expr fresh = loop_variable(leaf().stage, name);
        const auto has_had = [&](const Leaf& each) {
            return std::ranges::find(each.map.axes, fresh, &Axis::variable) != each.map.axes.end();
        };
        if (!any_leaf(unit_->top, has_had)) return fresh;
    }
}

void StagePath::mark(const std::string& loop, Mark mark) const {
    const Expr variable = this->loop(loop).variable;
    const auto is_piece = [&](const Leaf& each) { return each.block == leaf().block; };
    each_branch(unit_->top, [&](Branch& each) {
        if (each.variable == variable && any_leaf(each, is_piece)) each.marks.push_back(mark);
    });
}

void StagePath::require_one_block(std::string_view step) const {
    if (!any_leaf(unit_->top, [&](const Leaf& each) { return each.block != leaf().block; })) return;
    refuse("stage.not-whole",
           "`{}` shares its tensor or its loops with an update, a separate init or a merged stage, so {} "
           "cannot rewrite it alone; use {} before the step that brought that about",
           leaf().stage, step, step);
}

std::string Editor::name_in(const Leaf& leaf, const std::string& name, const Expr& variable) const {
    return leaf.has_names && leaf.stage == step.stage ? name : variable->name;
}

void rewrite_blocks(Branch& branch, FunctionRef<bool(const Leaf&)> picks, FunctionRef<void(Stage&)> change) {
    std::vector<std::pair<BlockRef, BlockRef>> rebuilt;
    each_branch(branch, [&](Branch& each) {
        if (!each.leaf || !picks(*each.leaf)) return;
        const BlockRef old = each.leaf->block;
        auto known = std::ranges::find(rebuilt, old, &std::pair<BlockRef, BlockRef>::first);
        if (known == rebuilt.end()) {
            Stage body = old->body;
            change(body);
            known = rebuilt.emplace(known, old, make_block(std::move(body)));
        }
        each.edit().block = known->second;
    });
}

void rewrite_stage(Stage& stage, FunctionRef<Expr(const Expr&)> rule) {
    const auto apply = [&](Expr& expr) {
        Expr rewritten = rewrite(expr, rule);
        if (rewritten && rewritten->size > std::max(expr->size, largest_expression)) {
            refuse("stage.too-large", "an expression of `{}` would have over {} nodes; keep a stage stored", stage.name,
                   largest_expression);
        }
        expr = std::move(rewritten);
    };
    std::ranges::for_each(stage.index, apply);
    std::ranges::for_each(stage.values, apply);
    apply(stage.where);
    apply(stage.start);
}

void rename_reads(Stage& stage, const std::string& from, const std::string& to) {
    rewrite_stage(stage, [&](const Expr& node) {
        return node->op == Op::Read && node->name == from ? read(to, node->type, node->args) : Expr();
    });
}

Branch copy_nest(const std::string& stage, const std::string& from, const Tensor& to) {
    // A size may have the name of a loop, so the iterators take names that no case can.
    std::vector<std::string> iterators;
    for (std::size_t dimension = 0; dimension < to.shape.size(); ++dimension)
        iterators.push_back(fmt::format("i{}'", dimension));
    Stage body = make_stage(to, StageKind::Map, iterators, {});
    body.name = stage;
    body.values = {read(from, to.type, body.index)};
    return nest_of(stage, make_block(std::move(body)));
}

}  // namespace loopsmith::engine
