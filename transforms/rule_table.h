#pragma once

#include <array>

#include "transforms/rules.h"

namespace loopsmith::engine {

// A rule is waivable if it protects the result. The others say that a step has no meaning.
// clang-format off
inline constexpr auto all_rules = std::to_array<RuleInfo>({
    {"skip.no-such-name", "The step names a stage, loop or tensor that does not exist, or a new stage like an old one.", false},
    {"skip.no-form", "The step belongs to another compiler.", false},
    {"loop.name-taken", "A stage's loops need different names.", false},
    {"stage.not-whole", "A step that rewrites a stage needs it in one piece: not partitioned, merged, decomposed, updated or padded by `pad`.", false},
    {"stage.order", "A stage cannot run before what it reads.", false},
    {"stage.too-large", "A stage has at most 256 loops, past and present, and its expressions at most 4,096 nodes.", false},
    {"split.bad-factor", "A factor lies in 1..1048576.", false},
    {"split.not-divisible", "`tail=exact` needs a factor that divides the extent.", true},
    {"split.overrun", "Computing past the end must not write outside an output, read outside a tensor or divide by zero.", true},
    {"split.extra-terms", "An over-computing tail on a reduction or ordered loop adds terms or repeats them.", true},
    {"split.repeats-update", "An over-computing tail must not accumulate into one element twice.", true},
    {"fuse.not-nested", "The outer loop must hold the inner loop and nothing else.", false},
    {"reorder.not-nested", "The loops must differ, and nothing else may stand between them.", false},
    {"reorder.ordered", "The loops of a fold or an update keep their order.", true},
    {"reverse.ordered", "The loops of a fold or an update keep their direction.", true},
    {"partition.bad-length", "There is at least one length, and each lies in 0..1048576.", false},
    {"merge.form", "The loops must be equally deep, in stages that write different tensors and are computed at root.", false},
    {"merge.dependence", "In a merged loop, a stage reads only what the same iteration has finished.", true},
    {"unroll.no-bound", "An unrolled loop's extent has a constant bound of at most 1,024.", false},
    {"vectorize.reduction", "The lanes of a reduction loop would accumulate into one element.", true},
    {"vectorize.ordered", "The lanes of an ordered loop depend on each other.", true},
    {"vectorize.holds-parallel", "A vectorized loop cannot hold a parallel one.", false},
    {"parallel.reduction", "The threads of a reduction loop would accumulate into one element.", true},
    {"parallel.ordered", "The iterations of an ordered loop depend on each other.", true},
    {"compute_at.no-consumer", "Something inside the loop must read the stage.", false},
    {"compute_at.output", "The caller needs all of an output, not just what one consumer reads.", true},
    {"compute_at.other-consumer", "Every reader of the stage must be inside the loop.", true},
    {"reverse_compute_at.form", "The producer is at root, and each part of it maps to one part of the consumer.", false},
    {"reverse_compute_at.incomplete", "The consumer reads only what the same iteration has finished.", true},
    {"store_at.not-outside", "Storage stands at or outside the loop where the stage is computed.", false},
    {"store_at.race", "No parallel or vectorized loop lies between a stage's storage and its computation.", true},
    {"compute_inline.output", "An output must be stored.", true},
    {"compute_inline.reduction", "Only a map is one expression that can be inlined.", true},
    {"reverse_compute_inline.form", "The stage is a map that reads its producer at a permutation of its own iterators.", false},
    {"reverse_compute_inline.reduction", "The producer must be a map, or the stage would apply to each term.", true},
    {"reverse_compute_inline.other-consumer", "Nothing else may need the producer, neither a stage nor the caller.", true},
    {"cache_read.not-read", "The stage must read the tensor, and not write it.", false},
    {"cache_write.tuple", "The stage must write one tensor.", false},
    {"rfactor.not-reduction", "The loop must be a reduction loop.", false},
    {"rfactor.ordered", "A fold has no partial results that can be combined.", true},
    {"decompose_reduction.no-init", "The stage must still hold an init.", false},
    {"decompose_reduction.inside-reduction", "The init runs outside every reduction loop.", true},
    {"decompose_padding.form", "The stage must be `if c then e else constant`.", false},
    {"transform_layout.bad-list", "`order` is a permutation, and `tiles` has one entry in 0..1048576 per dimension.", false},
    {"transform_layout.not-temp", "The caller fixes the layout of inputs and outputs.", true},
    {"transform_layout.not-divisible", "A tile that does not divide needs a value.", true},
    {"pad.form", "The stage defines one tensor, and its tile is a plain nest of loops.", false},
    {"pad.bad-list", "A list has one entry per iterator, loop or operand.", false},
    {"pad.bad-multiple", "A multiple lies in 1..1048576, and 1 means no padding.", false},
    {"pad.bad-value", "A value must fit the type of what it pads.", false},
    {"pad.no-bound", "A padded loop's extent needs a constant bound.", false},
    {"pad.not-neutral", "The terms that padding adds must leave the result unchanged.", true},
    {"pad.traps", "Padding must not lead to a division by zero.", true},
    {"pack.bad-tile", "A tile lies in 0..1048576, and so does a count of tiles.", false},
    {"pack.not-divisible", "A tile that does not divide needs a value.", true},
    {"pack.artificial-padding", "No tile may hold only padding.", true},
    {"pack.too-few-tiles", "The tiles must cover the extent.", true},
    {"pack.ordered", "Of a fold's iterators, only the last can be packed without changing their order.", true},
    {"plant.dropped-guard", "Planted: a split loses the guard of its last tile.", true},
    {"plant.shift-too-far", "Planted: `shift_inwards` moves the last tile one too far back.", true},
    {"plant.reverse-off-by-one", "Planted: a reversed loop starts one past the end.", true},
    {"plant.partition-gap", "Planted: the last piece of a partition starts one late.", true},
    {"plant.region-short", "Planted: an inferred region ends one short.", true},
    {"plant.ignored-read", "Planted: inference looks only at the first read of a tensor.", true},
    {"plant.border-too-wide", "Planted: inference takes a consumer's condition as one stricter than it is.", true},
    {"plant.window-too-far", "Planted: a window slides one too far.", true},
    {"plant.fold-too-small", "Planted: folded storage is one too small.", true},
    {"plant.trim-gap", "Planted: `trim_guards` loses an iteration at a cut.", true},
    {"plant.rfactor-start", "Planted: every partial result of `rfactor` begins from the starting value.", true},
    {"plant.pad-unfilled", "Planted: `pad` leaves the padding of a tile unwritten.", true},
});
// clang-format on

// The name of a rule, checked at compile time.
struct Rule {
    consteval Rule(const char* name) {
        while (all_rules.at(index).name != name) ++index;
    }

    [[nodiscard]] std::string_view name() const { return all_rules[index].name; }

    std::size_t index = 0;
};

}  // namespace loopsmith::engine
