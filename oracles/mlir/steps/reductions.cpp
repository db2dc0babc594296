// The steps that split a reduction into partial results, or from its init.
#include <algorithm>

#include "ir/arithmetic.h"
#include "ir/names.h"
#include "oracles/mlir/steps/steps.h"

namespace loopsmith::mlir_target {
namespace {

using enum Loop::State;

struct PartialResults {
    std::string combiner_tag;
    std::string loop_tag;
};

// Runs an op that gives the fill, the op of the partial results, their combiner, and maybe a loop, in some order.
// The model goes on to stand for the op of the partial results.
PartialResults make_partial(Scheduler& scheduler, StageModel& model, TransformOps& ops, const std::string& op,
                            bool makes_loop) {
    const auto made = ops.call(op, 4);
    model.tag = ops.tag(made[makes_loop ? 1 : 2], "op." + model.name);
    PartialResults results{ops.tag(made[makes_loop ? 2 : 3], "combiner." + model.name)};
    if (makes_loop) results.loop_tag = ops.tag(made[3], "loop");
    scheduler.run(ops);
    model.init_tag.clear();
    model.is_tiled = model.has_reduction_loop = true;
    return results;
}

// `reduction_dims = [...]`, for the reduction iterators that have a size.
std::string tiled_reductions(const Scheduler& scheduler, const StageModel& model, const Integers& sizes) {
    std::vector<std::size_t> tiled;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
        if (sizes[axis] != 0 && model.axes[axis].kind != IteratorKind::Spatial) tiled.push_back(axis);
    }
    scheduler.require(!tiled.empty(), "tile.bad-size", "some reduction iterator must have a size that is not 0");
    return fmt::format("reduction_dims = [{}]", fmt::join(tiled, ", "));
}

PartialResults tile_reduction(Scheduler& scheduler, StageModel& model, const Integers& sizes) {
    TransformOps ops = scheduler.ops();
    const std::string op =
        fmt::format("structured.tile_reduction_using_for {} {} by tile_sizes = [{}]", ops.match(model.tag),
                    tiled_reductions(scheduler, model, sizes), fmt::join(sizes, ", "));
    PartialResults results = make_partial(scheduler, model, ops, op, true);
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
        if (sizes[axis] != 0) model.axes[axis].bound = sizes[axis];
    }
    scheduler.adopt(model);
    return results;
}

void apply_tile_reduction(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    StageModel& model = settled_stage(scheduler, step);
    tile_reduction(scheduler, model, tile_sizes(scheduler, model, step.integers("sizes")));
}

void apply_tile_reduction_forall(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    StageModel& model = settled_stage(scheduler, step);
    const Integers threads = tile_sizes(scheduler, model, step.integers("threads"));
    // MLIR 22 takes no notice of `tile_sizes`, so they neither fill every thread nor bound a tile.
    require_filled_windows(scheduler, model, threads);
    TransformOps ops = scheduler.ops();
    std::string op =
        fmt::format("structured.tile_reduction_using_forall {} {} by num_threads = [{}]", ops.match(model.tag),
                    tiled_reductions(scheduler, model, threads), fmt::join(threads, ", "));
    if (step.has("tile_sizes")) {
        const Integers sizes = tile_sizes(scheduler, model, step.integers("tile_sizes"));
        const auto is_zero = [](std::int64_t size) { return size == 0; };
        scheduler.require(std::ranges::equal(threads, sizes, {}, is_zero, is_zero), "tile.bad-size",
                          "the iterators that have threads must be those that have a tile size");
        op += fmt::format(" tile_sizes = [{}]", fmt::join(sizes, ", "));
    }
    make_partial(scheduler, model, ops, op, true);
    scheduler.adopt(model);
}

struct ReductionSplit {
    std::int64_t factor;
    std::int64_t result_dimension = 0;
    Flags flags;
};

// Returns the axis that it adds too, which is parallel and has `factor` iterations.
std::pair<PartialResults, std::size_t> split_reduction(Scheduler& scheduler, StageModel& model,
                                                       const ReductionSplit& split) {
    scheduler.require(split.factor > 0 && split.result_dimension >= 0 && fits(Scalar::I16, split.factor) &&
                          fits(Scalar::I16, split.result_dimension),
                      "split.bad-factor", "the factor must be at least 1, and the dimension at least 0");
    const auto is_reduction = [](const Axis& axis) { return axis.kind != IteratorKind::Spatial; };
    const std::size_t reduction = std::ranges::find_if(model.axes, is_reduction) - model.axes.begin();
    std::string attributes;
    for (const std::string_view flag : split.flags) attributes.append(", ").append(flag);
    TransformOps ops = scheduler.ops();
    if (has_item(split.flags, "use_scaling_algorithm")) ops.label_as("structured.split_reduction by scaling");
    const std::string op =
        fmt::format("structured.split_reduction {} {{split_factor = {}, insert_split_dimension = {}{}}}",
                    ops.match(model.tag), split.factor, split.result_dimension, attributes);
    PartialResults results = make_partial(scheduler, model, ops, op, false);

    const std::size_t added = has_item(split.flags, "inner_parallel") ? reduction + 1 : split.result_dimension;
    if (has_item(split.flags, "use_scaling_algorithm") || reduction >= model.axes.size() || added > model.axes.size()) {
        forget_axes(model);
    } else {
        model.axes.insert(model.axes.begin() + static_cast<std::ptrdiff_t>(added),
                          {.origin = model.axes[reduction].origin});
        for (Loop& loop : model.loops) {
            if (loop.axis >= added) ++*loop.axis;
        }
    }
    scheduler.adopt(model);
    return {std::move(results), added};
}

