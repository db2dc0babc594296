#pragma once

#include <span>
#include <string>
#include <vector>

#include "transforms/plan.h"

// What `pad`, `pad_einsum` and `pack` share. Each copies a read into a buffer that is indexed by the iterators
// (or loops) that the read depends on, so that any index, such as `i + k`, can be padded.
namespace loopsmith::engine {

// Refuses a block whose operands cannot be copied.
void require_paddable(const Block& block);

// Refuses a multiple that is out of range, and explains the convention.
void require_multiples(std::span<const std::int64_t> multiples);

// The block's iterators that the expression uses, in the order written.
std::vector<std::size_t> iterators_in(const Expr& expr, const Block& block);
IteratorSet iterator_set(const Expr& expr, const Block& block);
std::vector<std::string> names_in(IteratorSet set, const Block& block);

// Holds where a read, and each read in its indices, lies inside its tensor. Absent if that is so over the whole
// domain. A copy makes the read whether or not the block would.
Expr in_bounds(const Expr& read, const Block& block, const Plan& plan, const Judge& judge);

// Replaces each outermost read for which `replacement` gives an expression.
Expr replace_reads(const Expr& expr, FunctionRef<Expr(const Expr&)> replacement);

// One value per operand, from one number each. Refuses one that does not fit an operand that `padded` reaches.
std::vector<Cell> typed_values(const Block& block, IteratorSet padded, FunctionRef<Number(std::size_t)> number);
// Objects if these values could change the result or trap.
void check_padding(const Block& block, IteratorSet padded, std::span<const Cell> values, const Judge& judge);

}  // namespace loopsmith::engine
