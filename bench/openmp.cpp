#include <fmt/format.h>

#include <algorithm>

#include "bench/sample.h"
#include "ir/error.h"
#include "oracles/openmp/openmp_target.h"

namespace loopsmith::bench {
namespace {

struct OpenMpOptions {
    Sample sample{.count = largest_openmp_batch};
};

// Checks the cases, each at its campaign level, with at most this many to a compiler call.
Tally check_in_batches(const std::vector<Case>& cases, std::size_t batch_size) {
    Tally tally;
    tally.cpu_seconds = cpu_seconds_of([&] {
        for (std::size_t first = 0; first < cases.size(); first += batch_size) {
            for (const Optimization level : {Optimization::None, Optimization::Full}) {
                std::vector<const Case*> batch;
                for (std::size_t i = first; i < std::min(first + batch_size, cases.size()); ++i) {
                    if (campaign_level(cases[i]) == level) batch.push_back(&cases[i]);
                }
                const std::vector<Outcome> outcomes = check_with_openmp(batch, level);
                for (std::size_t i = 0; i < batch.size(); ++i) tally.add(*batch[i], outcomes[i]);
            }
        }
    });
    return tally;
}

int openmp(const OpenMpOptions& options) {
    if (options.sample.count == 0) throw UserError("--count must be at least 1");
    std::vector<Case> cases;
    while (cases.size() < options.sample.count)
        cases.push_back(options.sample.draw(cases.size(), engine_capabilities()));
    const Tally batched = check_in_batches(cases, largest_openmp_batch);
    const Tally single = check_in_batches(cases, 1);
    batched.print("batched");
    single.print("one compiler call per case");
    fmt::print("batching is {:.1f} times as fast, with {:.2f}% of the cases at -O2 in both\n",
               batched.rate() / single.rate(),
               percent(std::ranges::count(cases, Optimization::Full, campaign_level), batched.cases));
    return cli::exit_ok;
}

const cli::Command command =
    cli::make_command<OpenMpOptions>("openmp", "Batches against one compiler call per case, on the same cases", openmp,
                                     [](OpenMpOptions& options) { return options.sample.flags(); });
const cli::Registration registration(command);

}  // namespace
}  // namespace loopsmith::bench
