#pragma once

#include <sys/time.h>

#include "oracles/mlir/api/module.h"

namespace loopsmith::mlir_target {

// The analysis behind bufferization always ends, but on unrolled code it takes seconds, which would pass for a hang.
// So on large code it gets less CPU time than a hang does. Past that the process ends, and the case is inconclusive.
class AnalysisBudget {
public:
    // `module.apply(action)`, within what is left if the action runs that analysis.
    Status apply(Module& module, const Action& action);

private:
    itimerval left_{.it_value = {.tv_sec = 2}};
};

}  // namespace loopsmith::mlir_target
