#pragma once

#include "fuzz/draws/draws.h"

namespace loopsmith {

// Draws `merge` or `halide.compute_with`, after the steps that give two stages alike loops at one level.
void draw_halide_fusion(Draw& draw, const StepSpec& spec);

}  // namespace loopsmith
