#pragma once

#include <string>

#include "oracles/protocol.h"
#include "oracles/tvm/function.h"

namespace loopsmith::tvm {

// A script that needs only TVM and NumPy. It fails if TVM does, if a value is wrong, or if a store lands beside an
// argument.
std::string export_script(const Request& request, const TargetInfo& info, const Function& function);

}  // namespace loopsmith::tvm
