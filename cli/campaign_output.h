#pragma once

#include <string>

#include "cli/command.h"
#include "fuzz/campaign/record.h"

namespace loopsmith::cli {

// --json and --junit, for the commands that end with a campaign's summary.
struct CampaignOutput {
    bool json = false;
    std::string junit;

    // `others`, then these two.
    Flags flags(Flags others);
    // Prints the summary, and writes the HTML page of all that the record's folder holds. Returns the exit status.
    [[nodiscard]] int deliver(Record record, const std::string& page) const;
};

// --jobs, which is 0 for one job on each core.
Flag jobs_flag(int& jobs);
int job_count(int jobs);

}  // namespace loopsmith::cli
