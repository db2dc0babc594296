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

using Names = std::vector<std::string_view>;

constexpr std::string_view over_computed = "over-computed";
constexpr std::string_view concurrent = "concurrent";

struct Mechanism {
    std::string_view name;
    Names implies;  // what it cannot work without, or does itself
};

// The most particular first. Steps that only shape loops or add stages have none.
const std::vector<Mechanism> mechanisms = {
    {"halide.ring_buffer", {"halide.hoist_storage", "store_at", "compute_at", "blend"}},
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
    if (kind == "compute_inline") return "compute_at";
    if (kind == "halide.store_in:register") return "registers";
    return part_of(kind) == Part::OverComputes ? over_computed : plain_halide_step(step_name(kind));
}

// At most two. To a mechanism that is no tail, all tails are the same.
Names mechanisms_in(const Traits& traits) {
    Names used;
    std::ranges::transform(traits.steps, std::back_inserter(used), mechanism_of);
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

// A tail goes wrong on any program, and a step that only shapes loops on any that keeps an order.
std::string feature_for(const Names& found, const Traits& traits) {
    constexpr auto telling =
        std::to_array<std::string_view>({"empty extent", "tuple", "data-dependent index", "divided index",
                                         "clamped index", "reversed index", "scaled index", "condition"});
    if (std::ranges::any_of(found, is_tail)) return {};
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

}  // namespace

Key halide_key(const Evidence& evidence) {
    // These passes know nothing of the schedule, so the steps that led to their input tell little.
    constexpr auto blind =
        std::to_array<std::string_view>({"destructuring tuple-valued realizations", "partitioning loops",
                                         "loop trimming", "hoisting loop invariant if statements"});
    const auto& [traits, subject, pass] = evidence;
    if (symptom_names_defect(traits)) return general_key(evidence);
    const Names found = mechanisms_in(traits);
    if (has_item(blind, pass)) {
        if (pass != "partitioning loops") return {in_pass(verdict_class(traits), pass), true};
        // It solves conditions, drops guards and moves loads, and each can go wrong by itself.
        if (has_item(found, "store_at")) return {in_pass("silent: outer storage", pass)};
        return {in_pass(traits.verdict == Verdict::OutOfBounds ? "an overrun" : verdict_class(traits), pass), true};
    }
    if (pass == code_generator && is_stray_access(traits) && has_tag(traits.steps, "vectorize")) {
        return {in_pass("a stray vector access", pass), true};
    }
    if (!is_silent(traits.verdict)) {
        return {fmt::format("{} {}: {}", verdict_class(traits), traits.signature,
                            found.empty() ? "any step" : found.front())};
    }
    const std::string culprits = !found.empty()         ? fmt::format("{}", fmt::join(found, " with "))
                                 : traits.steps.empty() ? "no step"
                                                        : chief_step(traits.steps);
    // Without its tail a window has other faults, which must not take this one's place.
    if (pass == "sliding window" && has_item(found, over_computed)) return {in_pass("silent: " + culprits, pass), true};
    // A range that is too wide shows in the first of these passes on an input, and in the second on a temp.
    return {in_pass(fmt::format("silent: {}{}", culprits, feature_for(found, traits)),
                    pass.ends_with("bounds inference") ? "bounds inference" : pass)};
}

}  // namespace loopsmith::keys
