#include "reports/reference_page.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ir/error.h"
#include "ir/names.h"
#include "ir/parse.h"
#include "ir/print.h"
#include "transforms/explain.h"

namespace loopsmith {
namespace {

constexpr std::string_view row = "input A: i32[10]\noutput B: i32[10]\nB[i] = A[i] + 1\n";
constexpr std::string_view grid = "input A: i32[4, 6]\noutput B: i32[4, 6]\nB[i, j] = A[i, j] + 1\n";
constexpr std::string_view total = "input A: i32[6]\noutput S: i32[]\nS[] = sum(k < 6) A[k]\n";
constexpr std::string_view row_sums = "input A: i32[4, 6]\noutput S: i32[4]\nS[i] = sum(k < 6) A[i, k]\n";
constexpr std::string_view chain =
    "input A: i32[8]\ntemp T: i32[8]\noutput B: i32[8]\nT[i] = A[i] * 2\nB[i] = T[i] + 1\n";
constexpr std::string_view stencil =
    "input A: i32[9]\ntemp T: i32[9]\noutput B: i32[8]\nT[i] = A[i] * 2\nB[i] = T[i] + T[i + 1]\n";
constexpr std::string_view border =
    "input A: i32[6]\noutput B: i32[8]\nB[i] = if i >= 1 and i < 7 then A[i - 1] else 0\n";

// The last step is the one that it shows.
struct Example {
    std::string_view name;
    std::string_view program;
    std::string_view steps;
};

constexpr auto examples = std::to_array<Example>({
    {"split", row, "B.split(i, io, ii, 4)"},
    {"fuse", grid, "B.fuse(i, j, f)"},
    {"reorder", grid, "B.reorder(j, i)"},
    {"reverse", row, "B.reverse(i)"},
    {"partition", row, "B.partition(i, [3])"},
    {"merge", chain, "T.merge(i, B, i)"},
    {"unroll", row, "B.unroll(i)"},
    {"vectorize", row, "B.vectorize(i)"},
    {"parallel", row, "B.parallel(i)"},
    {"trim_guards", row, "B.split(i, io, ii, 4)\nB.trim_guards()"},
    {"compute_at", stencil, "T.compute_at(B, i)"},
    {"reverse_compute_at", chain, "T.split(i, io, ii, 4)\nB.reverse_compute_at(T, io)"},
    {"store_at", stencil, "T.compute_at(B, i)\nT.store_at(root)"},
    {"compute_inline", stencil, "T.compute_inline()"},
    {"reverse_compute_inline", chain, "B.reverse_compute_inline()"},
    {"cache_read", row, "B.cache_read(A, Copy)"},
    {"cache_write", row, "B.cache_write(Copy)"},
    {"rfactor", total, "S.split(k, ko, ki, 2)\nS.rfactor(ki, Part)"},
    {"decompose_reduction", row_sums, "S.decompose_reduction(i, Init)"},
    {"decompose_padding", border, "B.decompose_padding(i, Fill)"},
    {"transform_layout", chain, "T.transform_layout(T, tiles=[4])"},
    {"pad_einsum", total, "S.pad_einsum([4])"},
    {"pad", total, "S.split(k, ko, ki, 4)\nS.pad([ki])"},
    {"pack", total, "S.pack([4], value=0)"},
});

std::string sketch(std::string_view step) {
    const Example* example = find_named(examples, step);
    if (example == nullptr) throw InternalError(fmt::format("`{}` has no example", step));
    const Case subject = parse_case(fmt::format("{}schedule:\n{}\n", example->program, example->steps));
    const Explanation explanation = explain(subject);
    const std::vector<StepAccount>& steps = explanation.steps;
    if (steps.back().code.empty()) throw InternalError(fmt::format("the example of `{}` changes nothing", step));
    return fmt::format("```\n{}```\n\n`{}` makes that:\n\n```\n{}```\n",
                       steps.size() > 1 ? steps[steps.size() - 2].code : explanation.unscheduled,
                       to_string(subject.steps.back()), steps.back().code);
}

// A bar would end the cell.
std::string table_cell(std::string_view text) {
    std::string cell;
    for (const char each : text) cell += each == '|' ? "\\|" : std::string(1, each);
    return cell;
}

}  // namespace

std::string reference_page() {
    std::string page =
        "# Steps and rules\n\n"
        "`loopsmith steps --markdown` writes this page from the tables of steps and rules. The [case "
        "language](language.md) "
        "says how steps are written, and [the engine's page](engine.md) what lies behind the rules.\n\n"
        "## Common steps\n";
    std::string own_steps;
    for (const StepSpec& step : step_table()) {
        if (step.name.contains('.')) {
            own_steps += fmt::format("| `{}` | {} |\n", table_cell(signature(step)), table_cell(step.summary));
        } else {
            page += fmt::format("\n### {}\n\n`{}`\n\n{}\n\n{}", step.name, signature(step), step.summary,
                                sketch(step.name));
        }
    }
    page += "\n## Compilers' own steps\n\nOther targets skip these.\n\n| Step | Does |\n|---|---|\n" + own_steps;
    page += "\n## Options\n\n| Option | Values, the default first | Picks |\n|---|---|---|\n";
    for (const OptionSpec& option : option_table()) {
        page += fmt::format("| `{}` | `{}` | {} |\n", option.name, fmt::join(option.choices, "`, `"),
                            table_cell(option.summary));
    }
    page +=
        "\n## The engine's rules\n\n`--waive` takes those that are marked. A `plant.*` is an error that waiving "
        "switches on.\n\n"
        "| Rule | Waivable | Says |\n|---|---|---|\n";
    for (const RuleInfo& rule : rule_table())
        page += fmt::format("| `{}` | {} | {} |\n", rule.name, rule.waivable ? "yes" : "", rule.summary);
    return page;
}

}  // namespace loopsmith
