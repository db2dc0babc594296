#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <set>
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

bool any_bends(const std::vector<Step>& steps, std::string_view map) {
    return std::ranges::any_of(steps, [&](const Step& step) { return bends(step, map); });
}

bool divides_indices(const Step& step) {
    const bool has_tiles = find_named(step.spec->params, "tiles") != nullptr && step.has("tiles");
    return has_tiles || bends(step, "rotate") || bends(step, "fuse");
}

// In the program, or by a layout.
bool has_divided_index(const Evidence& evidence) {
    return has_tag(evidence.traits.features, "divided index") ||
           std::ranges::any_of(evidence.subject.steps, divides_indices);
}

bool shares_a_loop(const Step& step) {
    constexpr auto sharing = std::to_array<std::string_view>(
        {"compute_at", "reverse_compute_at", "merge", "read_at", "decompose_reduction", "decompose_padding"});
    return has_item(sharing, primitive_of(step));
}

bool has_guard(std::string_view ir) { return ir.contains("T.where("); }

// A fold, an update, and a reduction whose init has a block of its own all come to this.
bool has_second_writer(std::string_view ir) {
    constexpr std::string_view mark = "T.writes(";
    std::set<std::string_view> written;
    while (ir.contains(mark)) {
        ir.remove_prefix(ir.find(mark) + mark.size());
        const std::string_view buffer = ir.substr(0, ir.find_first_of("[)"));
        if (!buffer.empty() && !written.insert(buffer).second) return true;
    }
    return false;
}

// A kernel that traps is as wrong as one that gives a wrong value.
bool is_wrong_kernel(const Traits& traits) {
    return is_silent(traits.verdict) || traits.signature == "division by zero" ||
           traits.signature.starts_with("the kernel raised");
}

// The last step that does more than shape or mark loops, or else the last.
std::string_view last_rewrite(const std::vector<Step>& steps) {
    const auto rewrites = [](const Step& step) {
        constexpr auto marks = std::to_array<std::string_view>({"software_pipeline", "bind", "annotate"});
        return part_of(step_kind(step)) == Part::Rewrites && !has_item(marks, primitive_of(step));
    };
    const auto last = std::ranges::find_if(steps.rbegin(), steps.rend(), rewrites);
    return primitive_of(last == steps.rend() ? steps.back() : *last);
}

// What the last step was given. A final key needs no search for a plainer case, which could only be another defect.
Key circumstance(const Evidence& evidence, std::string_view ir_before) {
    const Traits& traits = evidence.traits;
    const auto earlier = std::span(evidence.subject.steps).first(evidence.subject.steps.size() - 1);
    // It checks no dependence at all, so neither the program nor the earlier steps tell anything.
    if (evidence.subject.steps.back().name() == "merge") return {"", true};
    if (has_guard(ir_before)) return {", under a guard", true};
    if (has_second_writer(ir_before)) return {", with a second writer"};
    if (std::ranges::any_of(earlier, shares_a_loop)) return {", in a shared loop", true};
    if (traits.verdict == Verdict::Race) return {", in a parallel loop"};
    if (has_tag(traits.features, "data-dependent index")) return {telling_feature(traits)};
    if (ir_before.contains("if_then_else(") || has_tag(traits.features, "condition")) return {" [condition]"};
    if (std::ranges::any_of(earlier, divides_indices)) return {" [divided index]"};
    if (const std::string feature = telling_feature(traits); !feature.empty()) return {feature};
    // A primitive that is wrong by itself can be so in two ways: in the shapes that it infers, or in its values.
    return {traits.verdict == Verdict::OutOfBounds ? ", overrun" : ""};
}

// The code that several primitives share, if the last step goes wrong there.
std::optional<Key> shared_code_key(const Evidence& evidence, std::string_view ir_before) {
    const Traits& traits = evidence.traits;
    const std::string_view last = primitive_of(evidence.subject.steps.back());
    const bool overruns = traits.verdict == Verdict::OutOfBounds || traits.signature.contains("SIGSEGV");
    // These copy a region that they neither clamp nor guard, whatever it was that made it too large.
    if (overruns || has_guard(ir_before)) {
        if (last == "cache_read" || last == "cache_write") return Key{"cache_read, overrun", true};
        if (last == "read_at") return Key{"read_at, overrun", true};
    }
    if (last == "blockize_blocks" && overruns && has_guard(ir_before)) return Key{"blockize, under a guard", true};
    // Both placements invert the moved block's indices, and miss what lies between the results.
    const bool inverts = has_divided_index(evidence) || has_tag(traits.features, "scaled index");
    if (last.ends_with("compute_at") && inverts && !overruns) return Key{"compute_at, inverting an index"};
    return std::nullopt;
}

bool casts(const Traits& traits) {
    return has_tag(traits.features, "converted index") || has_tag(traits.features, "cast of a cast");
}

