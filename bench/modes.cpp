#include <fmt/format.h>

#include <algorithm>

#include "bench/sample.h"
#include "ir/error.h"

namespace loopsmith::bench {
namespace {

struct ModesOptions {
    std::string target;
    Sample sample{.count = 300};
};

// A step that is skipped was never the compiler's to accept.
bool is_the_compilers(const Refusal& refusal) {
    return refusal.rule != rule_no_such_name && refusal.rule != rule_no_form &&
           !refusal.rule.starts_with(caller_rule_prefix);
}

int modes(const ModesOptions& options) {
    const auto lifting = open_target(options.target, {.mode = Mode::Lift});
    if (!lifting->info().capabilities.lifts) throw UserError(fmt::format("{} has only one mode", options.target));
    std::int64_t whole = 0;
    const Tally lift = check_sample(*lifting, options.sample, [&](auto, auto&, const Outcome& outcome) {
        whole += (outcome.lifted || outcome.native) && std::ranges::none_of(outcome.refusals, is_the_compilers);
    });
    const Tally native = check_sample(*open_target(options.target, {.mode = Mode::Native}), options.sample);
    lift.print("lift, with its findings confirmed natively");
    native.print("native");
    fmt::print("lift is {:.1f} times as fast\n", lift.rate() / native.rate());
    fmt::print("{:.1f}% of the cases are compiled, and {:.1f}% of those lift\n", percent(lift.ran, lift.cases),
               percent(lift.lifted, lift.ran));
    fmt::print("{:.1f}% are accepted whole: the compiler refuses no step and no run\n", percent(whole, lift.cases));
    return cli::exit_ok;
}

const cli::Command command = cli::make_command<ModesOptions>(
    "modes", "Lifting against native runs, on the same cases", modes, [](ModesOptions& options) {
        return options.sample.flags(
            {{"--target", &options.target, "A target that lifts", {.value_name = "TARGET", .required = true}}});
    });
const cli::Registration registration(command);

}  // namespace
}  // namespace loopsmith::bench
