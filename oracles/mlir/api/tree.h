#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// MLIR's headers compile only as C++17, which ir/type.h is not.
namespace loopsmith {
enum class Scalar : std::uint8_t;
}

// A plain copy of MLIR's generic IR, so that the code which reads it needs none of MLIR's headers.
namespace loopsmith::mlir_target {

// An extent, stride or offset that is known only at run time. MLIR uses the same number.
inline constexpr std::int64_t dynamic = std::numeric_limits<std::int64_t>::min();

using Integers = std::vector<std::int64_t>;

struct ValueType {
    enum class Kind : std::uint8_t { Scalar, Vector, Tensor, Memref, Other };

    Kind kind = Kind::Other;
    Scalar element{};            // integers have no sign in MLIR, and are signed here; `index` is I64
    std::string_view stood_for;  // the name of a float type that `element` is not
    bool is_index = false;
    Integers shape;
    Integers strides;  // of a memref
    std::int64_t offset = 0;
};

// The type of this width, if there is one.
std::optional<Scalar> scalar_of(bool is_float, unsigned width);

struct AffineTerm {
    enum class Kind : std::uint8_t { Constant, Input, Add, Mul, FloorDiv, CeilDiv, Mod };

    Kind kind = Kind::Constant;
    std::int64_t value = 0;  // for an Input, its position among the dimensions and then the symbols
    std::vector<AffineTerm> args;
};

struct Attribute {
    Integers cells;  // one Cell, or a dense array of them; just one for a splat
    bool is_float = false;
    std::string text;  // a string, a symbol, or how any other attribute prints
    std::vector<AffineTerm> map;
    std::vector<Attribute> items;  // of an array
};

// An index into Tree::values.
using ValueId = std::size_t;
struct Node;

struct Block {
    std::vector<ValueId> arguments;
    std::vector<Node> nodes;
};

// An op. A structured op also has `indexing_maps` and `reductions`, whether or not it is a named one.
struct Node {
    std::string_view name;
    std::vector<ValueId> operands;
    std::vector<ValueId> results;
    std::vector<std::pair<std::string_view, Attribute>> attributes;
    std::vector<Block> regions;    // the first block of each
    const Block* block = nullptr;  // that holds it; null at the top
    int line = 0;

    [[nodiscard]] const Attribute* find(std::string_view attribute) const;
    // The numbers in an attribute, or in the items of an array. Empty if there is no such attribute.
    [[nodiscard]] Integers integers(std::string_view attribute) const;
    [[nodiscard]] std::int64_t integer(std::string_view attribute, std::int64_t otherwise = 0) const;
    [[nodiscard]] std::string_view text(std::string_view attribute) const;
    // One group of the operands, for an op that has several groups.
    [[nodiscard]] std::vector<ValueId> segment(std::size_t position) const;
    [[nodiscard]] bool is_structured() const { return find("reductions") != nullptr && !regions.empty(); }
    [[nodiscard]] const Block& body() const { return regions.front(); }
};

struct ValueFacts {
    ValueType type;
    int uses = 0;
    const Node* definition = nullptr;  // null for a block's argument
};

// It points into the Context that it came from, and into itself.
struct Tree {
    Tree() = default;
    Tree(Tree&&) = default;

    Block top;  // the body of the module
    std::vector<ValueFacts> values;

    [[nodiscard]] const ValueType& type(ValueId value) const { return values[value].type; }
};

// Which dimensions of a slice with these sizes are in a result of this shape, which may lack those of size 1.
std::vector<bool> kept_dimensions(const Integers& sizes, const Integers& shape);
// Every op in the block, at any depth, outer ones first.
std::vector<const Node*> nodes_in(const Block& block);

}  // namespace loopsmith::mlir_target
