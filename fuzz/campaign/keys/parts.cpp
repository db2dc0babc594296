#include "fuzz/campaign/keys/parts.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ir/names.h"

namespace loopsmith {
namespace {

using keys::Part;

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
    {"halide.rfactor", Part::Rewrites},
    {"halide.compute_at_outermost", Part::Rewrites},
    {"compute_at", Part::Rewrites},
    {"reverse_compute_at", Part::Rewrites},
    {"merge", Part::Rewrites},
    {"halide.store_at_outermost", Part::Rewrites},
    {"store_at", Part::Rewrites},
    {"halide.hoist_storage", Part::Rewrites},
});

// Features that seldom survive a reduction unless the defect needs them, the most telling first.
constexpr auto telling_features = std::to_array<std::string_view>(
    {"empty extent", "data-dependent index", "converted index", "negative divisor", "cast of a cast", "divided index",
     "clamped index", "reversed index", "scaled index", "run-time size", "several outputs", "ordered", "condition"});

const Suspicion* suspicion_of(std::string_view kind) { return std::ranges::find(suspicions, kind, &Suspicion::kind); }

}  // namespace

Part keys::part_of(std::string_view kind) {
    const Suspicion* found = suspicion_of(kind);
    return found == suspicions.end() ? Part::Rewrites : found->part;
}

std::string keys::verdict_class(const Traits& traits) {
    return std::string(is_silent(traits.verdict) ? "silent" : to_string(traits.verdict));
}

std::string keys::telling_feature(const Traits& traits) {
    const auto* feature = std::ranges::find_first_of(telling_features, traits.features);
    return feature == telling_features.end() ? "" : fmt::format(" [{}]", *feature);
}

std::string keys::in_pass(std::string key, std::string_view pass) {
    return pass.empty() ? std::move(key) : fmt::format("{} in {}", key, pass);
}

std::string chief_step(const Tags& steps) {
    return steps.empty() ? std::string() : *std::ranges::max_element(steps, {}, suspicion_of);
}

Traits telling_part(const Traits& traits) {
    Traits part{.steps = traits.steps, .features = traits.features};
    const std::string chief = chief_step(traits.steps);
    std::erase_if(part.steps,
                  [&](const std::string& kind) { return kind != chief && keys::part_of(kind) == Part::Shapes; });
    std::erase_if(part.features, [](const std::string& feature) { return !has_item(telling_features, feature); });
    return part;
}

}  // namespace loopsmith
