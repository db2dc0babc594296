#pragma once

#include <string>

#include "fuzz/campaign/record.h"

// What --json prints. Scripts are written against these keys.
namespace loopsmith {

std::string campaign_json(const Record& record);
std::string blame_json(const std::string& file, const Build& build, const Outcome& failure, const Blame& blame);
// `outcome` is absent if the user's own test judged the case.
std::string reduction_json(const std::string& file, const Case& reduced, const std::string& target,
                           const std::optional<Outcome>& outcome);

}  // namespace loopsmith
