#include "ir/steps/parts.h"

namespace loopsmith {

std::vector<StepSpec> tvm_steps() { return {}; }

std::vector<OptionSpec> tvm_options() { return {}; }

}  // namespace loopsmith
