#pragma once

#include <optional>
#include <string_view>

#include "oracles/protocol.h"
#include "oracles/tvm/ffi.h"

// Tells what TVM turns down on purpose from what makes it fail.
namespace loopsmith::tvm {

// How the message starts if `Schedule.copy` fails after a step.
inline constexpr std::string_view failed_copy = "Schedule.copy() fails";

// The refusal, if the error is a ScheduleError or a check that deliberately rejects what it was given.
std::optional<Refusal> refusal_in(const Error& error);

// Sets the reply's status, message and signature. `activity` is the method or the pass that threw.
void report(const Error& error, std::string_view activity, Reply& reply);

}  // namespace loopsmith::tvm
