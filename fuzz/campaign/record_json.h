#pragma once

#include <string>

#include "fuzz/campaign/record.h"

// The two JSON files of a campaign folder. A reader throws UserError for a file that is damaged or of another format.
namespace loopsmith {

inline constexpr int folder_format = 1;

// Without its findings.
std::string record_json(const Record& record);
Record read_record(const std::string& path);

std::string finding_json(const Finding& finding);
Finding read_finding(const std::string& path);

}  // namespace loopsmith
