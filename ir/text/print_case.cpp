#include <fmt/format.h>

#include <array>
#include <utility>

#include "ir/print.h"
#include "ir/text/join.h"

namespace loopsmith {
namespace {

std::string real_text(double value) {
    const std::string text = fmt::to_string(value);
    return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string arg_text(const Arg& arg) {
    const auto number_text = Overloaded{[](std::int64_t value) { return fmt::to_string(value); },
                                        [](double value) { return real_text(value); }};
    return std::visit(Overloaded{number_text, [](std::monostate) { return std::string(); },
                                 [](const std::string& name) { return name; },
                                 [&](const std::vector<Number>& items) {
                                     return join(items, [&](auto& item) { return std::visit(number_text, item); });
                                 },
                                 [](const auto& items) { return fmt::to_string(fmt::join(items, ", ")); }},
                      arg);
}

bool has_brackets(const Param& param) { return param.kind >= ParamKind::Loops && param.kind != ParamKind::LoopArgs; }

bool has_keyword(const Param& param) { return param.optional && param.kind != ParamKind::OtherLoop; }

std::string iterators_text(const std::vector<Iterator>& iterators) {
    return join(iterators, [](const Iterator& each) { return each.name + " < " + to_string(each.extent); });
}

void print_rows(std::string& text, Scalar type, std::span<const std::int64_t> shape, const Cell*& next) {
    if (shape.empty()) {
        text += cell_text(type, *next++);
        return;
    }
    text += '[';
    for (std::int64_t row = 0; row < shape.front(); ++row) {
        if (row > 0) text += ", ";
        print_rows(text, type, shape.subspan(1), next);
    }
    text += ']';
}

std::string declarations_text(const Program& program) {
    std::string text;
    for (const Size& size : program.sizes) {
        const std::string bound = size.bound ? fmt::format(" <= {}", *size.bound) : "";
        text += fmt::format("size {}{} = {}\n", size.name, bound, fmt::join(size.values, ", "));
    }
    for (const Tensor& tensor : program.tensors) {
        constexpr std::array roles{"input", "temp", "output"};
        text += fmt::format("{} {}: {}[{}]", roles[std::to_underlying(tensor.role)], tensor.name,
                            to_string(tensor.type), join(tensor.shape));
        if (tensor.values) {
            text += " = " + to_string(*tensor.values, tensor.type);
        } else if (tensor.range) {
            text += fmt::format(" in {}..{}", tensor.range->low, tensor.range->high);
        }
        text += '\n';
    }
    return text;
}

std::string expectations_text(const Case& subject) {
    std::string text;
    for (const ValueExpectation& expected : subject.expected_values) {
        const Scalar type = subject.program.find_tensor(expected.tensor)->type;
        text += fmt::format("expect {} = {}\n", expected.tensor, to_string(expected.values, type));
    }
    const auto spaced = [](const std::string& word) { return word.empty() ? word : " " + word; };
    for (const VerdictExpectation& expected : subject.expected_verdicts) {
        text += fmt::format("expect {}{}: {}{}\n", expected.target, spaced(expected.version),
                            expected.verdict ? to_string(*expected.verdict) : "finding", spaced(expected.rule));
    }
    return text;
}

}  // namespace

std::string to_string(const Literals& values, Scalar type) {
    std::string text;
    const Cell* next = values.cells.data();
    print_rows(text, type, values.shape, next);
    return text;
}

std::string to_string(const Stage& stage) {
    const std::string index = join(stage.index);
    std::string text = join(stage.tensors, [&](const std::string& tensor) { return tensor + "[" + index + "]"; });
    if (stage.kind == StageKind::Update) {
        const Expr& value = stage.body();
        const bool adds = stage.values.size() == 1 && value->op == Op::Add &&
                          value[0] == read(stage.tensor(), value->type, stage.index);
        text = fmt::format("update {}: {} {}", stage.name, text,
                           adds ? "+= " + to_string(value[1]) : "= " + join(stage.values));
        if (!stage.reduce.empty()) text += " for " + iterators_text(stage.reduce);
    } else if (stage.kind == StageKind::Map) {
        text += " = " + join(stage.values);
    } else {
        text += fmt::format(" = {}({}) {}", to_string(stage.kind), iterators_text(stage.reduce), join(stage.values));
    }
    if (stage.where) text += " where " + to_string(stage.where);
    if (stage.start) text += " from " + to_string(stage.start);
    return text;
}

std::string to_string(const Step& step) {
    std::vector<std::string> args;
    bool by_keyword = false;
    for (std::size_t position = 0; position < step.args.size(); ++position) {
        const Param& param = step.spec->params[position];
        const bool absent = std::holds_alternative<std::monostate>(step.args[position]);
        by_keyword = by_keyword || absent || has_keyword(param);
        if (absent) continue;
        const std::string value = arg_text(step.args[position]);
        args.push_back((by_keyword ? std::string(param.name) + "=" : "") +
                       (has_brackets(param) ? "[" + value + "]" : value));
        by_keyword = by_keyword || param.kind == ParamKind::LoopArgs;
    }
    return fmt::format("{}.{}({})", step.stage, step.name(), fmt::join(args, ", "));
}

std::string signature(const StepSpec& spec) {
    return fmt::format("{}({})", spec.name, join(spec.params, [](const Param& param) {
                           const std::string name(param.name);
                           if (param.kind == ParamKind::LoopArgs) return name + "...";
                           if (param.kind == ParamKind::Level) return name + "|root";
                           if (!has_keyword(param)) return has_brackets(param) ? "[" + name + "]" : name;
                           if (!param.choices.empty()) return name + "=" + std::string(param.choices.front());
                           return name + (has_brackets(param) ? "=[..]" : "=..");
                       }));
}

std::string to_string(const Case& subject) {
    std::string stages;
    for (const Stage& stage : subject.program.stages) stages += to_string(stage) + '\n';
    std::string options;
    for (const Option& option : subject.options) options += fmt::format("option {} = {}\n", option.name, option.value);
    std::string schedule = subject.steps.empty() ? "" : "schedule:\n";
    for (const Step& step : subject.steps) schedule += "  " + to_string(step) + '\n';

    std::string text = declarations_text(subject.program);
    for (const std::string& section : {stages, options, schedule, expectations_text(subject)}) {
        if (!section.empty()) text += '\n' + section;
    }
    return text;
}

}  // namespace loopsmith
