#pragma once

#include <cstdint>
#include <vector>

#include "ir/program.h"
#include "oracles/data.h"

namespace loopsmith {

// Operations over all of a program's runs, counted before the first. docs/oracles.md states the same number.
inline constexpr std::int64_t reference_budget = std::int64_t{1} << 29;

struct Expected {
    std::vector<Buffer> outputs;
    // False if a float was rounded, or would be with a reduction's terms in another order.
    bool exact = true;
    // Whether u32 arithmetic wrapped, which some compilers take for an overflow.
    bool wraps_u32 = false;
};

// What the program means: one result per run. Throws UserError, with the stage's line, if it reads out of bounds,
// divides by zero, or overflows with a reduction's terms in any order. Throws LimitReached past the work budget.
std::vector<Expected> evaluate(const Program& program, const std::vector<Run>& runs);

}  // namespace loopsmith
