#pragma once

#include <vector>

#include "ir/case.h"
#include "ir/statement.h"
#include "transforms/rules.h"

namespace loopsmith {

struct Scheduled {
    Kernel kernel;
    std::vector<Refusal> refusals;
    int steps_changed = 0;  // accepted steps that changed the code
};

// Applies each step that is legal, and lowers. Throws LimitReached past a budget, and InternalError if the
// verifier rejects what a step made.
Scheduled schedule(const Case& subject, const Waivers& waivers = {});

}  // namespace loopsmith
