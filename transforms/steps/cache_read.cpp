#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {

void cache_read(Editor& edit) {
    const std::string source = edit.step.word("tensor");
    const std::string copy = edit.step.word("new");
    if (!edit.own.leaf().reads(source) || edit.own.block().writes_tensor(source)) {
        refuse("cache_read.not-read", "`{}` does not read `{}`, or writes it too; name one of its operands",
               edit.step.stage, source);
    }
    rewrite_blocks(
        edit.own.unit().top, [&](const Leaf& leaf) { return leaf.stage == edit.step.stage; },
        [&](Stage& stage) { rename_reads(stage, source, copy); });

    Plan& plan = edit.plan;
    plan.add_temp(copy, plan.tensor(source).type, plan.tensor(source).shape);
    Branch nest = copy_nest(copy, source, plan.tensor(copy));
    // As early as it can, so that it is ready wherever the reader has moved.
    if (const Unit* writer = plan.writer_of(source)) {
        plan.insert_beside(writer->id, Side::After, std::move(nest));
    } else {
        plan.insert(0, std::move(nest));
    }
}

}  // namespace loopsmith::engine::steps
