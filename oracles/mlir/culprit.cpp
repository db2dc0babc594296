#include "oracles/mlir/culprit.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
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

bool repeats_iterator(const Tree& /*tree*/, const Node& node) {
    const Attribute* maps = node.find("indexing_maps");
    return maps != nullptr && std::ranges::any_of(maps->items, [](const Attribute& map) {
               std::set<std::int64_t> seen;
               return std::ranges::any_of(map.map, [&](const AffineTerm& term) {
                   return term.kind == Kind::Input && !seen.insert(term.value).second;
               });
           });
}

bool is_empty(const Tree& tree, const Node& node) {
    return std::ranges::any_of(node.operands, [&](ValueId operand) { return has_item(tree.type(operand).shape, 0); });
}

bool is_named_op(const Tree& /*tree*/, const Node& node) {
    return node.is_structured() && node.name != "linalg.generic" && node.name != "linalg.fill" &&
           node.name != "linalg.reduce";
}

bool drops_dimension(const Tree& tree, const Node& node) {
    if (!node.name.starts_with("tensor.") || !node.name.ends_with("_slice")) return false;
    const ValueId part = node.name == "tensor.extract_slice" ? node.results[0] : node.operands[0];
    return tree.type(part).shape.size() < node.integers("static_sizes").size();
}

bool has_irregular_index(const Tree& /*tree*/, const Node& node) {
    return has_index(node, [](const AffineTerm& term) { return term.kind != Kind::Constant && !is_regular(term); });
}

bool has_window(const Tree& /*tree*/, const Node& node) {
    return has_index(node, [](const AffineTerm& term) { return !term.args.empty(); });
}

bool reduces_with_constant_index(const Tree& /*tree*/, const Node& node) {
    return has_item(node.integers("reductions"), 1) &&
           has_index(node, [](const AffineTerm& term) { return term.kind == Kind::Constant; });
}

bool is_division(const Tree& tree, const Node& node) {
    return node.name == "arith.floordivsi" || (node.name == "arith.divui" && !tree.type(node.results[0]).is_index);
}

bool is_stepped_loop(const Tree& /*tree*/, const Node& node) {
    return node.name == "affine.for" && node.integer("step") != 1;
}

using Test = std::function<bool(const Tree&, const Node&)>;
using Names = std::vector<std::string_view>;

Test name_starts(Names starts) {
    return [starts = std::move(starts)](const Tree& /*tree*/, const Node& node) {
        return std::ranges::any_of(starts, [&](std::string_view start) { return node.name.starts_with(start); });
    };
}

struct Hazard {
    std::string_view name;
    Test is_in;
    Names families;  // that have a path of their own for it, or none for all. To the others it is only noise
};

// The least ordinary first.
std::vector<Hazard> hazards() {
    // These have many paths, and defects on several.
    const Names broad = {"tiling",
                         "vectorization",
                         "canonicalize",
                         "structured.pack",
                         "structured.split_reduction",
                         "one-shot-bufferize",
                         "linalg-fuse-elementwise-ops"};
    return {
        {"given an irregular indexing map", has_irregular_index, broad},
        // Reducing a case shrinks its extents, so the others are often given one by chance.
        {"given an empty tensor", is_empty, {"tiling"}},
        {"on a copy of a buffer", name_starts({"memref.copy"}), {"vectorization"}},
        {"on an access that is not affine",
         name_starts({"memref.load", "memref.store", "vector.transfer"}),
         {"affine-loop-fusion"}},
        {"on a gather", name_starts({"vector.gather"}), broad},
        {"on vectors", name_starts({"vector."})},
        // Only these compute lanes that the program does not have.
        {"given a division", is_division, {"vectorization", "affine-super-vectorize"}},
        {"given a rank-reducing slice", drops_dimension, {"vectorization", "canonicalize"}},
        {"on a run-time size", name_starts({"memref.dim"}), {"affine-data-copy-generate"}},
        {"on a stepped loop", is_stepped_loop, {"affine-super-vectorize"}},
        {"on a pack", name_starts({"linalg.pack", "linalg.unpack"}), broad},
        {"on tensor.pad", name_starts({"tensor.pad"}), broad},
        {"on tensor.concat", name_starts({"tensor.concat"}), broad},
        {"given a window", has_window, broad},
        {"given a window", has_window, {"structured.specialize"}},
        {"on linalg.index", name_starts({"linalg.index"}), broad},
        {"on tensor.extract", [](const Tree& /*tree*/, const Node& op) { return op.name == "tensor.extract"; }, broad},
        {"given a reduction with a constant index", reduces_with_constant_index, broad},
        {"on a repeated iterator", repeats_iterator, broad},
        {"on tiles", name_starts({"tensor.insert_slice", "tensor.parallel_insert_slice"}), broad},
        {"on a named op", is_named_op, broad},
    };
}

}  // namespace

std::string culprit_name(std::string_view family, const Tree& input) {
    const std::vector<const Node*> nodes = nodes_in(input.top);
    const auto is_present = [&](const Hazard& hazard) {
        return (hazard.families.empty() || has_item(hazard.families, family)) &&
               std::ranges::any_of(nodes, [&](const Node* node) { return hazard.is_in(input, *node); });
    };
    static const std::vector<Hazard> all = hazards();
    const auto found = std::ranges::find_if(all, is_present);
    return fmt::format("{}, {}", family, found == all.end() ? "on plain ops" : found->name);
}

}  // namespace loopsmith::mlir_target
