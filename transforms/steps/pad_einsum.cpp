#include "transforms/operands.h"
#include "transforms/steps/retile.h"
#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {

void pad_einsum(Editor& edit) {
    const std::vector<std::size_t> iterators = listed_iterators(edit, "multiples");
    const std::vector<std::int64_t>& multiples = edit.step.integers("multiples");
    require_multiples(multiples);
    std::vector<Retiling> retilings(iterators.size());
    for (std::size_t listed = 0; listed < iterators.size(); ++listed) {
        const Expr& extent = edit.own.block().extents[iterators[listed]];
        const Expr multiple = number(multiples[listed]);
        if (decide(divides(multiple, extent), edit.judge.sizes) == true) continue;
        const Expr padded = simplify(tile_count(extent, multiple) * multiple, edit.judge.sizes);
        retilings[iterators[listed]] = {.extent = padded, .stored = padded, .is_padded = true};
    }
    retile(edit, retilings, std::int64_t{0}, "pad");
}

}  // namespace loopsmith::engine::steps
