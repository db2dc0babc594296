// The weighted steps of an MLIR schedule, which work on one op or loop, and the policy that weighs them.
#include <algorithm>
#include <array>

#include "fuzz/draws/common.h"
#include "fuzz/draws/mlir_common.h"
#include "fuzz/draws/mlir_ladder.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

using namespace mlir_draw;
using Integers = std::vector<std::int64_t>;
// A size for one of the iterators that fit and for some of the others, and 0 for the rest. Empty if none fits.
Integers draw_sizes(Draw& draw, FunctionRef<bool(const OutlineLoop&)> fits) {
    const auto& iterators = draw.stage().iterators;
    Integers sizes(iterators.size());
    const std::size_t first = iterators.empty() ? 0 : draw.random().below(iterators.size());
    bool any = false;
    for (std::size_t count = 0; count < iterators.size(); ++count) {
        const std::size_t place = (first + count) % iterators.size();
        if (!fits(iterators[place]) || (any && draw.random().percent(45))) continue;
        sizes[place] = draw.factor(iterators[place].extent);
        any = true;
    }
    return any ? sizes : Integers();
}

// For a step whose first argument has a size per iterator.
std::optional<Step> step_with_sizes(Draw& draw, const StepSpec& spec, FunctionRef<bool(const OutlineLoop&)> fits) {
    const Integers sizes = draw_sizes(draw, fits);
    auto step = sizes.empty() ? std::nullopt : draw.generic_step(spec);
    if (step) step->args.front() = sizes;
    return step;
}

void draw_spatial_tiles(Draw& draw, const StepSpec& spec) {
    if (auto step = step_with_sizes(draw, spec, is_spatial)) draw.add(*std::move(step));
}

void draw_tiles_and_fusion(Draw& draw, const StepSpec& spec) {
    auto step = step_with_sizes(draw, spec, is_spatial);
    if (!step) return;
    const std::size_t rank = draw.stage().iterators.size();
    step->arg("interchange") =
        rank > 1 && draw.random().percent(30) ? Arg(draw_permutation(draw.random(), rank)) : Arg();
    draw.add(*std::move(step));
}

void draw_reduction_tiles(Draw& draw, const StepSpec& spec) {
    const bool spatial_too = draw.random().percent(15);
    auto step = step_with_sizes(draw, spec, [&](const OutlineLoop& each) { return spatial_too || !is_spatial(each); });
    if (!step || draw.stage().kind == StageKind::Map) return;
    if (step->args.size() > 1 && step->has("tile_sizes")) {
        Integers sizes = step->integers("threads");
        for (std::int64_t& size : sizes) size = size == 0 ? 0 : draw.random().between(1, 4);
        step->arg("tile_sizes") = sizes;
    }
    draw.add(*std::move(step));
}

void draw_split_reduction(Draw& draw, const StepSpec& spec) {
    const auto& iterators = draw.stage().iterators;
    const auto reduced = std::ranges::find_if_not(iterators, is_spatial);
    auto step = reduced == iterators.end() ? std::nullopt : draw.generic_step(spec);
    if (!step) return;
    Random& random = draw.random();
    step->arg("split_factor") =
        reduced->extent && !draw.odd() ? draw_divisor(random, *reduced->extent) : draw.factor(reduced->extent);
    if (step->has("insert_split_dimension")) {
        step->arg("insert_split_dimension") = random.between(0, reduced - iterators.begin());
    }
    draw.add(*std::move(step));
}

void follow_padding(Draw& draw, const std::string& stage) {
    for (const char* next : {"mlir.hoist_pad", "mlir.vectorize_operand", "vectorize"}) draw.follow_with(stage, next);
}

void draw_pad(Draw& draw, const StepSpec& spec) {
    const std::string stage = draw.stage().name;
    const std::size_t before = draw.subject().steps.size();
    common_draw(draw, spec);
    if (draw.subject().steps.size() > before) follow_padding(draw, stage);
}

void draw_pad_domain(Draw& draw, const StepSpec& spec) {
    auto step = step_with_sizes(draw, spec, [](const OutlineLoop& /*iterator*/) { return true; });
    if (!step) return;
    if (step->word("pad_to_multiple_of") != "true") {
        Integers sizes = step->integers("sizes");
        for (std::size_t place = 0; place < sizes.size(); ++place) {
            if (sizes[place] != 0) sizes[place] += draw.stage().iterators[place].extent.value_or(12) - 1;
        }
        step->arg("sizes") = sizes;
    }
    if (draw.add(*step)) follow_padding(draw, step->stage);
}

bool is_packed(const Draw& draw) { return stage_had(draw, {"pack"}); }

