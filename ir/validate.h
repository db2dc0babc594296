#pragma once

#include "ir/program.h"

namespace loopsmith {

// Throws UserError unless the values have the tensor's shape in every column of sizes.
void validate_literals(const Program& program, const Tensor& tensor, const Literals& values);

}  // namespace loopsmith
