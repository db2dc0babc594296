// The steps that make loops. `split`, `reorder` and `parallel` only plan them, since MLIR tiles an op all at once.
#include <algorithm>
#include <numeric>

#include "ir/arithmetic.h"
#include "ir/names.h"
#include "oracles/mlir/steps/steps.h"

namespace loopsmith::mlir_target {
namespace {

using enum Loop::State;

void limit_extent(Axis& axis, std::int64_t most) { axis.bound = std::min(axis.bound.value_or(most), most); }

std::size_t built_count(const StageModel& model) { return std::ranges::count(model.loops, Built, &Loop::state); }

// A built loop cannot turn parallel, so look for the step that will ask for it.
bool will_be_parallel(const Scheduler& scheduler, const StageModel& model, const Loop& loop) {
    const std::vector<Step>& steps = scheduler.subject().steps;
    const auto asks = [&](const Step& step) {
        return step.stage == model.name && step.name() == "parallel" && step.word("v") == loop.name;
    };
    return model.axes[*loop.axis].kind == IteratorKind::Spatial &&
           std::any_of(steps.begin() + scheduler.step_index(), steps.end(), asks);
}

// Tiles once. The loops are all parallel or all serial, and each has its own axis.
void build_band(Scheduler& scheduler, StageModel& model, std::span<Loop> band) {
    Integers sizes(model.axes.size());
    std::vector<std::size_t> order;
    for (const Loop& loop : band) {
        sizes[*loop.axis] = loop.tile;
        order.push_back(*loop.axis);
    }
    const bool is_in_order = std::ranges::is_sorted(order);
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) add_once(order, axis);

    TransformOps ops = scheduler.ops();
    const bool is_parallel = band.front().is_parallel;
    const std::string interchange =
        is_parallel || is_in_order ? "" : fmt::format(" interchange = [{}]", fmt::join(order, ", "));
    const auto made =
        ops.call(fmt::format("structured.tile_using_{} {} tile_sizes [{}]{}", is_parallel ? "forall" : "for",
                             ops.match(model.tag), fmt::join(sizes, ", "), interchange),
                 1 + (is_parallel ? 1 : band.size()));
    // A structured op's tile inherits its tag.
    if (model.indexing == nullptr) model.tag = ops.tag(made[0], "op." + model.name);
    for (std::size_t level = 0; level < band.size(); ++level) {
        Loop& loop = band[level];
        Axis& axis = model.axes[*loop.axis];
        loop.state = Built;
        loop.tag = is_parallel && level > 0 ? band[0].tag : ops.tag(made[1 + level], "loop." + loop.name);
        if (axis.bound) loop.trips = ceil_div(*axis.bound, loop.tile);
        limit_extent(axis, loop.tile);
        model.has_reduction_loop = model.has_reduction_loop || axis.kind != IteratorKind::Spatial;
    }
    model.is_tiled = true;
    scheduler.run(ops);
}

void interchange(Scheduler& scheduler, StageModel& model) {
    std::vector<std::size_t> wanted;
    for (const Loop& loop : model.loops) {
        if (loop.state == Inner) wanted.push_back(*loop.axis);
    }
    if (std::ranges::is_sorted(wanted) || model.indexing == nullptr) return;
    std::vector<std::size_t> order(model.axes.size());
    auto next = wanted.begin();
    for (std::size_t axis = 0; axis < order.size(); ++axis) order[axis] = has_item(wanted, axis) ? *next++ : axis;

    TransformOps ops = scheduler.ops();
    std::string op = ops.match(model.tag);
    const bool is_named = model.op_name != "linalg.generic";
    if (is_named) op = ops.call("structured.generalize " + op, 1)[0];
    op = ops.call(fmt::format("structured.interchange {} iterator_interchange = [{}]", op, fmt::join(order, ", ")),
                  1)[0];
    if (is_named) model.tag = ops.tag(op, "op." + model.name);
    scheduler.run(ops);

    const std::vector<Axis> before = model.axes;
    for (std::size_t axis = 0; axis < order.size(); ++axis) model.axes[axis] = before[order[axis]];
    for (Loop& loop : model.loops) {
        if (loop.axis) loop.axis = std::ranges::find(order, *loop.axis) - order.begin();
    }
    scheduler.adopt(model);
}

// The loop, which must not be built yet.
Loop& plannable_loop(Scheduler& scheduler, const Step& step, std::string_view name) {
    StageModel& model = scheduler.stage(step.stage);
    Loop& loop = loop_named(model, name);
    if (loop.state == Built) refuse_no_form(fmt::format("an earlier step needed `{}` as a real loop", name));
    add_once(model.planned_steps, scheduler.step_index());
    return loop;
}

void apply_split(Scheduler& scheduler, const Step& step) {
    StageModel& model = scheduler.stage(step.stage);
    scheduler.refresh(model);
    Loop& outer = plannable_loop(scheduler, step, step.word("v"));
    const std::int64_t factor = step.integer("factor");
    if (!fits(Scalar::I32, factor) || !fits(Scalar::I32, factor * outer.tile)) refuse_no_form("the tile is too large");
    const auto extent = scheduler.outline().find_stage(step.stage)->find_loop(outer.name)->extent;
    if (step.word("tail") == "exact" && (!extent || *extent % factor != 0)) {
        refuse_no_form("MLIR always shortens the last tile, and has no check that the factor divides");
    }
    Loop inner = outer;
    inner.name = step.word("inner");
    outer.name = step.word("outer");
    outer.state = Planned;
    outer.tile *= factor;
    model.loops.insert(model.loops.begin() + (&outer - model.loops.data()) + 1, std::move(inner));
}

void apply_reorder(Scheduler& scheduler, const Step& step) {
    StageModel& model = scheduler.stage(step.stage);
    scheduler.refresh(model);
    const std::vector<Loop> before = model.loops;
    std::vector<std::size_t> sources;
    for (const std::string& name : step.words("loops")) {
        add_once(sources, static_cast<std::size_t>(&loop_named(model, name) - model.loops.data()));
    }
    std::vector<std::size_t> places = sources;
    std::ranges::sort(places);
    for (std::size_t rank = 0; rank < places.size(); ++rank) {
        if (places[rank] != sources[rank]) plannable_loop(scheduler, step, before[sources[rank]].name);
    }
    for (std::size_t rank = 0; rank < places.size(); ++rank) model.loops[places[rank]] = before[sources[rank]];

    const auto by_axis = [](const std::vector<Loop>& loops) {
        std::map<std::optional<std::size_t>, std::vector<std::string>> names;
        for (const Loop& loop : loops) names[loop.axis].push_back(loop.name);
        return names;
    };
    if (by_axis(before) != by_axis(model.loops)) {
        refuse_no_form("a loop within a tile cannot move outside the loop over those tiles");
    }
    model.is_reordered = true;
}

void apply_parallel(Scheduler& scheduler, const Step& step) {
    StageModel& model = scheduler.stage(step.stage);
    if (loop_named(model, step.word("v")).is_parallel) return;
    scheduler.refresh(model);
    Loop& loop = plannable_loop(scheduler, step, step.word("v"));
    scheduler.require(model.axes[*loop.axis].kind == IteratorKind::Spatial, "parallel.not-spatial",
                      "the iterations update the same elements");
    loop.state = Planned;
    loop.is_parallel = true;
}

Integers spatial_sizes(Scheduler& scheduler, StageModel& model, const Step& step) {
    Integers sizes = tile_sizes(scheduler, model, step.integers("sizes"));
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
        scheduler.require(sizes[axis] == 0 || model.axes[axis].kind == IteratorKind::Spatial, "tile.not-spatial",
                          "the tiles of a reduction can neither run in parallel nor each hold its init");
    }
    model.is_tiled = true;
    return sizes;
}

