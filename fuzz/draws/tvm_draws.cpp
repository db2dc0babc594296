#include "fuzz/draws/draws.h"

namespace loopsmith {

TargetDraws tvm_draws() { return {}; }

}  // namespace loopsmith
