#pragma once

#include <string>

#include "fuzz/campaign/campaign.h"

namespace loopsmith {

// A campaign's news on standard error: one live line on a terminal, and ever rarer lines in a log.
class ProgressLine {
public:
    ProgressLine();
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine();

    void start(const Record& record);
    void update(const Progress& progress);
    void found(const Finding& finding);

private:
    void clear();

    bool is_terminal_;
    bool showing_ = false;
    double next_line_seconds_ = 2;
};

std::string campaign_summary(const Record& record);
std::string blame_text(const Build& build, const Outcome& failure, const Blame& blame);

}  // namespace loopsmith
