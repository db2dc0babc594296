#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

// Halide judges most directives only when it lowers the whole pipeline. Its message usually tells which one it means.
namespace loopsmith::halide {

struct AppliedStep {
    int index = 0;
    std::string_view name;
    std::string func;  // as Halide's messages call it
    std::string loop;  // likewise, if the step has one
};

// The index of the step that the message complains of.
std::optional<int> culprit_of(std::string_view message, std::span<const AppliedStep> steps);

}  // namespace loopsmith::halide