// The defects of its arithmetic, which every pass and most primitives use, and so show wherever they are first met.
std::optional<Key> arithmetic_key(const Evidence& evidence) {
    const auto& [traits, subject, pass] = evidence;
    const bool overflows = traits.signature.contains("overflows");
    if (overflows && (casts(traits) || has_tag(traits.features, "narrow type"))) return Key{"folding a cast"};
    if (traits.signature.contains("divided by zero") && !has_tag(traits.features, "empty extent")) {
        return Key{"a stride of zero"};
    }
    // These two give a buffer its size. One that is wrong fails a check, or leaves a kernel that overruns.
    const bool sizes = pass == "CompactBufferAllocation" || pass == "FlattenBuffer";
    const bool overruns = traits.verdict == Verdict::OutOfBounds && has_tag(traits.features, "run-time size");
    if (sizes && (overflows || overruns)) return Key{"the size of a buffer"};
    if (!is_wrong_kernel(traits)) return std::nullopt;

    if (casts(traits) && pass != "VectorizeLoop" && pass != code_generator) return Key{"silent: bounding a cast"};
    // The passes on buffers, the layouts, `split` and `fuse` all simplify indices as maps of iterators.
    const bool maps = sizes || pass.contains("BufferAllocation") || (pass.empty() && !subject.steps.empty());
    const bool is_negative = has_tag(traits.features, "negative divisor") || has_tag(traits.features, "reversed index");
    if (maps && is_negative && has_divided_index(evidence)) return Key{"silent: a negative division", true};
    return std::nullopt;
}

// A step that leaves right code, but a wrong account of it, which any later step may then trust.
std::optional<std::string> misleading_step(const Evidence& evidence) {
    const std::span<const Step> steps = evidence.subject.steps;
    for (const Step& step : steps.first(steps.size() - 1)) {
        const bool moves_reads =
            step.name() == "decompose_reduction" && has_tag(evidence.traits.features, "start value");
        if (moves_reads || step.name() == "partition" || step.name() == "tvm.cache_index") {
            return fmt::format("any step after {}", primitive_of(step));
        }
    }
    return std::nullopt;
}

// Only these passes trust the regions that a primitive wrote, or depend on what stands in a loop.
bool trusts_steps(std::string_view pass) {
    return pass.contains("BufferAllocation") || pass == "InjectSoftwarePipeline";
}

std::string pass_key(const Evidence& evidence) {
    const auto& [traits, subject, pass] = evidence;
    if (pass == "InjectSoftwarePipeline" && traits.verdict == Verdict::Race) return "a parallel loop";
    if (trusts_steps(pass) && !subject.steps.empty()) return std::string(last_rewrite(subject.steps));
    if (casts(traits)) return "a cast";
    if (pass != "FlattenBuffer" && !pass.contains("Simplify")) return "any step";
    // A setting that survived the reduction turns on rules of its own.
    if (has_tag(traits.features, "tvm.passes=simplify_more")) return "simplify_more";
    return has_divided_index(evidence) ? "any step [divided index]" : "any step" + telling_feature(traits);
}

Key wrong_kernel_key(const Evidence& evidence, std::string_view ir_before) {
    const auto& [traits, subject, pass] = evidence;
    const auto misled = subject.steps.empty() ? std::nullopt : misleading_step(evidence);
    if (misled && trusts_steps(pass)) return {*misled};
    if (!pass.empty()) return {in_pass(pass_key(evidence), pass)};
    if (subject.steps.empty()) return {"no step" + telling_feature(traits)};
    if (any_bends(subject.steps, "rotate") && !has_guard(ir_before)) return {"index map:rotate"};
    if (auto shared = shared_code_key(evidence, ir_before)) return *std::move(shared);
    if (misled) return {*misled};
    Key key = circumstance(evidence, ir_before);
    key.text.insert(0, primitive_of(subject.steps.back()));
    return key;
}

// For a check that many defects end in, a stack that overflows, or a hang.
Key late_key(const Evidence& evidence, std::string_view ir_after) {
    const auto& [traits, subject, pass] = evidence;
    // A variable that the scheduled IR still defines is lost when a pass bounds a region, whichever step made that.
    const bool loses_variable =
        traits.signature.contains("variable is not defined") && !ir_after.contains("variable that is not defined");
    // A recursion takes so long that its case keeps innocent steps.
    const bool is_anywhere = subject.steps.empty() || loses_variable || traits.signature.contains(" deep in ");
    return {fmt::format("{} {}: {}", verdict_class(traits), traits.signature,
                        is_anywhere ? "any step" : last_rewrite(subject.steps))};
}

}  // namespace

Key tvm_key(const Evidence& reduced, const Blame* blame) {
    const Traits& traits = reduced.traits;
    // The steps after the blamed one only decide how the fault shows.
    const Case blamed = blame == nullptr || !is_wrong_kernel(traits)
                            ? reduced.subject
                            : with_first_steps(reduced.subject, static_cast<std::size_t>(blame->step_number));
    const Evidence evidence{traits, blamed, reduced.pass};
    const Blame unknown;
    const Blame& shown = blame == nullptr ? unknown : *blame;
    // All primitives invert and bound an index map by the same code.
    if (any_bends(blamed.steps, "reverse") && (is_wrong_kernel(traits) || traits.signature.contains("index_map.cc"))) {
        return {"silent: index map:reverse"};
    }
    if (auto arithmetic = arithmetic_key(evidence)) return *std::move(arithmetic);
    if (symptom_names_defect(traits)) return general_key(evidence);
    // The signature names the primitive whose result TVM's verifier rejects.
    if (traits.verdict == Verdict::InvalidIr) return {"invalid-ir: " + traits.signature};
    if (is_wrong_kernel(traits)) {
        Key key = wrong_kernel_key(evidence, shown.before);
        key.text.insert(0, "silent: ");
        return key;
    }
    return late_key(evidence, shown.after);
}

}  // namespace loopsmith::keys
