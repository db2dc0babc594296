#include "ir/step_table.h"

#include "ir/names.h"
#include "ir/steps/parts.h"

namespace loopsmith {
namespace {

template <typename Spec>
std::vector<Spec> joined(std::initializer_list<std::vector<Spec>> parts) {
    std::vector<Spec> all;
    for (const auto& part : parts) all.insert(all.end(), part.begin(), part.end());
    return all;
}

}  // namespace

std::span<const StepSpec> step_table() {
    static const auto table = joined({common_steps(), halide_steps(), tvm_steps(), mlir_steps()});
    return table;
}

const StepSpec* find_step(std::string_view name) {
    const auto table = step_table();
    return find_named(table, name);
}

std::span<const OptionSpec> option_table() {
    static const auto table = joined({halide_options(), tvm_options(), mlir_options()});
    return table;
}

const OptionSpec* find_option(std::string_view name) {
    const auto table = option_table();
    return find_named(table, name);
}

}  // namespace loopsmith
