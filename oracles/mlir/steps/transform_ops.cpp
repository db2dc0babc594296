#include "oracles/mlir/steps/transform_ops.h"

#include <fmt/format.h>

#include "oracles/mlir/emit/payload.h"

namespace loopsmith::mlir_target {
namespace {

constexpr std::string_view any_op = "!transform.any_op";

std::string handle_types(const std::vector<std::string_view>& op_names) {
    std::vector<std::string> types;
    for (const std::string_view name : op_names) {
        types.push_back(name.empty() ? std::string(any_op) : fmt::format("!transform.op<\"{}\">", name));
    }
    return fmt::format("({})", fmt::join(types, ", "));
}

}  // namespace

void TransformOps::add(std::string_view results, std::string_view op) {
    action_.text += fmt::format("{}transform.{}\n", results, op);
    const std::string_view name = op.substr(0, op.find(' '));
    const bool moves_handles = name == "structured.match" || name == "cast" || name.starts_with("get_");
    if (!action_.label.empty() || moves_handles) return;
    action_.label = name;
}

std::string TransformOps::match(std::string_view tag) {
    return call(fmt::format("structured.match attributes {{{}}} in %root", tag), 1).front();
}

std::string TransformOps::match_all(std::string_view op_name) {
    const std::string function = match(kernel_tag);
    return typed(fmt::format(R"(structured.match ops{{["{0}"]}} in {1} : ({2}) -> !transform.op<"{0}">)", op_name,
                             function, any_op));
}

std::vector<std::string> TransformOps::call(std::string_view op, std::size_t results,
                                            const std::vector<std::string_view>& operands) {
    std::vector<std::string> handles;
    while (handles.size() < results) handles.push_back(fmt::format("%{}", counter_++));
    add(fmt::format("{} = ", fmt::join(handles, ", ")),
        fmt::format("{} : {} -> {}", op, handle_types(operands),
                    results == 1 ? std::string(any_op) : handle_types(std::vector<std::string_view>(results))));
    return handles;
}

std::string TransformOps::typed(std::string_view op) {
    std::string handle = fmt::format("%{}", counter_++);
    add(handle + " = ", op);
    return handle;
}

void TransformOps::effect(std::string_view op) { add("", fmt::format("{} : {}", op, any_op)); }

std::string TransformOps::tag(const std::string& handle, std::string_view stem) {
    std::string fresh = fmt::format("{}.{}", stem, counter_++);
    effect(fmt::format("annotate {} \"{}\"", handle, fresh));
    return fresh;
}

}  // namespace loopsmith::mlir_target
