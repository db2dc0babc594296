#include <fmt/format.h>

#include "cli/target_options.h"
#include "fuzz/campaign/known.h"
#include "fuzz/campaign/reduce_file.h"
#include "reports/campaign_json.h"
#include "reports/terminal.h"

namespace loopsmith::cli {
namespace {

struct BlameOptions {
    std::string file;
    bool json = false;
    TargetOptions targets;
};

int blame(const BlameOptions& options) {
    const TargetSettings settings = options.targets.thorough_settings();
    const FailingTarget found =
        find_failing_target(load_valid_case(options.file), options.file, options.targets.names(), settings);
    const auto& [subject, outcome] = found.failure;
    const Blame blame = find_blame(*found.target, subject, outcome);
    const Build build = build_of(found.target->info(), settings);
    fmt::print("{}",
               options.json ? blame_json(options.file, build, outcome, blame) : blame_text(build, outcome, blame));
    return exit_ok;
}

Flags flags_of(BlameOptions& options) {
    return options.targets.flags({
        {"FILE", &options.file, "A failing case", {.required = true}},
        {"--json", &options.json, "Print one JSON document"},
    });
}

const Command command =
    make_command<BlameOptions>("blame", "Name the first step or pass that goes wrong", blame, flags_of);
const Registration registration(command);

}  // namespace
}  // namespace loopsmith::cli
