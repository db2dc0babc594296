#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/case.h"
#include "oracles/openmp/c_source.h"
#include "oracles/outcome.h"
#include "oracles/reference.h"
#include "oracles/worker/process.h"

namespace loopsmith {

// One kernel in a library, and how to run it.
struct NativeJob {
    // Throws InternalError if the kernel has no form in C. The case and the kernel must outlive it.
    NativeJob(std::string function_name, const Case& source, const Kernel& kernel, std::vector<Run> all_runs,
              std::vector<Expected> results);

    const Case* subject;
    std::string name;
    CFunction function;
    // Every run on one thread. Then the first of each column again, on several and against the other guard page.
    std::vector<Run> runs;
    std::vector<Expected> expected;
    std::size_t serial_runs;
};

// The C file that holds these jobs' functions.
std::string library_source(std::span<const NativeJob* const> jobs);

// Runs jobs in a process of their own, and returns the outcomes of a prefix: the process ends at the first fault.
// If it dies, a single job gets the verdict for that, and several get none. Throws UserError if the set-up is broken.
std::vector<Outcome> run_jobs(std::string_view library, std::span<const NativeJob* const> jobs,
                              const ProcessLimits& limits);

}  // namespace loopsmith
