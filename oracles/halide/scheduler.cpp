#include "oracles/halide/scheduler.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/names.h"
#include "oracles/worker/steps.h"

namespace loopsmith::halide {

struct Scheduler::Form {
    std::string_view step;
    std::string method;
    void (Scheduler::*handler)(const Step&, const std::string&);
};

const std::vector<Scheduler::Form>& Scheduler::forms() {
    using S = Scheduler;
    static const std::vector<Form> table = {
        {"split", "split", &S::split},
        {"fuse", "fuse", &S::fuse},
        {"reorder", "reorder", &S::reorder},
        {"merge", "compute_with", &S::merge},
        {"unroll", "unroll", &S::on_loop},
        {"vectorize", "vectorize", &S::on_loop},
        {"parallel", "parallel", &S::on_loop},
        {"compute_at", "compute_at", &S::place},
        {"store_at", "store_at", &S::place},
        {"compute_inline", "compute_inline", &S::on_func},
        {"cache_read", "in", &S::cache_read},
        {"cache_write", "in", &S::cache_write},
        {"rfactor", "rfactor", &S::rfactor},
        {"decompose_reduction", "update", &S::name_pure_definition},
        {"transform_layout", "reorder_storage", &S::transform_layout},
        {"pad_einsum", "align_bounds", &S::pad},
        {"pad", "align_bounds", &S::pad},
        {"pack", "align_bounds", &S::pad},
        {"halide.hoist_storage", "hoist_storage", &S::place},
        {"halide.compute_at_outermost", "compute_at", &S::place},
        {"halide.store_at_outermost", "store_at", &S::place},
        {"halide.hoist_storage_outermost", "hoist_storage", &S::place},
        {"halide.store_in", "store_in", &S::on_func},
        {"halide.fold_storage", "fold_storage", &S::on_func},
        {"halide.bound_storage", "bound_storage", &S::on_func},
        {"halide.align_storage", "align_storage", &S::on_func},
        {"halide.bound", "bound", &S::on_func},
        {"halide.bound_extent", "bound_extent", &S::on_func},
        {"halide.align_bounds", "align_bounds", &S::on_func},
        {"halide.align_extent", "align_extent", &S::on_func},
        {"halide.async", "async", &S::on_func},
        {"halide.ring_buffer", "ring_buffer", &S::on_func},
        {"halide.memoize", "memoize", &S::on_func},
        {"halide.atomic", "atomic", &S::on_stage},
        {"halide.clone_in", "clone_in", &S::clone},
        {"halide.specialize", "specialize", &S::specialize},
        {"halide.compute_with", "compute_with", &S::merge},
        {"halide.compute_with_outermost", "compute_with", &S::merge_outermost},
        {"halide.rfactor", "rfactor", &S::rfactor},
        {"halide.prefetch", "prefetch", &S::prefetch},
        {"halide.partition", "partition", &S::on_loop},
        {"halide.serial", "serial", &S::on_loop},
        {"halide.rename", "rename", &S::rename},
    };
    return table;
}

void list_steps(Capabilities& capabilities) {
    for (const Scheduler::Form& form : Scheduler::forms()) {
        if (release_has(form.method)) capabilities.steps.emplace_back(form.step);
    }
    for (const std::string_view tail : find_named(find_step("split")->params, "tail")->choices) {
        if (release_has(tail_strategy(tail, false).name)) capabilities.tails.emplace_back(tail);
    }
}

void Scheduler::start() {
    defined_ = define(program_, Style(subject_));
    replay();
}

std::optional<Refusal> Scheduler::apply(const Step& step) {
    const Form& form = *std::ranges::find(forms(), step.name(), &Form::step);
    const std::size_t accepted = directives_.size();
    std::optional<Refusal> refusal;
    try {
        (this->*form.handler)(step, form.method);
        return std::nullopt;
    } catch (const Refusal& declined) {
        refusal = declined;
    } catch (const Rejected& error) {
        refusal = Refusal{.rule = std::string(rule_user_error), .message = error.what()};
    }
    // A directive that throws may have done half of its work.
    if (directives_.size() > accepted) {
        directives_.resize(accepted);
        replay();
    }
    return refusal;
}

void Scheduler::write_down(const Step& step) {
    running_ = false;
    apply(step);
}

void Scheduler::finish(const std::string& host) {
    for (Line& line : close_pipeline(subject_, defined_.outputs, host)) emit(std::move(line.value), line.variable);
}

Script Scheduler::script() const {
    Script whole = defined_.script;
    whole.insert(whole.end(), directives_.begin(), directives_.end());
    return whole;
}

Interface Scheduler::interface() const {
    std::vector<std::string> tensors;
    for (const OutputFunc& output : defined_.outputs)
        tensors.insert(tensors.end(), output.tensors.begin(), output.tensors.end());
    const auto uses = [&](std::string_view name) {
        return std::ranges::any_of(directives_, [&](const Line& line) {
            return line.value.name == name || find_named(line.value.args, name) != nullptr;
        });
    };
    return {.program = subject_.program,
            .outputs = std::move(tensors),
            .origin = Style(subject_).origin,
            .memoizes = uses("memoize"),
            .has_tasks = uses("async"),
            .predicates_stores = uses("TailStrategy::PredicateStores")};
}

void Scheduler::emit(Term value, std::string variable) {
    const Line& line = directives_.emplace_back(std::move(variable), std::move(value));
    if (running_) session_->run(line);
}

void Scheduler::replay() {
    if (!running_) return;
    session_ = new_session();
    for (const Script* part : {&defined_.script, &directives_}) {
        for (const Line& line : *part) session_->run(line);
    }
}

Loop Scheduler::loop(const std::string& stage, const std::string& name) {
    const auto& loops = defined_.stages.at(stage).loops;
    if (!loops.contains(name)) throw no_form(fmt::format("in Halide, {} does not inherit the loop {}", stage, name));
    return loops.at(name);
}

}  // namespace loopsmith::halide
