#include <fmt/format.h>

#include "bench/sample.h"
#include "fuzz/campaign/files.h"
#include "ir/print.h"

namespace loopsmith::bench {
namespace {

struct AgreeOptions {
    std::string target;
    std::string out = "disagreements";
    Sample sample{.count = 500};
};

// How the two modes differ on a case that ran both ways, or nothing.
std::string_view difference(const Outcome& outcome) {
    if (outcome.lifter_disagrees) return "lifter";
    if (!is_finding(outcome.verdict) || !outcome.lifted || !outcome.native) return {};
    if (!outcome.shows_natively) return "native-only";
    return *outcome.shows_natively ? "" : "lifted-only";
}

int agree(const AgreeOptions& options) {
    std::int64_t both_ways = 0;
    std::int64_t differences = 0;
    std::int64_t lifter_faults = 0;
    const auto observe = [&](std::uint64_t index, const Case& subject, const Outcome& outcome) {
        both_ways += outcome.lifted && outcome.native;
        const std::string_view kind = difference(outcome);
        if (kind.empty()) return;
        ++differences;
        lifter_faults += outcome.lifter_disagrees;
        const std::string path = fmt::format("{}/{}-{}-{:06}.case", options.out, kind, options.sample.seed, index);
        write_atomically(path, to_string(subject));
        fmt::print("{}: {}: {}\n", path, to_string(outcome.verdict),
                   outcome.detail.substr(0, outcome.detail.find('\n')));
        std::fflush(stdout);
    };
    check_sample(*open_target(options.target, {.mode = Mode::Both}), options.sample, observe).print("both");
    fmt::print("{} cases ran both ways. The modes differ on {}, and {} of those point at the lifter.\n", both_ways,
               differences, lifter_faults);
    return lifter_faults == 0 ? cli::exit_ok : cli::exit_unexpected;
}

const cli::Command command = cli::make_command<AgreeOptions>(
    "agree", "Run cases both lifted and natively, and save those that differ", agree, [](AgreeOptions& options) {
        return options.sample.flags(
            {{"--target", &options.target, "A target that lifts", {.value_name = "TARGET", .required = true}},
             {"-o,--out", &options.out, "Where to save them (default disagreements)", {.value_name = "DIR"}}});
    });
const cli::Registration registration(command);

}  // namespace
}  // namespace loopsmith::bench
