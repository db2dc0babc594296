#include "oracles/halide/definitions.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace loopsmith::halide {
namespace {

std::vector<Term> reversed(const std::vector<Term>& terms) { return {terms.rbegin(), terms.rend()}; }

Term values_term(std::vector<Term> values) {
    return values.size() == 1 ? std::move(values.front())
                              : call("Tuple", {list("std::vector<Expr>", std::move(values))});
}

// Halide takes an update's domain from the RVars in its indices and values. With none, it would run once.
bool mentions_domain(const Stage& stage) {
    return std::ranges::any_of(stage.reduce, [&](const Iterator& iterator) {
        const auto uses = [&](const Expr& expr) { return uses_variable(expr, iterator.name); };
        return std::ranges::any_of(stage.index, uses) || std::ranges::any_of(stage.values, uses);
    });
}

class Definer {
public:
    Definer(const Program& program, Style style) : program_(program), style_(style) {}

    Definitions run() && {
        for (const Size& size : program_.sizes) {
            const Term variable = size_variable(size.name);
            declare(variable, call("Param<int>", {text(variable.name)}));
            if (size.bound && fits(Scalar::I32, *size.bound))
                add(variable.method("set_range", {integer(0), integer(*size.bound)}));
        }
        for (const Tensor& tensor : program_.tensors) {
            if (tensor.role != Role::Input) continue;
            const Term variable = result_.tensors[tensor.name] = input_variable(tensor.name);
            declare(variable, call("ImageParam",
                                   {type_term(tensor.type), integer(std::ssize(tensor.shape)), text(variable.name)}));
        }
        for (const Stage& stage : program_.stages) {
            if (stage.kind != StageKind::Update) define_func(stage);
            if (stage.kind != StageKind::Map) define_update(stage);
        }
        for (const Stage& stage : program_.stages) {
            if (stage.kind != StageKind::Update) place(stage);
        }
        return std::move(result_);
    }

private:
    void declare(const Term& variable, Term value) { result_.script.push_back({variable.name, std::move(value)}); }
    void add(Term value) { result_.script.push_back({{}, std::move(value)}); }

    void define_func(const Stage& stage) {
        const Term func = func_variable(stage.tensor());
        StageHandle handle{.func = func, .stage = func};
        for (const Iterator& iterator : stage.spatial) {
            handle.dimensions.push_back(handle.iterators[iterator.name] = var(iterator.name));
            handle.loops[iterator.name] = {var(iterator.name)};
        }
        const Translator translate(program_, stage, handle.iterators, style_);
        std::vector<Term> values;
        for (const Expr& value : stage.kind == StageKind::Map ? stage.values : std::vector{start_value(stage)}) {
            values.push_back(translate(value));
        }
        declare(func, call("Func", {text(func.name)}));
        add(infix(func.element(reversed(handle.dimensions)), "=", values_term(std::move(values))));
        for (const std::string& tensor : stage.tensors) result_.tensors[tensor] = func;
        latest_ = &(result_.stages[stage.name] = std::move(handle));
    }

    // An update must call its pure dimensions what the Func does.
    StageHandle update_handle(const Stage& stage, const Term& domain) {
        StageHandle handle{
            .func = latest_->func, .definition = latest_->definition + 1, .dimensions = latest_->dimensions};
        handle.stage = handle.func.method("update", {integer(latest_->definition)});

        for (const Iterator& iterator : stage.spatial) {
            const auto position = std::ranges::find(stage.index, variable(iterator.name)) - stage.index.begin();
            handle.loops[iterator.name] = {handle.iterators[iterator.name] = handle.dimensions.at(position)};
        }
        std::size_t position = stage.reduce.size();
        for (const Iterator& iterator : stage.reduce)
            handle.loops[iterator.name] = {domain.subscript(--position), true};
        return handle;
    }

    void define_update(const Stage& stage) {
        const Term domain = named("d_" + stage.name);
        StageHandle handle = update_handle(stage, domain);
        std::map<std::string, Term> iterators;
        for (const auto& [name, loop] : handle.loops) iterators[name] = loop.variable;
        Translator translate(program_, stage, std::move(iterators), style_);
        const Term element = handle.func.element(
            stage.kind == StageKind::Update ? translate.indices(*program_.find_tensor(stage.tensor()), stage.index)
                                            : reversed(handle.dimensions));
        if (stage.kind == StageKind::Fold) translate.set_accumulator(element);

        std::vector<Term> values;
        for (const Expr& value : stage.values) values.push_back(translate(value));
        if (is_reduction(stage.kind)) values.front() = combined(stage.kind, element, values.front());
        if (!stage.reduce.empty()) {
            declare_domain(stage, domain, translate);
            if (!mentions_domain(stage)) {
                values[0] = call("select", {infix(domain.subscript(0), ">=", integer(0)), values[0], values[0]});
            }
        } else if (stage.where) {
            for (std::size_t part = 0; part < values.size(); ++part) {
                const Term unchanged = values.size() == 1 ? element : element.subscript(part);
                values[part] = call("select", {translate(stage.where), values[part], unchanged});
            }
        }
        add(infix(element, "=", values_term(std::move(values))));
        latest_ = &(result_.stages[stage.name] = std::move(handle));
    }

