#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/program.h"

// The indices that an indexing map can state.
namespace loopsmith::mlir_target {

// sum(coefficients[d] * iterator d) + offset, then optionally divided by a constant or taken modulo one.
struct AffineIndex {
    std::vector<std::int64_t> coefficients;
    std::int64_t offset = 0;
    Op last = Op::Add;  // Div or Mod; Add for neither
    std::int64_t divisor = 1;
    bool operator==(const AffineIndex&) const = default;

    static AffineIndex of_iterator(std::size_t position, std::size_t count);

    // The positions of the iterators that it uses.
    [[nodiscard]] std::vector<std::size_t> iterators() const;
    // The iterator's position, if the index is nothing else.
    [[nodiscard]] std::optional<std::size_t> plain() const;
    // In terms of d0, d1 and so on.
    [[nodiscard]] std::string text() const;
};

// MLIR takes a loop's extent from any operand whose index simplifies to that iterator. So an index that MLIR might
// simplify further than we do, such as `(2 * i + 1) / 2`, has no result here.
std::optional<AffineIndex> affine_index(const Expr& index, std::span<const Iterator> iterators);

// Whether the index stays below `extent` over the whole of its iterators' ranges, in every column of sizes.
bool stays_inside(const AffineIndex& index, std::span<const Iterator> iterators, const Expr& extent,
                  const Program& program);

// `affine_map<(d0, d1) -> (...)>`
std::string map_text(std::span<const AffineIndex> results, std::size_t iterators);

// The spatial iterators, then the others.
std::vector<Iterator> iterators_of(const Stage& stage);
// The value of an expression over sizes in each column. It may be negative.
std::vector<std::int64_t> column_values(const Expr& extent, const Program& program);
bool uses_any_variable(const Expr& expr);

}  // namespace loopsmith::mlir_target
