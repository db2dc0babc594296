#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "fuzz/random.h"
#include "ir/case.h"
#include "oracles/capabilities.h"

namespace loopsmith {

// How a campaign leans on the generator. The default leans nowhere.
struct Steering {
    // A step's weight, in percent of its usual one, by its name or by "split:TAIL". 0 leaves it out.
    std::map<std::string, int, std::less<>> step_percent;
    // Whether each case does without a random subset of the kinds of stage, expression and step.
    bool subsets = true;
};

// A program that is valid by construction, under a random schedule.
Case generate_case(Random& random, const Capabilities& capabilities, const Steering& steering = {});

// A valid case near a valid `parent`, with no expectations.
Case mutate_case(const Case& parent, Random& random, const Capabilities& capabilities, const Steering& steering = {});

// The program and the first steps of `parent`, then steps of `donor` or steps like them.
Case cross_cases(const Case& parent, const Case& donor, Random& random, const Capabilities& capabilities);

}  // namespace loopsmith
