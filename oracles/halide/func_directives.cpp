#include <fmt/format.h>

#include <algorithm>

#include "ir/arithmetic.h"
#include "ir/names.h"
#include "oracles/halide/scheduler.h"
#include "oracles/worker/steps.h"

// The steps that place a whole Func, shape its storage, or add one.
namespace loopsmith::halide {

Term Scheduler::level(const std::string& stage, const std::string& loop_name) {
    const Term variable = loop_name.empty() ? call("Var::outermost") : loop(stage, loop_name).variable;
    return call("LoopLevel", {defined_.stages.at(stage).func, variable});
}

Term Scheduler::dimension(const Step& step, const std::string& iterator) {
    const auto& iterators = own(step).iterators;
    if (!iterators.contains(iterator)) throw no_form(fmt::format("{} is not a dimension of the Func", iterator));
    return iterators.at(iterator);
}

std::vector<Term> Scheduler::dimensions_of(const std::string& tensor) {
    for (const auto& [name, handle] : defined_.stages) {
        if (handle.func == defined_.tensors.at(tensor)) return handle.dimensions;
    }
    // An ImageParam has Halide's implicit variables.
    std::vector<Term> implicit;
    for (std::size_t count = outline_.find_tensor(tensor)->shape.size(); count-- > 0;) {
        implicit.push_back(call("Var::implicit", {integer(static_cast<std::int64_t>(count))}));
    }
    return implicit;
}

void Scheduler::add_copy(const std::string& name, Term wrapper, const std::vector<Term>& dimensions) {
    const Term func = func_variable(name);
    emit(wrapper.method("compute_root"), func.name);
    StageHandle copy{.func = func, .stage = func, .dimensions = dimensions};
    for (const Term& variable : dimensions) {
        const std::string iterator = fmt::format("i{}", copy.loops.size());
        copy.loops[iterator] = {copy.iterators[iterator] = variable};
    }
    defined_.stages[name] = std::move(copy);
}

void Scheduler::redirect_output(const Term& func, const Term& copy) {
    for (OutputFunc& output : defined_.outputs) {
        if (output.func == func) output.func = copy;
    }
}

// These steps have their method's parameters, in its order.
void Scheduler::on_func(const Step& step, const std::string& method) {
    std::vector<Term> args;
    for (const Param& param : step.spec->params) {
        if (param.kind == ParamKind::Iterator) args.push_back(dimension(step, step.word(param.name)));
        if (param.kind == ParamKind::Integer) {
            const int offset = param.name == "min" ? Style(subject_).origin : 0;
            args.push_back(integer(offset + (step.has(param.name) ? step.integer(param.name) : 0)));
        }
        if (param.name == "memory") args.push_back(enumerator("MemoryType", step.word(param.name)));
        if (param.name == "direction") args.push_back(named(step.word(param.name) == "forward" ? "true" : "false"));
    }
    emit(own(step).func.method(method, std::move(args)));
}

void Scheduler::place(const Step& step, const std::string& method) {
    if (step.word("stage") == "root")
        return emit(own(step).func.method(method == "store_at" ? "store_root" : method + "_root"));
    const bool names_loop = !step.name().ends_with("_outermost");
    emit(own(step).func.method(method, {level(step.word("stage"), names_loop ? step.word("v") : "")}));
}

void Scheduler::cache_read(const Step& step, const std::string& method) {
    const std::string tensor = step.word("tensor");
    add_copy(step.word("new"), defined_.tensors.at(tensor).method(method, {own(step).func}), dimensions_of(tensor));
    defined_.tensors[step.word("new")] = func_variable(step.word("new"));
}

void Scheduler::cache_write(const Step& step, const std::string& method) {
    const Term func = own(step).func;
    const Term copy = func_variable(step.word("new"));
    const bool was_output = std::ranges::count(defined_.outputs, func, &OutputFunc::func) > 0;
    if (was_output) emit(func.method("compute_root"));
    add_copy(step.word("new"), func.method(method), own(step).dimensions);
    defined_.tensors[outline_.find_stage(step.stage)->writes.front()] = copy;
    defined_.tensors[step.word("new")] = func;
    redirect_output(func, copy);
}

void Scheduler::clone(const Step& step, const std::string& method) {
    StageHandle copy = own(step);
    copy.func = func_variable(step.word("new"));
    copy.stage = copy.definition == 0 ? copy.func : copy.func.method("update", {integer(copy.definition - 1)});
    emit(own(step).func.method(method, {stage(step.word("consumer")).func}).method("compute_root"), copy.func.name);
    defined_.tensors[step.word("new")] = copy.func;
    defined_.stages[step.word("new")] = std::move(copy);
}

void Scheduler::rfactor(const Step& step, const std::string& method) {
    const std::string name = step.word("new");
    StageHandle partial = own(step);
    partial.func = func_variable(name);
    partial.stage = partial.func.method("update", {integer(0)});
    partial.definition = 1;
    std::vector<Term> pairs;
    for (const std::string& each : step.name() == "rfactor" ? std::vector{step.word("v")} : step.words("loops")) {
        const Loop factored = loop(step.stage, each);
        if (!factored.reduction) throw no_form("Halide factors only an RVar");
        const Term kept = var(fmt::format("{}_{}", each, name));
        partial.dimensions.insert(partial.dimensions.begin(), kept);
        partial.loops[each] = {partial.iterators[each] = kept};
        pairs.push_back(list({}, {factored.variable, kept}));
    }
    const std::vector<Term> args = pairs.size() == 1 ? pairs.front().args : std::vector{list({}, pairs)};
    emit(own(step).stage.method(method, args).method("compute_root"), partial.func.name);
    defined_.tensors[name] = partial.func;
    defined_.stages[name] = std::move(partial);
}

void Scheduler::transform_layout(const Step& step, const std::string& method) {
    const std::string tensor = step.word("tensor");
    if (outline_.find_tensor(tensor)->role != Role::Temp) throw no_form("the caller owns the layout of " + tensor);
    if (std::ranges::any_of(step.integers("tiles"), [](std::int64_t tile) { return tile != 0; })) {
        throw no_form("Halide does not tile storage");
    }
    const std::vector<Term> dimensions = dimensions_of(tensor);
    std::vector<Term> order;
    for (const std::int64_t position : step.integers("order")) {
        if (position < 0 || position >= std::ssize(dimensions))
            throw no_form(fmt::format("{} has no dimension {}", tensor, position));
        order.push_back(dimensions[position]);
    }
    if (order.size() > 1) emit(defined_.tensors.at(tensor).method(method, {loop_list(std::move(order))}));
}

void Scheduler::pad(const Step& step, const std::string& method) {
    const OutlineStage& stage = *outline_.find_stage(step.stage);
    if (stage.definition == nullptr || stage.kind == StageKind::Update || padded_.contains(stage.name)) {
        throw no_form("padding rewrites a Func's definition, so it needs the original one");
    }
    const auto asked = padding_of(step, program_, stage);
    if (const auto* refusal = std::get_if<Refusal>(&asked)) throw *refusal;
    const auto& padding = std::get<Padding>(asked);

    StageHandle handle = own(step);
    tile_packed_loops(handle, stage, padding);
    bool grows = false;
    for (std::size_t position = 0; position < stage.definition->spatial.size(); ++position) {
        const std::int64_t multiple = padding.multiples[position];
        if (multiple == 1) continue;
        const Term remainder = integer(floor_mod(Style(subject_).origin, multiple));
        emit(handle.func.method(method, {handle.dimensions[position], integer(multiple), remainder}));
        grows = true;
    }
    if (grows && std::ranges::count(defined_.outputs, handle.func, &OutputFunc::func) > 0) {
        const Term copy = named("unpadded_" + stage.name);
        emit(handle.func.method("compute_root").method("in"), copy.name);
        redirect_output(handle.func, copy);
    }
    own(step) = handle;
    padded_.insert(stage.name);
    const std::vector<std::string> copies = pad_stage(program_, stage.name, padding);
    defined_.script = define(program_, Style(subject_)).script;
    replay();

    // `pad` copies one tile at a time, just outside its first loop.
    if (step.name() != "pad") return;
    const auto first =
        std::ranges::find_if(stage.loops, [&](auto& each) { return has_item(step.words("loops"), each.name); });
    if (first == stage.loops.begin()) return;
    for (const std::string& copy : copies)
        emit(func_variable(copy).method("compute_at", {level(stage.name, first[-1].name)}));
}

}  // namespace loopsmith::halide
