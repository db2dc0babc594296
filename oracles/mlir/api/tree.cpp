#include "oracles/mlir/api/tree.h"

#include <numeric>

#include "ir/type.h"

namespace loopsmith::mlir_target {
namespace {

void collect(const Block& block, std::vector<const Node*>& found) {
    for (const Node& node : block.nodes) {
        found.push_back(&node);
        for (const Block& region : node.regions) collect(region, found);
    }
}

}  // namespace

std::optional<Scalar> scalar_of(bool is_float, unsigned width) {
    if (width == 1) return Scalar::Bool;
    return scalar_named((is_float ? "f" : "i") + std::to_string(width));
}

const Attribute* Node::find(std::string_view attribute) const {
    for (const auto& [key, value] : attributes) {
        if (key == attribute) return &value;
    }
    return nullptr;
}

Integers Node::integers(std::string_view attribute) const {
    const Attribute* found = find(attribute);
    if (found == nullptr) return {};
    Integers numbers = found->cells;
    for (const Attribute& item : found->items) numbers.insert(numbers.end(), item.cells.begin(), item.cells.end());
    return numbers;
}

std::int64_t Node::integer(std::string_view attribute, std::int64_t otherwise) const {
    const Attribute* found = find(attribute);
    return found == nullptr || found->cells.empty() ? otherwise : found->cells.front();
}

std::string_view Node::text(std::string_view attribute) const {
    const Attribute* found = find(attribute);
    return found == nullptr ? std::string_view() : found->text;
}

std::vector<ValueId> Node::segment(std::size_t position) const {
    const Integers sizes = integers("operandSegmentSizes");
    const auto size = sizes.at(position);
    const auto first = operands.begin() + std::reduce(sizes.data(), sizes.data() + position);
    return {first, first + size};
}

std::vector<bool> kept_dimensions(const Integers& sizes, const Integers& shape) {
    std::vector<bool> is_kept;
    std::size_t next = 0;
    for (const std::int64_t size : sizes) {
        const bool has_spare = sizes.size() - is_kept.size() > shape.size() - next;
        is_kept.push_back(!has_spare || size != 1 || (next < shape.size() && shape[next] == 1));
        if (is_kept.back()) ++next;
    }
    return is_kept;
}

std::vector<const Node*> nodes_in(const Block& block) {
    std::vector<const Node*> found;
    collect(block, found);
    return found;
}

}  // namespace loopsmith::mlir_target
