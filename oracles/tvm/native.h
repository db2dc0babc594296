#pragma once

#include "oracles/protocol.h"
#include "oracles/tvm/ffi.h"

namespace loopsmith::tvm {

// Runs a runtime module's `main` once for each of the request's runs, in a fork and between guard pages.
// Throws Error if the JIT fails.
Reply run_natively(const Value& module, const Request& request);

}  // namespace loopsmith::tvm
