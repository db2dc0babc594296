#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {
namespace {

// Invalidates the editor's path.
void run_before(Editor& edit, std::size_t depth, BlockRef block, FunctionRef<void(Leaf&)> change_own) {
    Branch nest = shadow_nest(edit.own.at(depth), edit.own.leaf(), edit.step.word("new"), std::move(block));
    change_own(edit.own.edit_leaf());
    edit.own.at(depth - 1).children.insert(edit.own.slot(depth), std::move(nest));
}

}  // namespace

void decompose_reduction(Editor& edit) {
    const std::size_t depth = edit.own.depth_of(edit.step.word("v"));
    const Leaf& leaf = edit.own.leaf();
    if (!leaf.runs_init) {
        refuse("decompose_reduction.no-init",
               "`{}` has no init in its loops; name a reduction or a fold that still has", leaf.stage);
    }
    for (std::size_t outer = 1; outer < depth; ++outer) {
        if (edit.own.kind_at(outer) == IteratorKind::Spatial) continue;
        const std::string& name = leaf.map.axes[edit.own.axis_at(outer)].name;
        edit.judge.object("decompose_reduction.inside-reduction",
                          "the init would run again in each iteration of `{}`; name "
                          "`{}` or a loop outside it",
                          name, name);
    }
    run_before(edit, depth, leaf.block->init, [](Leaf& own) { own.runs_init = false; });
}

void decompose_padding(Editor& edit) {
    Stage inner = edit.own.block().body;
    const Expr choice = inner.body();
    if (inner.kind != StageKind::Map || inner.where || inner.values.size() > 1 || choice->op != Op::If ||
        choice[2]->op != Op::Const) {
        refuse("decompose_padding.form", "`{}` is not `if c then e else constant`; name a stage that is",
               edit.step.stage);
    }
    // An update rather than a map, because a second run would wipe out what the stage has written since.
    Stage fill = inner;
    fill.kind = StageKind::Update;
    fill.values = {choice[2]};
    inner.where = choice[0];
    inner.values = {choice[1]};
    run_before(edit, edit.own.depth_of(edit.step.word("v")), make_block(std::move(fill)), [&](Leaf& own) {
        own.block = make_block(std::move(inner));
        own.trimmed = true;
    });
}

}  // namespace loopsmith::engine::steps
