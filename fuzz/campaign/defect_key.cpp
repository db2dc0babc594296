#include "fuzz/campaign/defect_key.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ir/names.h"

namespace loopsmith {
namespace {

// What a kind of step does in a failing case, the most innocent first.
enum class Part : std::uint8_t {
    Shapes,        // the loops in which another step goes wrong
    Overlaps,      // iterations in time
    OverComputes,  // points past the end, or twice
    Rewrites,      // stages or storage
};

struct Suspicion {
    std::string_view kind;
    Part part;
};

// In the order in which they are suspected, the least first. A compiler's other steps come after all of these.
constexpr auto suspicions = std::to_array<Suspicion>({
    {"split", Part::Shapes},
    {"split:halide.predicate", Part::Shapes},
    {"tvm.split", Part::Shapes},
    {"split:exact", Part::Shapes},
    {"tvm.add_unit_loop", Part::Shapes},
    {"fuse", Part::Shapes},
    {"reorder", Part::Shapes},
    {"unroll", Part::Shapes},
    {"reverse", Part::Shapes},
    {"partition", Part::Shapes},
    {"halide.partition:auto", Part::Shapes},
    {"halide.partition:never", Part::Shapes},
    {"halide.serial", Part::Shapes},
    {"halide.rename", Part::Shapes},
    {"halide.async", Part::Overlaps},
    {"parallel", Part::Overlaps},
    {"vectorize", Part::Overlaps},
    {"halide.bound", Part::OverComputes},
    {"halide.bound_extent", Part::OverComputes},
    {"halide.align_bounds", Part::OverComputes},
    {"halide.align_extent", Part::OverComputes},
    {"split:halide.auto", Part::OverComputes},
    {"split:round_up", Part::OverComputes},
    {"split:shift_inwards", Part::OverComputes},
    {"split:halide.round_up_and_blend", Part::OverComputes},
    {"split:halide.shift_inwards_and_blend", Part::OverComputes},
    {"split:halide.predicate_stores", Part::OverComputes},
    {"split:halide.predicate_loads", Part::OverComputes},
    {"cache_read", Part::Rewrites},
    {"cache_write", Part::Rewrites},
    {"transform_layout", Part::Rewrites},
    {"compute_inline", Part::Rewrites},
    {"reverse_compute_inline", Part::Rewrites},
    {"pad_einsum", Part::Rewrites},
    {"pack", Part::Rewrites},
    {"pad", Part::Rewrites},
    {"decompose_reduction", Part::Rewrites},
    {"decompose_padding", Part::Rewrites},
    {"trim_guards", Part::Rewrites},
    {"rfactor", Part::Rewrites},
    {"compute_at", Part::Rewrites},
    {"reverse_compute_at", Part::Rewrites},
    {"merge", Part::Rewrites},
    {"store_at", Part::Rewrites},
    {"halide.hoist_storage", Part::Rewrites},
});

// Features that seldom survive a reduction unless the defect needs them, the most telling first.
constexpr auto telling_features = std::to_array<std::string_view>(
    {"empty extent", "data-dependent index", "divided index", "clamped index", "reversed index", "scaled index",
     "run-time size", "several outputs", "ordered", "condition"});

const Suspicion* suspicion_of(std::string_view kind) { return std::ranges::find(suspicions, kind, &Suspicion::kind); }

Part part_of(std::string_view kind) {
    const Suspicion* found = suspicion_of(kind);
    return found == suspicions.end() ? Part::Rewrites : found->part;
}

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

// Each of TVM's primitives rewrites the IR at once and by itself, so the one after which a case goes wrong is at
// fault. The steps before it only leave the guards and shared loops that it overlooks, and any of them will do.
std::string tvm_culprit(const std::vector<Step>& steps, std::string_view pass) {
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

// As the checkpoints of MLIR do: see culprit_name.
bool names_its_input(std::string_view pass) { return pass.contains(", on ") || pass.contains(", given "); }

}  // namespace

bool symptom_names_defect(const Traits& traits) {
    const std::string& text = traits.signature;
    if (traits.verdict != Verdict::Crash || text.contains("generated code")) return false;
    if (text.contains(" deep in ") || text.ends_with("(many causes)")) return false;
    // A source line, or functions from the stack: see signature_of and reply_for_death.
    const auto before_line_number = [](char left, char right) { return left == ':' && right >= '0' && right <= '9'; };
    return std::ranges::adjacent_find(text, before_line_number) != text.end() ||
           (text.starts_with("died of") && text.contains(" in ")) || text.starts_with("a check fails in ");
}

bool pass_names_defect(std::string_view pass) {
    // These passes of Halide's know nothing of the schedule, so the steps that led to their input tell nothing.
    constexpr auto blind =
        std::to_array<std::string_view>({"destructuring tuple-valued realizations", "partitioning loops",
                                         "loop trimming", "hoisting loop invariant if statements"});
    return names_its_input(pass) || has_item(blind, pass);
}

std::string defect_key(const Traits& traits, const std::vector<Step>& steps, std::string_view pass,
                       std::string_view compiler) {
    if (symptom_names_defect(traits) && !names_its_input(pass)) return "crash: " + traits.signature;
    const bool is_tvm = compiler == "tvm";
    // The signature names the primitive whose result TVM's verifier rejects.
    if (is_tvm && traits.verdict == Verdict::InvalidIr) return "invalid-ir: " + traits.signature;
    // Which of the earlier passes can be checked depends on the case, so only the last of a range counts.
    constexpr std::string_view range = " to ";
    if (pass.contains(range)) pass.remove_prefix(pass.rfind(range) + range.size());
    if (pass.contains(", given ")) return std::string(pass);
    // IR that is broken crashes the verifier about as often as it fails it, and each time in another place.
    if (names_its_input(pass) && traits.verdict == Verdict::Crash) return fmt::format("invalid-ir in {}", pass);
    std::string key(is_silent(traits.verdict) ? "silent" : to_string(traits.verdict));
    if (pass_names_defect(pass)) return fmt::format("{} in {}", key, pass);
    if (!is_silent(traits.verdict)) key += " " + traits.signature;
    key += ": " + (is_tvm ? tvm_culprit(steps, pass) : culprits(traits, steps, !pass.empty()));
    // A message and a step are enough for one defect. Only a silent one needs the program to tell it from others.
    const auto* feature = std::ranges::find_first_of(telling_features, traits.features);
    const bool program_tells = is_silent(traits.verdict) && (!is_tvm || steps.size() < 2);
    // A primitive that is wrong by itself can be so in two ways: in the shapes that it infers, or in its values.
    if (is_tvm && steps.size() == 1 && traits.verdict == Verdict::OutOfBounds) key += ", overrun";
    if (program_tells && feature != telling_features.end()) key += fmt::format(" [{}]", *feature);
    return pass.empty() ? key : fmt::format("{} in {}", key, pass);
}

bool keeps_culprit(const std::vector<Step>& steps, const std::vector<Step>& fewer, std::string_view compiler) {
    return compiler != "tvm" || steps.empty() || (!fewer.empty() && steps.back().name() == fewer.back().name());
}

std::string narrow_key(const std::string& key, const Traits& traits) {
    return fmt::format("{}; {}", key, fmt::join(traits.steps, " + "));
}

std::string chief_step(const Tags& steps) {
    return steps.empty() ? std::string() : *std::ranges::max_element(steps, {}, suspicion_of);
}

Traits telling_part(const Traits& traits) {
    Traits part{.steps = traits.steps, .features = traits.features};
    const std::string chief = chief_step(traits.steps);
    std::erase_if(part.steps, [&](const std::string& kind) { return kind != chief && part_of(kind) == Part::Shapes; });
    std::erase_if(part.features, [](const std::string& feature) { return !has_item(telling_features, feature); });
    return part;
}

}  // namespace loopsmith
