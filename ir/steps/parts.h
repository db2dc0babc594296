#pragma once

#include <vector>

#include "ir/step_table.h"

// The parts of the step and option tables, one file each.
namespace loopsmith {

std::vector<StepSpec> common_steps();
std::vector<StepSpec> halide_steps();
std::vector<StepSpec> tvm_steps();
std::vector<StepSpec> mlir_steps();

std::vector<OptionSpec> halide_options();
std::vector<OptionSpec> tvm_options();
std::vector<OptionSpec> mlir_options();

}  // namespace loopsmith