void apply_tile_using_forall(Scheduler& scheduler, const Step& step) {
    StageModel& model = settled_stage(scheduler, step);
    const Integers sizes = spatial_sizes(scheduler, model, step);
    const bool counts_tiles = is_set(step, "num_threads");
    if (counts_tiles) require_filled_windows(scheduler, model, sizes);
    TransformOps ops = scheduler.ops();
    const auto made = ops.call(fmt::format("structured.tile_using_forall {} {} [{}]", ops.match(model.tag),
                                           counts_tiles ? "num_threads" : "tile_sizes", fmt::join(sizes, ", ")),
                               2);
    model.tag = ops.tag(made[0], "op." + model.name);
    ops.tag(made[1], "loop");
    scheduler.run(ops);
    for (std::size_t position = 0; position < sizes.size(); ++position) {
        Axis& axis = model.axes[position];
        if (sizes[position] == 0 || (counts_tiles && !axis.bound)) continue;
        limit_extent(axis, counts_tiles ? ceil_div(*axis.bound, sizes[position]) : sizes[position]);
    }
}

void apply_tile_and_fuse(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    StageModel& model = settled_stage(scheduler, step);
    const Integers sizes = spatial_sizes(scheduler, model, step);
    const Integers& order = step.integers("interchange");
    check_permutation(order, sizes.size(), "interchange");
    const std::string interchange = order.empty() ? "" : fmt::format(" interchange [{}]", fmt::join(order, ", "));
    const std::size_t loops = is_set(step, "use_forall") ? 1 : sizes.size() - std::ranges::count(sizes, 0);
    TransformOps ops = scheduler.ops();
    const auto made = ops.call(fmt::format("structured.fuse {} tile_sizes [{}]{} {{{}}}", ops.match(model.tag),
                                           fmt::join(sizes, ", "), interchange, fmt::join(flags_of(step), ", ")),
                               1 + loops);
    model.tag = ops.tag(made[0], "op." + model.name);
    for (std::size_t level = 1; level <= loops; ++level) ops.tag(made[level], "loop");
    scheduler.run(ops);
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
        if (sizes[axis] != 0) limit_extent(model.axes[axis], sizes[axis]);
    }
}

