#include <algorithm>

#include "transforms/operands.h"
#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {
namespace {

// The tile takes in the loops above the first named one, up to a loop over tiles or one that holds something else.
std::size_t tile_depth(const StagePath& own, std::size_t first_named) {
    std::size_t depth = first_named;
    for (; depth > 1; --depth) {
        const Branch& outer = own.at(depth - 1);
        if (own.leaf().map.axes[own.axis_at(depth - 1)].counts_tiles || outer.children.size() > 1 ||
            !outer.marks.empty())
            break;
    }
    return depth;
}

}  // namespace

void pad(Editor& edit) {
    const StagePath& own = edit.own;
    if (own.leaf().padding)
        refuse("pad.form", "`{}` is padded already; name all the loops in one `pad`", edit.step.stage);
    const std::vector<std::string>& loops = edit.step.words("loops");
    std::vector<std::int64_t> multiples = edit.step.integers("multiples");
    if (multiples.empty()) multiples.resize(loops.size(), 1);
    if (multiples.size() != loops.size()) {
        refuse("pad.bad-list", "there are {} multiples for {} loops; give one for each", multiples.size(),
               loops.size());
    }
    require_multiples(multiples);

    std::vector<std::int64_t> multiple_at(own.loop_count() + 1);
    std::size_t first_named = multiple_at.size();
    for (std::size_t listed = 0; listed < loops.size(); ++listed) {
        const std::size_t depth = own.depth_of(loops[listed]);
        if (std::exchange(multiple_at[depth], multiples[listed]) != 0)
            refuse("pad.bad-list", "`{}` is listed twice; list it once", loops[listed]);
        first_named = std::min(first_named, depth);
    }

    Padding padding{.values = edit.step.numbers("values"), .nofold = edit.step.integers("nofold")};
    Leaf& leaf = own.edit_leaf();
    for (std::size_t depth = tile_depth(own, first_named); depth <= own.loop_count(); ++depth) {
        const int axis = own.axis_at(depth);
        padding.tile.push_back({axis, multiple_at[depth] == 0
                                          ? axis
                                          : leaf.map.derive(axis, Relation::Kind::Pad, number(multiple_at[depth]))});
    }
    leaf.padding = std::move(padding);
}

}  // namespace loopsmith::engine::steps