    static Term combined(StageKind kind, const Term& element, const Term& term) {
        if (kind == StageKind::Sum || kind == StageKind::Prod)
            return infix(element, kind == StageKind::Sum ? "+" : "*", term);
        return call(kind == StageKind::MaxOf ? "max" : "min", {element, term});
    }

    void declare_domain(const Stage& stage, const Term& domain, const Translator& translate) {
        std::vector<Term> ranges;
        for (const Iterator& iterator : stage.reduce)
            ranges.push_back(call("Range", {integer(style_.origin), translate(iterator.extent)}));
        declare(domain, call("RDom", {list("Region", reversed(ranges)), text(domain.name)}));
        if (stage.where) add(domain.method("where", {translate(stage.where)}));
    }

    // A pipeline needs a buffer for every part of a tuple, so where only some are outputs they are copied out.
    void place(const Stage& stage) {
        const StageHandle& handle = result_.stages.at(stage.name);
        const auto is_output = [&](const std::string& name) {
            return program_.find_tensor(name)->role == Role::Output;
        };
        if (std::ranges::all_of(stage.tensors, is_output)) {
            result_.outputs.push_back({handle.func, stage.tensors, handle.dimensions});
            return;
        }
        add(handle.func.method("compute_root"));
        for (std::size_t part = 0; part < stage.tensors.size(); ++part) {
            if (!is_output(stage.tensors[part])) continue;
            const Term copy = named("out_" + stage.tensors[part]);
            const std::vector<Term> index = reversed(handle.dimensions);
            declare(copy, call("Func", {text(copy.name)}));
            add(infix(copy.element(index), "=", handle.func.element(index).subscript(part)));
            result_.outputs.push_back({copy, {stage.tensors[part]}, handle.dimensions});
        }
    }

    const Program& program_;
    Style style_;
    Definitions result_;
    StageHandle* latest_ = nullptr;
};

// The later buffers of a tuple take their bounds from the first.
void fix_shape(const Case& subject, const Tensor& tensor, const Term& buffer, bool with_bounds, Script& script) {
    const Translator translate(subject.program);
    Expr stride;
    for (std::size_t dimension = 0; dimension < tensor.shape.size(); ++dimension) {
        const Expr& extent = tensor.shape[tensor.shape.size() - 1 - dimension];
        Term fixed = buffer.method("dim", {integer(static_cast<std::int64_t>(dimension))});
        if (with_bounds) fixed = fixed.method("set_bounds", {integer(Style(subject).origin), translate(extent)});
        if (stride) fixed = fixed.method("set_stride", {translate(stride)});
        if (with_bounds || stride) script.push_back({{}, std::move(fixed)});
        stride = stride ? binary(Op::Mul, stride, extent) : extent;
    }
}

Term with_feature(const Term& target, const std::string& feature) {
    return target.method("with_feature", {named("Target::" + feature)});
}

Term target_term(std::string_view isa, const std::string& host) {
    if (isa == "host" || !host.starts_with("x86-64-")) return call("get_host_target");
    std::string target = host.substr(0, host.find('-', std::string_view("x86-64-").size()));
    constexpr std::array<std::string_view, 4> levels = {"sse2", "sse41", "avx", "avx2"};
    for (std::size_t level = 1; level < levels.size() && levels[level - 1] != isa; ++level) {
        if ((host + "-").contains(fmt::format("-{}-", levels[level]))) target += fmt::format("-{}", levels[level]);
    }
    return call("Target", {text(target)});
}

}  // namespace

Definitions define(const Program& program, Style style) { return Definer(program, style).run(); }

Script close_pipeline(const Case& subject, const std::vector<OutputFunc>& outputs, const std::string& host) {
    const Program& program = subject.program;
    const std::string_view shapes = subject.option("halide.shapes");
    const Term origin = integer(Style(subject).origin);
    Script script;
    for (const Tensor& tensor : program.tensors) {
        if (tensor.role == Role::Input && shapes != "open")
            fix_shape(subject, tensor, input_variable(tensor.name), true, script);
    }
    std::vector<Term> funcs;
    for (const OutputFunc& output : outputs) {
        funcs.push_back(output.func);
        for (std::size_t part = 0; part < output.tensors.size() && shapes != "open"; ++part) {
            const Term buffer = output.func.method("output_buffers").subscript(part);
            fix_shape(subject, *program.find_tensor(output.tensors[part]), buffer, part == 0, script);
        }
        const std::vector<Expr>& shape = program.find_tensor(output.tensors.front())->shape;
        for (std::size_t dimension = 0; dimension < shape.size() && shapes == "bound"; ++dimension) {
            if (const auto extent = as_integer(shape[dimension])) {
                script.push_back(
                    {{}, output.func.method("bound", {output.dimensions[dimension], origin, integer(*extent)})});
            }
        }
    }
    script.push_back({std::string(pipeline_variable), call("Pipeline", {list("std::vector<Func>", std::move(funcs))})});
    Term target = target_term(subject.option("halide.isa"), host);
    for (const char* feature : {"StrictFloat", "NoBoundsQuery"}) target = with_feature(target, feature);
    if (subject.option("halide.index") == "i64") target = with_feature(target, "LargeBuffers");
    script.push_back({std::string(target_variable), std::move(target)});
    return script;
}

}  // namespace loopsmith::halide
