#pragma once

#include <optional>
#include <vector>

#include "oracles/mlir/api/module.h"
#include "oracles/protocol.h"

namespace loopsmith::mlir_target {

// Compiles a module in the LLVM dialect, and runs its kernel with every buffer between guard pages.
// Returns nothing if the module does not translate.
std::optional<std::vector<NativeResult>> run_natively(const Module& module, const Request& request);

}  // namespace loopsmith::mlir_target
