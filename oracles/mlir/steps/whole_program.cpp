// The steps on the whole program: pattern sets, passes and bufferization.
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "ir/names.h"
#include "ir/steps/mlir_rewrites.h"
#include "oracles/mlir/lowering.h"
#include "oracles/mlir/steps/steps.h"

namespace loopsmith::mlir_target {
namespace {

// Settles every stage, and then runs the ops that `add` makes from the function's handle.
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
        Flags flags = flags_of(step);
        flags.insert(flags.begin(), "vectorize_nd_extract");
        ops.call(
            fmt::format("structured.vectorize_children_and_apply_patterns {} {{{}}}", function, fmt::join(flags, ", ")),
            1);
    });
}

// MLIR's name for a word of a step.
std::string with_hyphens(std::string_view word) { return absl::StrReplaceAll(std::string(word), {{"_", "-"}}); }

void apply_lower_packs(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    scheduler.settle_all();
    if (!scheduler.module().holds("linalg.pack") && !scheduler.module().holds("linalg.unpack")) {
        refuse_no_form("the program has no pack and no unpack");
    }
    lower_packs(scheduler, is_set(step, "always_reshape"));
}

void apply_bufferize(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    scheduler.settle_all();
    const std::string analysis = step.word("analysis");
    if (analysis == "bottom_up") return bufferize(scheduler);
    // Not `copy-before-write`, with which mlir-opt crashes or hangs on an exported file's other functions.
    if (analysis == "none") return bufferize(scheduler, "no-analysis-func-filter=" + std::string(kernel_name));
    bufferize(scheduler, "analysis-heuristic=" + with_hyphens(analysis));
}

void apply_hoist_broadcasts(Scheduler& scheduler, const Step& /*step*/) {
    on_function(scheduler, [](TransformOps& ops, const std::string& function) {
        ops.call("structured.hoist_redundant_vector_broadcasts " + function, 1);
    });
}

void apply_hoist_transfers(Scheduler& scheduler, const Step& /*step*/) {
    scheduler.require_buffers();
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
    scheduler.require_buffers();
    on_function(scheduler, [](TransformOps& ops, const std::string& function) {
        ops.untracked(fmt::format("memref.erase_dead_alloc_and_stores {} : (!transform.any_op) -> ()", function));
    });
}

void apply_multibuffer(Scheduler& scheduler, const Step& step) {
    scheduler.require_buffers();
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

// As the entries of a dictionary attribute.
std::string pass_options(Scheduler& scheduler, const MlirRewrite& pass, const Step& step) {
    const std::int64_t size = step.has("size") ? step.integer("size") : 2;
    scheduler.require(size > 0 && fits(Scalar::I8, size), "tile.bad-size", "the size must lie between 1 and 127");
    if (pass.name.starts_with("affine_loop_unroll")) scheduler.multiply_code(size);
    std::vector<std::string> options = {fmt::format(fmt::runtime(pass.options), size),
                                        std::string(strategy_text(step))};
    std::erase(options, "");
    return fmt::format("{}", fmt::join(options, ", "));
}

std::string function_pipeline(std::string_view pass, const std::string& options) {
    const std::string listed =
        absl::StrReplaceAll(options, {{", \"", " "}, {"\"", ""}, {" = ", "="}, {", ", ","}, {"[", ""}, {"]", ""}});
    return fmt::format("func.func({}{{{}}})", pass, listed);
}

// Only then are the loops of any nest sure to be interchangeable.
bool is_one_unordered_stage(const Program& program) {
    return program.stages.size() == 1 && program.stages.front().kind != StageKind::Fold;
}

// The affine passes take two memrefs to be two buffers. That is harmless only for the inputs, which nothing writes.
bool has_written_views(const Module& module, const Program& program) {
    const Tree tree = module.tree();
    const auto& arguments = std::ranges::find(tree.top.nodes, "func.func", &Node::name)->body().arguments;
    const auto inputs = arguments.begin() + std::ssize(program.sizes);
    std::vector<ValueId> read_only(inputs, inputs + std::ranges::count(program.tensors, Role::Input, &Tensor::role));
    const auto is_memref = [&](ValueId value) { return tree.type(value).kind == ValueType::Kind::Memref; };
    for (const Node* node : nodes_in(tree.top)) {
        if (node->name.starts_with("memref.alloc") || node->name == "memref.get_global") continue;
        if (std::ranges::none_of(node->results, is_memref)) continue;
        if (!node->name.starts_with("memref.") || !has_item(read_only, node->operands.at(0))) return true;
        read_only.push_back(node->results.front());
    }
    return false;
}

void apply_registered_pass(Scheduler& scheduler, const Step& step) {
    const auto passes = mlir_passes();
    const MlirRewrite& pass = *find_named(passes, step.word("name"));
    const std::string name = with_hyphens(pass.name);
    if (pass.level >= MlirLevel::Buffers) scheduler.require_buffers();
    // Given the function alone, it takes the returned values for dead.
    if (pass.name == "remove_dead_values") {
        scheduler.settle_all();
        return scheduler.run({Action::Kind::Passes, name, name});
    }
    on_function(scheduler, [&](TransformOps& ops, const std::string& function) {
        scheduler.require(
            pass.level != MlirLevel::AffineLoops || !has_written_views(scheduler.module(), scheduler.subject().program),
            "affine.aliased-views", "the pass takes two views of one buffer to be independent");
        scheduler.require(pass.name != "affine_loop_unroll_jam" || is_one_unordered_stage(scheduler.subject().program),
                          "unroll_jam.dependent", "the pass does not look for dependences between iterations");
        const std::string options = pass_options(scheduler, pass, step);
        ops.label_as(name);
        ops.shorten_to(function_pipeline(name, options));
        ops.call(fmt::format("apply_registered_pass \"{}\"{} to {}", name,
                             options.empty() ? "" : fmt::format(" with options = {{{}}}", options), function),
                 1);
    });
}

}  // namespace

std::vector<StepEntry> whole_program_steps() {
    return {
        {"mlir.vectorize_children_and_apply_patterns", apply_vectorize_children},
        {"mlir.lower_packs", apply_lower_packs},
        {"mlir.bufferize", apply_bufferize},
        {"mlir.hoist_redundant_vector_broadcasts", apply_hoist_broadcasts},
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
