#include <fmt/format.h>

#include <algorithm>

#include "fuzz/campaign/keys/parts.h"

namespace loopsmith::keys {
namespace {

// Each of TVM's primitives rewrites the IR at once and by itself, so the one after which a case goes wrong is at
// fault. The steps before it only leave the guards and shared loops that it overlooks, and any of them will do.
std::string culprit(const std::vector<Step>& steps, std::string_view pass) {
    if (steps.empty()) return "no step";
    // All primitives invert and bound an index map by the same code.
    for (const Step& step : steps) {
        const std::string kind = step_kind(step);
        if (kind.ends_with(":reverse") || kind.ends_with(":rotate")) return "index map" + kind.substr(kind.find(':'));
    }
    // Only the passes that place and shrink buffers trust the regions that a primitive wrote.
    if (!pass.empty() && !pass.contains("BufferAllocation")) return "any step";
    const auto rewrites = [](const Step& step) { return part_of(step_kind(step)) == Part::Rewrites; };
    const auto last = std::ranges::find_if(steps.rbegin(), steps.rend(), rewrites);
    std::string_view name = (pass.empty() || last == steps.rend() ? steps.back() : *last).name();
    if (name.starts_with("tvm.") && find_step(name.substr(4)) != nullptr) name.remove_prefix(4);
    return fmt::format("{}{}", name, steps.size() > 1 && pass.empty() ? ", after other steps" : "");
}

}  // namespace

Key tvm_key(const Evidence& evidence) {
    const auto& [traits, subject, pass] = evidence;
    const std::vector<Step>& steps = subject.steps;
    if (symptom_names_defect(traits)) return general_key(evidence);
    // The signature names the primitive whose result TVM's verifier rejects.
    if (traits.verdict == Verdict::InvalidIr) return {"invalid-ir: " + traits.signature};
    if (!is_silent(traits.verdict)) {
        return {in_pass(fmt::format("{} {}: {}", verdict_class(traits), traits.signature, culprit(steps, pass)), pass)};
    }
    std::string key = "silent: " + culprit(steps, pass);
    // A primitive that is wrong by itself can be so in two ways: in the shapes that it infers, or in its values.
    if (steps.size() == 1 && traits.verdict == Verdict::OutOfBounds) key += ", overrun";
    if (steps.size() < 2) key += telling_feature(traits);
    return {in_pass(key, pass)};
}

}  // namespace loopsmith::keys
