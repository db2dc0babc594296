#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "cli/command.h"
#include "fuzz/campaign/files.h"
#include "fuzz/campaign/known.h"
#include "ir/error.h"
#include "oracles/import/reader.h"
#include "oracles/registry.h"

namespace loopsmith::cli {
namespace {

struct ImportOptions {
    std::string file;
    std::string out;
    std::string target;
    int line = 0;
};

Imported imported_from(const ImportOptions& options) {
    const std::string text = read_whole(options.file);
    try {
        const Report report{code_in(text), options.line};
        const std::string language = language_of(report.blocks);
        const std::string target = options.target.empty() ? language : options.target;
        if (target.substr(0, target.find('@')) != language) {
            throw UserError(fmt::format("it holds code for {}, which --target {} does not read", language, target));
        }
        return ask_reader(adapter_launch(target), report, require_valid);
    } catch (const UserError& error) {
        throw error.in_file(options.file);
    }
}

int import_report(const ImportOptions& options) {
    if (std::error_code missing; std::filesystem::equivalent(options.file, options.out, missing)) {
        throw UserError(fmt::format("{}: the case would replace the report; give -o another path", options.file));
    }
    const Imported imported = imported_from(options);
    std::string text;
    for (auto [line, message] : imported.changes) {
        std::ranges::replace_if(message, [](char letter) { return letter == '\n' || letter == '\r'; }, ' ');
        fmt::print(stderr, "{}:{}: {}\n", options.file, line, message);
        text += fmt::format("# Line {} of the report: {}\n", line, message);
    }
    text += imported.text;
    if (options.out.empty()) {
        fmt::print("{}", text);
    } else {
        write_atomically(options.out, text);
    }
    return exit_ok;
}

Flags flags_of(ImportOptions& options) {
    return {
        {"FILE", &options.file, "A script, or Markdown or mail with code in it", {.required = true}},
        {"-o,--out", &options.out, "Where to write the case (default: standard output)", {.value_name = "OUT"}},
        {"--line", &options.line, "Of several schedules, the one that starts on this line", {.value_name = "N"}},
        {"--target", &options.target, "The release that reads it, such as tvm@0.25", {.value_name = "TARGET"}},
    };
}

const Command command =
    make_command<ImportOptions>("import", "Turn a TVMScript or MLIR report into a case", import_report, flags_of);
const Registration registration(command);

}  // namespace
}  // namespace loopsmith::cli
