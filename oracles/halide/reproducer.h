#pragma once

#include <span>
#include <string>

#include "oracles/halide/script.h"
#include "oracles/protocol.h"

namespace loopsmith::halide {

// A C++ program that runs the script on the request's runs, and checks the outputs. It needs only Halide.
// `outputs` names the tensor in each of the pipeline's buffers. A script with no pipeline is only run.
std::string reproducer(const Request& request, const Script& script, std::span<const std::string> outputs,
                       const std::string& version);

}  // namespace loopsmith::halide
