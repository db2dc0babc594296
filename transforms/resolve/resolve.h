#pragma once

#include "transforms/plan.h"

namespace loopsmith::engine {

// Infers every region and extent, and builds the block nest. Throws Refused if the plan breaks a rule,
// whichever step brought that about.
Nest resolve(const Plan& plan, Judge& judge);

}  // namespace loopsmith::engine
