#pragma once

#include "transforms/judge.h"

namespace loopsmith::engine {

// Tells, without lowering, whether a step changed the code.
std::uint64_t fingerprint(const Nest& nest);

}  // namespace loopsmith::engine
