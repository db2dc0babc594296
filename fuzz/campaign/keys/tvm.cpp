#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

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

bool shares_a_loop(const Step& step) {
    constexpr auto sharing = std::to_array<std::string_view>({"compute_at", "reverse_compute_at", "merge", "read_at",
                                                              "decompose_reduction", "decompose_padding", "partition"});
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

Key silent_key(const Evidence& evidence, std::string_view ir_before) {
    const auto& [traits, subject, pass] = evidence;
    const std::vector<Step>& steps = subject.steps;
    // All primitives invert and bound an index map by the same code.
    if (std::ranges::any_of(steps, [](const Step& step) { return bends(step, "reverse"); }))
        return {"index map:reverse"};
    if (stumbles_on_reversed_dividend(evidence)) return {"a reversed dividend", true};
    if (steps.empty()) return {in_pass("no step" + telling_feature(traits), pass)};
    if (pass.empty()) {
        if (bends(steps.back(), "rotate")) return {"index map:rotate"};
        Key key = circumstance(evidence, ir_before);
        key.text.insert(0, primitive_of(steps.back()));
        return key;
    }
    // Only these passes trust the regions that a primitive wrote, or depend on what stands in a loop.
    if (!pass.contains("BufferAllocation") && pass != "InjectSoftwarePipeline") {
        return {in_pass(
            "any step" + (pass.contains("Simplify") || pass == "FlattenBuffer" ? telling_feature(traits) : ""), pass)};
    }
    return {in_pass(std::string(last_rewrite(steps)), pass)};
}

// What a check that many defects end in is blamed on.
std::string_view late_culprit(const Evidence& evidence) {
    const auto& [traits, subject, pass] = evidence;
    // Whichever primitive or pass first bounds an index meets its stride of zero, and likewise a size with no bound.
    const bool is_anywhere =
        (traits.signature.contains("divided by zero") && !has_tag(traits.features, "empty extent")) ||
        (traits.signature.contains("overflows") && !pass.empty());
    return subject.steps.empty() || is_anywhere ? "any step" : last_rewrite(subject.steps);
}

}  // namespace

Key tvm_key(const Evidence& evidence, std::string_view ir_before) {
    const auto& [traits, subject, pass] = evidence;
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
