#include "oracles/mlir/culprit.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "ir/names.h"

namespace loopsmith::mlir_target {
namespace {

using Kind = AffineTerm::Kind;

// Whether it is a sum of positive multiples of iterators, as the indices of a convolution are.
bool is_regular(const AffineTerm& term) {
    if (term.kind == Kind::Add) return std::ranges::all_of(term.args, is_regular);
    return term.kind == Kind::Input || (term.kind == Kind::Mul && is_regular(term.args[0]) && term.args[1].value > 0);
}

bool has_index(const Node& node, bool (*fits)(const AffineTerm&)) {
    const Attribute* maps = node.find("indexing_maps");
    return maps != nullptr &&
           std::ranges::any_of(maps->items, [&](const Attribute& map) { return std::ranges::any_of(map.map, fits); });
}

bool repeats_iterator(const Node& node) {
    const Attribute* maps = node.find("indexing_maps");
    return maps != nullptr && std::ranges::any_of(maps->items, [](const Attribute& map) {
               std::set<std::int64_t> seen;
               return std::ranges::any_of(map.map, [&](const AffineTerm& term) {
                   return term.kind == Kind::Input && !seen.insert(term.value).second;
               });
           });
}

bool has_extent(const Tree& tree, const Node& node, std::int64_t extent) {
    return std::ranges::any_of(node.operands,
                               [&](ValueId operand) { return has_item(tree.type(operand).shape, extent); });
}

bool is_named_op(const Node& node) {
    return node.is_structured() && node.name != "linalg.generic" && node.name != "linalg.fill" &&
           node.name != "linalg.reduce";
}

struct Hazard {
    std::string_view name;
    bool (*is_in)(const Tree&, const Node&);
};

// The least ordinary first.
constexpr Hazard hazards[] = {
    {"given an irregular indexing map",
     [](const Tree&, const Node& op) {
         return has_index(op, [](const AffineTerm& term) { return term.kind != Kind::Constant && !is_regular(term); });
     }},
    {"given an empty tensor", [](const Tree& tree, const Node& op) { return has_extent(tree, op, 0); }},
    {"on a gather", [](const Tree&, const Node& op) { return op.name == "vector.gather"; }},
    {"on vectors", [](const Tree&, const Node& op) { return op.name.starts_with("vector."); }},
    {"given a division",
     [](const Tree& tree, const Node& op) {
         return op.name == "arith.floordivsi" || (op.name == "arith.divui" && !tree.type(op.results[0]).is_index);
     }},
    {"on a pack", [](const Tree&, const Node& op) { return op.name == "linalg.pack" || op.name == "linalg.unpack"; }},
    {"on tensor.pad", [](const Tree&, const Node& op) { return op.name == "tensor.pad"; }},
    {"on tensor.concat", [](const Tree&, const Node& op) { return op.name == "tensor.concat"; }},
    {"given a window",
     [](const Tree&, const Node& op) {
         return has_index(op, [](const AffineTerm& term) { return !term.args.empty(); });
     }},
    {"on linalg.index", [](const Tree&, const Node& op) { return op.name == "linalg.index"; }},
    {"on tensor.extract", [](const Tree&, const Node& op) { return op.name == "tensor.extract"; }},
    {"given a reduction with a constant index",
     [](const Tree&, const Node& op) {
         return has_item(op.integers("reductions"), 1) &&
                has_index(op, [](const AffineTerm& term) { return term.kind == Kind::Constant; });
     }},
    {"on a repeated iterator", [](const Tree&, const Node& op) { return repeats_iterator(op); }},
    {"on tiles", [](const Tree&, const Node& op) { return op.name.ends_with("insert_slice"); }},
    {"on a named op", [](const Tree&, const Node& op) { return is_named_op(op); }},
};

// These have many paths, and defects on several. For the others, what the ops compute is only noise.
constexpr std::string_view broad_families[] = {"tiling",
                                               "vectorization",
                                               "canonicalize",
                                               "structured.pack",
                                               "structured.split_reduction",
                                               "one-shot-bufferize",
                                               "linalg-fuse-elementwise-ops"};

bool matters_to(std::string_view family, const Hazard& hazard) {
    // It has one path for convolutions, and one for the rest.
    if (family == "structured.specialize") return hazard.name == "given a window";
    // Reducing a case shrinks its extents, so the others are often given one by chance.
    if (hazard.name == "given an empty tensor") return family == "tiling";
    return hazard.name == "on vectors" || has_item(broad_families, family);
}

}  // namespace

std::string_view family_of(std::string_view transform) {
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

std::string culprit_name(std::string_view family, const Tree& input) {
    const std::vector<const Node*> nodes = nodes_in(input.top);
    const auto is_present = [&](const Hazard& hazard) {
        return matters_to(family, hazard) &&
               std::ranges::any_of(nodes, [&](const Node* node) { return hazard.is_in(input, *node); });
    };
    const Hazard* found = std::ranges::find_if(hazards, is_present);
    return fmt::format("{}, {}", family, found == std::end(hazards) ? "on plain ops" : found->name);
}

}  // namespace loopsmith::mlir_target
