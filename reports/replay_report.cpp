#include "reports/replay_report.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "ir/print.h"
#include "reports/junit.h"

namespace loopsmith {
namespace {

using Document = nlohmann::ordered_json;

const Step* refused_step(const Case& subject, const Refusal& refusal) {
    const bool is_step = refusal.step >= 0 && std::cmp_less(refusal.step, subject.steps.size());
    return is_step ? &subject.steps[refusal.step] : nullptr;
}

std::string headline(const TargetReplay& result) {
    std::string text(to_string(result.outcome.verdict));
    if (result.assessment.bug != BugState::NotRecorded) text += fmt::format(" ({})", to_string(result.assessment.bug));
    return text;
}

std::string particulars(const Case& subject, const TargetReplay& result) {
    std::string text;
    const auto add = [&](std::string_view line) {
        text += "      " + absl::StrReplaceAll(std::string(line), {{"\n", "\n      "}}) + '\n';
    };
    const Outcome& outcome = result.outcome;
    for (const std::string& failure : result.assessment.failures) add(failure);
    if (!outcome.detail.empty()) add(outcome.detail);
    if (outcome.shows_natively) add(*outcome.shows_natively ? "a native run shows it too" : "a native run hides it");
    for (const Refusal& refusal : outcome.refusals) {
        if (refusal.message == outcome.detail && refusal.step == Refusal::whole_schedule) continue;
        const Step* step = refused_step(subject, refusal);
        add(fmt::format("{}{}: {}", step != nullptr ? to_string(*step) + ": " : "", refusal.rule, refusal.message));
    }
    return text;
}

Document refusal_json(const Case& subject, const Refusal& refusal) {
    const Step* step = refused_step(subject, refusal);
    return {{"step", step != nullptr ? to_string(*step) : ""},
            {"index", step != nullptr ? Document(refusal.step) : Document()},
            {"line", step != nullptr ? Document(step->line.number) : Document()},
            {"rule", refusal.rule},
            {"message", refusal.message}};
}

Document result_json(const CaseReplay& replay, const TargetReplay& result) {
    const Outcome& outcome = result.outcome;
    Document json{{"case", replay.path},
                  {"target", result.target},
                  {"verdict", to_string(outcome.verdict)},
                  {"expected", result.assessment.failures.empty()},
                  {"detail", outcome.detail},
                  {"refusals", Document::array()},
                  {"failures", result.assessment.failures},
                  {"lifted", outcome.lifted},
                  {"native", outcome.native}};
    for (const Refusal& refusal : outcome.refusals) json["refusals"].push_back(refusal_json(replay.subject, refusal));
    if (is_finding(outcome.verdict)) json["signature"] = outcome.signature;
    if (outcome.shows_natively) json["shows_natively"] = *outcome.shows_natively;
    if (result.assessment.bug != BugState::NotRecorded) json["bug"] = to_string(result.assessment.bug);
    return json;
}

}  // namespace

std::string replay_text(const CaseReplay& replay) {
    std::string text;
    for (const TargetReplay& result : replay.results) {
        text += fmt::format("{}  {}  {}: {}\n{}", result.assessment.failures.empty() ? "ok  " : "FAIL", replay.path,
                            result.target, headline(result), particulars(replay.subject, result));
    }
    for (const VerdictExpectation& line : replay.skipped) {
        text += fmt::format("skip  {}  `{}` is skipped\n", replay.path, to_string(line));
    }
    return text;
}

std::string replay_summary(const std::vector<CaseReplay>& replays) {
    std::size_t expected = 0, unexpected = 0, open = 0, fixed = 0, skipped = 0, bad = 0;
    for (const CaseReplay& replay : replays) {
        skipped += replay.skipped.size();
        bad += replay.error.empty() ? 0 : 1;
        for (const TargetReplay& result : replay.results) {
            ++(result.assessment.failures.empty() ? expected : unexpected);
            open += result.assessment.bug == BugState::StillOpen ? 1 : 0;
            fixed += result.assessment.bug == BugState::Fixed ? 1 : 0;
        }
    }
    std::string text =
        fmt::format("{} case{}: {} as expected", replays.size(), replays.size() == 1 ? "" : "s", expected);
    for (const auto& [count, what] : {std::pair{unexpected, "unexpected"},
                                      {open, "still open"},
                                      {fixed, "fixed"},
                                      {skipped, "skipped"},
                                      {bad, "unreadable"}}) {
        if (count > 0) text += fmt::format(", {} {}", count, what);
    }
    return text + '\n';
}

std::string replay_json(const std::vector<CaseReplay>& replays) {
    Document json{{"results", Document::array()}, {"skipped", Document::array()}, {"errors", Document::array()}};
    for (const CaseReplay& replay : replays) {
        for (const TargetReplay& result : replay.results) json["results"].push_back(result_json(replay, result));
        for (const VerdictExpectation& line : replay.skipped) {
            json["skipped"].push_back({{"case", replay.path}, {"target", line.target}, {"line", line.line.number}});
        }
        if (!replay.error.empty()) json["errors"].push_back({{"case", replay.path}, {"message", replay.error}});
    }
    return json.dump(2, ' ', false, Document::error_handler_t::replace) + '\n';
}

std::string replay_junit(const std::vector<CaseReplay>& replays) {
    using enum JunitCase::Status;
    std::vector<JunitCase> cases;
    for (const CaseReplay& replay : replays) {
        for (const TargetReplay& result : replay.results) {
            cases.push_back({result.target, replay.path, result.assessment.failures.empty() ? Passed : Failed,
                             headline(result), particulars(replay.subject, result), result.seconds});
        }
        for (const VerdictExpectation& line : replay.skipped) {
            cases.push_back(
                {line.target, fmt::format("{}:{}", replay.path, line.line.number), Skipped, to_string(line)});
        }
        if (!replay.error.empty()) cases.push_back({"input", replay.path, Error, replay.error});
    }
    return junit_xml(cases);
}

}  // namespace loopsmith
