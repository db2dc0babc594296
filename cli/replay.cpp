#include "oracles/replay.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/target_options.h"
#include "fuzz/campaign/files.h"
#include "ir/error.h"
#include "reports/replay_report.h"

namespace loopsmith::cli {
namespace {

// What `git bisect run` takes for "cannot test this commit", and for "stop".
constexpr int exit_cannot_test = 125;
constexpr int exit_stop_bisecting = 128;

struct ReplayOptions {
    std::vector<std::string> paths;
    TargetOptions target;
    bool json = false;
    bool bisect = false;
    std::string junit;
};

int plain_status(const std::vector<CaseReplay>& replays) {
    int status = exit_ok;
    for (const CaseReplay& replay : replays) {
        if (!replay.error.empty()) return exit_bad_usage;
        for (const TargetReplay& result : replay.results) {
            if (!result.assessment.failures.empty()) status = exit_unexpected;
        }
    }
    return status;
}

int bisect_status(const std::vector<CaseReplay>& replays) {
    int status = exit_ok;
    for (const CaseReplay& replay : replays) {
        if (!replay.error.empty()) return exit_stop_bisecting;
        for (const TargetReplay& result : replay.results) {
            if (result.assessment.shows_the_bug) status = exit_unexpected;
            if (result.outcome.verdict > Verdict::Refused && status == exit_ok) status = exit_cannot_test;
        }
    }
    return status;
}

int replay_cases(const ReplayOptions& options) {
    // When bisecting, our own input is as bad at every commit, but a broken compiler may work at the next.
    int status_on_error = exit_stop_bisecting;
    try {
        const std::vector<std::string> files = case_files(options.paths);
        const TargetSettings settings = options.target.thorough_settings();
        if (options.bisect && options.target.targets.empty()) throw UserError("--bisect needs a --target");
        status_on_error = exit_cannot_test;
        std::vector<std::unique_ptr<Target>> targets;
        for (const std::string& name : options.target.names()) targets.push_back(open_target(name, settings));
        std::vector<CaseReplay> replays;
        replay(files, targets, [&](CaseReplay replay) {
            if (!replay.error.empty()) fmt::print(stderr, "{}\n", replay.error);
            if (!options.json) fmt::print("{}", replay_text(replay));
            // The reports need only the steps, and a corpus may be large.
            replay.subject.program = {};
            for (TargetReplay& result : replay.results) result.outcome.mismatch.reset();
            replays.push_back(std::move(replay));
        });
        fmt::print("{}", options.json ? replay_json(replays) : replay_summary(replays));
        if (!options.junit.empty()) write_atomically(options.junit, replay_junit(replays));
        return options.bisect ? bisect_status(replays) : plain_status(replays);
    } catch (const UserError& error) {
        if (!options.bisect) throw;
        fmt::print(stderr, "loopsmith: {}\n", error.what());
        return status_on_error;
    }
}

const Command command = make_command<ReplayOptions>(
    "replay", "Run cases, and check their `expect` lines", replay_cases, [](ReplayOptions& options) {
        return options.target.flags(
            {{"PATH", &options.paths, "Case files, or folders of them", {.required = true}},
             {"--json", &options.json, "Print one JSON document"},
             {"--junit", &options.junit, "Also write the results as JUnit XML", {.value_name = "FILE"}},
             {"--bisect", &options.bisect,
              "For `git bisect run`: exit 1 if the bug shows, 0 if not, and 125 if this build cannot tell"}});
    });
const Registration registration(command);

}  // namespace
}  // namespace loopsmith::cli
