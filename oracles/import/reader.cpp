#include "oracles/import/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <nlohmann/json.hpp>

#include "ir/error.h"
#include "ir/parse.h"
#include "ir/print.h"

namespace loopsmith {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CodeBlock, line, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Report, blocks, line)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Change, line, message)

namespace {

using nlohmann::json;

// Mail is not always UTF-8.
std::string encoded(const json& document) { return document.dump(-1, ' ', false, json::error_handler_t::replace); }

// The report's line behind this line of the case, or 0.
int origin_of(std::string_view text, int line) {
    while (--line > 0) text.remove_prefix(text.find('\n') + 1);
    text = text.substr(0, text.find('\n'));
    constexpr std::string_view mark = "# line ";
    const std::size_t place = text.rfind(mark);
    return place == std::string_view::npos ? 0 : std::atoi(text.data() + place + mark.size());
}

}  // namespace

Imported ask_reader(Launch worker, const Report& report, FunctionRef<void(const Program&)> check) {
    worker.command.emplace_back(import_flag);
    const ProcessResult ended = run_process(worker, encoded(report));
    const json reply = json::parse(ended.output, nullptr, false);
    if (reply.contains("error")) throw UserError(reply["error"].get<std::string>(), reply.value("line", 0));
    if (!reply.contains("case")) throw UserError(fmt::format("the reader {}\n{}", ended.summary(), ended.error_tail));

    Imported imported{reply["case"], reply.at("changes")};
    std::ranges::sort(imported.changes, {}, [](const Change& change) { return std::tie(change.line, change.message); });
    try {
        const Case subject = parse_case(imported.text);
        check(subject.program);
        imported.text = to_string(subject);
    } catch (const UserError& error) {
        throw UserError(fmt::format("a case cannot state this: {}", error.what()),
                        origin_of(imported.text, error.line()));
    }
    return imported;
}

int serve_import(FunctionRef<Imported(const Report&)> read) {
    json reply;
    try {
        const Imported imported = read(json::parse(std::cin).get<Report>());
        reply = {{"case", imported.text}, {"changes", imported.changes}};
    } catch (const UserError& error) {
        reply = {{"error", error.what()}, {"line", error.line()}};
    }
    fmt::print("{}\n", encoded(reply));
    return 0;
}

}  // namespace loopsmith
