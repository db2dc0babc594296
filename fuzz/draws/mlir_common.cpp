#include "fuzz/draws/mlir_common.h"

#include <algorithm>

#include "fuzz/draws/common.h"

namespace loopsmith::mlir_draw {
namespace {

const Words padding_steps = {"pad", "pad_einsum", "mlir.pad_tiling_interface"};
const Words tiling_steps = {"split",
                            "parallel",
                            "compute_at",
                            "mlir.tile_using_forall",
                            "mlir.fuse",
                            "mlir.tile_reduction_using_for",
                            "mlir.tile_reduction_using_forall"};

}  // namespace

bool any_had(const Draw& draw, Words steps) {
    return std::ranges::any_of(draw.subject().steps,
                               [&](const Step& step) { return std::ranges::count(steps, step.name()) > 0; });
}

bool has_tiles(const Draw& draw) { return any_had(draw, tiling_steps); }
bool has_pads(const Draw& draw) { return any_had(draw, padding_steps); }
bool has_packs(const Draw& draw) { return any_had(draw, {"pack", "transform_layout", "mlir.pack_greedily"}); }

bool has_vectors(const Draw& draw) {
    return any_had(
        draw, {"vectorize", "mlir.vectorize", "mlir.vectorize_operand", "mlir.vectorize_children_and_apply_patterns"});
}

bool stage_had(const Draw& draw, Words steps) {
    return std::ranges::any_of(steps, [&](std::string_view step) { return has_had(draw, draw.stage(), step); });
}

bool is_tiled(const Draw& draw) { return stage_had(draw, tiling_steps); }
bool is_padded(const Draw& draw) { return stage_had(draw, padding_steps); }

bool is_contraction(const Draw& draw) {
    const Stage* stage = draw.subject().program.find_stage(draw.stage().name);
    const auto is_read = [](const Expr& factor) {
        return (factor->op == Op::Cast ? factor[0] : factor)->op == Op::Read;
    };
    return stage != nullptr && stage->kind == StageKind::Sum && !stage->where && stage->body()->op == Op::Mul &&
           std::ranges::all_of(stage->body()->args, is_read);
}

bool steps_over_tiles(const OutlineStage& stage, const OutlineLoop& loop) {
    return std::ranges::count(std::span(stage.loops).subspan(depth_of(stage, loop) + 1), loop.drives,
                              &OutlineLoop::drives) > 0;
}

void draw_on_tile_loop(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    const bool any_loop = draw.random().percent(25);
    const OutlineLoop* loop = draw.loop(stage, [&](const OutlineLoop& each) {
        return each.mark == LoopKind::Serial && (any_loop || steps_over_tiles(stage, each));
    });
    auto step = loop == nullptr ? std::nullopt : draw.generic_step(spec);
    if (!step) return;
    step->arg("v") = loop->name;
    if (spec.name == "mlir.unroll") step->arg("factor") = draw.random().between(2, 4);
    if (spec.name == "mlir.pipeline") step->arg("read_latency") = draw.random().between(1, 2);
    draw.add(*std::move(step));
}

}  // namespace loopsmith::mlir_draw
