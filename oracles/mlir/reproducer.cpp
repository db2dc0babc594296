#include "oracles/mlir/reproducer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>

#include "ir/print.h"

namespace loopsmith::mlir_target {
namespace {

// What the outputs hold before the call.
constexpr std::int64_t prefill = 77;

std::string indented(std::string_view lines) {
    lines.remove_suffix(1);
    return "    " + absl::StrReplaceAll(std::string(lines), {{"\n", "\n    "}}) + "\n";
}

struct Schedule {
    std::string sequences;
    std::vector<std::string> passes;
};

// Transform ops that follow each other share a sequence.
Schedule write_schedule(const std::vector<Entry>& actions) {
    Schedule schedule;
    std::size_t after_last_sequence = 0;
    for (auto action = actions.begin(); action != actions.end();) {
        if (action->kind == Action::Kind::Passes) {
            schedule.passes.push_back((action++)->text);
            continue;
        }
        const bool is_first = schedule.sequences.empty();
        const std::string name = is_first ? "__transform_main" : fmt::format("after_{}_passes", schedule.passes.size());
        schedule.passes.push_back(is_first ? "transform-interpreter"
                                           : fmt::format("transform-interpreter{{entry-point={}}}", name));
        after_last_sequence = schedule.passes.size();
        schedule.sequences +=
            fmt::format("  transform.named_sequence @{}(%root: !transform.any_op {{transform.readonly}}) {{\n", name);
        for (std::string_view label; action != actions.end() && action->kind == Action::Kind::Transform; ++action) {
            const std::string& purpose = action->step.empty() ? action->label : action->step;
            if (std::exchange(label, purpose) != purpose) schedule.sequences += indented("// " + purpose + "\n");
            schedule.sequences += indented(action->text);
        }
        schedule.sequences += "    transform.yield\n  }\n";
    }
    if (after_last_sequence == 0) return schedule;
    schedule.passes.emplace(schedule.passes.begin() + static_cast<std::ptrdiff_t>(after_last_sequence),
                            "test-transform-dialect-erase-schedule");
    schedule.sequences = "\nmodule attributes {transform.with_named_sequence} {\n" + schedule.sequences + "}\n";
    return schedule;
}

std::string nested_list(Scalar type, std::span<const std::int64_t> shape, std::span<const Cell> cells) {
    if (shape.empty()) return number_text(type, cells.front());
    std::vector<std::string> items;
    const std::size_t row = cells.size() / shape.front();
    for (; !cells.empty(); cells = cells.subspan(row))
        items.push_back(nested_list(type, shape.subspan(1), cells.first(row)));
    return fmt::format("[{}]", fmt::join(items, ", "));
}

// A constant of the buffer's shape, as a value of the type that the kernel declares for it.
std::string write_constant(Writer& out, const Buffer& buffer, const std::string& elements, const Program& program) {
    TensorValue exact{{}, buffer.type};
    for (const std::int64_t extent : buffer.shape) exact.shape.push_back(Extent::of(extent));
    std::string value = out.value("arith.constant dense<{}> : {}", buffer.cells.empty() ? "" : elements, exact.type());
    const std::string declared = declared_value(*program.find_tensor(buffer.name), program).type();
    return declared == exact.type() ? value : out.value("tensor.cast {} : {} to {}", value, exact.type(), declared);
}

std::string write_data(Writer& out, const Buffer& buffer, const Program& program) {
    return write_constant(out, buffer, buffer.cells.empty() ? "" : nested_list(buffer.type, buffer.shape, buffer.cells),
                          program);
}

void write_run(Writer& out, const Run& run, const Program& program) {
    const auto type_of = [&](const Buffer& buffer) {
        return declared_value(*program.find_tensor(buffer.name), program).type();
    };
    out.line("// " + run.label);
    std::vector<std::string> arguments;
    std::vector<std::string> types(run.sizes.size(), "index");
    for (const std::int64_t size : run.sizes) arguments.push_back(out.index(size));
    for (const Buffer& input : run.inputs) {
        arguments.push_back(write_data(out, input, program));
        types.push_back(type_of(input));
    }
    std::vector<std::string> results;
    for (const Buffer& output : run.outputs) {
        arguments.push_back(
            write_constant(out, output, number_text(output.type, cell_of(output.type, prefill)), program));
        types.push_back(type_of(output));
        results.push_back(out.fresh());
    }
    out.line(fmt::format("{} = call @{}({}) : ({}) -> ({})", fmt::join(results, ", "), kernel_name,
                         fmt::join(arguments, ", "), fmt::join(types, ", "),
                         fmt::join(std::span(types).last(results.size()), ", ")));
    for (std::size_t position = 0; position < results.size(); ++position) {
        const Buffer& output = run.outputs[position];
        out.line(fmt::format("call @check_{0}({1}, {2}) : ({3}, {3}) -> ()", output.name, results[position],
                             write_data(out, output, program), type_of(output)));
    }
}

void write_report(Writer& out, const std::string& is_wrong, std::string_view message, std::string_view type,
                  const std::string& actual, const std::string& expected) {
    out.line(fmt::format("scf.if {} {{", is_wrong));
    out.line(fmt::format("vector.print str \"wrong {}, actual and expected:\\n\"", message));
    out.line(fmt::format("vector.print {} : {}", actual, type));
    out.line(fmt::format("vector.print {} : {}", expected, type));
    out.line("}");
}

std::string write_checker(const Tensor& output, const Program& program) {
    const TensorValue declared = declared_value(output, program);
    const std::string type = declared.type();
    Writer out;
    std::vector<std::string> extents;
    for (const Extent& extent : declared.shape) {
        const std::string dimension = out.index(std::ssize(extents));
        extents.push_back(out.value("tensor.dim %expected, {} : {}", dimension, type));
        if (extent.fixed) continue;
        const std::string actual = out.value("tensor.dim %actual, {} : {}", dimension, type);
        write_report(out, out.value("arith.cmpi ne, {}, {} : index", actual, extents.back()),
                     "extent of " + output.name, "index", actual, extents.back());
    }
    std::vector<std::string> position;
    for (const std::string& extent : extents) {
        out.line(fmt::format("scf.for {} = {} to {} step {} {{", position.emplace_back(out.fresh()), out.index(0),
                             extent, out.index(1)));
    }
    const std::string actual = out.value("tensor.extract %actual[{}] : {}", fmt::join(position, ", "), type);
    const std::string expected = out.value("tensor.extract %expected[{}] : {}", fmt::join(position, ", "), type);
    const std::string differs = out.value("arith.{}, {}, {} : {}", is_float(output.type) ? "cmpf une" : "cmpi ne",
                                          actual, expected, type_name(output.type));
    write_report(out, differs, "element of " + output.name, type_name(output.type), actual, expected);
    for (std::size_t level = 0; level < extents.size(); ++level) out.line("}");
    return fmt::format("\nfunc.func private @check_{0}(%actual: {1}, %expected: {1}) {{\n{2}  return\n}}\n",
                       output.name, type, out.text());
}

std::string write_harness(const Program& program, const std::vector<Run>& runs) {
    Writer out;
    for (const Run& run : runs) write_run(out, run, program);
    out.line("// CHECK-NOT: wrong");
    out.line("// CHECK: finished");
    out.line(R"(vector.print str "finished\n")");
    std::string text = fmt::format("\nfunc.func @main() {{\n{}  return\n}}\n", out.text());
    for (const Tensor& tensor : program.tensors) {
        if (tensor.role == Role::Output) text += write_checker(tensor, program);
    }
    return text;
}

std::string case_comment(const Case& subject) {
    std::string lines = to_string(Case{subject.program, subject.options, subject.steps});
    lines.pop_back();
    const std::string start = fmt::format("{} ", case_mark);
    return absl::StrReplaceAll(start + absl::StrReplaceAll(lines, {{"\n", "\n" + start}}) + "\n\n", {{" \n", "\n"}});
}

// To lit and FileCheck, a tensor named RUN or CHECK would otherwise start a directive.
std::string without_directives(std::string text) {
    for (std::size_t colon = 3; (colon = text.find(':', colon)) != std::string::npos; ++colon) {
        if (std::ranges::all_of(text.substr(colon - 3, 3), absl::ascii_isupper)) text.insert(colon++, " ");
    }
    return text;
}

}  // namespace

std::string write_reproducer(const Script& script, const Case& subject, const std::vector<Run>& runs) {
    const Schedule schedule = write_schedule(script.actions);
    std::string text = fmt::format("// RUN: mlir-opt %s -pass-pipeline='builtin.module( \\\n// RUN:   {})'",
                                   fmt::join(schedule.passes, ", \\\n// RUN:   "));
    if (!runs.empty()) {
        text +=
            " \\\n// RUN: | mlir-runner -e main -entry-point-result=void -shared-libs=%mlir_c_runner_utils \\\n"
            "// RUN: | FileCheck %s";
    }
    text += "\n\n" + without_directives(case_comment(subject) + script.payload) + schedule.sequences;
    return runs.empty() ? text : text + write_harness(subject.program, runs);
}

}  // namespace loopsmith::mlir_target
