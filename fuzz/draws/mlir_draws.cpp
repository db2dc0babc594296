#include "fuzz/draws/draws.h"

namespace loopsmith {

TargetDraws mlir_draws() { return {}; }

}  // namespace loopsmith