// A step on the pad or pack of an operand, which a border is too.
void draw_on_operand(Draw& draw, const StepSpec& spec) {
    auto step = draw.generic_step(spec);
    if (!step) return;
    const OutlineStage* producer = draw.outline().find_stage(step->word("tensor"));
    const bool is_border = producer != nullptr && producer != &draw.stage() && producer->definition != nullptr &&
                           producer->definition->body()->op == Op::If &&
                           draw.subject().option("mlir.border") != "generic";
    const bool takes_packs = spec.name.ends_with("operand");
    if (is_border || is_padded(draw) || (takes_packs && is_packed(draw))) draw.add(*std::move(step));
}

template <bool (*Applies)(const Draw&)>
void draw_if(Draw& draw, const StepSpec& spec) {
    if (Applies(draw)) common_draw(draw, spec);
}

void draw_out_of_loops(Draw& draw, const StepSpec& spec) {
    auto step = is_padded(draw) && is_tiled(draw) ? draw.generic_step(spec) : std::nullopt;
    if (!step) return;
    // A pad can leave a loop only if its sizes have.
    if (draw.random().percent(40)) add_pass(draw, "loop_invariant_code_motion");
    step->arg("loops") = draw.random().pick(std::to_array<std::int64_t>({1, 1, 1, 2, 2, 3}));
    draw.add(*std::move(step));
}

void draw_pack_transpose(Draw& draw, const StepSpec& spec) {
    auto step = is_packed(draw) ? draw.generic_step(spec) : std::nullopt;
    if (!step) return;
    const std::size_t rank = draw.outline().find_tensor(step->word("tensor"))->shape.size();
    if (rank < 2) return;
    const bool outer = draw.random().percent(70);
    step->arg("outer_perm") = outer ? Arg(draw_permutation(draw.random(), rank)) : Arg();
    step->arg("inner_perm") = !outer || draw.random().percent(25) ? Arg(Integers{1, 0}) : Arg();
    draw.add(*std::move(step));
}

void draw_pack_greedily(Draw& draw, const StepSpec& spec) {
    const bool has_two_sides = std::ranges::count_if(draw.stage().iterators, is_spatial) > 1;
    auto step = is_contraction(draw) && has_two_sides ? draw.generic_step(spec) : std::nullopt;
    if (!step) return;
    step->arg("sizes") = Integers{draw.factor(std::nullopt), draw.factor(std::nullopt), draw.factor(std::nullopt)};
    step->arg("order") = draw_permutation(draw.random(), 3);
    draw.add(*std::move(step));
}

void draw_promote_tensor(Draw& draw, const StepSpec& spec) {
    draw.add({draw.stage().name, &spec, {draw.random().between(0, std::ssize(draw.stage().reads))}});
}

// MLIR tiles an op once, so a loop within a tile stays inside the loop over those tiles.
void draw_reorder(Draw& draw, const StepSpec& spec) {
    const auto& loops = draw.stage().loops;
    if (loops.size() < 2) return;
    std::vector<const OutlineLoop*> order;
    for (const std::int64_t place : draw_permutation(draw.random(), loops.size())) order.push_back(&loops[place]);
    for (auto outer = order.begin(); outer != order.end(); ++outer) {
        for (auto inner = outer + 1; inner != order.end(); ++inner) {
            const bool are_ordered = (*outer)->kind == IteratorKind::Ordered && (*inner)->kind == IteratorKind::Ordered;
            if (*inner < *outer && (are_ordered || (*outer)->drives == (*inner)->drives)) std::swap(*outer, *inner);
        }
    }
    std::vector<std::string> names;
    for (const OutlineLoop* loop : order) names.push_back(loop->name);
    if (!std::ranges::is_sorted(order)) draw.add({draw.stage().name, &spec, {std::move(names)}});
}

// MLIR vectorizes reductions too, and masks an extent that has only a bound.
void draw_vectorize(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    const OutlineLoop* loop = draw.loop(stage, [&](const OutlineLoop& each) {
        return each.mark == LoopKind::Serial && !steps_over_tiles(stage, each) && !is_anchor(draw, stage, each);
    });
    if (loop != nullptr) draw.add({stage.name, &spec, {loop->name}});
}

void draw_vector_sizes(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    Integers sizes;
    for (const OutlineLoop& iterator : stage.iterators) {
        std::int64_t extent = 12;
        for (const OutlineLoop& loop : stage.loops) {
            if (has_item(loop.drives, iterator.name)) extent = loop.extent.value_or(extent);
        }
        sizes.push_back(std::max<std::int64_t>(extent, 1) +
                        (draw.random().percent(50) ? draw.random().between(1, 3) : 0));
    }
    Step step = make_step(stage.name, spec.name);
    if (!sizes.empty() && draw.random().percent(80)) step.arg("sizes") = sizes;
    if (stage.kind == StageKind::Sum && draw.random().percent(40)) step.arg("create_named_contraction") = "true";
    draw.add(std::move(step));
}

