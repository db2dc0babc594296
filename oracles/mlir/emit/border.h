#pragma once

#include <optional>
#include <string>

#include "oracles/mlir/emit/function.h"

namespace loopsmith::mlir_target {

// Writes `if (inside a box) then A[i + c, ...] else constant` as a `tensor.pad`, if the stage is just that. With
// a second such read for the rest of one dimension, it is a `tensor.concat`.
std::optional<TensorValue> write_border(Function& function, const Stage& stage, const std::string& tag);

}  // namespace loopsmith::mlir_target
