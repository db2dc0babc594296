#pragma once

#include <optional>
#include <vector>

#include "fuzz/campaign/traits.h"
#include "fuzz/generator.h"

namespace loopsmith {

// Cases near a reduced one that each do without one of its kinds of step or one of its features.
//
// A reduction ends where no single edit keeps the failure, which is often short of what the defect really needs: a
// `pack` may be left only because it gave a loop the right extent. If one of these cases fails too, it was not needed.
class Neighbours {
public:
    // Unless `all_tell`, only the steps and features that a key names are worth doing without.
    Neighbours(const Case& reduced, const Capabilities& capabilities, bool all_tell);

    // The reduced case less one thing, for each thing, then mutants of those, and later new programs too.
    // Absent if it has nothing to spare.
    std::optional<Case> next();

private:
    // The cases that do without one and the same thing.
    struct Branch {
        Traits allowed;
        Steering steering;
        std::vector<Case> starts;
        Case latest;
        bool keeps_chief = false;
        bool takes_fresh_cases = false;
    };

    void add_start(Case start, const Traits& whole);
    void wander(Branch& branch);
    std::optional<Case> fresh_case(const Branch& branch);

    const Capabilities& capabilities_;
    bool all_tell_;
    Random random_{0};
    std::vector<Branch> branches_;
    std::vector<Case> untried_;
    std::size_t turn_ = 0;
};

}  // namespace loopsmith