// Whether the op may be a named one with at least two spatial iterators, and this many others.
bool may_be_named(const Draw& draw, std::ptrdiff_t fewest_reductions) {
    const auto& iterators = draw.stage().iterators;
    const std::ptrdiff_t spatial = std::ranges::count_if(iterators, is_spatial);
    return draw.subject().option("mlir.ops") != "generic" && spatial > 1 &&
           std::ssize(iterators) - spatial >= fewest_reductions &&
           !stage_had(draw, {"pack", "reorder", "rfactor", "mlir.generalize", "mlir.split_reduction"});
}

bool may_be_matmul(const Draw& draw) { return is_contraction(draw) && may_be_named(draw, 1); }
bool may_be_convolution(const Draw& draw) { return is_contraction(draw) && may_be_named(draw, 2); }
bool may_have_filters_first(const Draw& draw) {
    return may_be_convolution(draw) && draw.subject().option("mlir.ops") == "filters_first";
}

// The transform needs a window of extent 1 over rows of extent 1.
void draw_decompose(Draw& draw, const StepSpec& spec) {
    if (!may_be_named(draw, 2) || is_tiled(draw)) return;
    const OutlineStage stage = draw.stage();
    const auto window = std::ranges::find_if_not(stage.iterators, is_spatial);
    const std::int64_t side = draw.random().between(0, 1);
    for (const std::string& v : {window[side - 2].name, window[side].name}) {
        draw.add(make_step(stage.name, "split", {v, draw.new_name(v + "o"), draw.new_name(v + "i"), std::int64_t{1}}));
    }
    draw.add(make_step(stage.name, spec.name));
    draw.follow_with(stage.name, "vectorize");
}

// MLIR merges the loops of stages that are independent, and have the same bounds.
void draw_merge(Draw& draw, const StepSpec& spec) {
    const OutlineStage own = draw.stage();
    if (own.loops.empty()) return;
    const auto& stages = draw.outline().stages();
    // Back to the first stage that it reads, which may depend on any before.
    for (std::ptrdiff_t place = &draw.stage() - stages.data(); place-- > 0;) {
        const OutlineStage& other = stages[place];
        if (std::ranges::find_first_of(other.writes, own.reads) != other.writes.end()) return;
        if (other.loops.empty() || other.loops[0].extent != own.loops[0].extent) continue;
        const std::pair<std::string, std::string> sides[] = {{own.name, own.loops[0].name},
                                                             {other.name, other.loops[0].name}};
        const std::int64_t factor = draw.factor(own.loops[0].extent);
        const bool is_parallel = draw.random().percent(40);
        std::vector<std::string> outer;
        for (const auto& [stage, v] : sides) {
            draw.add(make_step(stage, "split",
                               {v, outer.emplace_back(draw.new_name(v + "o")), draw.new_name(v + "i"), factor}));
            if (is_parallel) draw.add(make_step(stage, "parallel", {outer.back()}));
        }
        const std::size_t moved = draw.random().below(2);
        draw.add({sides[moved].first, &spec, {outer[moved], sides[1 - moved].first, outer[1 - moved]}});
        return;
    }
}

bool is_wide_map(const Draw& draw) { return draw.stage().kind == StageKind::Map && draw.stage().iterators.size() > 1; }
bool has_sizes(const Draw& draw) {
    return !draw.subject().program.sizes.empty() || draw.subject().option("mlir.shapes") == "cast" ||
           stage_had(draw, {"split"});
}

bool review(Draw& draw, Step& step) {
    // With a value of ours a pack is written out, and `structured.pack` itself, which takes none, is not tested.
    if (step.name() == "pack" && !step.has("outer") && draw.random().percent(50)) step.arg("value") = Arg();
    // Vectorizing consumes the op, so only the steps on loops and on the whole program are left for its stage.
    const OutlineStage& stage = *draw.outline().find_stage(step.stage);
    const bool needs_op =
        !step.name().starts_with("mlir.") || (!step.args.empty() && step.spec->params[0].per == Per::Iterator);
    return !needs_op || step.name() == "unroll" || step.name() == "fuse" ||
           (!has_had(draw, stage, "vectorize") && !has_had(draw, stage, "mlir.vectorize"));
}

}  // namespace

