#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cstring>

#include "cli/command.h"
#include "ir/error.h"
#include "ir/statement.h"

namespace loopsmith::cli {

std::vector<const Command*>& commands() {
    static std::vector<const Command*> registered;
    return registered;
}

namespace {

void add_flag(CLI::App& app, const Flag& flag) {
    const auto reject_minus = [](const std::string& text) { return text.contains('-') ? "it cannot be negative" : ""; };
    CLI::Option* option =
        std::visit(Overloaded{[&](bool* value) { return app.add_flag(flag.names, *value, flag.help); },
                              [&](auto* value) { return app.add_option(flag.names, *value, flag.help); }},
                   flag.value);
    if (std::holds_alternative<std::uint64_t*>(flag.value) ||
        std::holds_alternative<std::optional<std::uint64_t>*>(flag.value)) {
        option->check(reject_minus);
    }
    // Or `--target engine FILE` would take FILE for a second target.
    if (flag.names.starts_with('-')) option->allow_extra_args(false);
    if (flag.style.commas) option->delimiter(',');
    if (!flag.style.choices.empty()) option->check(CLI::IsMember(flag.style.choices));
    if (!flag.style.value_name.empty()) option->type_name(flag.style.value_name);
    option->required(flag.style.required);
}

int run(int argc, char** argv) {
    CLI::App app("Finds the bugs that scheduling introduces in tensor compilers.", program_invocation_short_name);
    app.set_version_flag("--version", "loopsmith " LOOPSMITH_VERSION);
    app.require_subcommand(0, 1);
    std::ranges::sort(commands(), {}, &Command::name);
    for (const Command* command : commands()) {
        CLI::App* subcommand = app.add_subcommand(command->name, command->summary);
        for (const Flag& flag : command->flags) add_flag(*subcommand, flag);
    }
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? exit_ok : exit_bad_usage;
    }
    for (const Command* command : commands()) {
        if (app.got_subcommand(command->name)) return command->run();
    }
    fmt::print(stderr, "{}", app.help());
    return exit_bad_usage;
}

}  // namespace
}  // namespace loopsmith::cli

int main(int argc, char** argv) {
    using namespace loopsmith;
    try {
        const int status = cli::run(argc, argv);
        if (std::fflush(stdout) != 0) throw UserError(fmt::format("cannot write the output: {}", std::strerror(errno)));
        return status;
    } catch (const InternalError& error) {
        fmt::print(stderr, "loopsmith: internal error, please report it: {}\n", error.what());
    } catch (const std::exception& error) {
        fmt::print(stderr, "loopsmith: {}\n", error.what());
    }
    return cli::exit_bad_usage;
}
