// The steps on the pad or pack that makes an operand, and on the unpack that takes a result.
#include <algorithm>

#include "ir/names.h"
#include "oracles/mlir/steps/steps.h"

namespace loopsmith::mlir_target {
namespace {

const Node& tagged_node(const Tree& tree, const std::string& tag) {
    const auto nodes = nodes_in(tree.top);
    return **std::ranges::find_if(nodes, [&](const Node* node) { return node->find(tag) != nullptr; });
}

// A handle to the pad or pack behind this operand, past any slices.
std::string find_producer(const Tree& tree, TransformOps& ops, const StageModel& model, std::size_t operand) {
    const Node* node = &tagged_node(tree, model.tag);
    std::string handle = ops.match(model.tag);
    do {
        handle = ops.call(fmt::format("get_producer_of_operand {}[{}]", handle, operand), 1)[0];
        node = tree.values[node->operands.at(std::exchange(operand, 0))].definition;
    } while (node != nullptr && node->name == "tensor.extract_slice");
    if (node == nullptr || (node->name != "tensor.pad" && node->name != "linalg.pack")) {
        refuse_no_form("the operand is neither padded nor packed");
    }
    return handle;
}

// A handle to the unpack that takes the op's result, or empty.
std::string find_unpack(const Tree& tree, TransformOps& ops, const StageModel& model) {
    const ValueId result = tagged_node(tree, model.tag).results.at(0);
    const auto takes_it = [&](const Node* node) {
        return node->name == "linalg.unpack" && node->operands[0] == result;
    };
    if (tree.values[result].uses != 1 || std::ranges::none_of(nodes_in(tree.top), takes_it)) return "";
    return ops.call(fmt::format("get_consumers_of_result {}[0]", ops.match(model.tag)), 1)[0];
}

// The tag of the op that the step's tensor passes through.
std::string& helper_tag(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    StageModel& model = settled_stage(scheduler, step);
    const std::string tensor = step.word("tensor");
    std::string& tag = model.helper_tags[tensor];
    if (!tag.empty() && !scheduler.module().tagged(tag).empty()) return tag;
    if (model.meaning == nullptr || model.indexing == nullptr) refuse_no_form("the op's operands are not the stage's");

    const auto& inputs = model.meaning->op.inputs;
    const auto input = std::ranges::find_if(inputs, [&](auto& each) { return each.read && each.read->name == tensor; });
    const bool is_result = model.meaning->definition.tensor() == tensor;
    if (input == inputs.end() && !is_result) refuse_no_form("the tensor is no operand of the op");
    const Tree tree = scheduler.module().tree();
    TransformOps ops = scheduler.ops();
    std::string handle = is_result ? find_unpack(tree, ops, model) : "";
    if (handle.empty()) handle = find_producer(tree, ops, model, input - inputs.begin());
    tag = ops.tag(handle, "operand." + tensor);
    scheduler.run(ops);
    return tag;
}

std::int64_t loop_count(const Scheduler& scheduler, const Step& step) {
    const std::int64_t loops = step.integer("loops");
    scheduler.require(loops > 0 && fits(Scalar::I16, loops), "hoist_pad.bad-count",
                      "the number of loops must be at least 1");
    return loops;
}

void apply_hoist_pad(Scheduler& scheduler, const Step& step) {
    const std::string& tag = helper_tag(scheduler, step);
    const Integers& order = step.integers("transpose");
    check_permutation(order, scheduler.module().tagged(tag).front().extents.size(), "transpose");
    const std::string transpose = order.empty() ? "" : fmt::format(", transpose by [{}]", fmt::join(order, ", "));
    TransformOps ops = scheduler.ops();
    ops.call(
        fmt::format("structured.hoist_pad {} by {} loops{}", ops.match(tag), loop_count(scheduler, step), transpose),
        1);
    scheduler.run(ops);
}

void apply_pack_transpose(Scheduler& scheduler, const Step& step) {
    const std::string& tag = helper_tag(scheduler, step);
    StageModel& model = scheduler.stage(step.stage);
    // Given the pack of an init, MLIR transposes the op's result too, and by its documentation none of the users.
    if (step.word("tensor") == model.name && scheduler.module().tagged(tag).front().name == "linalg.pack") {
        refuse_no_form("no unpack takes the result directly");
    }
    std::string orders;
    for (const std::string_view param : {"outer_perm", "inner_perm"}) {
        if (!step.integers(param).empty())
            orders += fmt::format(" {} = [{}]", param, fmt::join(step.integers(param), ", "));
    }
    TransformOps ops = scheduler.ops();
    const std::string helper = ops.match(tag);
    const auto made = ops.call(
        fmt::format("structured.pack_transpose {} with_compute_op({}){}", helper, ops.match(model.tag), orders), 3,
        {"", ""});
    model.tag = ops.tag(made[0], "op." + model.name);
    scheduler.run(ops);
    model.helper_tags.clear();
    scheduler.adopt(model);
}

void apply_tile_operand(Scheduler& scheduler, const Step& step) {
    std::string& tag = helper_tag(scheduler, step);
    const auto& sizes = step.integers("sizes");
    const std::size_t loops = sizes.size() - std::ranges::count(sizes, 0);
    scheduler.require(loops > 0 && std::ranges::min(sizes) >= 0 && fits(Scalar::I16, std::ranges::max(sizes)),
                      "tile.bad-size", "sizes must lie between 0 and 32767, and not all be 0");
    TransformOps ops = scheduler.ops();
    const bool is_parallel = is_set(step, "use_forall");
    const auto made = ops.call(fmt::format("structured.tile_using_{} {} tile_sizes [{}]",
                                           is_parallel ? "forall" : "for", ops.match(tag), fmt::join(sizes, ", ")),
                               1 + (is_parallel ? 1 : loops));
    tag = ops.tag(made[0], "operand." + step.word("tensor"));
    scheduler.run(ops);
}

void apply_vectorize_operand(Scheduler& scheduler, const Step& step) {
    const std::string& tag = helper_tag(scheduler, step);
    const std::vector<TaggedOp> found = scheduler.module().tagged(tag);
    const Integers& shape = found.front().extents;
    if (found.size() > 1 || std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 1; })) {
        refuse_no_form("the op must be the only one, and have a constant shape that is not empty");
    }
    check_lanes(shape);
    // MLIR infers the sizes for a pack or an unpack.
    vectorize(scheduler, tag, found.front().name == "tensor.pad" ? shape : Integers());
}

