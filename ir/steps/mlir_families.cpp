#include "ir/steps/mlir_families.h"

#include <map>

namespace loopsmith {

std::string_view mlir_family_of(std::string_view transform) {
    static const std::map<std::string_view, std::string_view> families = {
        {"structured.tile_using_for", "tiling"},
        {"structured.tile_using_forall", "tiling"},
        {"structured.tile_reduction_using_for", "tiling"},
        {"structured.tile_reduction_using_forall", "tiling"},
        {"structured.scalarize", "tiling"},
        {"structured.split", "tiling"},
        {"structured.fuse", "tiling"},
        {"structured.fuse_into_containing_op", "tiling"},
        {"structured.vectorize", "vectorization"},
        {"structured.vectorize_children_and_apply_patterns", "vectorization"},
        {"structured.pack_greedily", "structured.pack"},
        {"linalg-specialize-generic-ops", "structured.specialize"},
        {"linalg-generalize-named-ops", "structured.generalize"},
        {"canonicalization", "canonicalize"},
        {"tiling_canonicalization", "canonicalize"},
        // Most of what it changes is the work of the canonicalization that it ends with.
        {"remove-dead-values", "canonicalize"},
        {"fold_unit_extent_dims_via_reshapes", "linalg-fold-unit-extent-dims"},
        {"fold_unit_extent_dims_via_slices", "linalg-fold-unit-extent-dims"},
        {"fold_memref_alias_ops", "fold-memref-alias-ops"},
        {"fold_tensor_subset_ops", "fold-tensor-subset-ops"},
        {"expand_strided_metadata", "expand-strided-metadata"},
        {"transfer_to_scf", "convert-vector-to-scf"},
        {"affine-fold-memref-alias-ops", "fold-memref-alias-ops"},
        {"loop.peel", "scf-for-loop-peeling"},
        {"loop.hoist_loop_invariant_subsets", "loop-invariant-subset-hoisting"},
        {"int-range-optimizations", "integer range analysis"},
        {"arith-int-range-narrowing", "integer range analysis"},
        {"arith-unsigned-when-equivalent", "integer range analysis"},
    };
    const auto found = families.find(transform);
    return found == families.end() ? transform : found->second;
}

}  // namespace loopsmith
