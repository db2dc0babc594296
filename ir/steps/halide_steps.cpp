#include "ir/steps/halide_steps.h"

#include <algorithm>
#include <array>
#include <utility>

#include "ir/steps/parts.h"
#include "ir/steps/renames.h"

namespace loopsmith {
namespace {

void rename_loop(Outline& outline, const Step& step) {
    outline.stage(step.stage).find_loop(step.word("v"))->name = step.word("new");
}

// A specialization starts with the loops that its stage has so far.
void rename_specialize(Outline& outline, const Step& step) {
    OutlineStage special = outline.stage(step.stage);
    special.name = step.word("new");
    special.definition = nullptr;
    outline.add_stage_before(step.stage, std::move(special));
}

void rename_clone(Outline& outline, const Step& step) {
    OutlineStage clone = outline.stage(step.stage);
    const std::string original = clone.writes.front();
    clone.name = step.word("new");
    clone.writes = {clone.name};
    clone.definition = nullptr;
    outline.add_temp(clone.name, original);
    OutlineStage& consumer = outline.stage(step.word("consumer"));
    std::ranges::replace(consumer.reads, original, clone.name);
    consumer.definition = nullptr;
    outline.add_stage_after(step.stage, std::move(clone));
}

void rename_rfactor_loops(Outline& outline, const Step& step) { factor_loops(outline, step, step.words("loops")); }

void rename_outermost(Outline& outline, const Step& step) {
    OutlineStage& stage = outline.stage(step.stage);
    stage.at_stage = step.word("stage");
    stage.at_loop.clear();
}

Param choice(std::string_view name, std::vector<std::string_view> choices, bool optional = true) {
    return {name, ParamKind::Word, optional, Per::Any, std::move(choices)};
}

}  // namespace

std::string_view plain_halide_step(std::string_view name) {
    using Form = std::pair<std::string_view, std::string_view>;
    static constexpr auto forms = std::to_array<Form>({{"halide.compute_at_outermost", "compute_at"},
                                                       {"halide.store_at_outermost", "store_at"},
                                                       {"halide.hoist_storage_outermost", "halide.hoist_storage"},
                                                       {"halide.compute_with", "merge"},
                                                       {"halide.compute_with_outermost", "merge"},
                                                       {"halide.rfactor", "rfactor"}});
    const auto* form = std::ranges::find(forms, name, &Form::first);
    return form == forms.end() ? name : form->second;
}

std::vector<StepSpec> halide_steps() {
    using enum ParamKind;
    constexpr bool optional = true;
    return {
        {"halide.hoist_storage",
         {{"stage", Level}, {"v", OtherLoop, optional}},
         "Allocates further out than the storage level, and reuses no values."},
        {"halide.compute_at_outermost",
         {{"stage", Stage}},
         "Computes this stage inside the other, before all of its loops.",
         rename_outermost},
        {"halide.store_at_outermost", {{"stage", Stage}}, "`store_at`, outside all loops of the other stage."},
        {"halide.hoist_storage_outermost", {{"stage", Stage}}, "`halide.hoist_storage`, to the same level."},
        {"halide.store_in",
         {choice("memory", {"auto", "heap", "stack", "register"}, !optional)},
         "Picks the kind of memory that holds the stage."},
        {"halide.fold_storage",
         {{"v", Iterator}, {"extent", Integer}, choice("direction", {"forward", "backward"})},
         "Stores this dimension in a circular buffer."},
        {"halide.bound_storage", {{"v", Iterator}, {"extent", Integer}}, "Fixes the size of this dimension's storage."},
        {"halide.align_storage",
         {{"v", Iterator}, {"multiple", Integer}},
         "Rounds the size of this dimension's storage up to a multiple."},
        {"halide.bound",
         {{"v", Iterator}, {"min", Integer}, {"extent", Integer}},
         "Fixes the range that is computed in this dimension."},
        {"halide.bound_extent", {{"v", Iterator}, {"extent", Integer}}, "Fixes the length of that range alone."},
        {"halide.align_bounds",
         {{"v", Iterator}, {"multiple", Integer}, {"remainder", Integer, optional}},
         "Widens the computed range until it starts and ends at this remainder of a multiple."},
        {"halide.align_extent",
         {{"v", Iterator}, {"multiple", Integer}},
         "Rounds the length of the computed range up to a multiple."},
        {"halide.async", {}, "Computes the stage on a thread of its own, beside its consumer."},
        {"halide.ring_buffer", {{"extent", Integer}}, "Gives hoisted storage this many copies, used in turn."},
        {"halide.memoize", {}, "Caches the stage's results between realizations."},
        {"halide.atomic", {}, "Makes the update atomic, so that reduction loops may be parallel or vectorized."},
        {"halide.clone_in",
         {{"consumer", Stage}, {"new", NewStage}},
         "Adds a duplicate of this stage, with its schedule so far. The consumer reads the duplicate.",
         rename_clone},
        {"halide.specialize",
         {{"size", Size}, {"value", Integer}, {"new", NewStage}, choice("when", {"equal", "at_least", "multiple"})},
         "Adds a version of this stage that runs when the size compares so with the value.",
         rename_specialize},
        {"halide.compute_with",
         {{"v", Loop},
          {"stage", Stage},
          {"w", OtherLoop},
          choice("align", {"align_start", "align_end", "no_align"}, !optional)},
         "`merge`, with a choice of how the two ranges line up."},
        {"halide.compute_with_outermost", {{"stage", Stage}}, "`merge`, with no loop shared."},
        {"halide.rfactor",
         {{"loops", Loops}, {"new", NewStage}},
         "`rfactor` of any number of loops at once.",
         rename_rfactor_loops},
        {"halide.prefetch",
         {{"tensor", Tensor},
          {"at", Loop},
          {"from", Loop},
          {"offset", Integer},
          choice("strategy", {"guard_with_if", "clamp", "non_faulting"})},
         "Inside loop `at`, prefetches what is read `offset` iterations of `from` later."},
        {"halide.partition",
         {{"v", Loop}, choice("policy", {"auto", "never", "always"}, !optional)},
         "Says whether the loop is cut into a prologue, a steady state and an epilogue."},
        {"halide.serial",
         {{"v", Loop}},
         "Takes back `unroll`, `vectorize` or `parallel`.",
         rename_mark<LoopKind::Serial>},
        {"halide.rename", {{"v", Loop}, {"new", NewLoop}}, "Gives the loop another name.", rename_loop},
    };
}

std::vector<OptionSpec> halide_options() {
    return {
        {"halide.shapes",
         {"bound", "buffers", "open"},
         "What Halide knows of the shapes: every buffer's, with `bound` on constant output extents; the buffers' "
         "alone; or nothing until run time."},
        {"halide.inputs",
         {"exact", "repeat_edge"},
         "Whether every index into an input is clamped, so that a stage may compute past its declared shape."},
        {"halide.borders",
         {"plain", "likely"},
         "Whether clamped indices and first branches are marked `likely`, which makes Halide partition loops."},
        {"halide.origin",
         {"zero", "shifted"},
         "Whether the coordinates of every Func, buffer and reduction domain start at 0 or at -3."},
        {"halide.names",
         {"fresh", "reused"},
         "Whether the outer half of a split, and a fused loop, get a new variable or keep an old one."},
        {"halide.index", {"i32", "i64"}, "Whether offsets into buffers are 64 bits wide, as under `LargeBuffers`."},
        {"halide.isa",
         {"host", "sse2", "sse41", "avx", "avx2"},
         "The newest x86 instruction set that the code may use. It never exceeds the host's."},
    };
}

}  // namespace loopsmith
