#pragma once

#include "transforms/plan.h"

namespace loopsmith::engine {

// Tells, without lowering, whether a step changed the code.
std::uint64_t fingerprint(const Nest& nest, const Plan& plan);

}  // namespace loopsmith::engine