void apply_fuse_operand(Scheduler& scheduler, const Step& step) {
    const std::string loop_tag = built_loop(scheduler, step.stage, step.word("v")).tag;
    std::string& tag = helper_tag(scheduler, step);
    if (const auto& meaning = scheduler.stage(step.stage).meaning;
        !meaning || step.word("tensor") == meaning->definition.tensor()) {
        refuse_no_form("the result's pad or pack holds the init, and an unpack comes after the loop");
    }
    tag = fuse_into(scheduler, tag, loop_tag);
}

// A handle to the step's pad.
std::string match_pad(Scheduler& scheduler, TransformOps& ops, const Step& step) {
    const std::string& tag = helper_tag(scheduler, step);
    if (scheduler.module().tagged(tag).front().name != "tensor.pad") refuse_no_form("the operand is not padded");
    return ops.match(tag);
}

void apply_destination_passing(Scheduler& scheduler, const Step& step) {
    TransformOps ops = scheduler.ops();
    ops.call("structured.rewrite_in_destination_passing_style " + match_pad(scheduler, ops, step), 1);
    scheduler.run(ops);
}

void apply_bufferize_to_allocation(Scheduler& scheduler, const Step& step) {
    TransformOps ops = scheduler.ops();
    ops.effect("structured.bufferize_to_allocation " + match_pad(scheduler, ops, step));
    scheduler.run(ops);
}

void apply_make_loop_independent(Scheduler& scheduler, const Step& step) {
    TransformOps ops = scheduler.ops();
    const std::string pad = match_pad(scheduler, ops, step);
    ops.call(fmt::format("tensor.make_loop_independent {} {{num_loops = {}}}", pad, loop_count(scheduler, step)), 1);
    scheduler.run(ops);
}

}  // namespace

std::vector<StepEntry> operand_steps() {
    return {
        {"mlir.hoist_pad", apply_hoist_pad},
        {"mlir.pack_transpose", apply_pack_transpose},
        {"mlir.tile_operand", apply_tile_operand},
        {"mlir.vectorize_operand", apply_vectorize_operand},
        {"mlir.fuse_operand", apply_fuse_operand},
        {"mlir.rewrite_in_destination_passing_style", apply_destination_passing},
        {"mlir.bufferize_to_allocation", apply_bufferize_to_allocation},
        {"mlir.make_loop_independent", apply_make_loop_independent},
    };
}

}  // namespace loopsmith::mlir_target
