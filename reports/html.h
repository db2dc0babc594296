#pragma once

#include <string>

#include "fuzz/campaign/record.h"

namespace loopsmith {

// One page that needs no other file, and no script.
std::string campaign_html(const Record& record);

}  // namespace loopsmith
