#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {

void unroll(Editor& edit) { edit.own.loop(edit.step.word("v")).kind = LoopKind::Unrolled; }

void vectorize(Editor& edit) { edit.own.loop(edit.step.word("v")).kind = LoopKind::Vectorized; }

void parallel(Editor& edit) { edit.own.loop(edit.step.word("v")).kind = LoopKind::Parallel; }

void trim_guards(Editor& edit) {
    each_branch(edit.own.unit().top, [&](Branch& each) {
        if (each.leaf && each.leaf->stage == edit.step.stage) each.edit().trimmed = true;
    });
}

}  // namespace loopsmith::engine::steps
