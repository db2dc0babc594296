#pragma once

#include <optional>

#include "ir/program.h"
#include "ir/text/operators.h"
#include "ir/text/tokens.h"

namespace loopsmith {

// Reads an expression that must have this type. Operators looser than `loosest` end it. Inside a fold,
// `accumulator_type` is the type of `acc`.
Expr parse_expr(Tokens& tokens, const Program& program, Scalar type, Precedence loosest = Precedence::If,
                std::optional<Scalar> accumulator_type = std::nullopt);

// Reads `[i, j + 1]`.
std::vector<Expr> parse_indices(Tokens& tokens, const Program& program);

}  // namespace loopsmith
