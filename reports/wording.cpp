#include "reports/wording.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>

#include "fuzz/campaign/folder.h"
#include "oracles/compare.h"

namespace loopsmith {
namespace {

std::string shell_word(const std::string& word) {
    constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@_-+=:,./";
    if (word.find_first_not_of(plain) == std::string::npos) return word;
    return "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
}

}  // namespace

std::string with_commas(std::int64_t number) {
    std::string digits = std::to_string(number);
    for (std::ptrdiff_t place = std::ssize(digits) - 3; place > 0; place -= 3) digits.insert(place, ",");
    return digits;
}

std::string counted(std::int64_t count, std::string_view noun) {
    return fmt::format("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string duration_text(double seconds) {
    const auto whole = static_cast<std::int64_t>(seconds);
    if (seconds < 60) return fmt::format("{:.1f}s", seconds);
    if (seconds < 3600) return fmt::format("{}m {:02}s", whole / 60, whole % 60);
    return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
}

std::string verdict_counts(const Tally& tally) {
    std::vector<std::string> counts;
    for (int index = 0; index < verdict_count; ++index) {
        const auto verdict = static_cast<Verdict>(index);
        if (tally.count(verdict) > 0)
            counts.push_back(fmt::format("{} {}", with_commas(tally.count(verdict)), to_string(verdict)));
    }
    return fmt::to_string(fmt::join(counts, ", "));
}

std::string_view status_of(const Finding& finding) { return finding.known() ? "known" : "new"; }

std::string marks_of(const Finding& finding) {
    return fmt::format("{}{}", status_of(finding), finding.flaky ? ", flaky" : "");
}

std::string_view native_evidence(const Example& example) {
    if (!example.shows_natively) return "not run";
    return *example.shows_natively ? "yes" : "no: only the checked machine sees it, in the compiler's lowered code";
}

std::string replay_command(const Finding& finding, const std::string& folder) {
    const Build& build = finding.build;
    std::string command =
        fmt::format("loopsmith replay {} --target {}", shell_word(folder + "/reduced.case"), shell_word(build.target));
    if (build.mode == "lift" || build.mode == "native") command += " --mode " + build.mode;
    for (const std::string& rule : build.waived) command += " --waive " + shell_word(rule);
    return command;
}

std::vector<std::size_t> wrong_cells(const Mismatch& mismatch) {
    const std::vector<Cell>& expected = mismatch.expected.cells;
    const std::vector<Cell>& actual = mismatch.actual.cells;
    std::vector<std::size_t> wrong;
    for (std::size_t cell = 0; cell < std::min(expected.size(), actual.size()); ++cell) {
        if (!same_value(mismatch.expected.type, expected[cell], actual[cell])) wrong.push_back(cell);
    }
    return wrong;
}

std::string element_name(const Buffer& buffer, std::size_t cell) {
    return element_name(buffer.name, buffer.shape, static_cast<std::int64_t>(cell));
}

std::vector<std::string> notes_on(const Record& record) {
    std::vector<std::string> notes;
    std::int64_t waiting = 0;
    for (const TargetRecord& target : record.targets) {
        waiting += std::ssize(names_in(pending_folder(record.folder, target.build)));
        const auto note = [&](std::int64_t count, std::string_view what, std::string_view subfolder) {
            if (count == 0) return;
            notes.push_back(fmt::format("{}: {} {}{}", target.build.target, counted(count, "case"), what,
                                        record.merged ? "" : fmt::format("; see {}/{}", record.folder, subfolder)));
        };
        const Tally& tally = target.tally;
        note(tally.rejected_programs, "had a program that the reference rejects, which is a bug in Loopsmith",
             "rejected-programs");
        note(tally.internal_errors, "met an internal error, which is a bug in Loopsmith", "internal-errors");
        note(tally.lifter_disagreements, "failed only when lifted, and the fault may be Loopsmith's", "disagreements");
        note(tally.unrepeated, "failed once and not again", "flaky");
    }
    if (waiting > 0) {
        notes.push_back(
            fmt::format("there was no time to reduce {}: run `fuzz` again with `--out {} --runs 1` to finish",
                        counted(waiting, "failure"), record.folder));
    }
    return notes;
}

}  // namespace loopsmith
