#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "bench/sample.h"
#include "transforms/explain.h"

namespace loopsmith::bench {
namespace {

struct StepsOptions {
    Sample sample{.count = 5000};
};

struct Counts {
    std::int64_t tried = 0;
    std::int64_t accepted = 0;
    std::int64_t changed = 0;
    std::map<std::string, std::int64_t> refusals;
};

// A step counts as changing the code only if the lowered statements differ, which is stricter than a campaign's count.
int steps(const StepsOptions& options) {
    std::map<std::string_view, Counts> table;
    std::int64_t changed = 0;
    for (std::uint64_t index = 0; index < options.sample.count; ++index) {
        const Case subject = options.sample.draw(index, engine_capabilities());
        const Explanation explanation = explain(subject);
        for (std::size_t position = 0; position < subject.steps.size(); ++position) {
            const StepAccount& account = explanation.steps[position];
            if (account.refusal && account.refusal->rule == rule_no_such_name) continue;
            Counts& counts = table[subject.steps[position].name()];
            ++counts.tried;
            ++(account.refusal ? counts.refusals[account.refusal->rule] : counts.accepted);
            if (!account.code.empty()) ++counts.changed, ++changed;
        }
    }
    fmt::print("{:24} {:>7} {:>9} {:>8}  {}\n", "step", "tried", "accepted", "changed", "commonest refusals");
    for (const auto& [name, counts] : table) {
        std::vector<std::pair<std::string, std::int64_t>> causes(counts.refusals.begin(), counts.refusals.end());
        std::ranges::sort(causes, std::greater(), [](auto& cause) { return cause.second; });
        causes.resize(std::min<std::size_t>(causes.size(), 3));
        fmt::print("{:24} {:7} {:8.0f}% {:7.0f}%", name, counts.tried, percent(counts.accepted, counts.tried),
                   percent(counts.changed, counts.tried));
        for (const auto& [rule, count] : causes) fmt::print("  {} {:.0f}%", rule, percent(count, counts.tried));
        fmt::print("\n");
    }
    fmt::print("{:.2f} steps change the code of a case, on average\n",
               static_cast<double>(changed) / static_cast<double>(options.sample.count));
    return cli::exit_ok;
}

const cli::Command command =
    cli::make_command<StepsOptions>("steps", "How often the engine accepts each step", steps,
                                    [](StepsOptions& options) { return options.sample.flags(); });
const cli::Registration registration(command);

}  // namespace
}  // namespace loopsmith::bench
