#include "transforms/scheduler.h"

#include "ir/error.h"
#include "transforms/engine.h"
#include "transforms/fingerprint.h"
#include "transforms/lower/lower.h"
#include "transforms/resolve/resolve.h"
#include "transforms/steps/steps.h"
#include "transforms/verify.h"

namespace loopsmith::engine {
namespace {

struct Implementation {
    std::string_view name;
    void (*apply)(Editor&);
};

constexpr auto implementations = std::to_array<Implementation>({
    {"split", steps::split},
    {"fuse", steps::fuse},
    {"reorder", steps::reorder},
    {"reverse", steps::reverse},
    {"partition", steps::partition},
    {"merge", steps::merge},
    {"unroll", steps::unroll},
    {"vectorize", steps::vectorize},
    {"parallel", steps::parallel},
    {"trim_guards", steps::trim_guards},
    {"compute_at", steps::compute_at},
    {"reverse_compute_at", steps::reverse_compute_at},
    {"store_at", steps::store_at},
    {"compute_inline", steps::compute_inline},
    {"reverse_compute_inline", steps::reverse_compute_inline},
    {"cache_read", steps::cache_read},
    {"cache_write", steps::cache_write},
    {"rfactor", steps::rfactor},
    {"decompose_reduction", steps::decompose_reduction},
    {"decompose_padding", steps::decompose_padding},
    {"transform_layout", steps::transform_layout},
    {"pad_einsum", steps::pad_einsum},
    {"pad", steps::pad},
    {"pack", steps::pack},
});

}  // namespace

// A waived rule is meant to break the nest, and the checked machine to see that.
Scheduler::Scheduler(const Program& program, const Waivers& waivers, std::vector<std::string>* notes)
    : verifies_(waivers.empty()), judge_(waivers, program.sizes), outline_(program), plan_(program) {
    judge_.notes = notes;
    nest_ = resolve(plan_, judge_);
    fingerprint_ = fingerprint(nest_, plan_);
}

std::optional<Refusal> Scheduler::apply(const Step& step, int position) {
    if (const std::string_view owner = owner_of(step); !owner.empty()) {
        return Refusal{position, std::string(rule_no_form), fmt::format("only {} has this step or argument", owner)};
    }
    if (std::optional<Refusal> missing = outline_.missing_name(step)) {
        missing->step = position;
        return missing;
    }
    const std::size_t earlier_checks = judge_.checks.size();
    judge_.step = position;
    try {
        try_step(step);
    } catch (Refused& refused) {
        judge_.checks.resize(earlier_checks);
        return Refusal{position, std::string(refused.rule.name()), std::move(refused.message)};
    }
    outline_.apply(step);
    return std::nullopt;
}

void Scheduler::try_step(const Step& step) {
    Plan plan = plan_;
    Editor editor{plan, judge_, step, StagePath(plan, step.stage)};
    find_named(implementations, step.name())->apply(editor);
    Nest nest = resolve(plan, judge_);
    if (verifies_) verify(nest, *plan.program, judge_.sizes);

    plan_ = std::move(plan);
    nest_ = std::move(nest);
    const std::uint64_t now = fingerprint(nest_, plan_);
    if (std::exchange(fingerprint_, now) != now) ++steps_changed_;
}

Kernel Scheduler::kernel() { return lower(nest_, plan_, judge_); }

}  // namespace loopsmith::engine

namespace loopsmith {

Scheduled schedule(const Case& subject, const Waivers& waivers) {
    engine::Scheduler scheduler(subject.program, waivers);
    Scheduled result;
    for (int position = 0; position < std::ssize(subject.steps); ++position) {
        if (auto refusal = scheduler.apply(subject.steps[position], position))
            result.refusals.push_back(std::move(*refusal));
    }
    result.kernel = scheduler.kernel();
    result.steps_changed = scheduler.steps_changed();
    return result;
}

}  // namespace loopsmith
