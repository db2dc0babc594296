#pragma once

#include "transforms/plan.h"

namespace loopsmith::engine {

// The statements of a resolved nest, after the judge's run-time checks.
Kernel lower(const Nest& nest, const Plan& plan, Judge& judge);

}  // namespace loopsmith::engine
