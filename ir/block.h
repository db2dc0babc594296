#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "ir/analysis/interval.h"
#include "ir/outline.h"
#include "ir/program.h"
#include "ir/statement.h"

// The form that the engine schedules: loops around blocks.
namespace loopsmith::blocks {

// What one instance of a block touches, in terms of the block's iterators.
struct Region {
    std::string tensor;
    std::vector<Expr> index;
    std::vector<Expr> conditions;  // comparisons of iterators that hold whenever it is touched
};

struct Block;
using BlockRef = std::shared_ptr<const Block>;

// Everything but `body` is the signature. Loop steps and bounds inference use nothing else.
struct Block {
    std::vector<std::string> iterators;
    std::vector<Expr> extents;
    std::vector<IteratorKind> kinds;
    std::vector<Region> reads;
    std::vector<Region> writes;
    bool defines = false;          // each instance gives an element its only value
    bool absorbs_repeats = false;  // running an instance twice in a row does no harm
    bool may_trap = false;         // outside its domain, it may divide by zero
    BlockRef init;                 // over the spatial iterators; runs before any other instance that shares them
    Stage body;

    [[nodiscard]] analysis::Box domain() const;
    [[nodiscard]] bool reads_tensor(std::string_view tensor) const;
    [[nodiscard]] bool writes_tensor(std::string_view tensor) const;
    // The iterator that stands alone in this dimension of what the block writes, or -1.
    [[nodiscard]] int iterator_of(std::size_t dimension) const;
};

// Derives the signature. Unlike a program's, this stage may be a map with a `where`.
BlockRef make_block(Stage body);

// A block in its place: one binding per iterator, over the loops around it. It runs where all guards hold.
struct BoundBlock {
    BlockRef block;
    std::vector<Expr> bindings;
    std::vector<Expr> guards;
    analysis::Box domain;  // what the first iterators must cover, together with the stage's other pieces
};

// Memory for the part of a tensor that starts at `origin`. It lasts to the end of its nest.
struct Storage {
    std::string tensor;
    Scalar type = Scalar::I32;
    std::vector<Expr> origin;
    std::vector<Expr> shape;
    int folded = -1;  // a dimension whose index wraps around
};

struct Loop;
using Node = std::variant<std::unique_ptr<Loop>, std::unique_ptr<BoundBlock>, Storage>;
using Nest = std::vector<Node>;

// Runs from 0 to below the extent.
struct Loop {
    Expr variable;
    Expr extent;
    LoopKind kind = LoopKind::Serial;
    bool trimmed = false;  // lowering cuts it where conditions change
    Nest body;
};

// Calls `visitor` on each block, in the order in which they stand.
void each_block(const Nest& nest, FunctionRef<void(const BoundBlock&)> visitor);

}  // namespace loopsmith::blocks
