// Vectorization, and the other steps that replace one op with another.
#include <algorithm>
#include <bit>

#include "ir/names.h"
#include "oracles/mlir/steps/steps.h"

namespace loopsmith::mlir_target {
namespace {

// LLVM is slow on large vectors, so only a tile, whose size the case has chosen, may have many lanes.
constexpr std::int64_t most_lanes = 256;
constexpr std::int64_t most_tile_lanes = 1024;

void check_lanes_within(const Integers& sizes, std::int64_t most) {
    std::int64_t lanes = 1;
    for (const std::int64_t size : sizes) {
        if (size > most / lanes) refuse_no_form(fmt::format("a vector would have more than {} lanes", most));
        lanes *= std::max<std::int64_t>(size, 1);
    }
}

void apply_vectorize(Scheduler& scheduler, const Step& step) {
    StageModel& model = scheduler.stage(step.stage);
    scheduler.refresh(model);
    // An op that a step rewrote has iterators without names, and is vectorized whole.
    if (const Loop* loop = find_named(model.loops, step.word("v"))) {
        if (loop->state == Loop::State::Built) refuse_no_form("MLIR vectorizes an op, and not a loop over its tiles");
        build_loops(scheduler, model, loop - model.loops.data());
    }
    settle(scheduler, model);
    const std::string_view style = scheduler.subject().option("mlir.vector_sizes");
    Integers sizes;
    for (const Axis& axis : model.axes) {
        if (!axis.bound) refuse_no_form("an iterator's extent has no known bound");
        const auto lanes = static_cast<std::uint64_t>(std::max<std::int64_t>(*axis.bound, 1));
        sizes.push_back(static_cast<std::int64_t>(style == "power_of_two" ? std::bit_ceil(lanes) : lanes));
    }
    check_lanes_within(sizes, model.is_tiled ? most_tile_lanes : most_lanes);
    // Most convolutions and poolings take no sizes.
    const bool is_windowed = model.op_name.contains("conv") || model.op_name.contains("pooling");
    const bool infers = (style == "inferred" || is_windowed) && model.indexing != nullptr &&
                        std::ranges::all_of(model.axes, &Axis::is_fixed);
    vectorize(scheduler, model.tag, infers ? Integers() : sizes);
}

void apply_vectorize_with_sizes(Scheduler& scheduler, const Step& step) {
    const StageModel& model = settled_stage(scheduler, step);
    const Integers sizes = step.has("sizes") ? per_axis(scheduler, model, step.integers("sizes"), 1) : Integers();
    Integers lanes;
    for (const Axis& axis : model.axes) {
        lanes.push_back(sizes.empty() ? axis.bound.value_or(1) : sizes[lanes.size()]);
        scheduler.require(sizes.empty() || (axis.bound && std::max<std::int64_t>(*axis.bound, 1) <= lanes.back()),
                          "vectorize.below-extent", "a vector size must not be below its iterator's extent");
    }
    check_lanes_within(lanes, model.is_tiled ? most_tile_lanes : most_lanes);
    vectorize(scheduler, model.tag, sizes, flags_of(step));
}

// For a transform whose last result is the op that stands for the stage. It keeps the iterators only if MLIR says so.
void replace_op(Scheduler& scheduler, const Step& step, std::string_view suffix, std::size_t results = 1) {
    StageModel& model = settled_stage(scheduler, step);
    TransformOps ops = scheduler.ops();
    const std::string_view name = transform_name(step);
    const auto made = ops.call(fmt::format("structured.{} {}{}", name, ops.match(model.tag), suffix), results);
    model.tag = ops.tag(made.back(), "op." + model.name);
    scheduler.run(ops);
    // Only generalizing is sure to leave the operands in their order.
    if (name != "generalize") model.meaning = nullptr;
    model.is_tiled = model.is_tiled || name != "generalize";
}

void apply_replacement(Scheduler& scheduler, const Step& step) { replace_op(scheduler, step, ""); }

void apply_on_tensors(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    replace_op(scheduler, step, "", step.name() == "mlir.convert_conv2d_to_img2col" ? 2 : 1);
}

void apply_transpose_matmul(Scheduler& scheduler, const Step& step) {
    replace_op(scheduler, step, fmt::format(" <{}>", step.word("input")));
}

void apply_promote(Scheduler& scheduler, const Step& step) {
    scheduler.require_buffers();
    replace_op(scheduler, step, fmt::format(" {{{}}}", fmt::join(flags_of(step), ", ")));
}

void apply_convert_to_loops(Scheduler& scheduler, const Step& step) {
    scheduler.require_buffers();
    TransformOps ops = scheduler.ops();
    ops.call("structured.convert_to_loops " + ops.match(settled_stage(scheduler, step).tag), 1);
    scheduler.run(ops);
}

void apply_pack_greedily(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    const Integers& sizes = step.integers("sizes");
    const Integers order = step.integers("order").empty() ? Integers{0, 1, 2} : step.integers("order");
    if (sizes.size() != 3) refuse_no_form("there must be three sizes");
    check_permutation(order, sizes.size(), "order");
    scheduler.require(std::ranges::min(sizes) > 0 && fits(Scalar::I8, std::ranges::max(sizes)), "pack.bad-tile",
                      "a size must lie between 1 and 127");
    scheduler.require(!scheduler.stage(step.stage).is_fold, "pack.ordered", "moving its iterators reorders a fold");
    replace_op(scheduler, step,
               fmt::format(" matmul_packed_sizes = {}[{}] matmul_inner_dims_order = [{}]",
                           is_set(step, "pad_only") ? "[0, 0, 0] matmul_padded_sizes_next_multiple_of = " : "",
                           fmt::join(sizes, ", "), fmt::join(order, ", ")));
}

void apply_promote_tensor(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    const std::int64_t number = step.integer("operand");
    if (number < 0) refuse_no_form("the op has no such operand");
    TransformOps ops = scheduler.ops();
    const std::string op = ops.match(settled_stage(scheduler, step).tag);
    const std::string operand =
        ops.typed(fmt::format("get_operand {}[{}] : (!transform.any_op) -> !transform.any_value", op, number));
    ops.typed(fmt::format("structured.promote_tensor {} : !transform.any_value", operand));
    scheduler.run(ops);
}

}  // namespace

void check_lanes(const Integers& sizes) { check_lanes_within(sizes, most_lanes); }

void vectorize(Scheduler& scheduler, const std::string& tag, const Integers& sizes, Flags flags) {
    flags.insert(flags.begin(), "vectorize_nd_extract");
    TransformOps ops = scheduler.ops();
    const std::string listed = sizes.empty() ? "" : fmt::format(" vector_sizes [{}]", fmt::join(sizes, ", "));
    ops.effect(fmt::format("structured.vectorize {}{} {{{}}}", ops.match(tag), listed, fmt::join(flags, ", ")));
    scheduler.run(ops);
}

std::vector<StepEntry> rewrite_steps() {
    return {
        {"vectorize", apply_vectorize},
        {"mlir.vectorize", apply_vectorize_with_sizes},
        {"mlir.generalize", apply_replacement},
        {"mlir.specialize", apply_replacement},
        {"mlir.flatten_elementwise", apply_replacement},
        {"mlir.decompose", apply_on_tensors},
        {"mlir.convert_conv2d_to_img2col", apply_on_tensors},
        {"mlir.transpose_matmul", apply_transpose_matmul},
        {"mlir.transpose_conv2d", apply_on_tensors},
        {"mlir.pack_greedily", apply_pack_greedily},
        {"mlir.promote", apply_promote},
        {"mlir.promote_tensor", apply_promote_tensor},
        {"mlir.convert_to_loops", apply_convert_to_loops},
    };
}

}  // namespace loopsmith::mlir_target
