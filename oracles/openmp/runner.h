#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/case.h"
#include "oracles/openmp/c_source.h"
#include "oracles/outcome.h"
#include "oracles/worker/process.h"

namespace loopsmith {

// One kernel in a library. Its data is made when it runs, so that a batch takes little memory however large its cases.
struct NativeJob {
    // Throws InternalError if the kernel has no form in C. The case must outlive it, and the reference must accept
    // that.
    NativeJob(std::string function_name, const Case& source, const Kernel& kernel)
        : subject(&source), name(std::move(function_name)), function(c_function(name, source.program, kernel)) {}

    const Case* subject;
    std::string name;
    CFunction function;
};

// The C file that holds these jobs' functions.
std::string library_source(std::span<const NativeJob* const> jobs);

// Runs jobs in a process of their own, and returns the outcomes of a prefix: the process ends at the first fault.
// If it dies, a single job gets the verdict for that, and several get none. Throws UserError if the set-up is broken.
std::vector<Outcome> run_jobs(std::string_view library, std::span<const NativeJob* const> jobs,
                              const ProcessLimits& limits);

}  // namespace loopsmith
