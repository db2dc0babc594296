#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/campaign/case_source.h"
#include "fuzz/campaign/folder.h"
#include "fuzz/campaign/record.h"
#include "oracles/target.h"

namespace loopsmith {

struct CampaignSettings {
    std::string out;
    std::vector<std::string> targets;
    TargetSettings target_settings;
    // It ends at whichever comes first. At least one must be set.
    std::optional<double> seconds;
    std::optional<std::int64_t> runs;
    std::optional<std::uint64_t> seed;  // by default the folder's, or else a random one
    int jobs = 1;
    int shard = 0;
    int shard_count = 1;
    std::vector<std::string> known;
    std::string baseline;
    std::string corpus;
    SourceSettings source;
    bool steer = true;  // away from known defects; never without `seconds`, so that --runs is repeatable
};

struct Progress {
    double seconds = 0;
    std::int64_t cases = 0;
    std::int64_t failures = 0;
    std::int64_t new_findings = 0;
};

// The hooks may be called from any thread, one at a time.
struct CampaignHooks {
    std::function<std::unique_ptr<Target>(const std::string&, const TargetSettings&)> open = open_target;
    PageWriter page = [](const Finding&, const std::string&) { return std::string(); };
    std::function<void(const Record&)> on_start = [](const Record&) {};
    std::function<void(const Progress&)> on_progress = [](const Progress&) {};
    std::function<void(const Finding&)> on_finding = [](const Finding&) {};
    // Polled. It ends the campaign in good order.
    std::function<bool()> interrupted = [] { return false; };
};

// The figures are this run's, and the findings are all that the folder has for these targets.
// Throws UserError if it cannot start. An error after that is in the record.
Record run_campaign(const CampaignSettings& settings, const CampaignHooks& hooks = {});

}  // namespace loopsmith
