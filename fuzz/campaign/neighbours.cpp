#include "fuzz/campaign/neighbours.h"

#include <algorithm>

#include "fuzz/campaign/defect_key.h"
#include "fuzz/edit/surgery.h"
#include "fuzz/params.h"

namespace loopsmith {
namespace {

constexpr int restart_percent = 20;
constexpr int mutation_attempts = 12;
// A slow target never gets this far.
constexpr std::size_t turns_before_fresh_cases = 200;
constexpr int fresh_attempts = 30;

// No reduction makes an extent larger, so none of its edits does without an empty one.
void fill_empty_extents(Case& subject) {
    resize(subject.program, 0, 2);
    for (Size& size : subject.program.sizes) {
        std::ranges::replace(size.values, 0, 1);
        if (size.bound == 0) size.bound = 1;
    }
}

// Constant data hides a misplaced element.
void vary_constant_temps(Program& program) {
    for (Stage& stage : program.stages) {
        if (stage.kind != StageKind::Map || program.find_tensor(stage.name)->role != Role::Temp) continue;
        Expr& value = stage.values.front();
        if (value->op != Op::Const) continue;
        for (const Expr& iterator : stage.index) value = binary(Op::Add, value, cast(value->type.scalar, iterator));
    }
}

bool same_aim(const Step& left, const Step& right) {
    using enum ParamKind;
    const auto aim = [](const Step& step) {
        return names_in(step, {Loop, Loops, LoopArgs, OtherLoop, Stage, Level, Tensor});
    };
    return left.spec == right.spec && left.stage == right.stage && aim(left) == aim(right);
}

Steering only_these(const Tags& kinds, const Capabilities& capabilities) {
    Steering steering;
    for (const std::string& name : capabilities.steps) steering.step_percent[name] = 0;
    for (const std::string& tail : capabilities.tails) steering.step_percent["split:" + tail] = 0;
    for (const std::string& kind : kinds) {
        steering.step_percent.erase(std::string(step_name(kind)));
        steering.step_percent.erase(steering_name(kind));
    }
    return steering;
}

}  // namespace

Neighbours::Neighbours(const Case& reduced, const Capabilities& capabilities, bool all_tell)
    : capabilities_(capabilities), all_tell_(all_tell) {
    const Traits whole = traits_of(reduced);
    const auto add = [&](const Edits& edits) {
        for (const Edit& edit : edits) {
            if (std::optional<Case> start = edited(reduced, edit)) add_start(*std::move(start), whole);
        }
    };
    add(drop_steps(reduced, 1));
    add({{fill_empty_extents}});
    for (const auto pass :
         {bypass_steps, absorb_steps, plainer_steps, drop_stages, drop_options, simplify_sizes, simplify_stages,
          simplify_expressions, drop_dimensions, simplify_types, simplify_arguments}) {
        add(pass(reduced));
    }
    std::ranges::reverse(untried_);
}

void Neighbours::add_start(Case start, const Traits& whole) {
    if (start.steps.empty() && !whole.steps.empty()) return;
    Traits allowed = traits_of(start);
    if (allowed.steps != whole.steps) allowed.features = all_tags(allowed.features, whole.features);
    if ((!all_tell_ && telling_part(allowed) == telling_part(whole)) || allowed.weight() >= whole.weight()) return;
    vary_constant_temps(start.program);
    allowed.features = all_tags(allowed.features, {"iterator as a value"});
    if (std::ranges::count(untried_, start) > 0 || validity_of(start.program) != Validity::Exact) return;
    auto branch = std::ranges::find(branches_, allowed, &Branch::allowed);
    if (branch == branches_.end()) {
        branch = branches_.insert(branch, {allowed, only_these(allowed.steps, capabilities_), {}, start});
        // A mark, a tail or an empty extent can expose a step's fault in a program that could not show it otherwise.
        const bool fills = has_tag(whole.features, "empty extent") && !has_tag(allowed.features, "empty extent");
        branch->keeps_chief = has_tag(allowed.steps, chief_step(whole.steps));
        branch->takes_fresh_cases = branch->keeps_chief && (fills || allowed.steps != whole.steps);
    }
    branch->starts.push_back(start);
    untried_.push_back(std::move(start));
}

void Neighbours::wander(Branch& branch) {
    if (random_.percent(restart_percent)) branch.latest = random_.pick(branch.starts);
    for (int attempt = 0; attempt < mutation_attempts; ++attempt) {
        Case mutant = mutate_case(branch.latest, random_, capabilities_, branch.steering);
        const Traits traits = traits_of(mutant);
        if (traits.steps.empty() != branch.allowed.steps.empty() || !traits.within(branch.allowed)) continue;
        // The chief step is cleared only by a fault in the others as they stand, not in any use of their kinds.
        if (!branch.keeps_chief && !std::ranges::equal(mutant.steps, branch.latest.steps, same_aim)) continue;
        branch.latest = std::move(mutant);
        return;
    }
}

std::optional<Case> Neighbours::fresh_case(const Branch& branch) {
    const Traits allowed = telling_part(branch.allowed);
    for (int attempt = 0; attempt < fresh_attempts; ++attempt) {
        Case fresh = generate_case(random_, capabilities_, branch.steering);
        const Traits traits = telling_part(traits_of(fresh));
        if (traits.steps == allowed.steps && traits.within(allowed)) return fresh;
    }
    return std::nullopt;
}

std::optional<Case> Neighbours::next() {
    if (branches_.empty()) return std::nullopt;
    if (!untried_.empty()) {
        Case start = std::move(untried_.back());
        untried_.pop_back();
        return start;
    }
    Branch& branch = branches_[turn_++ % branches_.size()];
    if (branch.takes_fresh_cases && turn_ > turns_before_fresh_cases && random_.percent(70)) {
        if (std::optional<Case> fresh = fresh_case(branch)) return fresh;
    }
    wander(branch);
    return branch.latest;
}

}  // namespace loopsmith
