#pragma once

#include <string_view>

namespace loopsmith {

// One name for MLIR's transforms, pattern sets and passes that share their code, and so its defects.
std::string_view mlir_family_of(std::string_view transform);

}  // namespace loopsmith
