#pragma once

#include "fuzz/draws/draws.h"

namespace loopsmith {

// TargetDraws::review. Most of what TVM is known to check for, and would refuse, gets no further.
bool review_for_tvm(Draw& draw, Step& step);

}  // namespace loopsmith
