#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "fuzz/campaign/blame.h"
#include "fuzz/campaign/keys/parts.h"
#include "ir/names.h"
#include "ir/steps/halide_steps.h"

// Halide's directives only take notes, and a few passes act on them together. So a key names the one or two
// mechanisms that a reduced case needs, and not the steps that happened to call for them.
namespace loopsmith::keys {
namespace {

using namespace std::string_view_literals;
using Names = std::vector<std::string_view>;

constexpr std::string_view over_computed = "over-computed";
constexpr std::string_view concurrent = "concurrent";

struct Mechanism {
    std::string_view name;
    Names implies;  // what it cannot work without, or does itself
};

// The most particular first. Steps that only shape loops or add stages have none.
const std::vector<Mechanism> mechanisms = {
    {"halide.ring_buffer", {"halide.hoist_storage", "store_at", "compute_at", "blend", over_computed}},
    {"halide.fold_storage", {"store_at", "compute_at"}},
    {"halide.memoize", {}},
    {"halide.async", {}},
    {"registers", {"store_at", "compute_at"}},
    {"halide.hoist_storage", {"compute_at"}},
    {"merge", {}},
    {"store_at", {"compute_at"}},
    {"halide.atomic", {concurrent}},
    {"rfactor", {}},
    {"halide.clone_in", {}},
    {"predicate_loads", {"blend", over_computed, concurrent}},
    {"predicate_stores", {over_computed}},
    {"blend", {over_computed}},
    {over_computed, {}},
    {"halide.specialize", {}},
    {"halide.prefetch", {}},
    {"halide.bound_storage", {}},
    {"halide.align_storage", {}},
    {"compute_at", {}},
    {concurrent, {}},
};

bool is_tail(std::string_view mechanism) {
    return mechanism.starts_with("predicate_") || mechanism == "blend" || mechanism == over_computed;
}

std::string_view mechanism_of(std::string_view kind) {
    if (kind.ends_with("_blend")) return "blend";
    if (kind.starts_with("split:halide.predicate_")) return kind.substr(kind.find('.') + 1);
    if (kind == "vectorize" || kind == "parallel") return concurrent;
    if (kind == "compute_inline" || kind == "pad") return "compute_at";
    // Halide has no tail that refuses, so one that a reduction keeps is rounding up.
    if (kind == "split:exact" || rounds_up(kind)) return over_computed;
    if (kind == "halide.store_in:register") return "registers";
    return part_of(kind) == Part::OverComputes ? over_computed : plain_halide_step(step_name(kind));
}

// At most two. To a mechanism that is no tail, all tails are the same.
Names mechanisms_in(const Traits& traits, std::string_view pass) {
    Names used;
    std::ranges::transform(traits.steps, std::back_inserter(used), mechanism_of);
    if (traits.verdict == Verdict::Race) {
        // One check keeps storage inside parallel loops, however it was placed.
        std::ranges::replace(used, "halide.hoist_storage"sv, "store_at"sv);
    } else if (pass.ends_with("bounds inference") && is_silent(traits.verdict)) {
        // Until a window slides, outer storage is only larger.
        std::ranges::replace(used, "store_at"sv, "compute_at"sv);
    }
    Names found;
    for (const Mechanism& mechanism : mechanisms) {
        if (!has_item(used, mechanism.name)) continue;
        if (!found.empty()) {
            found.push_back(is_tail(mechanism.name) && !is_tail(found.front()) ? over_computed : mechanism.name);
            break;
        }
        found.push_back(mechanism.name);
        std::erase_if(used, [&](std::string_view name) { return has_item(mechanism.implies, name); });
    }
    return found;
}

// A tail goes wrong on any program, as does a check for races, and a step that only shapes loops on any that keeps an
// order.
std::string feature_for(const Names& found, const Traits& traits) {
    constexpr auto telling = std::to_array<std::string_view>(
        {"empty extent", "tuple", "data-dependent index", "converted index", "negative divisor", "cast of a cast",
         "divided index", "clamped index", "reversed index", "scaled index", "condition"});
    if (traits.verdict == Verdict::Race || std::ranges::any_of(found, is_tail)) return {};
    if (found.empty() && !traits.steps.empty() && has_tag(traits.features, "ordered")) return " [ordered]";
    // Storage is the same for each part of a tuple.
    Tags features = traits.features;
    if (has_item(found, "store_at")) std::erase(features, "tuple");
    const auto* feature = std::ranges::find_first_of(telling, features);
    return feature == telling.end() ? "" : fmt::format(" [{}]", *feature);
}

// A stray access raises a signal or hits a guard page, as the buffers happen to lie.
bool is_stray_access(const Traits& traits) {
    return traits.verdict == Verdict::OutOfBounds || traits.signature == "the kernel raised SIGSEGV";
}

std::string joined(const Names& found) {
    return found.empty() ? "any step" : fmt::format("{}", fmt::join(found, " with "));
}

// Halide links by name, and so notices a missing one only in code generation: as a symbol, or as an allocation.
bool is_unbound_name(std::string_view signature) {
    return signature.ends_with("(many causes)") &&
           (signature.starts_with("CodeGen_LLVM.cpp:") || signature.starts_with("Scope.h:"));
}

// Where the compiler dies of one depends on what its heap held.
bool is_stray_pointer(std::string_view signature) {
    return signature == "corrupt heap" || signature.starts_with("died of SIGSEGV in ");
}

Key loud_key(const Evidence& evidence, const Names& found) {
    const Traits& traits = evidence.traits;
    if (is_unbound_name(traits.signature)) return {"an unbound name: " + joined(found)};
    if (is_stray_pointer(traits.signature) && !found.empty())
        return {fmt::format("a stray pointer: {}", found.front())};
    if (symptom_names_defect(traits)) return general_key(evidence);
    return {
        fmt::format("{} {}: {}", verdict_class(traits), traits.signature, found.empty() ? "any step" : found.front())};
}

// It solves conditions, drops guards and moves loads, and each can go wrong by itself.
Key partitioning_key(const Evidence& evidence, const Names& found) {
    const auto& [traits, subject, pass] = evidence;
    if (has_item(found, "store_at")) return {in_pass("silent: outer storage", pass)};
    if (traits.verdict != Verdict::OutOfBounds) return {in_pass("silent", pass), true};
    // The conditions of vector code take a path of their own.
    if (has_tag(traits.steps, "vectorize")) return {in_pass("a vector overrun", pass)};
    return {in_pass("an overrun", pass), true};
}

Key silent_key(const Evidence& evidence, const Names& found) {
    const auto& [traits, subject, pass] = evidence;
    // Hoisted storage is shared only once it is flattened, so the pass would tell the two placements apart.
    if (traits.verdict == Verdict::Race && has_item(found, "store_at")) return {"a race: " + joined(found)};
    const std::string culprits = !found.empty()         ? joined(found)
                                 : traits.steps.empty() ? "no step"
                                                        : chief_step(traits.steps);
    // Without its tail a window has other faults, which must not take this one's place.
    if (pass == "sliding window" && has_item(found, over_computed)) return {in_pass("silent: " + culprits, pass), true};
    // A range that is too wide shows in the first of these passes on an input, and in the second on a temp.
    return {in_pass(fmt::format("silent: {}{}", culprits, feature_for(found, traits)),
                    pass.ends_with("bounds inference") ? "bounds inference" : pass)};
}

}  // namespace

Key halide_key(const Evidence& evidence) {
    // These passes know nothing of the schedule, so the steps that led to their input tell little.
    constexpr auto blind = std::to_array<std::string_view>({"destructuring tuple-valued realizations",
                                                            "simplifying correlated differences", "loop trimming",
                                                            "hoisting loop invariant if statements"});
    const auto& [traits, subject, pass] = evidence;
    const Names found = mechanisms_in(traits, pass);
    // A case that does not lift has no pass to blame.
    if ((pass == code_generator || pass.empty()) && is_stray_access(traits) && has_tag(traits.steps, "vectorize")) {
        return {in_pass("a stray vector access", code_generator), true};
    }
    if (!is_silent(traits.verdict)) return loud_key(evidence, found);
    if (has_item(blind, pass)) return {in_pass("silent", pass), true};
    if (pass.contains("simplif") || pass.contains("intrinsics")) {
        // They rewrite arithmetic, and a step only decides whether a wrong rule shows.
        constexpr auto arithmetic =
            std::to_array<std::string_view>({"cast of a cast", "converted index", "negative divisor"});
        const auto* feature = std::ranges::find_first_of(arithmetic, traits.features);
        if (feature != arithmetic.end()) return {in_pass(fmt::format("silent [{}]", *feature), pass)};
    }
    return pass == "partitioning loops" ? partitioning_key(evidence, found) : silent_key(evidence, found);
}

}  // namespace loopsmith::keys
