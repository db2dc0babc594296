#pragma once

#include <vector>

#include "ir/program.h"
#include "oracles/data.h"

namespace loopsmith {

struct Expected {
    std::vector<Buffer> outputs;
    // False if a float was rounded, or would be with a reduction's terms in another order.
    bool exact = true;
};

// What the program means: one result per run. Throws UserError, with the stage's line, if it reads out of bounds,
// divides by zero, or overflows with a reduction's terms in any order. Throws LimitReached past the work budget.
std::vector<Expected> evaluate(const Program& program, const std::vector<Run>& runs);

}  // namespace loopsmith
