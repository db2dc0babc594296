#include "oracles/mlir/hazards.h"

#include <algorithm>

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

bool has_extent(const Tree& tree, const Node& node, std::int64_t extent) {
    return std::ranges::any_of(node.operands,
                               [&](ValueId operand) { return has_item(tree.type(operand).shape, extent); });
}

bool is_named_op(const Node& node) {
    return node.find("reductions") != nullptr && node.name != "linalg.generic" && node.name != "linalg.fill";
}

struct Hazard {
    std::string_view name;
    bool (*is_in)(const Tree&, const Node&);
};

// The least ordinary first.
constexpr Hazard hazards[] = {
    {"an irregular indexing map",
     [](const Tree&, const Node& op) {
         return has_index(op, [](const AffineTerm& term) { return term.kind != Kind::Constant && !is_regular(term); });
     }},
    {"an empty tensor", [](const Tree& tree, const Node& op) { return has_extent(tree, op, 0); }},
    {"a gather", [](const Tree&, const Node& op) { return op.name == "vector.gather"; }},
    {"vectors", [](const Tree&, const Node& op) { return op.name.starts_with("vector."); }},
    {"a division",
     [](const Tree&, const Node& op) { return op.name.starts_with("arith.") && op.name.contains("div"); }},
    {"a pack", [](const Tree&, const Node& op) { return op.name == "linalg.pack" || op.name == "linalg.unpack"; }},
    {"tensor.pad", [](const Tree&, const Node& op) { return op.name == "tensor.pad"; }},
    {"a window",
     [](const Tree&, const Node& op) {
         return has_index(op, [](const AffineTerm& term) { return !term.args.empty(); });
     }},
    {"linalg.index", [](const Tree&, const Node& op) { return op.name == "linalg.index"; }},
    {"tensor.extract", [](const Tree&, const Node& op) { return op.name == "tensor.extract"; }},
    {"a constant index",
     [](const Tree&, const Node& op) {
         return has_index(op, [](const AffineTerm& term) { return term.kind == Kind::Constant; });
     }},
    {"a named op", [](const Tree&, const Node& op) { return is_named_op(op); }},
    {"a dynamic shape", [](const Tree& tree, const Node& op) { return has_extent(tree, op, dynamic); }},
};

}  // namespace

std::string_view chief_hazard(const Tree& tree) {
    const std::vector<const Node*> nodes = nodes_in(tree.top);
    // The passes on buffers look at loops and views, and little at what the ops compute.
    if (std::ranges::count(tree.values, ValueType::Kind::Tensor,
                           [](const ValueFacts& value) { return value.type.kind; }) == 0) {
        return std::ranges::any_of(nodes, [](const Node* op) { return op->name.starts_with("vector."); }) ? "vectors"
                                                                                                          : "buffers";
    }
    for (const Hazard& hazard : hazards) {
        if (std::ranges::any_of(nodes, [&](const Node* node) { return hazard.is_in(tree, *node); })) return hazard.name;
    }
    return "plain ops";
}

}  // namespace loopsmith::mlir_target
