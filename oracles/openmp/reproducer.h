#pragma once

#include <string>
#include <vector>

#include "ir/case.h"
#include "ir/statement.h"
#include "oracles/reference.h"

namespace loopsmith {

// A C program that runs the kernel between guard pages, and exits with 0 only if every run is right or refused.
std::string c_reproducer(const Case& subject, const Kernel& kernel, const std::vector<Run>& runs,
                         const std::vector<Expected>& expected);

}  // namespace loopsmith
