#pragma once

#include <memory>

#include "oracles/target.h"

namespace loopsmith {

// Our own scheduler, on the checked machine. Throws UserError for a rule that cannot be waived.
std::unique_ptr<Target> open_engine(const TargetSettings& settings);

}  // namespace loopsmith
