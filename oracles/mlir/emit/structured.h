#pragma once

#include <optional>
#include <string>
#include <vector>

#include "oracles/mlir/emit/function.h"

// A stage as one structured op, before it is written as a generic or a named one.
namespace loopsmith::mlir_target {

struct Operand {
    Expr read;  // absent for the result, and for the dummy that gives loops their extents
    TensorValue value;
    std::vector<AffineIndex> map;
};

// An iterator of the op. Packing splits one of the stage's into two.
struct Dimension {
    std::string name;  // empty for one of extent 1 that a named op needs
    bool is_reduction = false;
    std::int64_t tile = 0;  // if it counts tiles, their size
    std::size_t inner = 0;  // and the dimension that runs within one
};

struct Structured {
    std::vector<Dimension> dimensions;
    std::vector<Operand> inputs;
    std::vector<Operand> results;  // with their starting values
    std::vector<Expr> values;      // what the body yields, over `accumulator` too
    std::vector<Expr> extracted;   // the reads that are no operand
    std::string tag;
};

// Slices the operands. `destinations` has one tensor per result.
Structured structure(Function& function, const Stage& stage, const std::vector<TensorValue>& destinations);

// Each returns the results. The named op's own order of dimensions replaces the stage's.
std::vector<TensorValue> write_generic(Function& function, const Structured& op);
std::optional<TensorValue> write_named(Function& function, const Stage& stage, Structured& op);

// Whether the body needs the iterator as a value.
bool uses_iterator(const Structured& op, const Dimension& dimension);
// The ops of a body whose arguments have these names, one per input and then per result, up to its `linalg.yield`.
void write_body(Function& function, const Structured& op, const std::vector<std::string>& arguments);
// `ins(%a, %b : A, B) outs(%c : C)`
std::string operands_text(const Structured& op);
// `indexing_maps = [...]`
std::string maps_text(const Structured& op);
// Names one argument per operand, and returns `%a: i32, %b: i32`.
std::string declare_arguments(Function& function, const Structured& op, std::vector<std::string>& arguments);

}  // namespace loopsmith::mlir_target
