#pragma once

#include "transforms/judge.h"

namespace loopsmith::engine {

// A value of the loop's variable at which some condition in its body changes, or nothing.
// The innermost variable of `scope` is the loop's, over the part that is still in one piece.
Expr find_cut(const Loop& loop, const Scope& scope, Judge& judge);

}  // namespace loopsmith::engine
