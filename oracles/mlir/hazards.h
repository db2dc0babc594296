#pragma once

#include <string_view>

#include "oracles/mlir/api/tree.h"

namespace loopsmith::mlir_target {

// The least ordinary thing in the IR, such as "linalg.index". A reduced case keeps only what its defect needs, so this
// tells the defects of one transform apart better than their symptoms do.
std::string_view chief_hazard(const Tree& tree);

}  // namespace loopsmith::mlir_target
