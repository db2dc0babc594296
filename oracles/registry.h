#pragma once

#include <string>

#include "oracles/worker/process.h"

namespace loopsmith {

// The command that starts the worker of a built-in adapter, such as "tvm" or "tvm@0.25". Throws UserError if it is
// not installed.
Launch adapter_launch(const std::string& name);

}  // namespace loopsmith
