#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "cli/command.h"
#include "ir/function_ref.h"
#include "oracles/target.h"

// What the benchmarks share: generated cases, and counts of what became of them.
namespace loopsmith::bench {

// The first cases of a seed.
struct Sample {
    std::uint64_t seed = 0;
    std::uint64_t count = 0;

    // `others`, then --seed and --count.
    cli::Flags flags(cli::Flags others = {});
    [[nodiscard]] Case draw(std::uint64_t index, const Capabilities& capabilities) const;
};

struct Tally {
    std::int64_t cases = 0;
    std::int64_t stages = 0;
    std::int64_t steps_tried = 0;
    std::int64_t steps_applied = 0;
    std::int64_t statements = 0;
    std::int64_t ran = 0;  // lifted, natively or both
    std::int64_t lifted = 0;
    std::array<std::int64_t, verdict_count> verdicts{};
    double cpu_seconds = 0;

    void add(const Case& subject, const Outcome& outcome);
    [[nodiscard]] double rate() const { return static_cast<double>(cases) / cpu_seconds; }
    // The rate, how hard the cases were, and their verdicts.
    void print(const std::string& title) const;
};

// The CPU time that `work` takes, in this process and its descendants.
double cpu_seconds_of(FunctionRef<void()> work);

using Observer = FunctionRef<void(std::uint64_t index, const Case&, const Outcome&)>;

// Generates and checks the sample as a campaign would, in batches. The time covers both.
Tally check_sample(Target& target, const Sample& sample, Observer observe = [](auto, auto&, auto&) {});

double percent(std::int64_t part, std::int64_t whole);

}  // namespace loopsmith::bench
