#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ir/names.h"
#include "oracles/halide/scheduler.h"
#include "oracles/worker/steps.h"

// The steps that change the loops of one definition.
namespace loopsmith::halide {
namespace {

Loop new_loop(const std::string& name, bool reduction) { return {reduction ? rvar(name) : var(name), reduction}; }

// Whether a directive of this stage makes or marks loops, and none of them is an RVar.
bool shapes_pure_loops(const Term& directive, const Term& stage) {
    constexpr std::array<std::string_view, 6> methods = {"split", "fuse", "rename", "unroll", "vectorize", "parallel"};
    const auto is_rvar = [](const Term& arg) {
        return arg.kind == Term::Kind::RVar || arg.kind == Term::Kind::Subscript;
    };
    return has_item(methods, directive.name) && directive.args.front() == stage &&
           std::ranges::none_of(directive.args, is_rvar);
}

}  // namespace

Loop Scheduler::successor(const Loop& old, const std::string& name, bool reduction) const {
    return subject_.option("halide.names") == "reused" && old.reduction == reduction ? old : new_loop(name, reduction);
}

void Scheduler::split(const Step& step, const std::string& method) {
    const Loop old = loop(step.stage, step.word("v"));
    const Loop outer = successor(old, step.word("outer"), old.reduction);
    const Loop inner = new_loop(step.word("inner"), old.reduction);
    const auto* size = std::get_if<std::string>(&step.arg("factor"));
    emit(own(step).stage.method(method, {old.variable, outer.variable, inner.variable,
                                         size ? size_variable(*size) : integer(step.integer("factor")),
                                         tail_strategy(step.word("tail"), old.reduction)}));
    own(step).loops[step.word("outer")] = outer;
    own(step).loops[step.word("inner")] = inner;
}

void Scheduler::fuse(const Step& step, const std::string& method) {
    const Loop outer = loop(step.stage, step.word("outer"));
    const Loop inner = loop(step.stage, step.word("inner"));
    const Loop fused = successor(inner, step.word("new"), outer.reduction || inner.reduction);
    emit(own(step).stage.method(method, {inner.variable, outer.variable, fused.variable}));
    own(step).loops[step.word("new")] = fused;
}

void Scheduler::reorder(const Step& step, const std::string& method) {
    std::vector<Term> order;
    for (const std::string& name : step.words("loops")) order.push_back(loop(step.stage, name).variable);
    emit(own(step).stage.method(method, {loop_list(std::move(order))}));
}

void Scheduler::rename(const Step& step, const std::string& method) {
    const Loop old = loop(step.stage, step.word("v"));
    const Loop renamed = new_loop(step.word("new"), old.reduction);
    emit(own(step).stage.method(method, {old.variable, renamed.variable}));
    own(step).loops[step.word("new")] = renamed;
}

void Scheduler::on_loop(const Step& step, const std::string& method) {
    std::vector<Term> args = {loop(step.stage, step.word("v")).variable};
    if (method == "partition") args.push_back(enumerator("Partition", step.word("policy")));
    emit(own(step).stage.method(method, std::move(args)));
}

void Scheduler::on_stage(const Step& step, const std::string& method) { emit(own(step).stage.method(method)); }

// Halide fuses loops that have one name, so this stage's loops take the other's names, from v outwards.
void Scheduler::merge(const Step& step, const std::string& method) {
    const std::string other = step.word("stage");
    const OutlineStage& ours = *outline_.find_stage(step.stage);
    const OutlineStage& theirs = *outline_.find_stage(other);
    StageHandle handle = own(step);
    const auto depth = ours.find_loop(step.word("v")) - ours.loops.data();
    const auto other_depth = theirs.find_loop(step.word("w")) - theirs.loops.data();
    for (std::ptrdiff_t back = 0; back <= std::min(depth, other_depth); ++back) {
        const std::string& name = ours.loops[depth - back].name;
        const Loop wanted = loop(other, theirs.loops[other_depth - back].name);
        const Loop current = loop(step.stage, name);
        if (current.variable != wanted.variable)
            emit(handle.stage.method("rename", {current.variable, wanted.variable}));
        handle.loops[name] = wanted;
    }
    const Term align = enumerator("LoopAlignStrategy", step.name() == "merge" ? "auto" : step.word("align"));
    emit(handle.stage.method(method, {stage(other).stage, handle.loops.at(step.word("v")).variable, align}));
    own(step) = std::move(handle);
}

void Scheduler::merge_outermost(const Step& step, const std::string& method) {
    emit(own(step).stage.method(
        method, {stage(step.word("stage")).stage, call("Var::outermost"), enumerator("LoopAlignStrategy", "auto")}));
}

void Scheduler::name_pure_definition(const Step& step, const std::string& /*method*/) {
    const OutlineStage& stage = *outline_.find_stage(step.stage);
    if (own(step).definition != 1 || stage.kind == StageKind::Update || stage.loops.front().name != step.word("v")) {
        throw no_form("Halide runs a reduction's pure definition before its outermost loop, and nowhere else");
    }
    StageHandle pure = own(step);
    pure.stage = pure.func;
    pure.definition = 0;
    std::erase_if(pure.loops, [](const auto& entry) { return entry.second.reduction; });
    for (const Line& line : Script(directives_)) {
        if (!shapes_pure_loops(line.value, own(step).stage)) continue;
        Term repeated = line.value;
        repeated.args.front() = pure.stage;
        emit(std::move(repeated));
    }
    defined_.stages[step.word("new")] = std::move(pure);
}

void Scheduler::specialize(const Step& step, const std::string& method) {
    const Term size = size_variable(step.word("size"));
    const Term value = integer(step.integer("value"));
    const std::string when = step.word("when");
    const Term condition = when == "multiple" ? infix(infix(size, "%", value), "==", integer(0))
                                              : infix(size, when == "equal" ? "==" : ">=", value);
    StageHandle special = own(step);
    special.stage = named("s_" + step.word("new"));
    emit(own(step).stage.method(method, {condition}), special.stage.name);
    defined_.stages[step.word("new")] = std::move(special);
}

void Scheduler::prefetch(const Step& step, const std::string& method) {
    emit(own(step).stage.method(method,
                                {defined_.tensors.at(step.word("tensor")), loop(step.stage, step.word("at")).variable,
                                 loop(step.stage, step.word("from")).variable, integer(step.integer("offset")),
                                 enumerator("PrefetchBoundStrategy", step.word("strategy"))}));
}

void Scheduler::tile_packed_loops(StageHandle& handle, const OutlineStage& stage, const Padding& padding) {
    std::vector<Term> order;
    for (const OutlineLoop& each : stage.loops) order.push_back(loop(stage.name, each.name).variable);
    for (std::size_t position = 0; position < padding.tiles.size(); ++position) {
        if (padding.tiles[position] == 0) continue;
        const std::string& name = stage.iterators[position].name;
        const Loop outer = loop(stage.name, name);
        const Loop inner = handle.loops[name + "_in"] = new_loop(name + "_in", outer.reduction);
        emit(handle.stage.method("split", {outer.variable, outer.variable, inner.variable,
                                           integer(padding.tiles[position]), tail_strategy("guard", outer.reduction)}));
        order.push_back(inner.variable);
    }
    if (order.size() > stage.loops.size()) emit(handle.stage.method("reorder", {loop_list(std::move(order))}));
}

}  // namespace loopsmith::halide
