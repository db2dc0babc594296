#include "fuzz/draws/draws.h"

namespace loopsmith {

TargetDraws halide_draws() { return {}; }

}  // namespace loopsmith
