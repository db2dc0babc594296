#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {

void reverse(Editor& edit) {
    Branch& loop = edit.own.loop(edit.step.word("v"));
    edit_leaves(loop, [&](Leaf& leaf) { leaf.map.derive(leaf.map.loop_of(loop.variable), Relation::Kind::Reverse); });
}

}  // namespace loopsmith::engine::steps
