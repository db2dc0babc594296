#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {

void cache_write(Editor& edit) {
    Unit& unit = edit.own.unit();
    if (edit.own.block().writes.size() > 1)
        refuse("cache_write.tuple", "`{}` writes several tensors; use cache_read in its consumers", edit.step.stage);
    if (!unit.is_unmerged())
        refuse("stage.not-whole", "`{}` is merged with another stage; use cache_write before merge", edit.step.stage);

    const Tensor& result = edit.plan.tensor(edit.own.block().body.tensor());
    const std::string buffer = edit.step.word("new");
    rewrite_blocks(
        unit.top, [](const Leaf&) { return true; },
        [&](Stage& stage) {
            stage.tensors = {buffer};
            rename_reads(stage, result.name, buffer);
        });
    edit.plan.add_temp(buffer, result.type, result.shape);
    edit.plan.insert_beside(unit.id, Side::After, copy_nest(buffer, buffer, result));
}

}  // namespace loopsmith::engine::steps
