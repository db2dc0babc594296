// The man page and the shell completion, both written from the table of commands so that neither can fall behind.

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "cli/command.h"

namespace loopsmith::cli {
namespace {

struct NoOptions {};

Flags no_flags(NoOptions& /*options*/) { return {}; }

bool is_positional(const Flag& flag) { return !flag.names.starts_with('-'); }

std::string roff(const std::string& text) { return "\\&" + absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}}); }

std::string value_shown(const Flag& flag) {
    if (is_positional(flag) || std::holds_alternative<bool*>(flag.value)) return "";
    if (!flag.style.choices.empty()) return fmt::format(" {}", fmt::join(flag.style.choices, "|"));
    return " " + (flag.style.value_name.empty() ? "VALUE" : flag.style.value_name);
}

int manual(const NoOptions& /*options*/) {
    fmt::print(R"(.TH LOOPSMITH 1
.SH NAME
loopsmith \- find the bugs that scheduling introduces in tensor compilers
.SH SYNOPSIS
.B loopsmith
.I command
.RI [ options ]
.SH DESCRIPTION
Loopsmith generates a small tensor program and a schedule, has a compiler apply
the schedule, and checks the result against a reference interpreter.
A schedule must never change what a program computes, so any difference is a
bug.
.SH COMMANDS
)");
    for (const Command* command : commands()) {
        fmt::print(".SS {}\n{}.\n", command->name, roff(command->summary));
        for (const Flag& flag : command->flags) {
            fmt::print(".TP\n\\fB{}\\fI{}\\fR\n{}.\n", roff(absl::StrReplaceAll(flag.names, {{",", ", "}})),
                       roff(value_shown(flag)), roff(flag.help));
        }
    }
    fmt::print(R"(.SH EXIT STATUS
.TP
.B 0
Nothing unexpected.
.TP
.B 1
A new finding, or a failed expectation.
.TP
.B 2
Bad usage, input or set\-up, or a campaign that checked nothing.
.SH SEE ALSO
The pages in \fIshare/doc/loopsmith\fR, under the installation's prefix.
)");
    return exit_ok;
}

int completion(const NoOptions& /*options*/) {
    std::string names = "--help --version";
    std::string values =
        "    *\\ --target | *\\ --baseline) words='engine openmp halide tvm mlir' ;;\n"
        "    export\\ --to) words='c halide tvm mlir' ;;\n"
        "    *\\ --waive) words=$(\"$1\" rules | sed -n 's/ (waivable)$//p') ;;\n"
        "    *\\ --focus | *\\ --skip) words=$(\"$1\" steps | sed -n 's/^\\([a-z_.]*\\)(.*/\\1/p') ;;\n";
    std::string flags;
    for (const Command* command : commands()) {
        names += " " + command->name;
        std::string words = "--help";
        for (const Flag& flag : command->flags) {
            if (is_positional(flag)) continue;
            const std::string longest = flag.names.substr(flag.names.rfind(',') + 1);
            words += " " + longest;
            if (flag.style.choices.empty()) continue;
            values +=
                fmt::format("    {}\\ {}) words='{}' ;;\n", command->name, longest, fmt::join(flag.style.choices, " "));
        }
        flags += fmt::format("    {}\\ -*) words='{}' ;;\n", command->name, words);
    }
    fmt::print(R"(_loopsmith() {{
    local words=
    case "${{COMP_WORDS[1]}} $3" in
{}    esac
    case "${{COMP_WORDS[1]}} $2" in
{}    esac
    ((COMP_CWORD > 1)) || words='{}'
    COMPREPLY=($(compgen -W "$words" -- "$2"))
}}
complete -o default -F _loopsmith loopsmith
)",
               values, flags, names);
    return exit_ok;
}

const Command manual_command = make_command<NoOptions>("manual", "Print the man page", manual, no_flags);
const Command completion_command =
    make_command<NoOptions>("completion", "Print the completion script for bash", completion, no_flags);
const Registration manual_registration(manual_command);
const Registration completion_registration(completion_command);

}  // namespace
}  // namespace loopsmith::cli
