#include "reports/html.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "reports/wording.h"

namespace loopsmith {
namespace {

constexpr std::string_view style = R"(
:root { color-scheme: light dark; --line: #8884; --soft: #8881; --faint: #777; --bad: #d1342f; --accent: #2f6fd1 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem } h3 { margin: 0 0 .5rem } a { color: var(--accent) }
table { border-collapse: collapse; display: block; overflow-x: auto }
th, td { padding: .25rem .7rem; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top }
.number { text-align: right; font-variant-numeric: tabular-nums } .faint { color: var(--faint) }
.new, .problem { color: var(--bad); font-weight: 600 } .id { white-space: nowrap }
pre { background: var(--soft); padding: .7rem; overflow-x: auto; font-size: 13px } pre.wrap { white-space: pre-wrap }
article { border: 1px solid var(--line); border-radius: 6px; padding: 1rem; margin: 1rem 0 }
summary { cursor: pointer } svg { max-width: 100%; height: auto } svg text { font-size: 12px; fill: currentColor }
.axis { stroke: var(--faint); fill: none } .curve { stroke: var(--accent); stroke-width: 2; fill: none }
.right { fill: var(--line) } .wrong { fill: var(--bad) } .wrong + text { fill: white }
)";

std::string escaped(std::string_view text) {
    return absl::StrReplaceAll(std::string(text), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string number_cell(std::int64_t number) { return fmt::format("<td class=number>{}</td>", with_commas(number)); }

std::string targets_table(const Record& record) {
    std::string html = "<table><tr><th>Target<th>Build<th class=number>Cases<th class=number>Native<th>Verdicts";
    for (const TargetRecord& target : record.targets) {
        html += fmt::format("\n<tr><td>{}<td>{}{}{}<td>{}", escaped(target.build.target),
                            escaped(target.build.summary()), number_cell(target.tally.cases),
                            number_cell(target.tally.native_cases), verdict_counts(target.tally));
    }
    return html + "</table>\n";
}

std::string findings_table(const Record& record) {
    std::string html = "<table><tr><th>ID<th>Status<th>What<th class=number>Cases<th class=\"number id\">First seen";
    for (const Finding& finding : record.findings) {
        html +=
            fmt::format("\n<tr><td class=id><a href=\"#{0}\">{0}</a><td class={1}>{2}<td>{3}{4}<td class=number>{5}",
                        escaped(finding.id), status_of(finding), marks_of(finding), escaped(finding.title()),
                        number_cell(finding.count), duration_text(finding.first_seen_seconds));
    }
    return html + "</table>\n";
}

std::string discovery_chart(const Record& record) {
    constexpr double left = 40;
    constexpr double right = 700;
    constexpr double top = 12;
    constexpr double bottom = 192;
    std::vector<double> times;
    for (const Finding& finding : record.findings) times.push_back(finding.first_seen_seconds);
    std::ranges::sort(times);
    const double span = std::max({record.seconds, times.back(), 0.1});
    const double rise = (bottom - top) / static_cast<double>(times.size());
    std::string path = fmt::format("M{} {}", left, bottom);
    for (const double time : times) path += fmt::format("H{:.1f}v{:.2f}", left + (right - left) * time / span, -rise);
    return fmt::format(
        "<svg role=img aria-label=\"Defects found over time\" width=720 height=215 viewBox=\"0 0 720 215\">"
        "<path class=axis d=\"M{0} {2}V{3}H{1}\"/><path class=curve d=\"{4}H{1}\"/>"
        "<text x=32 y=17 text-anchor=end>{5}</text><text x=32 y=196 text-anchor=end>0</text>"
        "<text x=370 y=210 text-anchor=middle>{6}</text><text x={1} y=210 text-anchor=end>{7}</text></svg>\n",
        left, right, top, bottom, path, times.size(), duration_text(span / 2), duration_text(span));
}

// The last dimension runs across, and the others down. Values are written in where there is room.
std::string mismatch_picture(const Mismatch& mismatch) {
    const Buffer& expected = mismatch.expected;
    const std::vector<std::size_t> wrong = wrong_cells(mismatch);
    if (wrong.empty()) return {};
    const std::size_t cells = std::min(expected.cells.size(), mismatch.actual.cells.size());
    const std::size_t columns = expected.shape.empty() ? 1 : std::clamp<std::size_t>(expected.shape.back(), 1, 96);
    const std::size_t rows = (cells + columns - 1) / columns;
    const bool roomy = columns <= 16 && rows <= 16;
    const std::size_t width = roomy ? 56 : 10;
    const std::size_t height = roomy ? 24 : 10;
    std::string html = fmt::format(
        "<p>With {0}, <code>{1}</code> of shape [{2}] is wrong in {3} of {4}. Point at one for its index and "
        "values.</p>"
        "<svg role=img aria-label=\"Wrong elements\" width={5} height={6} viewBox=\"0 0 {5} {6}\">",
        escaped(mismatch.run), escaped(expected.name), fmt::join(expected.shape, ", "), wrong.size(),
        counted(static_cast<std::int64_t>(cells), "element"), columns * width, rows * height);
    for (std::size_t cell = 0; cell < cells; ++cell) {
        const std::size_t x = cell % columns * width;
        const std::size_t y = cell / columns * height;
        const std::string actual = cell_text(expected.type, mismatch.actual.cells[cell]);
        const std::string wanted = cell_text(expected.type, expected.cells[cell]);
        const bool is_wrong = std::ranges::binary_search(wrong, cell);
        html += fmt::format("<g><title>{}: expected {}, got {}</title><rect class={} x={} y={} width={} height={} />",
                            escaped(element_name(expected, cell)), wanted, actual, is_wrong ? "wrong" : "right", x, y,
                            width - 1, height - 1);
        if (roomy) {
            const bool both_fit = is_wrong && actual.size() + wanted.size() <= 5;
            html += fmt::format("<text x={} y={} text-anchor=middle>{}</text>", x + width / 2, y + 16,
                                both_fit            ? fmt::format("{} &ne; {}", actual, wanted)
                                : actual.size() > 6 ? "&hellip;"
                                                    : actual);
        }
        html += "</g>";
    }
    return html + "</svg>\n";
}

std::string folded(std::string_view summary, const std::string& text) {
    if (text.empty()) return {};
    return fmt::format("<details><summary>{}</summary><pre>{}</pre></details>\n", summary, escaped(text));
}

std::string finding_article(const Record& record, const Finding& finding) {
    const Example& example = finding.example;
    std::string html = fmt::format("<article id=\"{0}\"><h3>{1}</h3><p class=faint>{0} &middot; {2} &middot; ",
                                   escaped(finding.id), escaped(finding.title()), marks_of(finding));
    if (example.blame) html += fmt::format("goes wrong at {} &middot; ", escaped(example.blame->summary()));
    html += fmt::format("shows natively: {}</p>\n<pre>{}</pre>", native_evidence(example), escaped(example.text));
    if (!example.detail.empty()) html += fmt::format("<pre class=wrap>{}</pre>\n", escaped(example.detail));
    if (example.mismatch) html += mismatch_picture(*example.mismatch);
    if (example.blame) {
        html += folded("The IR before", example.blame->before) + folded("The IR after", example.blame->after);
    }
    return html + folded("Reproducer", example.reproducer) +
           folded("Other cases of this defect", fmt::format("{}", fmt::join(finding.variants, "\n# ----\n"))) +
           folded("Replay", replay_command(finding, record.finding_folder(finding))) + "</article>\n";
}

std::string step_cells(const StepTally& step) {
    std::int64_t refused = 0;
    std::string rules;
    for (const auto& [rule, count] : step.refused) {
        refused += count;
        rules += fmt::format("<div class=\"faint id\">{} {}</div>", escaped(rule), with_commas(count));
    }
    const std::string applied = step.applied == 0 ? "<td class=\"number problem\">0</td>" : number_cell(step.applied);
    if (refused == 0) return number_cell(step.tried) + applied + number_cell(0);
    return fmt::format("{}{}<td class=number><details><summary>{}</summary>{}</details></td>", number_cell(step.tried),
                       applied, with_commas(refused), rules);
}

std::string steps_table(const Record& record) {
    std::set<std::string> kinds;
    std::string names = "<table><tr><th>";
    std::string columns = "<tr><th>Step";
    for (const TargetRecord& target : record.targets) {
        for (const auto& [kind, step] : target.tally.steps) kinds.insert(kind);
        names += "<th colspan=3 style=\"text-align: center\">" + escaped(target.build.target);
        columns += "<th class=number>tried<th class=number>applied<th class=number>refused";
    }
    std::string html = names + columns;
    for (const std::string& kind : kinds) {
        html += "\n<tr><td>" + escaped(kind);
        for (const TargetRecord& target : record.targets) {
            const auto found = target.tally.steps.find(kind);
            html += found == target.tally.steps.end() ? "<td colspan=3></td>" : step_cells(found->second);
        }
    }
    return html + "</table>\n";
}

}  // namespace

std::string campaign_html(const Record& record) {
    const auto fresh = static_cast<std::int64_t>(record.new_findings());
    std::string html = fmt::format(
        "<!doctype html>\n<html lang=en><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\n"
        "<title>Loopsmith: {0}</title><style>{1}</style>\n<h1>Loopsmith: {0}, {2} known</h1>\n"
        "<p class=faint>{3} &middot; {4} &middot; seed {5} &middot; Loopsmith {6}</p>\n",
        counted(fresh, "new finding"), style, std::ssize(record.findings) - fresh, escaped(record.folder),
        duration_text(record.seconds), record.seed, escaped(record.loopsmith_version));
    for (const std::string& problem : record.problems)
        html += fmt::format("<p class=problem>{}</p>\n", escaped(problem));
    html += targets_table(record);
    for (const std::string& note : notes_on(record)) html += fmt::format("<p>Note: {}.</p>\n", escaped(note));
    if (!record.findings.empty()) {
        html += "<h2>Findings</h2>\n" + findings_table(record);
        html += "<h2>Defects found over time</h2>\n" + discovery_chart(record);
        html += "<h2>Each finding</h2>\n";
        for (const Finding& finding : record.findings) html += finding_article(record, finding);
    }
    return html + "<h2>Steps by target</h2>\n" + steps_table(record) + "</html>\n";
}

}  // namespace loopsmith
