#pragma once

#include <optional>
#include <string>

#include "ir/verdict.h"
#include "oracles/tvm/ffi.h"

// Tells what TVM turns down on purpose from what makes it fail.
namespace loopsmith::tvm {

// The refusal, if the error is a ScheduleError or a check that deliberately rejects what it was given.
std::optional<Refusal> refusal_in(const Error& error);

// The place and the message, for a report.
std::string describe(const Error& error);

}  // namespace loopsmith::tvm
