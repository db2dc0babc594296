#include "transforms/scheduler.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>

#include "transforms/engine.h"
#include "transforms/fingerprint.h"
#include "transforms/lower/lower.h"
#include "transforms/steps/steps.h"
#include "transforms/verify.h"

namespace loopsmith::engine {
namespace {

// What a step may change.
enum class Reach : std::uint8_t { Plan, OwnUnit };

struct Implementation {
    std::string_view name;
    void (*apply)(Editor&);
    Reach reach = Reach::Plan;
};

constexpr auto implementations = std::to_array<Implementation>({
    {"split", steps::split, Reach::OwnUnit},
    {"fuse", steps::fuse, Reach::OwnUnit},
    {"reorder", steps::reorder, Reach::OwnUnit},
    {"reverse", steps::reverse, Reach::OwnUnit},
    {"partition", steps::partition, Reach::OwnUnit},
    {"merge", steps::merge},
    {"unroll", steps::unroll, Reach::OwnUnit},
    {"vectorize", steps::vectorize, Reach::OwnUnit},
    {"parallel", steps::parallel, Reach::OwnUnit},
    {"trim_guards", steps::trim_guards, Reach::OwnUnit},
    {"compute_at", steps::compute_at},
    {"reverse_compute_at", steps::reverse_compute_at},
    {"store_at", steps::store_at},
    {"compute_inline", steps::compute_inline},
    {"reverse_compute_inline", steps::reverse_compute_inline},
    {"cache_read", steps::cache_read},
    {"cache_write", steps::cache_write},
    {"rfactor", steps::rfactor},
    {"decompose_reduction", steps::decompose_reduction, Reach::OwnUnit},
    {"decompose_padding", steps::decompose_padding, Reach::OwnUnit},
    {"transform_layout", steps::transform_layout},
    {"pad_einsum", steps::pad_einsum},
    {"pad", steps::pad, Reach::OwnUnit},
    {"pack", steps::pack},
});

}  // namespace

// A waived rule is meant to break the nest, and the checked machine to see that.
Scheduler::Scheduler(const Program& program, const Waivers& waivers, std::vector<std::string>* notes)
    : verifies_(waivers.empty()), judge_(waivers, program.sizes), outline_(program), plan_(program) {
    judge_.notes = notes;
    for (Group& group : groups_of(plan_, judge_)) parts_.push_back(resolved(plan_, std::move(group)));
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
    judge_.spend(plan_.units.size() / 16);
    try {
        const Implementation& implementation = *find_named(implementations, step.name());
        const bool changed = implementation.reach == Reach::OwnUnit ? edit_unit(step, implementation.apply)
                                                                    : edit_plan(step, implementation.apply);
        if (changed) ++steps_changed_;
    } catch (Refused& refused) {
        judge_.checks.resize(earlier_checks);
        return Refusal{position, std::string(refused.rule.name()), std::move(refused.message)};
    }
    outline_.apply(step);
    return std::nullopt;
}

Scheduler::Part Scheduler::resolved(const Plan& plan, Group group) {
    auto code = std::make_shared<const Resolved>(resolve(plan, group, judge_));
    if (verifies_) verify(code->storage, code->nest, *plan.program, judge_.sizes);
    const std::uint64_t hash = fingerprint(code->nest);
    return {std::move(group), std::move(code), hash};
}

bool Scheduler::edit_unit(const Step& step, void (*apply)(Editor&)) {
    Editor editor{plan_, judge_, step, StagePath(plan_, step.stage)};
    Unit& unit = editor.own.unit();
    Part& part = *std::ranges::find_if(parts_, [&](const Part& each) {
        return std::ranges::find(each.group.members, plan_.position(unit), &Group::Member::position) !=
               each.group.members.end();
    });
    Branch before = unit.top;
    absl::Cleanup undo = [&] { unit.top = std::move(before); };
    apply(editor);
    Part next = resolved(plan_, part.group);
    std::move(undo).Cancel();
    return std::exchange(part, std::move(next)).fingerprint != part.fingerprint;
}

bool Scheduler::edit_plan(const Step& step, void (*apply)(Editor&)) {
    Plan plan = plan_;
    Editor editor{plan, judge_, step, StagePath(plan, step.stage)};
    apply(editor);

    // Groups are known by their last unit.
    std::vector<const Part*> old_parts(plan.next_id);
    std::uint64_t difference = 0;
    for (const Part& part : parts_) {
        old_parts[plan_.units[part.group.members.back().position].id] = &part;
        difference -= part.fingerprint;
    }
    std::vector<Part> parts;
    parts.reserve(parts_.size() + 1);
    for (Group& group : groups_of(plan, judge_)) {
        const Part* old = old_parts[plan.units[group.members.back().position].id];
        const bool is_kept = old != nullptr && is_same(old->group, plan_, group, plan);
        parts.push_back(is_kept ? Part{std::move(group), old->code, old->fingerprint}
                                : resolved(plan, std::move(group)));
        difference += parts.back().fingerprint;
    }
    const bool changed = difference != 0 || plan.layouts != plan_.layouts;
    plan_ = std::move(plan);
    parts_ = std::move(parts);
    return changed;
}

Kernel Scheduler::kernel() {
    std::vector<const Resolved*> code;
    for (const Part& part : parts_) code.push_back(part.code.get());
    return lower(code, plan_, judge_);
}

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