void apply_split_reduction(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    ReductionSplit split{.factor = step.integer("split_factor"), .flags = flags_of(step)};
    if (step.has("insert_split_dimension")) split.result_dimension = step.integer("insert_split_dimension");
    split_reduction(scheduler, settled_stage(scheduler, step), split);
}

// The stage that combines the partial results. Its loops within the op take the names of the partial stage's.
StageModel combiner_model(Scheduler& scheduler, const StageModel& partial, const std::string& tag,
                          const std::string& v) {
    StageModel model{.name = partial.name, .tag = tag, .is_tiled = true, .has_reduction_loop = true};
    scheduler.adopt(model);
    std::vector<Loop> spatial;
    for (const Loop& loop : partial.loops) {
        const bool is_spatial = loop.axis && partial.axes[*loop.axis].kind == IteratorKind::Spatial && loop.name != v;
        if (loop.state == Built) model.loops.emplace_back(loop).axis.reset();
        if (loop.state == Inner && is_spatial) spatial.push_back(loop);
    }
    auto next = spatial.begin();
    for (std::size_t position = 0; position < model.axes.size(); ++position) {
        Axis& axis = model.axes[position];
        if (axis.kind != IteratorKind::Spatial) {
            axis.iterator = v;
            model.loops.push_back({v, Inner, position});
        } else if (next != spatial.end()) {
            axis.iterator = partial.axes[*next->axis].iterator;
            model.loops.push_back({(next++)->name, Inner, position});
        }
    }
    return model;
}

// Takes the innermost planned loop over this axis out of the plan, since the step builds it in its own way.
std::optional<Loop> take_planned(StageModel& model, std::size_t axis) {
    const auto found = std::find_if(model.loops.rbegin(), model.loops.rend(),
                                    [&](const Loop& loop) { return loop.state == Planned && loop.axis == axis; });
    if (found == model.loops.rend()) return std::nullopt;
    Loop taken = *found;
    model.loops.erase(std::next(found).base());
    return taken;
}

void apply_rfactor(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    StageModel& model = scheduler.stage(step.stage);
    scheduler.refresh(model);
    const std::string v = step.word("v");
    const Loop chosen = loop_named(model, v);
    if (chosen.state == Built || model.axes[*chosen.axis].kind == IteratorKind::Spatial) {
        refuse_no_form("the loop must be a reduction that no step has needed as a real loop");
    }
    std::optional<Loop> tiles = take_planned(model, *chosen.axis);
    if (chosen.state == Planned && tiles->name != v)
        refuse_no_form("the loop is more than one split from its iterator");
    const auto is_within = [&](const Loop& loop) { return loop.state == Inner && loop.axis == chosen.axis; };
    const std::string within = std::ranges::find_if(model.loops, is_within)->name;
    settle(scheduler, model);
    const std::size_t axis = axis_of(loop_named(model, within));
    const std::optional<std::int64_t> extent = model.axes[axis].bound;
    if (loop_named(model, within).state != Inner || !extent) refuse_no_form("the loop's extent has no known bound");

    PartialResults results;
    const auto place = [&] { return std::ranges::find(model.loops, Inner, &Loop::state); };
    if (chosen.state == Planned) {
        const auto [made, added] = split_reduction(scheduler, model, {ceil_div(*extent, chosen.tile)});
        results = made;
        if (added < model.axes.size()) model.loops.insert(place(), {v, Inner, added});
    } else {
        Integers sizes(model.axes.size());
        sizes[axis] = tiles ? tiles->tile : *extent;
        results = tile_reduction(scheduler, model, sizes);
        if (tiles) model.loops.insert(place(), {tiles->name, Built, {}, tiles->tile, false, results.loop_tag});
    }

    StageModel partial = model;
    model = combiner_model(scheduler, partial, results.combiner_tag, v);
    partial.name = step.word("new");
    // The outline names the new stage's reduction iterators after their loops.
    for (const Loop& loop : partial.loops) {
        if (loop.state == Inner && (loop.name == v || partial.axes[*loop.axis].kind != IteratorKind::Spatial)) {
            partial.axes[*loop.axis].iterator = loop.name;
        }
    }
    scheduler.add_stage(std::move(partial));
}

void apply_decompose_reduction(Scheduler& scheduler, const Step& step) {
    StageModel& model = scheduler.stage(step.stage);
    if (model.init_tag.empty()) refuse_no_form("the stage has no init beside it");
    const std::size_t depth = &loop_named(model, step.word("v")) - model.loops.data();
    if (depth > 0) scheduler.require_tensors();
    build_loops(scheduler, model, depth);
    scheduler.require(depth == 0 || !model.has_reduction_loop, "decompose_reduction.inside-reduction",
                      "the init would run once for each tile of the reduction");
    StageModel init = model_of(step.word("new"), model.init, scheduler.subject().program);
    init.tag = std::exchange(model.init_tag, {});
    init.is_fresh = false;
    if (depth > 0) init.tag = fuse_into(scheduler, init.tag, model.loops[depth - 1].tag);
    // It takes the names of the stage's loops over the same iterators.
    for (Loop& loop : init.loops) {
        for (const Loop& named : model.loops) {
            if (named.state == Inner && model.axes[*named.axis].iterator == loop.name) loop.name = named.name;
        }
    }
    // A pass may have given the op other iterators since it was written.
    if (scheduler.has_changed_whole()) forget_axes(init);
    scheduler.add_stage(std::move(init));
}

}  // namespace

std::vector<StepEntry> reduction_steps() {
    return {
        {"rfactor", apply_rfactor},
        {"decompose_reduction", apply_decompose_reduction},
        {"mlir.tile_reduction_using_for", apply_tile_reduction},
        {"mlir.tile_reduction_using_forall", apply_tile_reduction_forall},
        {"mlir.split_reduction", apply_split_reduction},
    };
}

}  // namespace loopsmith::mlir_target
