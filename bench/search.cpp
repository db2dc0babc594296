#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "bench/sample.h"
#include "bench/strategy.h"
#include "cli/target_options.h"
#include "fuzz/campaign/defect_key.h"
#include "fuzz/campaign/diagnose.h"
#include "transforms/rules.h"

// Ways of choosing cases, against each other. Only the time to draw and check a case counts.
namespace loopsmith::bench {
namespace {

struct SearchOptions {
    std::string target = "engine";
    std::vector<std::string> strategies;
    int seeds = 4;
    double seconds = 10;
};

// Counts the defects that a case shows and that no earlier one did.
using Judge = std::function<int(const Case&, const Outcome&)>;

// Each waivable rule is a defect. A rule that refused nothing in a case cannot change its result.
Judge by_waived_rules(std::size_t& defects) {
    auto unfound = std::make_shared<std::map<std::string, std::unique_ptr<Target>>>();
    for (const RuleInfo& rule : rule_table()) {
        const std::string name(rule.name);
        if (rule.waivable) (*unfound)[name] = open_target("engine", {.waived = {name}});
    }
    defects = unfound->size();
    return [unfound](const Case& subject, const Outcome& outcome) {
        return static_cast<int>(std::erase_if(*unfound, [&](const auto& entry) {
            const auto& [rule, engine] = entry;
            const bool matters =
                rule.starts_with("plant.") || std::ranges::count(outcome.refusals, rule, &Refusal::rule) > 0;
            return matters && !is_finding(outcome.verdict) && is_finding(engine->check_one(subject).verdict);
        }));
    };
}

// A compiler's defects are told apart by the key of their fewest steps, which is rough but costs no reduction.
Judge by_keys(Target& target) {
    return [&target, keys = std::set<std::string>()](const Case& subject, const Outcome& outcome) mutable {
        if (!is_finding(outcome.verdict) || outcome.verdict == Verdict::Hang) return 0;
        Failure failure{subject, outcome};
        if (!symptom_names_defect(traits_of(subject, outcome))) {
            failure = Examiner(target, {}, [] { return false; }).isolate(failure);
        }
        const Traits traits{outcome.verdict, outcome.signature, step_kinds(failure.subject.steps)};
        return keys.insert(defect_key({traits, failure.subject}, target.info().family).text).second ? 1 : 0;
    };
}

// When each defect was found.
std::vector<double> search_once(Target& target, Strategy strategy, double limit) {
    std::size_t defects = SIZE_MAX;
    const Judge judge = target.info().family == "engine" ? by_waived_rules(defects) : by_keys(target);
    std::vector<double> times;
    for (double seconds = 0; seconds < limit && times.size() < defects;) {
        Case subject;
        Outcome outcome;
        seconds += cpu_seconds_of([&] {
            subject = strategy.draw();
            outcome = target.check_one(subject);
            strategy.learn(subject, outcome);
        });
        const int found = judge(subject, outcome);
        times.insert(times.end(), static_cast<std::size_t>(found), seconds);
        if (found > 0) strategy.learn_of_finding(subject);
    }
    return times;
}

int search(const SearchOptions& options) {
    const std::unique_ptr<Target> target = open_target(options.target, {.mode = Mode::Lift});
    fmt::print("{:10} {:>7}  {:>22}  {}\n", "strategy", "defects", "geometric mean CPU ms", "defects by seed");
    for (const std::string& name : options.strategies.empty() ? strategy_names() : options.strategies) {
        std::vector<std::size_t> counts;
        double found = 0;
        double logarithms = 0;
        for (int seed = 0; seed < options.seeds; ++seed) {
            const std::vector<double> times =
                search_once(*target, Strategy(name, seed, target->info().capabilities), options.seconds);
            counts.push_back(times.size());
            found += static_cast<double>(times.size());
            for (const double time : times) logarithms += std::log(1000 * time);
        }
        fmt::print("{:10} {:7.1f}  {:22.1f}  {}\n", name, found / options.seeds, std::exp(logarithms / found),
                   fmt::join(counts, " "));
        std::fflush(stdout);
    }
    return cli::exit_ok;
}

cli::Flags flags_of(SearchOptions& options) {
    return {
        {"--target", &options.target, "The engine with each rule waived in turn (the default), or a compiler"},
        {"--strategy",
         &options.strategies,
         "Which to try (default: all)",
         {.commas = true, .choices = strategy_names()}},
        {"--seeds", &options.seeds, "How many searches with each (default 4)"},
        {"--seconds", &options.seconds, "The CPU time of one search (default 10)"},
    };
}

const cli::Command command =
    cli::make_command<SearchOptions>("search", "Distinct defects by the way of choosing cases", search, flags_of);
const cli::Registration registration(command);

}  // namespace
}  // namespace loopsmith::bench
