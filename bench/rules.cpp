#include "transforms/rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "bench/sample.h"

namespace loopsmith::bench {
namespace {

struct RulesOptions {
    std::vector<std::string> rules;
    Sample sample{.count = 20'000};
    int seeds = 10;
    double limit = 10;
};

// The CPU seconds until a fresh stream of cases gives a finding, or the limit.
double time_to_finding(Target& target, const Sample& stream, double limit) {
    constexpr int between_readings = 50;
    double seconds = 0;
    bool found = false;
    for (std::uint64_t index = 0; !found && seconds < limit;) {
        seconds += cpu_seconds_of([&] {
            for (int round = 0; !found && round < between_readings; ++round) {
                found = is_finding(target.check_one(stream.draw(index++, engine_capabilities())).verdict);
            }
        });
    }
    return found ? seconds : std::max(seconds, limit);
}

int rules(const RulesOptions& options) {
    const Waivers named(options.rules);
    // By rule: each case in which it refuses, with the first such step.
    std::map<std::string, std::map<std::uint64_t, int>> refused;
    check_sample(*open_target("engine"), options.sample, [&](std::uint64_t index, const Case&, const Outcome& outcome) {
        for (const Refusal& refusal : outcome.refusals) refused[refusal.rule].emplace(index, refusal.step);
    });

    fmt::print("{:40} {:>8} {:>8} {:>8} {:>9}\n", "rule", "median s", "worst s", "refusals", "harmless");
    for (const RuleInfo& rule : rule_table()) {
        if (!rule.waivable || !(named.empty() || named.contains(rule.name))) continue;
        const auto target = open_target("engine", {.waived = {std::string(rule.name)}});
        std::vector<double> times;
        for (int seed = 0; seed < std::max(options.seeds, 1); ++seed) {
            times.push_back(time_to_finding(*target, {.seed = options.sample.seed + seed}, options.limit));
        }
        std::ranges::sort(times);

        // The refusals that waiving takes away, and of those, the ones after which the result is still right.
        std::int64_t lifted = 0;
        std::int64_t harmless = 0;
        for (const auto& [index, step] : refused[std::string(rule.name)]) {
            const Outcome outcome = target->check_one(options.sample.draw(index, engine_capabilities()));
            if (std::ranges::find(outcome.refusals, step, &Refusal::step) != outcome.refusals.end()) continue;
            ++lifted;
            harmless += is_finding(outcome.verdict) ? 0 : 1;
        }
        fmt::print("{:40} {:8.3f} {:>8} {:8} {:>9}\n", rule.name, times[times.size() / 2],
                   times.back() >= options.limit ? "missed" : fmt::format("{:.3f}", times.back()), lifted,
                   lifted == 0 ? "" : fmt::format("{:.0f}%", percent(harmless, lifted)));
        std::fflush(stdout);
    }
    return cli::exit_ok;
}

const cli::Command command = cli::make_command<RulesOptions>(
    "rules", "For each waivable rule: the time to a finding, and how often breaking it does no harm", rules,
    [](RulesOptions& options) {
        return options.sample.flags(
            {{"RULE", &options.rules, "Only these rules"},
             {"--seeds", &options.seeds, "How many streams of cases to time"},
             {"--limit", &options.limit, "The CPU seconds after which a stream counts as missed"}});
    });
const cli::Registration registration(command);

}  // namespace
}  // namespace loopsmith::bench
