#include "reports/terminal.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "reports/wording.h"

namespace loopsmith {
namespace {

constexpr double rarest_line_seconds = 300;

// A campaign must outlive a closed terminal or a full log, so errors are ignored.
void say(const std::string& text) { std::fputs(text.c_str(), stderr); }

std::string target_line(const TargetRecord& target) {
    const Tally& tally = target.tally;
    return fmt::format("{}: {} ({} native), {} of {} applied\n  {}\n", target.build.target,
                       counted(tally.cases, "case"), with_commas(tally.native_cases), with_commas(tally.steps_applied),
                       counted(tally.steps_tried, "step"), verdict_counts(tally));
}

std::string ir_section(std::string_view heading, const std::string& text) {
    if (text.empty()) return {};
    return fmt::format("\n--- {} ---\n{}{}", heading, text, text.ends_with('\n') ? "" : "\n");
}

}  // namespace

ProgressLine::ProgressLine() : is_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressLine::~ProgressLine() { clear(); }

void ProgressLine::clear() {
    if (std::exchange(showing_, false)) say("\r\033[K");
}

void ProgressLine::start(const Record& record) {
    std::vector<std::string> builds;
    for (const TargetRecord& target : record.targets) builds.push_back(target.build.summary());
    say(fmt::format("Fuzzing {} with seed {}, into {}\n", fmt::join(builds, "; "), record.seed, record.folder));
}

void ProgressLine::update(const Progress& progress) {
    if (!is_terminal_ && progress.seconds < next_line_seconds_) return;
    next_line_seconds_ = progress.seconds + std::min(progress.seconds, rarest_line_seconds);
    clear();
    const auto rate = static_cast<std::int64_t>(static_cast<double>(progress.cases) / progress.seconds);
    say(fmt::format("[{}] {} ({}/s), {} failed, {}{}", duration_text(progress.seconds), counted(progress.cases, "case"),
                    with_commas(rate), with_commas(progress.failures), counted(progress.new_findings, "new finding"),
                    is_terminal_ ? "" : "\n"));
    showing_ = is_terminal_;
}

void ProgressLine::found(const Finding& finding) {
    clear();
    say(fmt::format("found {} ({}): {}\n", finding.id, marks_of(finding), finding.title()));
}

std::string campaign_summary(const Record& record) {
    std::string text;
    for (const TargetRecord& target : record.targets) text += target_line(target);
    for (const Finding& finding : record.findings) {
        text += fmt::format("\n{} ({}, {}): {}\n  {}/reduced.case", finding.id, marks_of(finding),
                            counted(finding.count, "case"), finding.title(), record.finding_folder(finding));
    }
    text += record.findings.empty() ? "\n" : "\n\n";
    for (const std::string& note : notes_on(record)) text += fmt::format("note: {}\n", note);
    const auto fresh = static_cast<std::int64_t>(record.new_findings());
    return text + fmt::format("{} and {} known, in {}.\n", counted(fresh, "new finding"),
                              std::ssize(record.findings) - fresh, duration_text(record.seconds));
}

std::string blame_text(const Build& build, const Outcome& failure, const Blame& blame) {
    const std::string what = blame.pass.empty() ? (blame.step.empty() ? "lowering" : blame.step) : blame.pass;
    return fmt::format("{}: {}: {}\nIt goes wrong at {}.\n", build.summary(), to_string(failure.verdict),
                       failure.detail, blame.summary()) +
           ir_section("before " + what, blame.before) + ir_section("after " + what, blame.after);
}

}  // namespace loopsmith
