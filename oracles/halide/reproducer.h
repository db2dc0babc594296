#pragma once

#include <string>

#include "oracles/halide/library.h"

namespace loopsmith::halide {

// A C++ program that runs the script on the request's runs, and checks the outputs. It needs only Halide.
// A script with no pipeline is only run.
std::string reproducer(const Request& request, const Script& script, const Interface& interface,
                       const std::string& version);

}  // namespace loopsmith::halide
