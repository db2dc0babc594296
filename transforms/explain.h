#pragma once

#include <optional>
#include <string>
#include <vector>

#include "transforms/engine.h"

namespace loopsmith {

// What one step did.
struct StepAccount {
    std::optional<Refusal> refusal;
    std::vector<std::string> notes;  // the inferred regions and grown buffers that are new
    std::string code;                // empty if the step left it as it was
};

struct Explanation {
    std::string unscheduled;
    std::vector<StepAccount> steps;
    Kernel kernel;
};

Explanation explain(const Case& subject, const Waivers& waivers = {});

// The shape of a kernel, in the order written.
struct Structure {
    struct Loop {
        std::string stage;
        std::string name;
        Expr extent;
        LoopKind kind;
    };

    std::vector<Allocate> buffers;
    std::vector<Loop> loops;
    int conditions = 0;  // `if` statements and expressions
};

Structure structure_of(const Kernel& kernel);

}  // namespace loopsmith
