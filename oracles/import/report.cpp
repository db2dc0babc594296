#include "oracles/import/report.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "ir/error.h"

namespace loopsmith {
namespace {

// Editors and mail programs add these.
std::string plain(std::string_view report) {
    if (report.size() > largest_report_bytes) {
        throw UserError(fmt::format("a report has at most {} MiB", largest_report_bytes >> 20));
    }
    if (report.contains('\0')) throw UserError("the file is UTF-16 or binary; save it as UTF-8");
    return absl::StrReplaceAll(std::string(report),
                               {{"\xEF\xBB\xBF", ""}, {"\r\n", "\n"}, {"\r", "\n"}, {"\xC2\xA0", " "}});
}

struct Fence {
    std::size_t quotes;  // levels of "> "
    std::size_t indent;
    std::string_view marks;
    std::string_view rest;
};

// Takes off at most this many levels of "> ", and returns how many there were.
std::size_t unquote(std::string_view& line, std::size_t most = std::string_view::npos) {
    std::size_t levels = 0;
    for (; levels < most && line.starts_with('>'); ++levels) line.remove_prefix(line.starts_with("> ") ? 2 : 1);
    return levels;
}

std::size_t indent_of(std::string_view line) { return std::min(line.find_first_not_of(" \t"), line.size()); }

std::optional<Fence> fence_in(std::string_view line) {
    const std::size_t quotes = unquote(line);
    const std::size_t indent = indent_of(line);
    line.remove_prefix(indent);
    if (!line.starts_with("```") && !line.starts_with("~~~")) return std::nullopt;
    const std::string_view marks = line.substr(0, line.find_first_not_of(line.front()));
    const std::string_view rest = line.substr(marks.size());
    // Python's tracebacks underline with "~~~^^^".
    if (rest.find_first_of("`^") != std::string_view::npos) return std::nullopt;
    return Fence{quotes, indent, marks, rest.substr(indent_of(rest))};
}

bool closes(const Fence& fence, const Fence& opening) {
    return fence.rest.empty() && fence.marks.starts_with(opening.marks);
}

}  // namespace

std::vector<CodeBlock> code_in(std::string_view report) {
    const std::string text = plain(report);
    std::vector<CodeBlock> fenced;
    CodeBlock whole;
    std::optional<Fence> opening;
    int number = 0;
    for (const absl::string_view piece : absl::StrSplit(text, '\n')) {
        std::string_view line(piece.data(), piece.size());
        const std::optional<Fence> fence = fence_in(line);
        ++number;
        unquote(line, opening ? opening->quotes : std::string_view::npos);
        whole.text.append(line).push_back('\n');
        if (!opening) {
            opening = fence;
            if (opening) fenced.push_back({number + 1});
        } else if (fence && closes(*fence, *opening)) {
            opening.reset();
        } else {
            fenced.back().text.append(line.substr(std::min(indent_of(line), opening->indent))).push_back('\n');
        }
    }
    // A script may have a fence in a comment or a docstring.
    const bool has_code = std::ranges::any_of(fenced, [](const CodeBlock& block) {
        return block.text.contains("prim_func") || block.text.contains("func.func");
    });
    return has_code ? fenced : std::vector{whole};
}

std::string language_of(const std::vector<CodeBlock>& code) {
    const auto mentions = [&](std::string_view word) {
        return std::ranges::any_of(code, [&](const CodeBlock& block) { return block.text.contains(word); });
    };
    // `run` looks for the same words, to install the right compiler.
    if (mentions("prim_func")) return "tvm";
    if (mentions("func.func")) return "mlir";
    throw UserError("there is no TVMScript function (`prim_func`) or MLIR function (`func.func`) in it");
}

}  // namespace loopsmith
