#pragma once

#include <string>

#include "fuzz/campaign/record.h"

namespace loopsmith {

// One test for each target's campaign, and one for each finding: failed if it is new, skipped if it is known.
std::string campaign_junit(const Record& record);

}  // namespace loopsmith