void apply_scalarize(Scheduler& scheduler, const Step& step) {
    StageModel& model = settled_stage(scheduler, step);
    scheduler.require(std::ranges::count(model.axes, IteratorKind::Ordered, &Axis::kind) < 2, "tile.ordered",
                      "tiling only some iterators of a fold changes its order");
    TransformOps ops = scheduler.ops();
    model.tag = ops.tag(ops.call("structured.scalarize " + ops.match(model.tag), 1)[0], "op." + model.name);
    scheduler.run(ops);
    model.is_tiled = model.has_reduction_loop = true;
}

void apply_partition(Scheduler& scheduler, const Step& step) {
    StageModel& model = settled_stage(scheduler, step);
    const Loop& loop = loop_named(model, step.word("v"));
    const auto& lengths = step.integers("lengths");
    if (loop.state != Inner || lengths.empty()) refuse_no_form("MLIR cuts an op, and not a loop over its tiles");
    scheduler.require(std::ranges::min(lengths) > 0 && fits(Scalar::I32, std::ranges::max(lengths)),
                      "partition.bad-length", "a length must be at least 1, and fit an i32");
    const auto first_ordered = std::ranges::find(model.axes, IteratorKind::Ordered, &Axis::kind);
    Axis& axis = model.axes[*loop.axis];
    scheduler.require(axis.kind != IteratorKind::Ordered || &axis == &*first_ordered, "partition.ordered",
                      "cutting an inner iterator of a fold changes its order");
    TransformOps ops = scheduler.ops();
    std::string rest = ops.match(model.tag);
    for (const std::int64_t& length : lengths) {
        const std::string both = ops.typed(fmt::format(
            "structured.split {} after {} {{dimension = {}}} : !transform.any_op", rest, length, *loop.axis));
        const auto pieces = ops.call(fmt::format("split_handle {} {{fail_on_payload_too_small = false}}", both), 2);
        if (&length == lengths.data()) model.tag = ops.tag(pieces[0], "op." + model.name);
        rest = pieces[1];
    }
    scheduler.run(ops);
    limit_extent(axis, lengths.front());
    model.is_tiled = true;
}

}  // namespace

void build_loops(Scheduler& scheduler, StageModel& model, std::size_t count) {
    std::size_t first = built_count(model);
    if (first >= count) return;
    scheduler.refresh(model);
    if (count > model.loops.size()) refuse_no_form("an earlier step replaced the op's iterators");
    for (Loop& loop : std::span(model.loops).subspan(first, count - first)) {
        loop.is_parallel = loop.is_parallel || will_be_parallel(scheduler, model, loop);
    }
    while (first < count) {
        std::span<Loop> band(&model.loops[first], 1);
        for (++first; first < count; ++first) {
            const Loop& next = model.loops[first];
            if (next.is_parallel != band[0].is_parallel || std::ranges::count(band, next.axis, &Loop::axis) > 0) break;
            band = {band.data(), band.size() + 1};
        }
        build_band(scheduler, model, band);
    }
}

Loop& built_loop(Scheduler& scheduler, const std::string& stage, const std::string& name) {
    StageModel& model = scheduler.stage(stage);
    build_loops(scheduler, model, &loop_named(model, name) - model.loops.data() + 1);
    Loop& loop = loop_named(model, name);
    if (scheduler.module().tagged(loop.tag).empty()) {
        refuse_no_form(fmt::format("an earlier step replaced the loop `{}`", name));
    }
    return loop;
}

void settle(Scheduler& scheduler, StageModel& model) {
    scheduler.refresh(model);
    if (std::exchange(model.planned_steps, {}).empty()) return;
    // An iterator outside a planned loop stays in the op, rather than being tiled by 1. Only a fold could tell.
    const auto is_outer = [](const Loop& loop) { return loop.state != Inner; };
    if (!model.is_fold) {
        std::vector<Loop> inner;
        std::ranges::remove_copy_if(model.loops, std::back_inserter(inner), is_outer);
        std::erase_if(model.loops, std::not_fn(is_outer));
        model.loops.insert(model.loops.end(), inner.begin(), inner.end());
    }
    build_loops(scheduler, model,
                model.loops.rend() - std::find_if(model.loops.rbegin(), model.loops.rend(), is_outer));
    scheduler.refresh(model);
    if (std::exchange(model.is_reordered, false)) interchange(scheduler, model);
}

std::vector<StepEntry> tiling_steps() {
    return {
        {"split", apply_split},
        {"reorder", apply_reorder},
        {"parallel", apply_parallel},
        {"partition", apply_partition},
        {"mlir.tile_using_forall", apply_tile_using_forall},
        {"mlir.fuse", apply_tile_and_fuse},
        {"mlir.scalarize", apply_scalarize},
    };
}

}  // namespace loopsmith::mlir_target
