#pragma once

#include <vector>

#include "transforms/plan.h"

namespace loopsmith::engine {

// A unit at root with all that is placed in its loops, directly or not. Its regions do not depend on any other group,
// so a step leads only to those groups being resolved again that it changes.
struct Group {
    struct Member {
        std::size_t position;          // in the plan
        bool is_read_outside = false;  // only a waived rule allows that, for one placed at a consumer
    };

    std::vector<Member> members;  // producers first
};

// In the order in which they run. Throws Refused if a unit has no place, or if a group reads what is not ready.
std::vector<Group> groups_of(const Plan& plan, Judge& judge);

// Whether two groups, each of its own plan, resolve to the same nest.
bool is_same(const Group& left, const Plan& left_plan, const Group& right, const Plan& right_plan);

}  // namespace loopsmith::engine
