#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "fuzz/campaign/blame.h"
#include "fuzz/campaign/keys/parts.h"
#include "ir/names.h"

// Each of TVM's primitives rewrites the IR at once and by itself, so the one after which a case goes wrong is at
// fault. The steps before it only leave what it overlooks, such as a guard, and any steps that leave that will do.
namespace loopsmith::keys {
namespace {

// One name for the primitives that share their code.
std::string_view primitive_of(const Step& step) {
    std::string_view name = step.name();
    if (name.starts_with("tvm.")) name.remove_prefix(4);
    if (name == "write_at") return "read_at";
    return name == "reindex_cache_write" ? "reindex_cache_read" : name;
}

bool bends(const Step& step, std::string_view map) { return step_kind(step).ends_with(fmt::format(":{}", map)); }

bool divides_indices(const Step& step) {
    const bool has_tiles = find_named(step.spec->params, "tiles") != nullptr && step.has("tiles");
    return has_tiles || bends(step, "rotate");
}

bool pads(const Step& step) { return step.name().ends_with("transform_layout") && step.has("value"); }

bool shares_a_loop(const Step& step) {
    constexpr auto sharing = std::to_array<std::string_view>(
        {"compute_at", "reverse_compute_at", "merge", "read_at", "decompose_reduction", "decompose_padding"});
    return has_item(sharing, primitive_of(step));
}

// The last step that does more than shape or mark loops, or else the last.
std::string_view last_rewrite(const std::vector<Step>& steps) {
    const auto rewrites = [](const Step& step) {
        return part_of(step_kind(step)) == Part::Rewrites && step.name() != "tvm.software_pipeline";
    };
    const auto last = std::ranges::find_if(steps.rbegin(), steps.rend(), rewrites);
    return primitive_of(last == steps.rend() ? steps.back() : *last);
}

// What the last step was given. The first two need no search for a plainer case, which could only be another defect.
Key circumstance(const Evidence& evidence, std::string_view ir_before) {
    const Traits& traits = evidence.traits;
    const auto earlier = std::span(evidence.subject.steps).first(evidence.subject.steps.size() - 1);
    if (ir_before.contains("T.where(")) return {", under a guard", true};
    if (std::ranges::any_of(earlier, shares_a_loop)) return {", in a shared loop", true};
    // It checks no dependence at all, so the program tells nothing.
    if (evidence.subject.steps.back().name() == "merge") return {"", true};
    if (traits.verdict == Verdict::Race) return {", in a parallel loop"};
    if (has_tag(traits.features, "data-dependent index")) return {telling_feature(traits)};
    if (ir_before.contains("if_then_else(") || has_tag(traits.features, "condition")) return {" [condition]"};
    if (std::ranges::any_of(earlier, divides_indices)) return {" [divided index]"};
    if (const std::string feature = telling_feature(traits); !feature.empty()) return {feature};
    // A primitive that is wrong by itself can be so in two ways: in the shapes that it infers, or in its values.
    return {traits.verdict == Verdict::OutOfBounds ? ", overrun" : ""};
}

// Layouts and the passes on buffers all simplify indices as maps of iterators.
bool stumbles_on_reversed_dividend(const Evidence& evidence) {
    const auto& [traits, subject, pass] = evidence;
    const bool simplifies =
        pass == "FlattenBuffer" || pass == "CompactBufferAllocation" ||
        (pass.empty() && !subject.steps.empty() && subject.steps.back().name().ends_with("_layout"));
    const bool divides =
        has_tag(traits.features, "divided index") || std::ranges::any_of(subject.steps, divides_indices);
    return simplifies && divides && has_tag(traits.features, "reversed index");
}

// A step that leaves right code, but a wrong account of it, which any later step may then trust.
std::optional<std::string> misleading_step(std::span<const Step> steps) {
    for (const Step& step : steps.first(steps.empty() ? 0 : steps.size() - 1)) {
        if (step.name() == "partition" || step.name() == "tvm.cache_index") {
            return fmt::format("any step after {}", primitive_of(step));
        }
    }
    return std::nullopt;
}

std::string pass_key(const Evidence& evidence) {
    const auto& [traits, subject, pass] = evidence;
    if (pass == "InjectSoftwarePipeline" && traits.verdict == Verdict::Race) return "a parallel loop";
    // Only these passes trust the regions that a primitive wrote, or depend on what stands in a loop.
    const bool trusts_steps = pass.contains("BufferAllocation") || pass == "InjectSoftwarePipeline";
    if (trusts_steps && !subject.steps.empty()) return std::string(last_rewrite(subject.steps));
    if (pass != "FlattenBuffer" && !pass.contains("Simplify")) return "any step";
    if (has_tag(traits.features, "run-time size")) return "any step [run-time size]";
    return std::ranges::any_of(subject.steps, divides_indices) ? "any step [divided index]"
                                                               : "any step" + telling_feature(traits);
}

Key silent_key(const Evidence& evidence, std::string_view ir_before) {
    const auto& [traits, subject, pass] = evidence;
    const std::vector<Step>& steps = subject.steps;
    const auto any_bends = [&](std::string_view map) {
        return std::ranges::any_of(steps, [&](const Step& step) { return bends(step, map); });
    };
    // All primitives invert and bound an index map by the same code.
    if (any_bends("reverse")) return {"index map:reverse"};
    if (stumbles_on_reversed_dividend(evidence)) return {"a reversed dividend", true};
    if (!pass.empty()) return {in_pass(pass_key(evidence), pass)};
    if (steps.empty()) return {"no step" + telling_feature(traits)};
    // These copy a region that they do not clamp to the buffer, whatever it was that made it too large.
    if (traits.verdict == Verdict::OutOfBounds) {
        const std::string_view last = primitive_of(steps.back());
        if (last == "cache_read" || last == "cache_write") return {"cache_read, overrun", true};
        if (last == "read_at") return {"read_at, overrun", true};
    }
    if (auto misled = misleading_step(steps)) return {*std::move(misled)};
    if (any_bends("rotate") && !ir_before.contains("T.where(")) return {"index map:rotate"};
    Key key = circumstance(evidence, ir_before);
    key.text.insert(0, primitive_of(steps.back()));
    return key;
}

// What a check that many defects end in is blamed on.
std::string_view late_culprit(const Evidence& evidence) {
    const Traits& traits = evidence.traits;
    const std::vector<Step>& steps = evidence.subject.steps;
    // The loops that a padded layout rebuilds stay in the schedule's tables, where any later step may miss them.
    if (traits.signature.contains("look-up") && std::ranges::any_of(steps, pads)) return "transform_layout";
    // Whichever primitive or pass first bounds an index meets its stride of zero, a size with no bound, or a
    // remainder from which it cannot take the variable.
    const bool is_anywhere =
        (traits.signature.contains("divided by zero") && !has_tag(traits.features, "empty extent")) ||
        (traits.signature.contains("overflows") && has_tag(traits.features, "run-time size") &&
         (steps.empty() || steps.back().name() != "tvm.cache_index")) ||
        (traits.signature.contains("variable is not defined") && std::ranges::any_of(steps, divides_indices) &&
         std::ranges::none_of(steps, pads));
    return steps.empty() || is_anywhere ? "any step" : last_rewrite(steps);
}

}  // namespace

Key tvm_key(const Evidence& reduced, const Blame* blame) {
    const Traits& traits = reduced.traits;
    // The steps after the blamed one only decide how the fault shows.
    const Case blamed = blame == nullptr || !is_silent(traits.verdict)
                            ? reduced.subject
                            : with_first_steps(reduced.subject, static_cast<std::size_t>(blame->step_number));
    const Evidence evidence{traits, blamed, reduced.pass};
    const std::string_view ir_before = blame == nullptr ? std::string_view() : blame->before;
    if (symptom_names_defect(traits)) return general_key(evidence);
    // The signature names the primitive whose result TVM's verifier rejects.
    if (traits.verdict == Verdict::InvalidIr) return {"invalid-ir: " + traits.signature};
    if (is_silent(traits.verdict)) {
        Key key = silent_key(evidence, ir_before);
        key.text.insert(0, "silent: ");
        return key;
    }
    return {fmt::format("{} {}: {}", verdict_class(traits), traits.signature, late_culprit(evidence))};
}

}  // namespace loopsmith::keys
