#pragma once

#include <string>
#include <vector>

#include "oracles/data.h"
#include "oracles/mlir/steps/scheduler.h"

namespace loopsmith::mlir_target {

// Starts each line of the case that a reproducer came from.
inline constexpr std::string_view case_mark = "// case>";

// One file in the style of MLIR's tests. The runs hold the expected outputs. With no runs, as for a script that never
// reaches the LLVM dialect, the test is only that `mlir-opt` succeeds.
std::string write_reproducer(const Script& script, const Case& subject, const std::vector<Run>& runs);

}  // namespace loopsmith::mlir_target
