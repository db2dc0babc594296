#include "oracles/replay.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <filesystem>
#include <functional>

#include "ir/error.h"
#include "ir/parse.h"
#include "ir/print.h"
#include "oracles/compare.h"

namespace loopsmith {
namespace {

namespace fs = std::filesystem;

bool holds(const VerdictExpectation& expectation, const Outcome& outcome) {
    if (!expectation.verdict) return is_finding(outcome.verdict);
    if (outcome.verdict != *expectation.verdict) return false;
    return expectation.rule.empty() || std::ranges::count(outcome.refusals, expectation.rule, &Refusal::rule) > 0;
}

BugState state_of_bug(Verdict verdict) {
    if (is_finding(verdict)) return BugState::StillOpen;
    return verdict <= Verdict::Refused ? BugState::Fixed : BugState::Undecided;
}

bool same_values(const Literals& written, const Buffer& actual) {
    const bool same_shape = actual.cells.empty() || written.shape == actual.shape;
    return same_shape && std::ranges::equal(written.cells, actual.cells, std::bind_front(same_value, actual.type));
}

// Against the first run. Throws UserError if the reference rejects the program.
std::vector<std::string> value_failures(const Case& subject) {
    constexpr std::size_t longest_shown = 200;
    std::vector<std::string> failures;
    try {
        const std::vector<Expected> expected = evaluate(subject.program, runs_of(subject.program));
        for (const ValueExpectation& line : subject.expected_values) {
            const std::vector<Buffer>& outputs = expected.front().outputs;
            const auto actual = std::ranges::find(outputs, line.tensor, &Buffer::name);
            if (actual == outputs.end()) throw UserError(line.tensor + " is not an output", line.line.number);
            if (same_values(line.values, *actual)) continue;
            const std::string values = to_string(Literals{actual->shape, actual->cells}, actual->type);
            failures.push_back(fmt::format("line {}: the reference gives {} = {}{}", line.line.number, line.tensor,
                                           values.substr(0, longest_shown),
                                           values.size() > longest_shown ? "..." : ""));
        }
    } catch (const LimitReached& limit) {
        for (const ValueExpectation& line : subject.expected_values) {
            failures.push_back(
                fmt::format("line {}: the reference gives no value: {}", line.line.number, limit.what()));
        }
    }
    return failures;
}

struct Loaded {
    CaseReplay replay;
    std::vector<std::string> value_failures;
};

// `alone` spares the reference a run, since then it is clear which file a target rejects.
Loaded load(const std::string& path, bool alone) {
    Loaded loaded{{.path = path}};
    try {
        Case subject = load_case(path);
        try {
            if (!alone || !subject.expected_values.empty()) loaded.value_failures = value_failures(subject);
        } catch (const UserError& error) {
            throw error.in_file(path);
        }
        loaded.replay.subject = std::move(subject);
    } catch (const UserError& error) {
        loaded.replay.error = error.what();
    }
    return loaded;
}

void check_on(Target& target, std::vector<Loaded>& batch) {
    std::vector<Case> cases;
    for (const Loaded& loaded : batch) {
        if (loaded.replay.error.empty()) cases.push_back(loaded.replay.subject);
    }
    if (cases.empty()) return;
    const auto start = std::chrono::steady_clock::now();
    std::vector<Outcome> outcomes;
    try {
        outcomes = target.check(cases);
    } catch (const UserError& error) {
        if (error.line() == 0 || batch.size() > 1) throw;
        const std::string path = batch.front().replay.path;
        batch.front().replay = {.path = path, .error = error.in_file(path).what()};
        return;
    }
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    auto outcome = outcomes.begin();
    for (auto& [replay, failures] : batch) {
        if (!replay.error.empty()) continue;
        Assessment assessment = assess(replay.subject, target.info(), *outcome);
        assessment.failures.insert(assessment.failures.begin(), failures.begin(), failures.end());
        replay.results.push_back({target.info().name, std::move(*outcome++), std::move(assessment),
                                  took.count() / static_cast<double>(cases.size())});
    }
}

}  // namespace

std::string_view to_string(BugState state) {
    constexpr std::array<std::string_view, 4> names{"", "still open", "fixed", "undecided"};
    return names.at(static_cast<std::size_t>(state));
}

bool names_version(std::string_view written, std::string_view version) {
    return version.starts_with(written) && (version == written || !absl::ascii_isdigit(version[written.size()]));
}

std::string to_string(const VerdictExpectation& expectation) {
    const auto spaced = [](const std::string& word) { return word.empty() ? word : " " + word; };
    return fmt::format("expect {}{}: {}{}", expectation.target, spaced(expectation.version),
                       expectation.verdict ? to_string(*expectation.verdict) : "finding", spaced(expectation.rule));
}

Assessment assess(const Case& subject, const TargetInfo& info, const Outcome& outcome) {
    Assessment assessment;
    bool records_a_bug = false;
    std::vector<const VerdictExpectation*> for_this_version;
    std::vector<const VerdictExpectation*> for_every_version;
    for (const VerdictExpectation& line : subject.expected_verdicts) {
        if (line.target != info.family) continue;
        const bool is_bug = !line.verdict || is_finding(*line.verdict);
        records_a_bug = records_a_bug || is_bug;
        assessment.shows_the_bug = assessment.shows_the_bug || (is_bug && holds(line, outcome));
        if (line.version.empty()) {
            for_every_version.push_back(&line);
            continue;
        }
        if (names_version(line.version, info.version)) for_this_version.push_back(&line);
        if (is_bug) assessment.bug = state_of_bug(outcome.verdict);
    }
    if (!records_a_bug) assessment.shows_the_bug = is_finding(outcome.verdict);
    const auto& binding = for_this_version.empty() ? for_every_version : for_this_version;
    for (const VerdictExpectation* line : binding) {
        if (holds(*line, outcome)) continue;
        assessment.failures.push_back(fmt::format("line {}: `{}` does not hold", line->line.number, to_string(*line)));
    }
    if (binding.empty() && assessment.bug == BugState::NotRecorded && is_finding(outcome.verdict)) {
        assessment.failures.emplace_back("no line expects a finding");
    }
    return assessment;
}

std::vector<std::string> case_files(std::span<const std::string> paths) {
    std::vector<std::string> files;
    for (const std::string& path : paths) {
        std::error_code error;
        if (!fs::is_directory(path, error)) {
            if (error) throw UserError(fmt::format("{}: {}", path, error.message()));
            files.push_back(path);
            continue;
        }
        const auto first = static_cast<std::ptrdiff_t>(files.size());
        for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
            const bool hidden = entry.path().filename().native().starts_with('.');
            if (entry.path().extension() == ".case" && !hidden && !entry.is_directory()) files.push_back(entry.path());
        }
        std::sort(files.begin() + first, files.end());
    }
    if (files.empty()) throw UserError(fmt::format("there is no .case file in {}", fmt::join(paths, ", ")));
    return files;
}

void replay(std::span<const std::string> files, std::span<const std::unique_ptr<Target>> targets,
            FunctionRef<void(CaseReplay)> report) {
    std::size_t batch_size = 1;
    for (const auto& target : targets) batch_size = std::max(batch_size, target->batch_size());
    while (!files.empty()) {
        const std::size_t count = std::min(batch_size, files.size());
        std::vector<Loaded> batch;
        for (const std::string& path : files.first(count)) batch.push_back(load(path, count == 1));
        files = files.subspan(count);
        for (const auto& target : targets) check_on(*target, batch);
        for (Loaded& loaded : batch) {
            for (const VerdictExpectation& line : loaded.replay.subject.expected_verdicts) {
                const auto is_meant = [&](const auto& target) { return target->info().family == line.target; };
                if (std::ranges::none_of(targets, is_meant)) loaded.replay.skipped.push_back(line);
            }
            report(std::move(loaded.replay));
        }
    }
}

}  // namespace loopsmith
