#include <algorithm>

#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {
namespace {

// No point inside a loop that drives both kinds of iterator comes before all terms of an element.
void run_init_first(Unit& unit, const std::string& stage) {
    BlockRef init;
    each_branch(unit.top, [&](Branch& each) {
        if (!each.leaf || each.leaf->stage != stage || !each.leaf->runs_init) return;
        init = each.leaf->block->init;
        each.edit().runs_init = false;
    });
    Branch nest = nest_of(stage, init);
    edit_leaves(nest, [](Leaf& leaf) { leaf.has_names = false; });
    unit.top.children.insert(unit.top.children.begin(), std::move(nest));
}

}  // namespace

void fuse(Editor& edit) {
    const std::string outer_name = edit.step.word("outer");
    const std::string inner_name = edit.step.word("inner");
    Branch& outer = edit.own.loop(outer_name);
    Branch& inner = edit.own.loop(inner_name);
    if (&outer.children.front() != &inner || outer.children.size() > 1 || !outer.marks.empty()) {
        refuse("fuse.not-nested", "`{}` is not the whole body of `{}`; reorder them so, with nothing placed between",
               inner_name, outer_name);
    }

    const std::string name = edit.step.word("new");
    const Expr fused = edit.own.fresh_variable(name);
    std::vector<std::string> mixed;
    edit_leaves(inner, [&](Leaf& leaf) {
        LoopMap& map = leaf.map;
        const int high = map.loop_of(outer.variable);
        const int low = map.loop_of(inner.variable);
        const auto [least, greatest] = std::minmax({map.axes[high].kind, map.axes[low].kind});
        if (least == IteratorKind::Spatial && greatest != least) {
            if (leaf.runs_init) add_once(mixed, leaf.stage);
            if (leaf.block->body.reduce.empty())
                refuse("fuse.not-nested", "the init `{}` lies inside a reduction loop", leaf.stage);
        }
        map.axes[high].is_loop = map.axes[low].is_loop = false;
        const int made = map.add({edit.name_in(leaf, name, fused), fused, greatest, true, map.axes[low].counts_tiles});
        map.relations.push_back({Relation::Kind::Fuse, high, made, low});
    });

    Branch loop = std::move(inner);
    loop.variable = fused;
    if (loop.kind == LoopKind::Serial) loop.kind = outer.kind;
    outer = std::move(loop);
    for (const std::string& stage : mixed) run_init_first(edit.own.unit(), stage);
}

}  // namespace loopsmith::engine::steps
