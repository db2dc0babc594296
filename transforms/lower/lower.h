#pragma once

#include "transforms/resolve/resolve.h"

namespace loopsmith::engine {

// The statements of resolved groups, after the judge's run-time checks.
Kernel lower(std::span<const Resolved* const> groups, const Plan& plan, Judge& judge);

}  // namespace loopsmith::engine
