#include <fmt/format.h>

#include <algorithm>

#include "fuzz/campaign/keys/parts.h"

namespace loopsmith::keys {
namespace {

// One name for steps that are the same to the compiler.
std::string_view family_of(std::string_view kind, bool pass_is_blamed) {
    if (kind == "tvm.split" || kind == "split:halide.predicate") return "split";
    if (step_name(kind) == "halide.compute_with") return "merge";
    return pass_is_blamed && kind == "reverse_compute_at" ? "compute_at" : kind;
}

// The chief step, the one after which the case goes wrong if that is another, and what the rest bring about.
std::string culprits(const Traits& traits, const std::vector<Step>& steps, bool pass_is_blamed) {
    if (steps.empty()) return "no step";
    const std::string chief = chief_step(traits.steps);
    std::string text(family_of(chief, pass_is_blamed));
    if (const std::string last = step_kind(steps.back());
        !pass_is_blamed && last != chief && part_of(last) == Part::Rewrites) {
        text += fmt::format(", then {}", family_of(last, false));
    }
    const auto beside_chief = [&](Part part) {
        return part_of(chief) != part && std::ranges::count(traits.steps, part, part_of) > 0;
    };
    if (beside_chief(Part::OverComputes)) text += ", over-computed";
    if (beside_chief(Part::Overlaps)) text += ", concurrent";
    return text;
}

}  // namespace

Key general_key(const Evidence& evidence) {
    const auto& [traits, subject, pass] = evidence;
    if (symptom_names_defect(traits)) return {"crash: " + traits.signature, true};
    const std::string culprit = culprits(traits, subject.steps, !pass.empty());
    // A message and a step are enough for one defect. Only a silent one needs the program to tell it from others.
    if (is_silent(traits.verdict))
        return {in_pass(fmt::format("silent: {}{}", culprit, telling_feature(traits)), pass)};
    return {in_pass(fmt::format("{} {}: {}", verdict_class(traits), traits.signature, culprit), pass)};
}

}  // namespace loopsmith::keys
