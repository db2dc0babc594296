#include "ir/steps/parts.h"

namespace loopsmith {
namespace {

using Words = std::vector<std::string_view>;
constexpr bool optional = true;

Param flag(std::string_view name) { return {name, ParamKind::Word, optional, Per::Any, {"false", "true"}}; }

Param per_iterator(std::string_view name) { return {name, ParamKind::Integers, !optional, Per::Iterator}; }

// MLIR's `transform.apply_patterns.DIALECT.NAME`, without the dialect.
Words pattern_sets() {
    return {
        "canonicalization",
        // On tensors.
        "tiling_canonicalization",
        "for_loop_canonicalization",
        "erase_unnecessary_inputs",
        "fold_unit_extent_dims_via_reshapes",
        "fold_unit_extent_dims_via_slices",
        "fold_add_into_dest",
        "decompose_pad",
        "pad_vectorization",
        "decompose_pack_unpack",
        "fold_into_pack_and_unpack",
        "fold_pack_unpack_into_empty",
        "drop_redundant_insert_slice_rank_expansion",
        "fold_tensor_empty",
        "fold_tensor_subset_ops",
        "merge_consecutive_insert_extract_slice",
        "reassociative_reshape_folding",
        "bubble_up_extract_slice",
        "rewrite_as_constant",
        "resolve_ranked_shaped_type_result_dims",
        // On vectors.
        "fold_tensor_subset_ops_into_vector_transfers",
        "cast_away_vector_leading_one_dim",
        "drop_unit_dims_with_shape_cast",
        "transfer_permutation_patterns",
        "lower_masked_transfers",
        "reduction_to_contract",
        "fold_arith_extension",
        "elementwise_to_vector",
        "sink_ops",
        "lower_multi_reduction",
        "lower_contraction",
        "lower_outerproduct",
        "lower_gather",
        "lower_broadcast",
        "lower_transpose",
        "lower_shape_cast",
        "lower_masks",
        // On buffers.
        "rank_reducing_subview_patterns",
        "drop_inner_most_unit_dims_from_xfer_ops",
        "split_transfer_full_partial",
        "transfer_to_scf",
        "lower_transfer",
        "sink_mem_ops",
        "fold_memref_alias_ops",
        "extract_address_computations",
        "expand_strided_metadata",
    };
}

Words passes() {
    return {
        "canonicalize",
        "cse",
        "sccp",
        "control_flow_sink",
        "loop_invariant_code_motion",
        "loop_invariant_subset_hoisting",
        "int_range_optimizations",
        "arith_unsigned_when_equivalent",
        "affine_simplify_min_max",
        "scf_for_loop_canonicalization",
        "scf_for_loop_peeling",
        "scf_for_loop_range_folding",
        "scf_for_loop_specialization",
        // On tensors.
        "linalg_fuse_elementwise_ops",
        "linalg_fold_unit_extent_dims",
        "linalg_fold_into_elementwise",
        "linalg_generalize_named_ops",
        "linalg_specialize_generic_ops",
        "linalg_inline_scalar_operands",
        "linalg_block_pack_matmul",
        "eliminate_empty_tensors",
        "fold_tensor_subset_ops",
        "resolve_shaped_type_result_dims",
        "reify_result_shapes",
        // On buffers.
        "buffer_hoisting",
        "buffer_loop_hoisting",
        "fold_memref_alias_ops",
        "scf_forall_to_for",
        "scf_forall_to_parallel",
        "convert_linalg_to_loops",
        "convert_linalg_to_parallel_loops",
        "convert_linalg_to_affine_loops",
        "scf_parallel_loop_fusion",
        "scf_parallel_loop_tiling",
        "scf_parallel_loop_specialization",
        // On affine loops.
        "affine_loop_fusion",
        "affine_loop_tile",
        "affine_loop_unroll",
        "affine_loop_coalescing",
        "affine_loop_normalize",
        "affine_loop_invariant_code_motion",
        "affine_parallelize",
        "affine_scalrep",
        "affine_simplify_structures",
    };
}

}  // namespace

std::vector<StepSpec> mlir_steps() {
    using enum ParamKind;
    return {
        {"mlir.tile_using_forall",
         {per_iterator("sizes"), flag("num_threads")},
         "Tiles with one `scf.forall`, where 0 leaves an iterator alone. With `num_threads`, the entries count tiles."},
        {"mlir.fuse",
         {per_iterator("sizes"), flag("use_forall"), flag("apply_cleanup")},
         "Tiles the stage, and fuses all of its producers into the tiles."},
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
        {"mlir.pack_transpose",
         {{"tensor", Tensor}, {"outer_perm", Integers, optional}, {"inner_perm", Integers, optional}},
         "Permutes the tile counts, the tiles or both, in a packed operand."},
        {"mlir.tile_operand",
         {{"tensor", Tensor}, {"sizes", Integers, !optional, Per::Dimension}},
         "Tiles the pad or pack that makes this operand. For the stage's own tensor, tiles the unpack."},
        {"mlir.vectorize_operand", {{"tensor", Tensor}}, "Vectorizes the same pad, pack or unpack."},
        {"mlir.fuse_operand",
         {{"tensor", Tensor}, {"v", Loop}},
         "Computes the pad or pack that makes this operand inside loop v."},
        {"mlir.generalize", {}, "Rewrites a named op as a `linalg.generic`."},
        {"mlir.specialize", {}, "Rewrites a `linalg.generic` as a named op."},
        {"mlir.decompose", {}, "Drops a window dimension of extent 1 from a named convolution or pooling."},
        {"mlir.convert_conv2d_to_img2col", {}, "Rewrites a named convolution as a gather and a contraction."},
        {"mlir.transpose_matmul",
         {{"input", Word, optional, Per::Any, {"lhs", "rhs"}}},
         "Transposes one input of a named matmul."},
        {"mlir.flatten_elementwise", {}, "Collapses the iterators of an elementwise stage into one."},
        {"mlir.promote",
         {},
         "After `mlir.bufferize`, copies the tiles of the stage's operands to buffers of their own."},
        {"mlir.peel", {{"v", Loop}, flag("peel_front")}, "Peels the loop's partial last iteration, or its first one."},
        {"mlir.coalesce", {{"v", Loop}}, "Makes one loop of the perfect nest that starts at v."},
        {"mlir.unroll", {{"v", Loop}, {"factor", Integer}}, "Unrolls the loop by a factor."},
        {"mlir.hoist_loop_invariant_subsets",
         {{"v", Loop}},
         "Moves matching reads and writes of a loop-carried tensor out of the loop."},
        {"mlir.vectorize_children_and_apply_patterns",
         {flag("vectorize_padding")},
         "Vectorizes every op of constant shape in the program."},
        {"mlir.bufferize", {}, "Bufferizes the program now, so that the later steps work on buffers."},
        {"mlir.hoist_redundant_vector_transfers",
         {},
         "After `mlir.bufferize`, moves vector reads and writes out of loops, in the whole program."},
        {"mlir.apply_patterns",
         {{"name", Word, !optional, Per::Any, pattern_sets()}},
         "Applies a set of rewrite patterns to the whole program."},
        {"mlir.apply_registered_pass",
         {{"name", Word, !optional, Per::Any, passes()}, {"size", Integer, optional}},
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
         "region."},
        {"mlir.multi_reduction", {"inner_parallel", "inner_reduction"}, "How `vector.multi_reduction` is lowered."},
        {"mlir.ops",
         {"generic", "named", "channels"},
         "Every stage as a `linalg.generic`, or as a named op where one fits. With `channels`, a convolution "
         "always has batch and channel dimensions."},
        {"mlir.shapes",
         {"static", "cast"},
         "Constant extents in the types, or hidden behind casts and constants until a canonicalization finds them."},
        {"mlir.vector_sizes",
         {"bound", "power_of_two", "inferred"},
         "What `vectorize` asks for: the bounds of the extents, those rounded up, or no sizes at all."},
    };
}

}  // namespace loopsmith
