#include <algorithm>

#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {

void partition(Editor& edit) {
    const std::vector<std::int64_t>& lengths = edit.step.integers("lengths");
    if (lengths.empty() || std::ranges::min(lengths) < 0 || std::ranges::max(lengths) > largest_factor) {
        refuse("partition.bad-length", "give at least one length, each in 0..{}", largest_factor);
    }
    constexpr std::size_t most_pieces = 256;
    const std::size_t depth = edit.own.depth_of(edit.step.word("v"));
    const Branch& whole = edit.own.at(depth);
    if (leaf_count(edit.own.unit().top) + leaf_count(whole) * lengths.size() > most_pieces) {
        refuse("stage.too-large", "`{}` would be in over {} pieces; use fewer lengths", edit.step.stage, most_pieces);
    }

    std::vector<Branch> pieces(lengths.size() + 1, whole);
    std::int64_t start = 0;
    for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
        const bool is_last = piece == lengths.size();
        edit_leaves(pieces[piece], [&](Leaf& leaf) {
            const int axis = leaf.map.derive(leaf.map.loop_of(whole.variable), Relation::Kind::Slice,
                                             is_last ? Expr() : number(lengths[piece]),
                                             is_last ? start + edit.judge.planted("plant.partition-gap") : start);
            if (piece == 0) return;
            leaf.has_names = false;
            leaf.runs_init = leaf.runs_init && leaf.map.axes[axis].kind == IteratorKind::Spatial;
        });
        if (!is_last) start += lengths[piece];
    }
    std::vector<Branch>& siblings = edit.own.at(depth - 1).children;
    siblings.insert(siblings.erase(edit.own.slot(depth)), std::make_move_iterator(pieces.begin()),
                    std::make_move_iterator(pieces.end()));
}

}  // namespace loopsmith::engine::steps
