#pragma once

#include <string>
#include <vector>

#include "oracles/protocol.h"
#include "oracles/tvm/function.h"
#include "oracles/tvm/names.h"
#include "oracles/tvm/schedule.h"

namespace loopsmith::tvm {

// The steps that have a form in TVM.
std::vector<std::string> step_names();

// The checks that the case's options ask for.
Schedule::Checks checks_for(const Case& subject);

// Hands each step to a schedule that has just started, and returns those that were not applied. Throws Error if TVM
// fails in one.
std::vector<Refusal> apply_steps(const Request& request, const TargetInfo& info, const Function& function,
                                 Schedule& schedule);
// The same, after earlier steps that left this outline and these names.
std::vector<Refusal> apply_more_steps(const Request& request, const TargetInfo& info, Schedule& schedule,
                                      Outline& outline, Names& names);

}  // namespace loopsmith::tvm
