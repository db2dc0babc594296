#include "reports/campaign_json.h"

#include <nlohmann/json.hpp>

#include "reports/wording.h"

namespace loopsmith {
namespace {

using Json = nlohmann::ordered_json;

std::string document(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json target_json(const TargetRecord& target) {
    const Tally& tally = target.tally;
    Json verdicts = Json::object();
    for (int index = 0; index < verdict_count; ++index) {
        verdicts[std::string(to_string(static_cast<Verdict>(index)))] = tally.verdicts.at(index);
    }
    Json steps = Json::object();
    for (const auto& [kind, step] : tally.steps) {
        steps[kind] = {{"tried", step.tried}, {"applied", step.applied}, {"refused", step.refused}};
    }
    return {{"cases", tally.cases},
            {"native_cases", tally.native_cases},
            {"steps_tried", tally.steps_tried},
            {"steps_applied", tally.steps_applied},
            {"verdicts", verdicts},
            {"version", target.build.version},
            {"reductions", target.reductions},
            {"lifter_disagreements", tally.lifter_disagreements},
            {"rejected_programs", tally.rejected_programs},
            {"internal_errors", tally.internal_errors},
            {"steps", steps}};
}

Json finding_json(const Record& record, const Finding& finding) {
    const Example& example = finding.example;
    return {{"id", finding.id},
            {"target", finding.build.target},
            {"verdict", to_string(finding.verdict())},
            {"status", status_of(finding)},
            {"count", finding.count},
            {"first_seen_seconds", finding.first_seen_seconds},
            {"case", record.finding_folder(finding) + "/reduced.case"},
            {"title", finding.title()},
            {"reduced", finding.reduced},
            {"flaky", finding.flaky},
            {"shows_natively", example.shows_natively ? Json(*example.shows_natively) : Json()},
            {"blame", text_or_null(example.blame ? example.blame->summary() : "")}};
}

}  // namespace

std::string campaign_json(const Record& record) {
    Json targets = Json::object();
    for (const TargetRecord& target : record.targets) targets[target.build.target] = target_json(target);
    Json findings = Json::array();
    for (const Finding& finding : record.findings) findings.push_back(finding_json(record, finding));
    return document({{"seconds", record.seconds},
                     {"targets", targets},
                     {"findings", findings},
                     {"seed", record.seed},
                     {"reduction_share", record.job_seconds > 0 ? record.triage_seconds / record.job_seconds : 0.0},
                     {"problems", record.problems},
                     {"error", text_or_null(record.error)}});
}

std::string blame_json(const std::string& file, const Build& build, const Outcome& failure, const Blame& blame) {
    return document({{"case", file},
                     {"target", build.target},
                     {"verdict", to_string(failure.verdict)},
                     {"detail", failure.detail},
                     {"step_number", blame.step_number},
                     {"step", text_or_null(blame.step)},
                     {"pass", text_or_null(blame.pass)},
                     {"before", blame.before},
                     {"after", blame.after}});
}

std::string reduction_json(const std::string& file, const Case& reduced, const std::string& target,
                           const std::optional<Outcome>& outcome) {
    return document({{"case", file},
                     {"target", text_or_null(target)},
                     {"verdict", outcome ? Json(to_string(outcome->verdict)) : Json()},
                     {"stages", reduced.program.stages.size()},
                     {"steps", reduced.steps.size()}});
}

}  // namespace loopsmith