TargetDraws mlir_draws() {
    TargetDraws draws{.steps = {{"reorder", draw_reorder},
                                {"merge", draw_merge},
                                {"vectorize", draw_vectorize},
                                {"mlir.vectorize", draw_vector_sizes},
                                {"pad", draw_pad},
                                {"mlir.tile_using_forall", draw_spatial_tiles},
                                {"mlir.fuse", draw_tiles_and_fusion},
                                {"mlir.tile_reduction_using_for", draw_reduction_tiles},
                                {"mlir.tile_reduction_using_forall", draw_reduction_tiles},
                                {"mlir.split_reduction", draw_split_reduction},
                                {"mlir.scalarize", draw_if<has_sizes>},
                                {"mlir.pad_tiling_interface", draw_pad_domain},
                                {"mlir.hoist_pad", draw_out_of_loops},
                                {"mlir.make_loop_independent", draw_out_of_loops},
                                {"mlir.pack_transpose", draw_pack_transpose},
                                {"mlir.pack_greedily", draw_pack_greedily},
                                {"mlir.promote_tensor", draw_promote_tensor},
                                {"mlir.transpose_conv2d", draw_if<may_have_filters_first>},
                                {"mlir.pipeline", draw_on_tile_loop},
                                {"mlir.promote_if_one_iteration", draw_on_tile_loop},
                                {"mlir.tile_operand", draw_on_operand},
                                {"mlir.vectorize_operand", draw_on_operand},
                                {"mlir.fuse_operand", draw_on_operand},
                                {"mlir.rewrite_in_destination_passing_style", draw_on_operand},
                                {"mlir.bufferize_to_allocation", draw_on_operand},
                                {"mlir.decompose", draw_decompose},
                                {"mlir.convert_conv2d_to_img2col", draw_if<may_be_convolution>},
                                {"mlir.transpose_matmul", draw_if<may_be_matmul>},
                                {"mlir.flatten_elementwise", draw_if<is_wide_map>},
                                {"mlir.insert_slice_to_copy", draw_if<has_tiles>},
                                {"mlir.peel", draw_on_tile_loop},
                                {"mlir.coalesce", draw_on_tile_loop},
                                {"mlir.unroll", draw_on_tile_loop},
                                {"mlir.hoist_loop_invariant_subsets", draw_on_tile_loop},
                                {"mlir.apply_patterns", draw_rewrite},
                                {"mlir.apply_registered_pass", draw_rewrite}},
                      .review = review,
                      .finish = finish};
    // Named ops, pads and packs have the most code of their own in MLIR.
    draws.policy.program.classic = 60;
    draws.policy.program.forms.set(Form::Convolution, 16);
    draws.policy.program.forms.set(Form::Pooling, 12);
    draws.policy.program.forms.set(Form::Contraction, 20);
    draws.policy.program.fold = 6;
    draws.policy.program.stages = {{1, 35}, {2, 38}, {3, 20}, {4, 6}, {5, 1}};
    SchedulePolicy& schedule = draws.policy.schedule;
    schedule.min_steps = 1;
    schedule.max_steps = 7;
    schedule.odd = 6;
    schedule.option = 55;
    schedule.default_weight = 8;
    schedule.tails = {{"guard", 100}, {"exact", 0}};
    for (const auto& [step, weight] : Weights{{"split", 55},
                                              {"reorder", 16},
                                              {"fuse", 6},
                                              {"merge", 40},
                                              {"unroll", 6},
                                              {"parallel", 10},
                                              {"compute_at", 30},
                                              {"vectorize", 30},
                                              {"rfactor", 10},
                                              {"decompose_reduction", 6},
                                              {"pad", 26},
                                              {"pad_einsum", 6},
                                              {"pack", 22},
                                              {"mlir.hoist_pad", 25},
                                              {"mlir.pack_transpose", 20},
                                              {"mlir.tile_operand", 20},
                                              {"mlir.vectorize_operand", 20},
                                              {"mlir.fuse_operand", 20},
                                              {"mlir.apply_patterns", 30},
                                              {"mlir.apply_registered_pass", 30},
                                              {"mlir.generalize", 2},
                                              {"mlir.specialize", 5},
                                              {"mlir.coalesce", 1},
                                              {"mlir.pack_greedily", 20},
                                              {"mlir.transpose_matmul", 20},
                                              {"mlir.transpose_conv2d", 30},
                                              {"mlir.convert_conv2d_to_img2col", 30},
                                              {"mlir.decompose", 14},
                                              {"mlir.flatten_elementwise", 4},
                                              {"mlir.eliminate_empty_tensors", 4},
                                              {"mlir.insert_slice_to_copy", 3},
                                              {"mlir.vectorize_children_and_apply_patterns", 3},
                                              {"mlir.bufferize", 2},
                                              {"mlir.promote_tensor", 4},
                                              {"mlir.promote_if_one_iteration", 2},
                                              {"mlir.pipeline", 2},
                                              {"mlir.lower_packs", 0},
                                              {"mlir.convert_to_loops", 0},
                                              {"mlir.hoist_redundant_vector_broadcasts", 0},
                                              {"mlir.promote", 0},
                                              {"mlir.multibuffer", 0},
                                              {"mlir.hoist_redundant_vector_transfers", 0},
                                              {"mlir.erase_dead_alloc_and_stores", 0}}) {
        schedule.steps[step] = weight;
    }
    return draws;
}

}  // namespace loopsmith
