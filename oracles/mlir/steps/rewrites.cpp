// Vectorization, the steps that replace one op with another, and those on the whole program.
#include <algorithm>
#include <bit>

#include "ir/names.h"
#include "ir/steps/mlir_rewrites.h"
#include "oracles/mlir/lowering.h"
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

// ", NAME" for each flag that the step sets.
std::string flags_text(const Step& step) {
    std::string text;
    for (const Param& param : step.spec->params) {
        if (param.kind == ParamKind::Word && is_set(step, param.name)) text.append(", ").append(param.name);
    }
    return text;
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
    vectorize(scheduler, model.tag, sizes, flags_text(step));
}

// For a transform whose last result is the op that stands for the stage. It keeps the iterators only if MLIR says so.
void replace_op(Scheduler& scheduler, const Step& step, std::string_view suffix, std::size_t results = 1) {
    StageModel& model = settled_stage(scheduler, step);
    TransformOps ops = scheduler.ops();
    const std::string_view name = step.name().substr(step.name().find('.') + 1);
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

void require_buffers(const Scheduler& scheduler) {
    if (!scheduler.script().is_bufferized)
        refuse_no_form("the step works on buffers, so `mlir.bufferize` must come first");
}

void apply_promote(Scheduler& scheduler, const Step& step) {
    require_buffers(scheduler);
    replace_op(scheduler, step, "");
}

// Settles every stage, and then runs the op that `text` makes from the function's handle.
void on_function(Scheduler& scheduler, FunctionRef<void(TransformOps&, const std::string&)> add) {
    scheduler.settle_all();
    TransformOps ops = scheduler.ops();
    add(ops, ops.match(kernel_tag));
    scheduler.run(ops);
}

void apply_vectorize_children(Scheduler& scheduler, const Step& step) {
    on_function(scheduler, [&](TransformOps& ops, const std::string& function) {
        for (const TaggedOp& op : scheduler.module().structured_ops()) {
            if (!has_item(op.extents, dynamic)) check_lanes(op.extents);
        }
        ops.call(fmt::format("structured.vectorize_children_and_apply_patterns {} {{vectorize_nd_extract{}}}", function,
                             flags_text(step)),
                 1);
    });
}

void apply_bufferize(Scheduler& scheduler, const Step& /*step*/) {
    scheduler.require_tensors();
    scheduler.settle_all();
    bufferize(scheduler);
}

void apply_hoist_transfers(Scheduler& scheduler, const Step& /*step*/) {
    require_buffers(scheduler);
    on_function(scheduler, [&](TransformOps& ops, const std::string& function) {
        const Module& module = scheduler.module();
        scheduler.require(
            !module.holds("scf.forall") && !module.holds("scf.parallel") && !module.holds("affine.parallel"),
            "hoist.parallel", "this hoisting takes no account of parallel loops");
        ops.call(fmt::format("structured.hoist_redundant_vector_transfers {} {{verify_non_zero_trip}}", function), 1);
    });
}

void apply_eliminate_empty(Scheduler& scheduler, const Step& /*step*/) {
    scheduler.require_tensors();
    on_function(scheduler, [](TransformOps& ops, const std::string& function) {
        ops.effect("structured.eliminate_empty_tensors " + function);
    });
}

void apply_insert_to_copy(Scheduler& scheduler, const Step& /*step*/) {
    scheduler.require_tensors();
    on_function(scheduler, [](TransformOps& ops, const std::string& /*function*/) {
        ops.call("structured.insert_slice_to_copy " + ops.match_all("tensor.insert_slice"), 1, {"tensor.insert_slice"});
    });
}

void apply_erase_dead_stores(Scheduler& scheduler, const Step& /*step*/) {
    require_buffers(scheduler);
    on_function(scheduler, [](TransformOps& ops, const std::string& function) {
        ops.untracked(fmt::format("memref.erase_dead_alloc_and_stores {} : (!transform.any_op) -> ()", function));
    });
}

void apply_multibuffer(Scheduler& scheduler, const Step& step) {
    require_buffers(scheduler);
    const std::int64_t factor = step.integer("factor");
    scheduler.require(factor > 0 && fits(Scalar::I8, factor), "tile.bad-size", "the factor must lie between 1 and 127");
    on_function(scheduler, [&](TransformOps& ops, const std::string& /*function*/) {
        ops.call(fmt::format("memref.multibuffer {} {{factor = {}}}", ops.match_all("memref.alloc"), factor), 1,
                 {"memref.alloc"});
    });
}

// The op that names this set of patterns.
std::string pattern_op(const Context& context, const std::string& name) {
    for (const std::string_view dialect : {"", "linalg.", "tensor.", "vector.", "scf.", "memref."}) {
        std::string op = fmt::format("transform.apply_patterns.{}{}", dialect, name);
        if (context.has_op(op)) return op;
    }
    refuse_no_form("this release of MLIR has no such patterns");
}

// Empty for the default.
std::string_view strategy_text(const Step& step) {
    const auto strategies = mlir_strategies();
    const MlirStrategy* strategy = find_named(strategies, step.word("strategy"));
    if (strategy == nullptr) return "";
    if (strategy->rewrite != step.word("name"))
        refuse_no_form(fmt::format("the strategy is for {}", strategy->rewrite));
    return strategy->text;
}

void apply_patterns(Scheduler& scheduler, const Step& step) {
    std::string op = pattern_op(scheduler.module().context(), step.word("name"));
    op.append(" ").append(strategy_text(step));
    on_function(scheduler, [&](TransformOps& ops, const std::string& function) {
        ops.label_as(step.word("name"));
        ops.effect(fmt::format("apply_patterns to {} {{ {} }}", function, op));
    });
}

std::string pass_options(Scheduler& scheduler, const MlirRewrite& pass, const Step& step) {
    const std::int64_t size = step.has("size") ? step.integer("size") : 2;
    scheduler.require(size > 0 && fits(Scalar::I8, size), "tile.bad-size", "the size must lie between 1 and 127");
    if (pass.name == "affine_loop_unroll") scheduler.multiply_code(size);
    std::vector<std::string> options = {fmt::format(fmt::runtime(pass.options), size),
                                        std::string(strategy_text(step))};
    std::erase(options, "");
    return options.empty() ? "" : fmt::format(" with options = {{{}}}", fmt::join(options, ", "));
}

// The affine passes take two memrefs to be two buffers.
bool has_views(const Module& module) {
    const Tree tree = module.tree();
    return std::ranges::any_of(nodes_in(tree.top), [&](const Node* node) {
        const auto is_memref = [&](ValueId value) { return tree.type(value).kind == ValueType::Kind::Memref; };
        return node->name != "memref.alloc" && node->name != "memref.get_global" &&
               std::ranges::any_of(node->results, is_memref);
    });
}

void apply_registered_pass(Scheduler& scheduler, const Step& step) {
    const auto passes = mlir_passes();
    const MlirRewrite& pass = *find_named(passes, step.word("name"));
    std::string name(pass.name);
    std::ranges::replace(name, '_', '-');
    if (pass.level >= MlirLevel::Buffers) require_buffers(scheduler);
    on_function(scheduler, [&](TransformOps& ops, const std::string& function) {
        scheduler.require(pass.level != MlirLevel::AffineLoops || !has_views(scheduler.module()),
                          "affine.aliased-views", "the pass takes two views of one buffer to be independent");
        ops.label_as(name);
        ops.call(
            fmt::format("apply_registered_pass \"{}\"{} to {}", name, pass_options(scheduler, pass, step), function),
            1);
    });
}

}  // namespace

void check_lanes(const Integers& sizes) { check_lanes_within(sizes, most_lanes); }

void vectorize(Scheduler& scheduler, const std::string& tag, const Integers& sizes, std::string_view flags) {
    TransformOps ops = scheduler.ops();
    const std::string listed = sizes.empty() ? "" : fmt::format(" vector_sizes [{}]", fmt::join(sizes, ", "));
    ops.effect(fmt::format("structured.vectorize {}{} {{vectorize_nd_extract{}}}", ops.match(tag), listed, flags));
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
        {"mlir.promote", apply_promote},
        {"mlir.vectorize_children_and_apply_patterns", apply_vectorize_children},
        {"mlir.bufferize", apply_bufferize},
        {"mlir.hoist_redundant_vector_transfers", apply_hoist_transfers},
        {"mlir.eliminate_empty_tensors", apply_eliminate_empty},
        {"mlir.insert_slice_to_copy", apply_insert_to_copy},
        {"mlir.erase_dead_alloc_and_stores", apply_erase_dead_stores},
        {"mlir.multibuffer", apply_multibuffer},
        {"mlir.apply_patterns", apply_patterns},
        {"mlir.apply_registered_pass", apply_registered_pass},
    };
}

}  // namespace loopsmith::mlir_target
