#pragma once

#include <vector>

#include "ir/program.h"
#include "ir/statement.h"
#include "oracles/data.h"
#include "oracles/outcome.h"
#include "oracles/protocol.h"
#include "oracles/reference.h"

// Both judges give the highest verdict over the runs. A run that a deliberate check stopped adds a refusal.
namespace loopsmith {

// The two zeros of a float are one value.
bool same_value(Scalar type, Cell a, Cell b);

// Runs the kernel on the checked machine. Throws InternalError if the kernel is malformed.
Outcome judge_kernel(const Program& program, const Kernel& kernel, const std::vector<Run>& runs,
                     const std::vector<Expected>& expected);

// Judges what a native execution returned.
Outcome judge_native(const std::vector<NativeResult>& results, const std::vector<Run>& runs,
                     const std::vector<Expected>& expected);

// Puts the steps that were not applied before the run-time refusals, and raises Pass to Refused if there are any.
void add_refusals(Outcome& outcome, std::vector<Refusal> refusals);

}  // namespace loopsmith
