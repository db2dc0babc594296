#pragma once

#include <string>

#include "fuzz/campaign/finding.h"

namespace loopsmith {

// A page to paste into an issue tracker, for the finding that lies in this folder.
std::string finding_page(const Finding& finding, const std::string& folder);

}  // namespace loopsmith
