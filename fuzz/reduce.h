#pragma once

#include <functional>
#include <vector>

#include "ir/case.h"

namespace loopsmith {

// Whether a valid case still shows the defect.
using Predicate = std::function<bool(const Case&)>;

struct ReduceHooks {
    std::function<void(const Case&)> on_smaller;  // called with each new best case
    std::function<bool()> should_stop;            // ends the reduction early, with the best so far
};

// Shrinks until no single edit keeps the defect. Each predicate gets a thread of its own, and the result does not
// depend on their number.
Case reduce_case(Case failing, const std::vector<Predicate>& predicates, const ReduceHooks& hooks = {});

}  // namespace loopsmith
