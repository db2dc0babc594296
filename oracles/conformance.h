#pragma once

#include <cstdint>
#include <string>

#include "ir/function_ref.h"
#include "oracles/target.h"

namespace loopsmith {

struct ConformanceCheck {
    enum class Status : std::uint8_t { Passed, Failed, Skipped };

    std::string name;
    Status status = Status::Passed;
    std::string problem;
    std::string source;  // the case
};

// Takes a target from a plain copy, through each feature that it declares, to one legal use of each of its steps.
// Steps are not tried while a program without any is wrong.
void check_conformance(Target& target, FunctionRef<void(const ConformanceCheck&)> report);

}  // namespace loopsmith
