#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "ir/names.h"
#include "ir/steps/parts.h"
#include "ir/steps/renames.h"
#include "ir/steps/tvm_index_map.h"

namespace loopsmith {
namespace {

std::vector<OutlineLoop>::iterator position_in(OutlineStage& stage, const std::string& loop) {
    return std::ranges::find(stage.loops, loop, &OutlineLoop::name);
}

void rename_split_into_parts(Outline& outline, const Step& step) {
    rename_split(outline, step);
    OutlineStage& stage = outline.stage(step.stage);
    std::swap(stage.find_loop(step.word("outer"))->extent, stage.find_loop(step.word("inner"))->extent);
}

void rename_unit_loop(Outline& outline, const Step& step) {
    OutlineStage& stage = outline.stage(step.stage);
    stage.loops.insert(position_in(stage, step.word("v")), {step.word("new"), IteratorKind::Spatial, 1});
}

void rename_iterator_order(Outline& outline, const Step& step) {
    auto& iterators = outline.stage(step.stage).iterators;
    std::vector<OutlineLoop> moved;
    for (const std::int64_t place : step.integers("order")) {
        if (place >= 0 && std::cmp_less(place, iterators.size())) moved.push_back(iterators[place]);
    }
    if (moved.size() == iterators.size()) iterators = std::move(moved);
}

void rename_block_layout(Outline& outline, const Step& step) {
    OutlineStage& stage = outline.stage(step.stage);
    std::vector<MappedAxis> axes;
    for (const OutlineLoop& iterator : stage.iterators) axes.push_back({variable(iterator.name), iterator.extent});
    stage.loops.clear();
    for (const MappedAxis& axis : map_axes(step, axes).value_or(axes)) {
        const std::string name = fmt::format("i{}", stage.loops.size());
        OutlineLoop loop{name, IteratorKind::Spatial, axis.extent, LoopKind::Serial, {name}};
        for (const OutlineLoop& iterator : stage.iterators) {
            if (uses_variable(axis.index, iterator.name)) loop.kind = std::max(loop.kind, iterator.kind);
        }
        stage.loops.push_back(std::move(loop));
    }
    stage.iterators = stage.loops;
    stage.definition = nullptr;
}

void rename_reindex(Outline& outline, const Step& step) {
    const bool is_result = has_item(outline.stage(step.stage).writes, step.word("tensor"));
    (is_result ? rename_cache_write : rename_cache_read)(outline, step);
}

void rename_cache_inplace(Outline& outline, const Step& step) {
    const std::string tensor = step.word("tensor");
    const std::string copy = step.word("new");
    rename_cache_read(outline, step);
    std::ranges::replace(outline.stage(step.stage).writes, tensor, copy);
    if (step.word("back") == copy) return;
    outline.add_stage_after(step.stage, outline.copy_stage(step.word("back"), copy, tensor));
}

void rename_epilogue(Outline& outline, const Step& step) {
    if (step.word("stage") == step.stage) return;
    OutlineStage& reduction = outline.stage(step.stage);
    const OutlineStage& epilogue = outline.stage(step.word("stage"));
    for (const std::string& tensor : epilogue.reads) {
        if (!has_item(reduction.writes, tensor)) add_once(reduction.reads, tensor);
    }
    reduction.writes = epilogue.writes;
    reduction.definition = nullptr;
    rename_inline(outline, make_step(step.word("stage"), "compute_inline"));
}

// The stage stays inside the new one, which takes the loops outside v.
void rename_blockize(Outline& outline, const Step& step) {
    OutlineStage& stage = outline.stage(step.stage);
    OutlineStage outer = stage;
    outer.name = step.word("new");
    outer.definition = nullptr;
    outer.loops.erase(position_in(outer, step.word("v")), outer.loops.end());
    stage.loops.erase(stage.loops.begin(), position_in(stage, step.word("v")));
    outline.add_stage_after(step.stage, std::move(outer));
}

void rename_blockize_pair(Outline& outline, const Step& step) {
    const OutlineStage& stage = outline.stage(step.stage);
    outline.add_stage_after(step.stage, {.name = step.word("new"), .writes = stage.writes, .reads = stage.reads});
}

// The parameters of an index map follow the others.
std::vector<Param> with_index_map(std::vector<Param> params, Per axis) {
    params.push_back({"order", ParamKind::Integers, true, axis});
    params.push_back({"map", ParamKind::Word, true, Per::Any, {"plain", "fuse", "reverse", "rotate", "skew"}});
    params.push_back({"tiles", ParamKind::Integers, true, axis});
    return params;
}

}  // namespace

std::vector<StepSpec> tvm_steps() {
    using enum ParamKind;
    constexpr bool optional = true;
    return {
        {"tvm.split",
         {{"v", Loop}, {"outer", NewLoop}, {"inner", NewLoop}, {"factor", Factor}},
         "Makes two loops of one, where the factor is the outer one's extent.",
         rename_split_into_parts},
        {"tvm.add_unit_loop",
         {{"new", NewLoop}, {"v", Loop, optional}},
         "Adds a loop of one trip around v, or innermost.",
         rename_unit_loop},
        {"tvm.annotate",
         {{"v", Loop},
          {"key", Word, !optional, Per::Any, {"auto_unroll_max_step", "unroll_explicit", "loop_partition_hint"}},
          {"value", Integer}},
         "Gives the loop the pragma with this key, for the lowering passes."},
        {"tvm.software_pipeline",
         {{"v", Loop}, {"stages", Integers}, {"order", Integers, optional}},
         "Delays each statement in the loop by its stage, in iterations. Those past the end of the list take the last "
         "stage, and keep their order."},
        {"tvm.bind", {{"v", Loop}}, "Binds the loop to virtual threads, whose statements TVM interleaves."},
        {"tvm.read_at",
         {{"v", Loop}, {"tensor", Tensor}},
         "Copies the part of an operand that one iteration of v reads."},
        {"tvm.write_at", {{"v", Loop}}, "Writes to a new buffer, which each iteration of v copies back."},
        {"tvm.reorder_block_iter_var",
         {{"order", Integers, !optional, Per::Iterator}},
         "Permutes the block's iterators, and leaves its loops alone.",
         rename_iterator_order},
        {"tvm.transform_block_layout", with_index_map({}, Per::Iterator),
         "Maps the block's iterators to new ones, with loops i0, i1 and so on.", rename_block_layout},
        {"tvm.transform_layout", with_index_map({{"tensor", Tensor}, {"value", Value, optional}}, Per::Dimension),
         "Like `transform_layout`, with a `map` on the last dimensions between the order and the tiles."},
        {"tvm.reindex",
         {{"tensor", Tensor}, {"new", NewStage}},
         "Adds a copy of an operand or of the result, which the block's iterators index plainly.",
         rename_reindex},
        {"tvm.reindex_cache_read", with_index_map({{"tensor", Tensor}, {"new", NewStage}}, Per::Any),
         "Like `cache_read`, with the copy indexed by a map of the iterators in the read.", rename_cache_read},
        {"tvm.reindex_cache_write", with_index_map({{"new", NewStage}}, Per::Any),
         "Like `cache_write`, with the buffer indexed by a map of the iterators in the write.", rename_cache_write},
        {"tvm.cache_inplace",
         {{"tensor", Tensor}, {"new", NewStage}, {"back", NewStage}},
         "Makes a stage that reads and writes the tensor work on a copy. One added stage fills it, and one copies it "
         "back.",
         rename_cache_inplace},
        {"tvm.cache_index",
         {{"cse_thresh", Integer, optional}},
         "Precomputes the stage's index expressions, or only the parts that repeat this often."},
        {"tvm.get_producers",
         {{"tensor", Tensor}, {"new", NewStage}},
         "Names the padded copy of an operand that `pad_einsum` made, for later steps.",
         rename_cache_read},
        {"tvm.get_consumers",
         {{"new", NewStage}},
         "Names the block that copies the result of `pad_einsum` back, for later steps.",
         rename_cache_write},
        {"tvm.fuse_reduction_epilogue",
         {{"stage", Stage}},
         "Folds a consumer that adds a bias into this reduction.",
         rename_epilogue},
        {"tvm.rolling_buffer", {}, "Reuses the values that earlier tiles computed, in folded storage."},
        {"tvm.blockize",
         {{"v", Loop}, {"new", NewStage}},
         "Wraps loop v in a block. That is a stage, and has the loops outside v.",
         rename_blockize},
        {"tvm.blockize_blocks",
         {{"stage", Stage}, {"new", NewStage}},
         "Wraps this stage and its neighbour in one block.",
         rename_blockize_pair},
        {"tvm.storage_align",
         {{"axis", Integer}, {"factor", Integer}, {"offset", Integer}},
         "Pads the stride of one dimension of the result to a multiple of the factor, plus the offset."},
        {"tvm.set_scope",
         {{"scope", Word, !optional, Per::Any, {"local", "global"}}},
         "Sets the result's storage scope."},
    };
}

std::vector<OptionSpec> tvm_options() {
    return {
        {"tvm.index", {"i32", "i64"}, "The type of loops, shapes and sizes."},
        {"tvm.unit_loops", {"keep", "drop"}, "Whether a placed stage keeps its loops of extent 1."},
        {"tvm.unit_iters", {"keep", "drop"}, "Whether loop steps keep the bindings of iterators of extent 1."},
        {"tvm.insert", {"last", "first"}, "Which of the valid places in a loop's body a placed stage takes."},
        {"tvm.consumer_blocks",
         {"unset", "one"},
         "Whether a cache is for the readers that TVM picks, or for one stage."},
        {"tvm.where",
         {"select", "branch"},
         "A `where` chooses between the term and the identity, or guards the store."},
        {"tvm.choice", {"if_then_else", "select"}, "An `if` evaluates one arm, or both wherever that is safe."},
        {"tvm.scope", {"global", "local"}, "The storage scope of the buffers that steps add."},
        {"tvm.factor_axis", {"last", "first"}, "Where `rfactor` puts the dimension that it adds."},
        {"tvm.verify", {"off", "on"}, "Whether TVM checks its own schedule state after each step."},
        {"tvm.passes",
         {"default", "no_vectorize", "no_storage_rewrite", "no_cse", "partition", "auto_unroll", "simplify_more",
          "predicate", "keep_trivial_loops", "unroll_local", "unroll_hinted"},
         "A setting of the lowering passes that must not change results."},
        {"tvm.llvm", {"default", "O0", "host"}, "Native code: generic, not optimised, or for this CPU."},
    };
}

}  // namespace loopsmith
