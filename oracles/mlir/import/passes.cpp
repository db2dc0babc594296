// The transforms that work on the whole program.
#include <algorithm>

#include "ir/names.h"
#include "ir/steps/mlir_rewrites.h"
#include "oracles/mlir/import/schedule.h"

namespace loopsmith::mlir_target {

bool ScheduleReader::read_whole_program(const Node& node, std::string_view name) {
    static const std::map<std::string_view, std::string_view> passes = {
        {"apply_cse", "cse"},
        {"apply_licm", "loop_invariant_code_motion"},
        {"bufferization.eliminate_empty_tensors", "eliminate_empty_tensors"},
        {"bufferization.buffer_loop_hoisting", "buffer_loop_hoisting"},
        {"loop.forall_to_for", "scf_forall_to_for"},
        {"loop.forall_to_parallel", "scf_forall_to_parallel"},
        {"structured.convert_to_loops", "convert_linalg_to_loops"},
    };
    const std::string step = fmt::format("mlir.{}", last_word(name));
    if (const auto pass = passes.find(name); pass != passes.end()) {
        add_pass(node, std::string(pass->second));
    } else if (name == "apply_registered_pass") {
        std::string pass(node.text("pass_name"));
        std::ranges::replace(pass, '-', '_');
        add_pass(node, pass);
    } else if (name == "apply_patterns") {
        read_patterns(node);
    } else if (name == "bufferization.one_shot_bufferize") {
        wants_buffers_ = true;
    } else if (name == "structured.vectorize_children_and_apply_patterns") {
        add(node, with_flags(node, make_step(last_stage(), step)));
    } else if (name == "memref.multibuffer") {
        add(node, make_step(last_stage(), step, {node.integer("factor")}));
    } else if (name == "structured.eliminate_empty_tensors" || name == "structured.insert_slice_to_copy" ||
               name.starts_with("structured.hoist_redundant_vector_") || name == "memref.erase_dead_alloc_and_stores") {
        add(node, make_step(last_stage(), step));
    } else {
        return false;
    }
    const Handle targets = handles_[node.operands.at(0)];
    if (std::ranges::any_of(targets, [](const Ref& op) { return op->kind != Kind::Function; })) {
        source_.note(node, fmt::format("{} now works on the whole function", node.name));
    }
    give(node, 0, targets);
    return true;
}

void ScheduleReader::read_patterns(const Node& node) {
    const auto sets = mlir_pattern_sets();
    if (node.body().nodes.size() > 1)
        source_.note(node, "the sets of patterns are applied one after another, and not together");
    for (const Node& patterns : node.body().nodes) {
        if (find_named(sets, last_word(patterns.name)) == nullptr)
            cannot_state(patterns, "no step stands for these patterns");
        Step step = make_step(last_stage(), "mlir.apply_patterns", {std::string(last_word(patterns.name))});
        for (const MlirStrategy& strategy : mlir_strategies()) {
            const std::string_view attribute = strategy.text.substr(0, strategy.text.find(' '));
            if (strategy.rewrite == step.word("name") && patterns.integer(attribute, -1) == strategy.value)
                step.arg("strategy") = std::string(strategy.name);
        }
        add(patterns, std::move(step));
    }
    if (node.find("apply_cse") != nullptr) add_pass(node, "cse");
}

Step ScheduleReader::pass_step(const Node& node, const MlirRewrite& pass) {
    Step step = make_step(last_stage(), "mlir.apply_registered_pass", {std::string(pass.name)});
    const Attribute* options = node.find("options");
    for (const Attribute& option : options != nullptr ? options->items : std::vector<Attribute>()) {
        const std::string key = fmt::format("\"{}\"", option.text);
        const Attribute& value = option.items.front();
        const Integers& numbers = value.items.empty() ? value.cells : value.items.front().cells;
        const auto strategies = mlir_strategies();
        const auto strategy = std::ranges::find_if(strategies, [&](const MlirStrategy& each) {
            return each.rewrite == pass.name && each.text.starts_with(key) && has_item(numbers, each.value);
        });
        if (strategy != strategies.end()) {
            step.arg("strategy") = std::string(strategy->name);
        } else if (pass.options.starts_with(key) && pass.options.contains("{0}") && !numbers.empty()) {
            step.arg("size") = numbers.front();
        } else {
            source_.note(node, fmt::format("the option {} is left out", option.text));
        }
    }
    if (pass.options.contains("{0}")) {
        source_.note(node, fmt::format("the pass has the size {} in every dimension",
                                       step.has("size") ? step.integer("size") : 2));
    }
    return step;
}

void ScheduleReader::add_pass(const Node& node, const std::string& name) {
    const auto passes = mlir_passes();
    if (name == "one_shot_bufferize") {
        wants_buffers_ = true;
    } else if (const MlirRewrite* pass = find_named(passes, name)) {
        add(node, pass_step(node, *pass));
    } else if (name.starts_with("convert_") || name.starts_with("lower_") || name.starts_with("expand_") ||
               is_lowering(name)) {
        source_.note(node, fmt::format("the pass {} is left out: the target lowers the program itself", name));
    } else {
        cannot_state(node, fmt::format("no step stands for the pass {}", name));
    }
}

std::string ScheduleReader::last_stage() const { return outline_.stages().back().name; }

void ScheduleReader::bufferize() {
    if (!std::exchange(has_buffers_, true)) source_.subject.steps.push_back(make_step(last_stage(), "mlir.bufferize"));
}

}  // namespace loopsmith::mlir_target
