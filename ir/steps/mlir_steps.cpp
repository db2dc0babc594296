#include "ir/steps/parts.h"

namespace loopsmith {

std::vector<StepSpec> mlir_steps() { return {}; }

std::vector<OptionSpec> mlir_options() { return {}; }

}  // namespace loopsmith
