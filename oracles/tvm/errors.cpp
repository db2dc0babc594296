#include "oracles/tvm/errors.h"

#include <fmt/format.h>

namespace loopsmith::tvm {
namespace {

struct DeliberateCheck {
    std::string_view words;
    std::string_view rule;
};

// The type of the error does not tell: TVM throws InternalError and ValueError for both sorts.
constexpr DeliberateCheck deliberate_checks[] = {
    {"Nested parallel loop is not supported", "tvm.nested-parallel"},
    {"Failed to vectorize loop with extent", "tvm.unknown-extent"},
    {"Cannot unroll non-constant loop", "tvm.unknown-extent"},
};

}  // namespace

std::optional<Refusal> refusal_in(const Error& error) {
    const std::string_view message = error.what();
    if (error.kind == "ScheduleError") {
        const std::string_view prefix = "ScheduleError: ";
        return Refusal{.rule = "tvm.schedule-error",
                       .message = std::string(message.substr(message.starts_with(prefix) ? prefix.size() : 0))};
    }
    for (const DeliberateCheck& check : deliberate_checks) {
        if (message.contains(check.words)) return Refusal{.rule = std::string(check.rule), .message = describe(error)};
    }
    return std::nullopt;
}

std::string describe(const Error& error) { return fmt::format("{}: {}: {}", error.place, error.kind, error.what()); }

}  // namespace loopsmith::tvm
