#pragma once

#include <string>
#include <vector>

#include "fuzz/campaign/folder.h"

namespace loopsmith {

// Writes the campaigns in `parts` to `out` as one. A shard that is missing or unfinished is a problem in the record.
// Throws UserError if they tested different builds, if one is there twice, or if `out` holds a campaign of its own.
Record merge_campaigns(const std::string& out, const std::vector<std::string>& parts, const PageWriter& page);

}  // namespace loopsmith
