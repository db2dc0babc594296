#include "ir/steps/parts.h"

namespace loopsmith {

std::vector<StepSpec> halide_steps() { return {}; }

std::vector<OptionSpec> halide_options() { return {}; }

}  // namespace loopsmith
