#include "bench/sample.h"

#include <fmt/format.h>

#include <algorithm>

#include "fuzz/campaign/case_seed.h"
#include "fuzz/generator.h"
#include "ir/error.h"
#include "oracles/worker/process.h"

namespace loopsmith::bench {

cli::Flags Sample::flags(cli::Flags others) {
    others.push_back({"--seed", &seed, "The generator's seed (default 0)", {.value_name = "S"}});
    others.push_back({"--count", &count, fmt::format("How many cases (default {})", count), {.value_name = "N"}});
    return others;
}

Case Sample::draw(std::uint64_t index, const Capabilities& capabilities) const {
    Random random = random_for_case(seed, index);
    return generate_case(random, capabilities);
}

void Tally::add(const Case& subject, const Outcome& outcome) {
    ++cases;
    stages += std::ssize(subject.program.stages);
    steps_tried += std::ssize(subject.steps);
    steps_applied += outcome.steps_applied;
    statements += outcome.statements_executed;
    ran += outcome.lifted || outcome.native;
    lifted += outcome.lifted;
    ++verdicts[static_cast<std::size_t>(outcome.verdict)];
}

void Tally::print(const std::string& title) const {
    const auto mean = [&](std::int64_t total) { return static_cast<double>(total) / static_cast<double>(cases); };
    fmt::print("{}: {:.1f} cases per CPU second ({} in {:.2f} s)\n", title, rate(), cases, cpu_seconds);
    fmt::print("  a case has {:.1f} stages and {:.1f} steps, of which {:.1f} apply", mean(stages), mean(steps_tried),
               mean(steps_applied));
    if (statements > 0) fmt::print(", and executes {:.0f} stores", mean(statements));
    std::vector<std::string> counts;
    for (std::size_t verdict = 0; verdict < verdicts.size(); ++verdict) {
        if (verdicts[verdict] == 0) continue;
        counts.push_back(fmt::format("{} {}", verdicts[verdict], to_string(static_cast<Verdict>(verdict))));
    }
    fmt::print("\n  {}\n", fmt::join(counts, ", "));
}

double cpu_seconds_of(FunctionRef<void()> work) {
    const double before = total_cpu_seconds();
    work();
    return total_cpu_seconds() - before;
}

Tally check_sample(Target& target, const Sample& sample, Observer observe) {
    if (sample.count == 0) throw UserError("--count must be at least 1");
    Tally tally;
    tally.cpu_seconds = cpu_seconds_of([&] {
        std::vector<Case> batch;
        for (std::uint64_t first = 0; first < sample.count; first += batch.size()) {
            batch.clear();
            while (batch.size() < std::min<std::uint64_t>(target.batch_size(), sample.count - first)) {
                batch.push_back(sample.draw(first + batch.size(), target.info().capabilities));
            }
            const std::vector<Outcome> outcomes = target.check(batch);
            for (std::size_t i = 0; i < batch.size(); ++i) {
                tally.add(batch[i], outcomes[i]);
                observe(first + i, batch[i], outcomes[i]);
            }
        }
    });
    return tally;
}

double percent(std::int64_t part, std::int64_t whole) {
    return 100.0 * static_cast<double>(part) / static_cast<double>(std::max<std::int64_t>(whole, 1));
}

}  // namespace loopsmith::bench
