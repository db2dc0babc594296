#include "oracles/tvm/primitives.h"

#include <fmt/format.h>

#include <utility>

#include "oracles/worker/steps.h"

namespace loopsmith::tvm {

std::string_view Application::method() const { return step.name().substr(step.name().find('.') + 1); }

void Application::add_stage(std::string_view called, const std::vector<Argument>& arguments) const {
    names.name_block(step.word("new"), schedule.apply(called, arguments, {step.word("new")}).front());
}

void skip_no_form(std::string message) { throw Skip{no_form(std::move(message))}; }

Argument modest(std::int64_t number) {
    constexpr std::int64_t largest_argument = 4096;
    if (number > largest_argument || number < -largest_argument) {
        skip_no_form(fmt::format("{} is past the limit of {} for a number in a TVM step", number, largest_argument));
    }
    return number;
}

Argument modest(const std::vector<std::int64_t>& numbers) {
    std::vector<Argument> items;
    for (const std::int64_t number : numbers) items.push_back(modest(number));
    return items;
}

}  // namespace loopsmith::tvm
