#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <array>

#include "cli/json_output.h"
#include "oracles/conformance.h"

namespace loopsmith::cli {
namespace {

using Status = ConformanceCheck::Status;

struct ConformOptions {
    std::string target;
    bool json = false;
};

void print_check(const ConformanceCheck& check) {
    constexpr std::array labels{"ok  ", "FAIL", "skip"};
    const auto print_indented = [](const std::string& text) {
        const std::string lines = text.substr(0, text.find_last_not_of('\n') + 1);
        if (!lines.empty()) fmt::print("      {}\n", absl::StrReplaceAll(lines, {{"\n", "\n      "}}));
    };
    fmt::print("{}  {}\n", labels.at(static_cast<std::size_t>(check.status)), check.name);
    print_indented(check.problem);
    if (check.status == Status::Failed) print_indented("\n" + check.source);
}

int conform(const ConformOptions& options) {
    constexpr std::array statuses{"passed", "failed", "skipped"};
    const auto target = open_target(options.target, {.mode = Mode::Both});
    if (!options.json) fmt::print("ok    the greeting of {} {}\n", target->info().family, target->info().version);
    Document checks = Document::array();
    int failures = 0;
    check_conformance(*target, [&](const ConformanceCheck& check) {
        failures += check.status == Status::Failed ? 1 : 0;
        checks.push_back({{"name", check.name},
                          {"status", statuses.at(static_cast<std::size_t>(check.status))},
                          {"problem", check.problem},
                          {"case", check.source}});
        if (!options.json) print_check(check);
    });
    if (options.json) {
        print_json({{"checks", checks}});
    } else {
        fmt::print("{} checks, {} failed\n", checks.size(), failures);
    }
    return failures == 0 ? exit_ok : exit_unexpected;
}

const Command command = make_command<ConformOptions>(
    "conform", "Check a worker, from a plain copy up to each step that it declares", conform,
    [](ConformOptions& options) {
        return Flags{{"--target", &options.target, "Such as exec:COMMAND", {.value_name = "TARGET", .required = true}},
                     json_flag(options.json)};
    });
const Registration registration(command);

}  // namespace
}  // namespace loopsmith::cli
