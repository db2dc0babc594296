#pragma once

#include <string>
#include <vector>

#include "oracles/replay.h"

// What `replay` prints and writes.
namespace loopsmith {

// The lines for one file.
std::string replay_text(const CaseReplay& replay);
std::string replay_summary(const std::vector<CaseReplay>& replays);
std::string replay_json(const std::vector<CaseReplay>& replays);
std::string replay_junit(const std::vector<CaseReplay>& replays);

}  // namespace loopsmith
