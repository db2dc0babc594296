// The commands that print a table: steps, rules and targets.

#include <fmt/format.h>

#include <algorithm>

#include "cli/json_output.h"
#include "cli/target_options.h"
#include "ir/error.h"
#include "ir/print.h"
#include "reports/reference_page.h"
#include "transforms/rules.h"

namespace loopsmith::cli {
namespace {

struct ListOptions {
    TargetOptions target;
    bool json = false;
    bool markdown = false;
};

Flags list_flags(ListOptions& options) { return {options.target.target_flag(), json_flag(options.json)}; }

int steps(const ListOptions& options) {
    if (options.markdown) {
        fmt::print("{}", reference_page());
        return exit_ok;
    }
    std::vector<Capabilities> named;
    if (!options.target.targets.empty()) {
        for (const std::string& name : options.target.names()) named.push_back(open_target(name)->info().capabilities);
    }
    const auto is_shown = [&](std::string_view name, std::vector<std::string> Capabilities::* list) {
        const auto declares = [&](const Capabilities& can) { return std::ranges::count(can.*list, name) > 0; };
        return named.empty() || std::ranges::any_of(named, declares);
    };
    Document document{{"steps", Document::array()}, {"options", Document::array()}};
    for (const StepSpec& step : step_table()) {
        if (!is_shown(step.name, &Capabilities::steps)) continue;
        document["steps"].push_back({{"name", step.name}, {"signature", signature(step)}, {"summary", step.summary}});
        if (!options.json) fmt::print("{}\n    {}\n", signature(step), step.summary);
    }
    for (const OptionSpec& option : option_table()) {
        if (!is_shown(option.name, &Capabilities::options)) continue;
        document["options"].push_back(
            {{"name", option.name}, {"choices", option.choices}, {"summary", option.summary}});
        if (!options.json)
            fmt::print("option {} = {}\n    {}\n", option.name, fmt::join(option.choices, "|"), option.summary);
    }
    if (options.json) print_json(document);
    return exit_ok;
}

int rules(const ListOptions& options) {
    Document listed = Document::array();
    for (const RuleInfo& rule : rule_table()) {
        listed.push_back({{"name", rule.name}, {"summary", rule.summary}, {"waivable", rule.waivable}});
        if (!options.json) fmt::print("{}{}\n    {}\n", rule.name, rule.waivable ? " (waivable)" : "", rule.summary);
    }
    if (options.json) print_json({{"rules", listed}});
    return exit_ok;
}

// One broken install must not hide the targets that work.
int targets(const ListOptions& options) {
    int status = exit_ok;
    Document listed = Document::array();
    for (const std::string& name : options.target.names()) {
        try {
            const TargetInfo info = open_target(name)->info();
            listed.push_back({{"name", info.name},
                              {"family", info.family},
                              {"version", info.version},
                              {"library", info.library},
                              {"lifts", info.capabilities.lifts},
                              {"steps", info.capabilities.steps}});
            if (!options.json) fmt::print("{:<12} {:<14} {}\n", info.name, info.version, info.library);
        } catch (const UserError& error) {
            fmt::print(stderr, "loopsmith: {}\n", error.what());
            status = exit_bad_usage;
        }
    }
    if (options.json) print_json({{"targets", listed}});
    return status;
}

const Command steps_command = make_command<ListOptions>(
    "steps", "List the steps and options, or those that a target has", steps, [](ListOptions& options) {
        Flags flags = list_flags(options);
        flags.push_back({"--markdown", &options.markdown, "Print the reference page of steps and rules"});
        return flags;
    });
const Command rules_command =
    make_command<ListOptions>("rules", "List the engine's legality rules", rules,
                              [](ListOptions& options) { return Flags{json_flag(options.json)}; });
const Command targets_command = make_command<ListOptions>(
    "targets", "List the targets, with the library that each one loaded", targets, list_flags);
const Registration steps_registration(steps_command);
const Registration rules_registration(rules_command);
const Registration targets_registration(targets_command);

}  // namespace
}  // namespace loopsmith::cli
