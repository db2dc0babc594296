#pragma once

#include <memory>

#include "oracles/protocol.h"

namespace loopsmith::mlir_target {

// The MLIR that this program is linked to.
std::unique_ptr<Compiler> make_compiler();

}  // namespace loopsmith::mlir_target
