#include "oracles/openmp/openmp_target.h"

#include <fmt/format.h>

#include <deque>

#include "ir/error.h"
#include "ir/print.h"
#include "oracles/engine/trial.h"
#include "oracles/openmp/batch.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace loopsmith {
namespace {

// Optimising a case costs as much as checking dozens without.
constexpr std::uint64_t one_optimized_in = 90;
constexpr std::string_view only_optimized = ", only at -O2";

class OpenMpTarget : public EngineBasedTarget {
public:
    explicit OpenMpTarget(const TargetSettings& settings)
        : EngineBasedTarget({"openmp", "openmp", c_compiler_version(), std::string(c_compiler), engine_capabilities()},
                            settings) {}

    [[nodiscard]] std::size_t batch_size() const override { return batch_size_; }

    std::vector<Outcome> check(std::span<const Case> cases) override {
        if (cases.size() >= batch_size_) batch_size_ = std::min(2 * batch_size_, largest_openmp_batch);
        // A case that was saved or shrunk has another hash than the one that was found, so it runs at both levels.
        const auto runs_at = [&](const Case& subject, Optimization level) {
            return cases.size() == 1 || !subject.expected_verdicts.empty() || campaign_level(subject) == level;
        };
        std::vector<std::optional<Outcome>> found(cases.size());
        for (const Optimization level : {Optimization::None, Optimization::Full}) {
            std::vector<const Case*> chosen;
            for (const Case& subject : cases) {
                if (runs_at(subject, level)) chosen.push_back(&subject);
            }
            std::vector<Outcome> outcomes = check_with_openmp(chosen, level, waivers());
            for (std::size_t i = 0; i < chosen.size(); ++i) {
                std::optional<Outcome>& kept = found[static_cast<std::size_t>(chosen[i] - cases.data())];
                if (level == Optimization::Full && is_finding(outcomes[i].verdict)) {
                    // It is the optimiser's doing only if the plain code is right.
                    if (!kept) kept = check_at(*chosen[i], Optimization::None);
                    if (!is_finding(kept->verdict)) kept = marked(std::move(outcomes[i]));
                } else if (!kept) {
                    kept = std::move(outcomes[i]);
                }
            }
        }
        std::vector<Outcome> outcomes;
        for (std::optional<Outcome>& outcome : found) outcomes.push_back(*std::move(outcome));
        return outcomes;
    }

    Outcome probe(const Case& subject, const Outcome& original) override {
        return original.signature.ends_with(only_optimized) ? check_one(subject)
                                                            : check_at(subject, Optimization::None);
    }

private:
    static Outcome marked(Outcome outcome) {
        outcome.detail += only_optimized;
        outcome.signature += only_optimized;
        return outcome;
    }

    [[nodiscard]] Outcome check_at(const Case& subject, Optimization level) const {
        const Case* only = &subject;
        return std::move(check_with_openmp({&only, 1}, level, waivers()).front());
    }

    // It grows, so that a short campaign has results early.
    std::size_t batch_size_ = largest_openmp_batch / 16;
};

}  // namespace

Optimization campaign_level(const Case& subject) {
    std::string text;
    for (const Stage& stage : subject.program.stages) text += fmt::to_string(stage.body()->hash);
    for (const Step& step : subject.steps) text += to_string(step);
    return XXH3_64bits(text.data(), text.size()) % one_optimized_in == 0 ? Optimization::Full : Optimization::None;
}

std::vector<Outcome> check_with_openmp(std::span<const Case* const> cases, Optimization level, const Waivers& waivers) {
    std::deque<EngineTrial> trials;
    std::deque<NativeJob> jobs;
    std::vector<const NativeJob*> batch;
    for (const Case* subject : cases) {
        EngineTrial& trial = trials.emplace_back(*subject, waivers);
        if (trial.settled) continue;
        try {
            batch.push_back(&jobs.emplace_back(fmt::format("case{}", jobs.size()), *subject, trial.scheduled.kernel));
        } catch (const InternalError& error) {
            trial.settled = engine_failure(error.what(), *subject);
        }
        // Only the refusals are needed from here on.
        trial.runs.clear();
        trial.expected.clear();
        trial.scheduled.kernel = {};
    }
    std::vector<Outcome> ran = run_batch(batch, level);
    std::vector<Outcome> outcomes;
    auto next = ran.begin();
    for (EngineTrial& trial : trials) {
        outcomes.push_back(trial.settled ? *trial.settled : trial.complete(std::move(*next++)));
    }
    return outcomes;
}

std::unique_ptr<Target> open_openmp(const TargetSettings& settings) { return std::make_unique<OpenMpTarget>(settings); }

}  // namespace loopsmith
