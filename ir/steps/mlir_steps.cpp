#include "ir/steps/mlir_rewrites.h"
#include "ir/steps/parts.h"

namespace loopsmith {
namespace {

using Words = std::vector<std::string_view>;
constexpr bool optional = true;

Param flag(std::string_view name) { return {name, ParamKind::Word, optional, Per::Any, {"false", "true"}}; }

Param per_iterator(std::string_view name) { return {name, ParamKind::Integers, !optional, Per::Iterator}; }

Words names_in(const auto& table, Words names = {}) {
    for (const auto& entry : table) names.push_back(entry.name);
    return names;
}

}  // namespace

std::vector<StepSpec> mlir_steps() {
    using enum ParamKind;
    const Param strategy{"strategy", Word, optional, Per::Any, names_in(mlir_strategies(), {"default"})};
    return {
        {"mlir.tile_using_forall",
         {per_iterator("sizes"), flag("num_threads")},
         "Tiles with one `scf.forall`, where 0 leaves an iterator alone. With `num_threads`, the entries count tiles."},
        {"mlir.fuse",
         {per_iterator("sizes"), flag("use_forall"), flag("apply_cleanup"), {"interchange", Integers, optional}},
         "Tiles the stage, and fuses all of its producers into the tiles. `interchange` orders the op's iterators."},
        {"mlir.tile_reduction_using_for",
         {per_iterator("sizes")},
         "Tiles the reduction, with one partial result per element of a tile."},
        {"mlir.tile_reduction_using_forall",
         {per_iterator("threads"), {"tile_sizes", Integers, optional, Per::Iterator}},
         "Gives each thread a partial result. With `tile_sizes`, the threads take such tiles in turn."},
        {"mlir.split_reduction",
         {{"split_factor", Integer},
          {"insert_split_dimension", Integer, optional},
          flag("inner_parallel"),
          flag("use_scaling_algorithm"),
          flag("use_alloc")},
         "Splits the first reduction iterator into a parallel and a reduction one, and combines the partial results."},
        {"mlir.scalarize", {}, "Tiles each iterator of unknown extent by 1."},
        {"mlir.pad_tiling_interface",
         {per_iterator("sizes"), flag("pad_to_multiple_of")},
         "Pads the iteration domain to these sizes, or to their multiples, with neutral values. 0 leaves one alone."},
        {"mlir.hoist_pad",
         {{"tensor", Tensor}, {"loops", Integer}, {"transpose", Integers, optional, Per::Dimension}},
         "Moves the padding of this operand out of that many loops."},
        {"mlir.pack_greedily",
         {{"sizes", Integers}, {"order", Integers, optional}, flag("pad_only")},
         "Finds a matmul in the op, and packs its m, n and k by three sizes, or only pads them to those multiples."},
        {"mlir.pack_transpose",
         {{"tensor", Tensor}, {"outer_perm", Integers, optional}, {"inner_perm", Integers, optional}},
         "Permutes the tile counts, the tiles or both, in a packed operand."},
        {"mlir.tile_operand",
         {{"tensor", Tensor}, {"sizes", Integers, !optional, Per::Dimension}, flag("use_forall")},
         "Tiles the pad or pack that makes this operand. For the stage's own tensor, tiles the unpack."},
        {"mlir.vectorize_operand", {{"tensor", Tensor}}, "Vectorizes the same pad, pack or unpack."},
        {"mlir.fuse_operand",
         {{"tensor", Tensor}, {"v", Loop}},
         "Computes the pad or pack that makes this operand inside loop v."},
        {"mlir.rewrite_in_destination_passing_style",
         {{"tensor", Tensor}},
         "Rewrites the pad that makes this operand as a fill and a copy."},
        {"mlir.bufferize_to_allocation",
         {{"tensor", Tensor}},
         "Gives the pad that makes this operand a buffer of its own."},
        {"mlir.make_loop_independent",
         {{"tensor", Tensor}, {"loops", Integer}},
         "Widens the pad that makes this operand until it does not depend on that many loops."},
        {"mlir.vectorize",
         {{"sizes", Integers, optional, Per::Iterator}, flag("create_named_contraction")},
         "Vectorizes the op with masks for these sizes, which no extent may exceed. With none, the extents must be "
         "constant."},
        {"mlir.generalize", {}, "Rewrites a named op as a `linalg.generic`."},
        {"mlir.specialize", {}, "Rewrites a `linalg.generic` as a named op."},
        {"mlir.decompose", {}, "Drops a window dimension of extent 1 from a named convolution or pooling."},
        {"mlir.convert_conv2d_to_img2col", {}, "Rewrites a named convolution as a gather and a contraction."},
        {"mlir.transpose_matmul",
         {{"input", Word, optional, Per::Any, {"lhs", "rhs"}}},
         "Transposes one input of a named matmul."},
        {"mlir.transpose_conv2d", {}, "Moves the filters of a `linalg.conv_2d_nhwc_fhwc` innermost."},
        {"mlir.promote_tensor",
         {{"operand", Integer}},
         "Gives the op's operand with this number, counted from 0, a tensor of its own."},
        {"mlir.flatten_elementwise", {}, "Collapses the iterators of an elementwise stage into one."},
        {"mlir.promote",
         {flag("use_original_subview_size"), flag("use_alloca")},
         "After `mlir.bufferize`, copies the tiles of the stage's operands to buffers of their own."},
        {"mlir.convert_to_loops", {}, "After `mlir.bufferize`, lowers the op to loops through its tiling interface."},
        {"mlir.peel", {{"v", Loop}, flag("peel_front")}, "Peels the loop's partial last iteration, or its first one."},
        {"mlir.coalesce", {{"v", Loop}}, "Makes one loop of the perfect nest that starts at v."},
        {"mlir.unroll", {{"v", Loop}, {"factor", Integer}}, "Unrolls the loop by a factor."},
        {"mlir.pipeline",
         {{"v", Loop}, {"read_latency", Integer}},
         "Pipelines the loop, so that its vector reads run that many iterations ahead."},
        {"mlir.promote_if_one_iteration", {{"v", Loop}}, "Replaces the loop with its body, if it runs once."},
        {"mlir.hoist_loop_invariant_subsets",
         {{"v", Loop}},
         "Moves matching reads and writes of a loop-carried tensor out of the loop."},
        {"mlir.vectorize_children_and_apply_patterns",
         {flag("vectorize_padding"), flag("flatten_1d_depthwise_conv"), flag("fold_type_extensions_into_contract"),
          flag("disable_multi_reduction_to_contract_patterns"),
          flag("disable_transfer_permutation_map_lowering_patterns")},
         "Vectorizes every op of constant shape in the program."},
        {"mlir.eliminate_empty_tensors",
         {},
         "Lets each producer write into its consumer's result, in the whole program."},
        {"mlir.insert_slice_to_copy", {}, "Makes a `linalg.copy` of each inserted tile, in the whole program."},
        {"mlir.lower_packs",
         {flag("always_reshape")},
         "Lowers every pack and unpack now. With `always_reshape`, also those that only add or remove padding."},
        {"mlir.hoist_redundant_vector_broadcasts",
         {},
         "Moves pairs of a vector's extract and broadcast out of loops, in the whole program."},
        {"mlir.bufferize",
         {{"analysis", Word, optional, Per::Any, {"bottom_up", "top_down", "bottom_up_from_terminators", "none"}}},
         "Bufferizes the program now, so that the later steps work on buffers. With no analysis, every write copies."},
        {"mlir.hoist_redundant_vector_transfers",
         {},
         "After `mlir.bufferize`, moves vector reads and writes out of loops, in the whole program."},
        {"mlir.erase_dead_alloc_and_stores",
         {},
         "After `mlir.bufferize`, forwards vector stores to loads and drops dead ones, in the whole program."},
        {"mlir.multibuffer",
         {{"factor", Integer}},
         "After `mlir.bufferize`, gives each buffer in a loop that many copies, which the iterations take in turn."},
        {"mlir.apply_patterns",
         {{"name", Word, !optional, Per::Any, names_in(mlir_pattern_sets())}, strategy},
         "Applies a set of rewrite patterns to the whole program."},
        {"mlir.apply_registered_pass",
         {{"name", Word, !optional, Per::Any, names_in(mlir_passes())}, {"size", Integer, optional}, strategy},
         "Runs a pass, named with `_` for `-`, on the whole program. `size` is for those that tile, pack or unroll."},
    };
}

std::vector<OptionSpec> mlir_options() {
    return {
        {"mlir.reads",
         {"map", "slice", "extract"},
         "How a read with a computed index is stated: in an indexing map, as a strided slice, or as a "
         "`tensor.extract`."},
        {"mlir.border",
         {"generic", "pad", "pad_local_const"},
         "A constant border as a `linalg.generic`, or as a `tensor.pad` with its constant outside or inside the "
         "region. Either also states a concatenation as a `tensor.concat`."},
        {"mlir.multi_reduction", {"inner_parallel", "inner_reduction"}, "How `vector.multi_reduction` is lowered."},
        {"mlir.ops",
         {"generic", "named", "channels", "channels_first", "filters_first", "depthwise"},
         "Every stage as a `linalg.generic`, or as a named op where one fits. With `channels`, a convolution "
         "always has batch and channel dimensions, and with `channels_first` it has those outermost. "
         "`filters_first` and `depthwise` pick those forms of a convolution."},
        {"mlir.shapes",
         {"static", "cast"},
         "Constant extents in the types, or hidden behind casts and constants until a canonicalization finds them."},
        {"mlir.vector_sizes",
         {"bound", "power_of_two", "inferred"},
         "What `vectorize` asks for: the bounds of the extents, those rounded up, or no sizes at all."},
    };
}

}  // namespace loopsmith
