#pragma once

#include <memory>

#include "oracles/target.h"

namespace loopsmith {

// The engine's statements as C with OpenMP, compiled and run. Throws UserError if the C compiler is missing.
std::unique_ptr<Target> open_openmp(const TargetSettings& settings);

}  // namespace loopsmith
