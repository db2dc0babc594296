#pragma once

#include <string>

#include "fuzz/campaign/finding.h"

// What makes two failures one defect. docs/campaigns.md gives the reasons.
namespace loopsmith {

// Whether the symptom names a place in the compiler, so that no more is needed to tell the defect.
bool symptom_names_defect(const Traits& traits);

// Equal for two reduced cases that show one defect.
std::string defect_key(const Example& reduced);

// The step kind that is most to blame among these, or empty if there is none.
std::string chief_step(const Tags& steps);

}  // namespace loopsmith
