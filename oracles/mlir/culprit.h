#pragma once

#include <string>
#include <string_view>

#include "oracles/mlir/api/tree.h"

// What blame calls a transform, a pattern set or a pass. A campaign tells MLIR's defects apart by these names.
namespace loopsmith::mlir_target {

// The family, and the least ordinary thing in the IR that it got, as in "structured.pack, on linalg.index". A reduced
// case keeps only what its defect needs, so this tells causes apart better than their symptoms do. "given", in place of
// "on", marks something so rare that every symptom of mishandling it counts as one defect.
std::string culprit_name(std::string_view family, const Tree& input);

}  // namespace loopsmith::mlir_target
