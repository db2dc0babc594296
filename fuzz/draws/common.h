#pragma once

#include <span>

#include "fuzz/draws/draws.h"

// The draws for the steps that all targets share, and the questions that they ask of an outline.
namespace loopsmith {

// When in a schedule a step is most likely to be accepted.
enum class Phase : std::uint8_t { Early, Middle, Late, Any };

struct CommonDraw {
    std::string_view name;
    Phase phase;
    StepDraw draw;
};

std::span<const CommonDraw> loop_draws();
std::span<const CommonDraw> stage_draws();
std::span<const CommonDraw> padding_draws();
// Null for a compiler's own step.
const CommonDraw* find_common_draw(std::string_view name);

std::optional<Step> draw_by_kinds(Draw& draw, const StepSpec& spec);
// Makes one argument of the step meaningless: a factor of 0, a list that is too long, a name used twice.
void malform(Step& step, Random& random);

// 0 to below `count`, in an order other than that, if there is one.
std::vector<std::int64_t> draw_permutation(Random& random, std::size_t count);
// A factor that divides the extent.
std::int64_t draw_divisor(Random& random, std::int64_t extent);
// A number that is neutral in some reduction.
Number draw_pad_value(Random& random);

inline bool is_spatial(const OutlineLoop& loop) { return loop.kind == IteratorKind::Spatial; }
inline std::size_t depth_of(const OutlineStage& stage, const OutlineLoop& loop) {
    return static_cast<std::size_t>(&loop - stage.loops.data());
}
// Whether an earlier step placed something at this loop.
bool is_anchor(const Draw& draw, const OutlineStage& stage, const OutlineLoop& loop);
// Whether the stage has had this step.
bool has_had(const Draw& draw, const OutlineStage& stage, std::string_view step);
bool writes_output(const Outline& outline, const OutlineStage& stage);
// No update or separate init writes its tensors too.
bool is_only_writer(const Outline& outline, const OutlineStage& stage);
std::ptrdiff_t ordered_loops(const OutlineStage& stage);
// The number of loops outside the first that is not spatial.
std::size_t spatial_depth(const OutlineStage& stage);

}  // namespace loopsmith
