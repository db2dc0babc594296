#pragma once

#include <span>

#include "oracles/worker/steps.h"

namespace loopsmith::halide {

// What Halide leaves to its caller.
std::span<const Duty> duties();

// Throws LimitReached if unrolling and vectorizing would multiply some stage's code past the stated size.
void limit_code_size(const Outline& outline);

}  // namespace loopsmith::halide
