#include "oracles/engine/trial.h"

#include <utility>

#include "ir/error.h"
#include "ir/print.h"
#include "oracles/compare.h"
#include "oracles/openmp/reproducer.h"
#include "oracles/worker/signature.h"

namespace loopsmith {

const Capabilities& engine_capabilities() {
    static const Capabilities capabilities = [] {
        const auto types = tensor_types();
        Capabilities made{.tails = {"guard", "exact", "round_up", "shift_inwards"},
                          .types = {types.begin(), types.end()},
                          .size_factors = true,
                          .updates = true,
                          .tuples = true};
        for (const StepSpec& spec : step_table()) {
            if (!spec.name.contains('.')) made.steps.emplace_back(spec.name);
        }
        return made;
    }();
    return capabilities;
}

Outcome engine_failure(const std::string& message, const Case& subject) {
    return {.verdict = Verdict::Crash, .detail = message, .signature = signature_of(message, subject)};
}

EngineTrial::EngineTrial(const Case& subject, const Waivers& waivers) {
    try {
        runs = runs_of(subject.program);
        expected = evaluate(subject.program, runs);
        try {
            scheduled = schedule(subject, waivers);
        } catch (const InternalError& error) {
            settled = engine_failure(error.what(), subject);
        }
    } catch (const LimitReached& limit) {
        settled = Outcome{.verdict = Verdict::Inconclusive, .detail = limit.what()};
    }
}

Outcome EngineTrial::complete(Outcome outcome) {
    outcome.steps_applied = scheduled.steps_changed;
    add_refusals(outcome, std::move(scheduled.refusals));
    return outcome;
}

Outcome judge_on_machine(const Case& subject, EngineTrial& trial) {
    if (trial.settled) return *trial.settled;
    try {
        return trial.complete(judge_kernel(subject.program, trial.scheduled.kernel, trial.runs, trial.expected));
    } catch (const InternalError& error) {
        return trial.complete(engine_failure(error.what(), subject));
    }
}

EngineBasedTarget::EngineBasedTarget(TargetInfo info, const TargetSettings& settings)
    : info_(std::move(info)), waivers_(settings.waived) {}

std::vector<Checkpoint> EngineBasedTarget::trace(const Case& subject) {
    EngineTrial trial(subject, waivers_);
    if (trial.settled) return {};
    return {{"schedule", to_string(trial.scheduled.kernel.body), judge_on_machine(subject, trial).verdict}};
}

std::optional<std::string> EngineBasedTarget::reproducer(const Case& subject) {
    const EngineTrial trial(subject, waivers_);
    if (trial.settled) return std::nullopt;
    return c_reproducer(subject, trial.scheduled.kernel, trial.runs, trial.expected);
}

}  // namespace loopsmith
