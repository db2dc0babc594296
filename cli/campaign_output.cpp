#include "cli/campaign_output.h"

#include <fmt/format.h>
#include <sched.h>

#include "fuzz/campaign/folder.h"
#include "ir/error.h"
#include "reports/campaign_json.h"
#include "reports/campaign_junit.h"
#include "reports/html.h"
#include "reports/terminal.h"

namespace loopsmith::cli {

Flags CampaignOutput::flags(Flags others) {
    others.push_back({"--json", &json, "Print one JSON document"});
    others.push_back({"--junit", &junit, "Write a JUnit report", {.value_name = "FILE"}});
    return others;
}

int CampaignOutput::deliver(Record record, const std::string& page) const {
    // The summary comes whatever the disk says.
    try {
        if (!junit.empty()) write_atomically(junit, campaign_junit(record));
        write_atomically(page, campaign_html(load_campaign(record.folder)));
    } catch (const UserError& error) {
        if (record.error.empty()) record.error = error.what();
    }
    if (json) {
        fmt::print("{}", campaign_json(record));
    } else {
        fmt::print("{}{}", campaign_summary(record), record.error.empty() ? "Report: " + page + "\n" : "");
    }
    std::fflush(stdout);
    for (const std::string& problem : record.problems) fmt::print(stderr, "error: {}\n", problem);
    if (!record.error.empty()) throw UserError(record.error);
    return record.exit_status();
}

Flag jobs_flag(int& jobs) { return {"-j,--jobs", &jobs, "How many cores to use (default: all)", {.value_name = "N"}}; }

int job_count(int jobs) {
    constexpr int most_jobs = 1024;
    if (jobs < 0 || jobs > most_jobs) throw UserError(fmt::format("--jobs {}: give 1 to {}", jobs, most_jobs));
    if (jobs > 0) return jobs;
    // The cores that this process may use, which on a cluster are fewer than the machine's.
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace loopsmith::cli
