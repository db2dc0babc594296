#include <fmt/format.h>

#include "cli/campaign_output.h"
#include "cli/stop_signals.h"
#include "cli/target_options.h"
#include "fuzz/campaign/known.h"
#include "fuzz/campaign/reduce_file.h"
#include "reports/campaign_json.h"
#include "reports/wording.h"

namespace loopsmith::cli {
namespace {

struct ReduceOptions {
    ReduceSettings reduction{.jobs = 0};
    bool json = false;
    TargetOptions targets;
};

std::string size_of(const Case& subject) {
    return counted(std::ssize(subject.program.stages), "stage") + " and " + counted(std::ssize(subject.steps), "step");
}

int reduce(const ReduceOptions& options) {
    ReduceSettings settings = options.reduction;
    settings.jobs = job_count(settings.jobs);
    settings.target_settings = options.targets.thorough_settings();
    if (settings.test.empty()) settings.targets = options.targets.names();
    settings.interrupted = stop_requested;
    const Case subject = load_valid_case(settings.file);
    catch_stop_signals();
    fmt::print(stderr, "Reducing {}, with {}; {} will hold the best so far\n", settings.file, size_of(subject),
               settings.out);

    const Reduction result = reduce_file(subject, settings);
    if (options.json) {
        fmt::print("{}", reduction_json(settings.out, result.subject, result.target, result.outcome));
    } else {
        fmt::print("{}: {}{}{}\n", settings.out, size_of(result.subject),
                   result.outcome ? fmt::format(", {} on {}", to_string(result.outcome->verdict), result.target) : "",
                   stop_requested() ? " (interrupted)" : "");
    }
    return exit_ok;
}

Flags flags_of(ReduceOptions& options) {
    ReduceSettings& reduction = options.reduction;
    return options.targets.flags({
        {"FILE", &reduction.file, "A failing case", {.required = true}},
        {"-o,--out", &reduction.out, "Where to keep the smallest case", {.value_name = "OUT", .required = true}},
        {"--test",
         &reduction.test,
         "Your own test, which exits 0 while the case still fails. The case's path replaces {}, or comes last",
         {.value_name = "COMMAND"}},
        jobs_flag(reduction.jobs),
        {"--json", &options.json, "Print one JSON document"},
    });
}

const Command command = make_command<ReduceOptions>("reduce", "Shrink a failing case", reduce, flags_of);
const Registration registration(command);

}  // namespace
}  // namespace loopsmith::cli
