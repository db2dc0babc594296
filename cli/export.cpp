#include <fmt/format.h>

#include "cli/target_options.h"
#include "ir/error.h"
#include "ir/parse.h"

namespace loopsmith::cli {
namespace {

struct ExportOptions {
    std::string file;
    std::string to;
    TargetOptions target;
};

int export_case(const ExportOptions& options) {
    const Case subject = load_case(options.file);
    const auto target = open_target(options.to == "c" ? "engine" : options.to, options.target.settings());
    try {
        if (const std::optional<std::string> source = target->reproducer(subject)) {
            fmt::print("{}", *source);
            return exit_ok;
        }
        const Outcome outcome = target->check_one(subject);
        throw UserError(fmt::format("{} writes no reproducer for this case, whose verdict is {}{}{}", options.to,
                                    to_string(outcome.verdict), outcome.detail.empty() ? "" : ": ", outcome.detail));
    } catch (const UserError& error) {
        throw error.in_file(options.file);
    }
}

const Command command = make_command<ExportOptions>(
    "export", "Print a standalone, self-checking reproducer", export_case, [](ExportOptions& options) {
        return Flags{{"FILE", &options.file, "The case", {.required = true}},
                     {"--to",
                      &options.to,
                      "c, halide, tvm or mlir, or a target such as halide@19",
                      {.value_name = "LANGUAGE", .required = true}},
                     options.target.waive_flag()};
    });
const Registration registration(command);

}  // namespace
}  // namespace loopsmith::cli
