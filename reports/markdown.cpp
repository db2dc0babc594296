#include "reports/markdown.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "fuzz/campaign/folder.h"
#include "reports/wording.h"

namespace loopsmith {
namespace {

constexpr std::size_t shown_elements = 12;
// Issue trackers take about 65,000 characters.
constexpr std::size_t longest_ir = 12'000;

std::string fenced(std::string_view text, std::string_view language = "text") {
    std::string fence = "```";
    while (text.contains(fence)) fence += '`';
    return fmt::format("{0}{1}\n{2}{3}{0}\n\n", fence, language, text, text.ends_with('\n') ? "" : "\n");
}

std::string table_row(std::string_view name, std::string_view value) {
    const std::string plain = absl::StrReplaceAll(
        std::string(value), {{"\\", "\\\\"}, {"|", "\\|"}, {"<", "\\<"}, {"*", "\\*"}, {"`", "\\`"}, {"\n", " "}});
    return fmt::format("| {} | {} |\n", name, plain);
}

std::string facts(const Finding& finding) {
    const Example& example = finding.example;
    std::string table = "| | |\n|---|---|\n" + table_row("Compiler", finding.build.summary());
    table += table_row("Verdict", fmt::format("{}{}", to_string(finding.verdict()),
                                              finding.flaky ? " (flaky: it does not always repeat)" : ""));
    if (example.blame) table += table_row("Goes wrong at", example.blame->summary());
    table += table_row("Shows natively", native_evidence(example));
    table += table_row("Seen", fmt::format("in {}{}{}", counted(finding.count, "case"),
                                           example.origin.empty() ? "" : "; this one comes from ", example.origin));
    return table + table_row("Loopsmith ID", finding.id) + "\n";
}

std::string values(const Mismatch& mismatch) {
    const std::vector<std::size_t> wrong = wrong_cells(mismatch);
    if (wrong.empty()) return {};
    const Buffer& expected = mismatch.expected;
    std::string text =
        fmt::format("With {}, `{}` is wrong in {} of {}:\n\n| Element | Expected | Actual |\n|---|---|---|\n",
                    mismatch.run, expected.name, wrong.size(), counted(std::ssize(expected.cells), "element"));
    for (const std::size_t cell : std::span(wrong).first(std::min(wrong.size(), shown_elements))) {
        text += fmt::format("| `{}` | {} | {} |\n", element_name(expected, cell),
                            cell_text(expected.type, expected.cells[cell]),
                            cell_text(expected.type, mismatch.actual.cells[cell]));
    }
    return text + "\n";
}

std::string folded(std::string_view summary, const std::string& ir) {
    if (ir.empty()) return {};
    return fmt::format(
        "<details><summary>{}</summary>\n\n{}</details>\n\n", summary,
        fenced(ir.size() > longest_ir ? ir.substr(0, ir.rfind('\n', longest_ir)) + "\n[cut short]" : ir));
}

}  // namespace

std::string finding_page(const Finding& finding, const std::string& folder) {
    const Example& example = finding.example;
    std::string page = fmt::format("# {}: {}\n\n{}", finding.build.family, finding.title(), facts(finding));
    page += "## The case\n\nA schedule must not change what a program computes.\n\n" + fenced(example.text);
    page += "## What goes wrong\n\n" + fenced(example.detail.empty() ? to_string(finding.verdict()) : example.detail);
    if (example.mismatch) page += values(*example.mismatch);
    if (example.blame) {
        page += folded("The IR before", example.blame->before) + folded("The IR after", example.blame->after);
    }
    if (!example.reproducer.empty()) {
        const std::string file = reproducer_name(finding.build);
        page += fmt::format("## Reproducer\n\n`{}` checks its own result, and does not need Loopsmith.\n\n{}", file,
                            fenced(example.reproducer, file.substr(file.find('.') + 1)));
    }
    page += "## Replay\n\n" + fenced(replay_command(finding, folder), "sh");
    if (!finding.variants.empty()) {
        page += fmt::format("`variants/` has {} that Loopsmith takes for the same defect.\n",
                            counted(std::ssize(finding.variants), "other case"));
    }
    return page;
}

}  // namespace loopsmith
