#include "fuzz/campaign/neighbours.h"

#include <algorithm>

#include "fuzz/campaign/defect_key.h"
#include "fuzz/edit/edit.h"

namespace loopsmith {
namespace {

constexpr int restart_percent = 20;
constexpr int mutation_attempts = 12;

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

Neighbours::Neighbours(const Case& reduced, const Capabilities& capabilities) : capabilities_(capabilities) {
    const Traits whole = traits_of(reduced);
    const auto add = [&](const Edits& edits) {
        for (const Edit& edit : edits) {
            if (std::optional<Case> start = edited(reduced, edit)) add_start(*std::move(start), whole);
        }
    };
    add(drop_steps(reduced, 1));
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
    if (telling_part(allowed) == telling_part(whole) || allowed.weight() >= whole.weight()) return;
    // Constant data hides a misplaced element.
    allowed.features = all_tags(allowed.features, {"iterator as a value"});
    if (std::ranges::count(untried_, start) > 0 || validity_of(start.program) != Validity::Exact) return;
    auto branch = std::ranges::find(branches_, allowed, &Branch::allowed);
    if (branch == branches_.end()) {
        branch = branches_.insert(branch, {allowed, only_these(allowed.steps, capabilities_), {}, start});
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
        branch.latest = std::move(mutant);
        return;
    }
}

std::optional<Case> Neighbours::next() {
    if (branches_.empty()) return std::nullopt;
    if (!untried_.empty()) {
        Case start = std::move(untried_.back());
        untried_.pop_back();
        return start;
    }
    Branch& branch = branches_[turn_++ % branches_.size()];
    wander(branch);
    return branch.latest;
}

}  // namespace loopsmith
