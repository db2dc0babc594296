#include <fmt/format.h>

#include <map>

#include "bench/sample.h"
#include "cli/target_options.h"
#include "fuzz/campaign/diagnose.h"
#include "fuzz/campaign/files.h"
#include "transforms/rules.h"

// One waived rule is one defect, so all of its failures should reduce to one key, and to no other rule's.
namespace loopsmith::bench {
namespace {

struct KeysOptions {
    cli::TargetOptions target;
    Sample sample{.count = 20'000};
    std::int64_t failures = 20;
    std::string out;
};

struct Totals {
    std::map<std::string, int> rules_by_key;
    int reductions = 0;
    double seconds = 0;
};

void reduce_failures(const std::string& rule, const KeysOptions& options, Totals& totals) {
    const TargetSettings settings{.waived = {rule}};
    const std::unique_ptr<Target> target = open_target("engine", settings);
    Examiner examiner(*target, build_of(target->info(), settings), [] { return false; });
    std::map<std::string, int> keys;
    const auto is_filed = [&](const std::string& key) { return keys.contains(key); };
    std::int64_t failures = 0;
    std::uint64_t index = 0;
    for (; index < options.sample.count && failures < options.failures; ++index) {
        Failure failure{options.sample.draw(index, target->info().capabilities)};
        failure.outcome = target->check_one(failure.subject);
        if (!is_finding(failure.outcome.verdict)) continue;
        Finding finding;
        totals.seconds +=
            cpu_seconds_of([&] { finding = examiner.diagnose(failure, examiner.isolate(failure), is_filed); });
        ++totals.reductions;
        ++failures;
        if (keys[finding.key]++ > 0) continue;
        ++totals.rules_by_key[finding.key];
        if (options.out.empty()) continue;
        write_atomically(fmt::format("{}/{}/{}.case", options.out, rule, index),
                         fmt::format("# {}\n# {}\n{}", finding.key, finding.example.detail, finding.example.text));
    }
    fmt::print("{}: {} failures in {} cases\n", rule, failures, index);
    for (const auto& [key, count] : keys) fmt::print("  {:4} {}\n", count, key);
}

int keys(const KeysOptions& options) {
    std::vector<std::string> rules = options.target.settings().waived;
    for (const RuleInfo& rule : rule_table()) {
        if (rule.waivable && options.target.waived.empty()) rules.emplace_back(rule.name);
    }
    Totals totals;
    for (const std::string& rule : rules) reduce_failures(rule, options, totals);
    int pairs = 0;
    int shared = 0;
    for (const auto& [key, count] : totals.rules_by_key) {
        pairs += count;
        shared += count > 1 ? 1 : 0;
    }
    fmt::print("{} rules have {:.2f} keys each, and {} keys are shared; a reduction takes {:.1f} CPU ms\n",
               rules.size(), pairs / static_cast<double>(rules.size()), shared,
               1000 * totals.seconds / totals.reductions);
    return cli::exit_ok;
}

cli::Flags flags_of(KeysOptions& options) {
    return options.sample.flags({
        options.target.waive_flag(),
        {"--failures", &options.failures, "How many failures of each rule to reduce (default 20)", {.value_name = "N"}},
        {"--out", &options.out, "Keep one reduced case for each key", {.value_name = "DIR"}},
    });
}

const cli::Command command =
    cli::make_command<KeysOptions>("keys", "The keys that each waived rule's failures reduce to", keys, flags_of);
const cli::Registration registration(command);

}  // namespace
}  // namespace loopsmith::bench
