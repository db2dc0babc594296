#pragma once

#include <span>
#include <vector>

#include "oracles/openmp/runner.h"
#include "oracles/openmp/toolchain.h"

namespace loopsmith {

// The first limits on one process of kernels. A deadlock must repeat at ten times the idle time.
inline constexpr ProcessLimits kernel_limits{.cpu_seconds = 10, .idle_seconds = 10};

// One outcome per job, from one compiler call if nothing goes wrong. A job that fails costs no other its result, and
// runs again alone before the failure counts. Throws UserError if the set-up is broken.
std::vector<Outcome> run_batch(std::span<const NativeJob* const> jobs, Optimization level,
                               const ProcessLimits& limits = kernel_limits);

}  // namespace loopsmith
