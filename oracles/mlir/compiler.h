#pragma once

#include <memory>

#include "oracles/protocol.h"

namespace loopsmith::mlir_target {

// The MLIR that this program is linked to.
std::unique_ptr<Compiler> make_compiler();
// One that has compiled a case already, so that its forks need not each set LLVM up.
std::unique_ptr<Compiler> make_warm_compiler();

}  // namespace loopsmith::mlir_target
