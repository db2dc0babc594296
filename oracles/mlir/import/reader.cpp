// Finds the code in a report, and hands it to MLIR's parser.
#include "oracles/mlir/import/reader.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <regex>

#include "ir/parse.h"
#include "ir/print.h"
#include "oracles/mlir/compiler.h"
#include "oracles/mlir/import/payload.h"
#include "oracles/mlir/import/schedule.h"
#include "oracles/mlir/reproducer.h"

namespace loopsmith::mlir_target {
namespace {

bool starts_code(std::string_view line) {
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    const bool is_alias = (line.starts_with('#') || line.starts_with('!')) && line.contains('=');
    return is_alias ||
           std::ranges::any_of(std::array{"func.func", "module", "builtin.module", "\"builtin", "transform."},
                               [&](const char* word) { return line.starts_with(word); });
}

// The tests in a block, which `// -----` separates, without any prose before or after each.
void add_tests(const CodeBlock& block, std::vector<CodeBlock>& tests) {
    CodeBlock test{.line = 0};
    std::size_t end = 0;
    const auto finish = [&] {
        test.text.resize(std::exchange(end, 0));
        if (!test.text.empty()) tests.push_back(test);
        test = {.line = 0};
    };
    int number = block.line;
    for (const std::string_view line : lines_of(block.text)) {
        if (line.starts_with("// -----")) finish();
        if (test.text.empty() && starts_code(line)) test.line = number;
        if (test.line > 0) test.text.append(line) += '\n';
        if (line.substr(0, line.find("//")).contains('}')) end = test.text.size();
        ++number;
    }
    finish();
}

bool has_function(const CodeBlock& test) { return test.text.contains("func.func"); }
bool has_sequence(const CodeBlock& test) {
    return test.text.contains("transform.named_sequence") || test.text.contains("transform.sequence");
}

// Of several, the last that starts no later than the line that the user gave.
const CodeBlock& choose(const std::vector<const CodeBlock*>& tests, int line) {
    if (tests.size() == 1) return *tests.front();
    std::vector<int> starts;
    for (const CodeBlock* test : tests) starts.push_back(test->line);
    if (line == 0) {
        throw UserError(
            fmt::format("there are several programs, on lines {}. Pick one with --line", fmt::join(starts, ", ")),
            starts[1]);
    }
    return *tests[std::max<std::ptrdiff_t>(std::ranges::upper_bound(starts, line) - starts.begin() - 1, 0)];
}

// The program and its sequence, each on the lines that it has in the report.
std::string code_of(const Report& report) {
    std::vector<CodeBlock> tests;
    for (const CodeBlock& block : report.blocks) add_tests(block, tests);
    const auto those = [&](bool function, bool sequence) {
        std::vector<const CodeBlock*> found;
        for (const CodeBlock& test : tests) {
            if (has_function(test) == function && has_sequence(test) == sequence) found.push_back(&test);
        }
        return found;
    };
    // Beside a whole test, a lone function is most often the compiler's output.
    std::vector<const CodeBlock*> chosen;
    if (const auto whole = those(true, true); !whole.empty()) {
        chosen = {&choose(whole, report.line)};
    } else if (const auto functions = those(true, false); !functions.empty()) {
        chosen = {&choose(functions, report.line)};
        if (const auto sequences = those(false, true); !sequences.empty())
            chosen.push_back(&choose(sequences, report.line));
    } else {
        throw UserError("there is no complete `func.func`");
    }
    std::ranges::sort(chosen, {}, &CodeBlock::line);
    std::string code;
    for (const CodeBlock* part : chosen) {
        code.append(part->line - 1 - std::ranges::count(code, '\n'), '\n').append(part->text);
    }
    return code;
}

// Spellings since release 17 that now mean the same under another name.
std::string in_current_spelling(std::string code) {
    constexpr std::pair<const char*, const char*> respellings[] = {
        {R"(\btensor\.(pack|unpack)\b)", "linalg.$1"},
        {R"(\barith\.(max|min)f\b)", "arith.$1imumf"},
        {R"(structured\.masked_vectorize)", "structured.vectorize"},
        {R"(get_closest_isolated_parent (%[\w#]+))", "get_parent_op $1 {isolated_from_above}"},
        {R"(\bpack_paddings\b)", "nofold_flags"},
        {R"(structured\.(?:tile|tile_using_for) (%[\w#]+) *\[)", "structured.tile_using_for $1 tile_sizes ["},
        {R"(structured\.fuse (%[\w#]+) *\[)", "structured.fuse $1 tile_sizes ["},
        {R"(structured\.fuse (%[\w#]+) *\{tile_sizes = (\[[\d, ]*\]), tile_interchange = (\[[\d, ]*\])\})",
         "structured.fuse $1 tile_sizes $2 interchange $3"},
    };
    for (const auto& [old, now] : respellings) code = std::regex_replace(code, std::regex(old), now);
    return code;
}

std::string without_spaces(std::string text) {
    std::erase_if(text, absl::ascii_isspace);
    return text;
}

// A reproducer of ours states its case, which holds only as long as nobody has edited the IR.
std::optional<std::string> stated_case(const CodeBlock& block) {
    std::string text;
    for (const std::string_view line : lines_of(block.text)) {
        if (const std::size_t mark = line.find(case_mark); mark != std::string_view::npos) {
            text.append(line.substr(mark + case_mark.size())) += '\n';
        }
    }
    if (text.empty()) return std::nullopt;
    try {
        const std::string again = make_compiler()->answer({Task::Export, parse_case(text)}).source;
        const std::size_t start = again.find(case_mark);
        if (start != std::string::npos && without_spaces(block.text).contains(without_spaces(again.substr(start))))
            return text;
    } catch (const UserError&) {
        // Only the comment is damaged, and the IR can still be read.
    }
    return std::nullopt;
}

}  // namespace

std::vector<std::string_view> lines_of(std::string_view text) {
    std::vector<std::string_view> lines;
    while (!text.empty()) {
        lines.push_back(text.substr(0, text.find('\n')));
        text.remove_prefix(std::min(text.size(), lines.back().size() + 1));
    }
    return lines;
}

Imported read_report(const Report& report) {
    if (report.blocks.size() == 1) {
        if (auto text = stated_case(report.blocks.front())) return {std::move(*text)};
    }
    Context context;
    Module module(context);
    if (const Status status = module.load(in_current_spelling(code_of(report))); !status.ok()) {
        throw UserError(fmt::format("MLIR {} rejects this: {}", Context::version(), status.message), status.line);
    }
    const Tree tree = module.tree();
    Source source{tree};
    PayloadReader(source).read();
    ScheduleReader(source).read(report.blocks);
    std::string text = to_string(source.subject);
    for (const Stage& stage : source.subject.program.stages) {
        text.insert(text.find('\n', text.find('\n' + stage.name + '[') + 1),
                    fmt::format(" # line {}", stage.line.number));
    }
    return {std::move(text), std::move(source.changes)};
}

}  // namespace loopsmith::mlir_target
