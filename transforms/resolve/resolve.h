#pragma once

#include "transforms/resolve/groups.h"

namespace loopsmith::engine {

struct Resolved {
    Nest storage;  // what lives at root, where later groups read it
    Nest nest;
};

// Infers the group's regions and extents, and builds its block nest. Throws Refused if it breaks a rule,
// whichever step brought that about.
Resolved resolve(const Plan& plan, const Group& group, Judge& judge);

}  // namespace loopsmith::engine
