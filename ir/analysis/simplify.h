#pragma once

#include <optional>

#include "ir/analysis/range.h"

namespace loopsmith::analysis {

// An expression with the same value wherever the scope holds. Only arithmetic and conditions on i32 variables
// change: what is computed from data stays as it was written.
Expr simplify(const Expr& expr, const Scope& scope);

// Whether the condition always holds, or never does.
std::optional<bool> decide(const Expr& condition, const Scope& scope);

// Whether the expression is i32 arithmetic or logic on variables and constants alone.
bool is_index_arithmetic(const Expr& expr);

}  // namespace loopsmith::analysis
