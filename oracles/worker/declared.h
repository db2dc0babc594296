#pragma once

#include "ir/function_ref.h"
#include "oracles/protocol.h"

namespace loopsmith {

// Asks a compiler only what it has declared, so that a user's worker needs no checks of its own. A program with another
// type or feature is Unsupported. A step with no form is taken out and refused here, and the reply's indices are those
// of the whole schedule again.
Reply ask_within_declared(const Request& request, const TargetInfo& info, FunctionRef<Reply(const Request&)> ask);

}  // namespace loopsmith
