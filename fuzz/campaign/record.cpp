#include "fuzz/campaign/record.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

namespace loopsmith {
namespace {

// A worker can make up a rule for each message, and memory must stay flat.
constexpr std::size_t most_rules = 64;
// Below this many cases, a low share may be chance.
constexpr std::int64_t fewest_telling_cases = 20;
constexpr std::int64_t least_share_percent = 10;

void count_rule(StepTally& step, const std::string& rule, std::int64_t count) {
    const bool has_room = step.refused.size() < most_rules || step.refused.contains(rule);
    step.refused[has_room ? rule : "(others)"] += count;
}

std::optional<std::string> health_problem(const Tally& tally) {
    const std::int64_t judged = tally.cases - tally.count(Verdict::Unsupported) - tally.count(Verdict::Inconclusive);
    if (tally.cases == 0) return "no case was checked";
    const auto too_few = [&](std::int64_t part, std::int64_t whole) {
        return tally.cases >= fewest_telling_cases && part * 100 < whole * least_share_percent;
    };
    if (judged == 0 || too_few(judged, tally.cases)) {
        return fmt::format("only {} of {} cases were checked: the others were unsupported or inconclusive", judged,
                           tally.cases);
    }
    if (too_few(tally.steps_applied, tally.steps_tried)) {
        return fmt::format("it refused nearly everything: {} of {} steps were applied", tally.steps_applied,
                           tally.steps_tried);
    }
    if (too_few(tally.cases - tally.count(Verdict::Refused), tally.cases) && tally.steps_tried == 0) {
        return "it refused nearly every program";
    }
    return std::nullopt;
}

}  // namespace

void Tally::add(const Case& subject, const Outcome& outcome) {
    ++cases;
    ++verdicts.at(static_cast<std::size_t>(outcome.verdict));
    native_cases += outcome.native ? 1 : 0;
    lifter_disagreements += outcome.lifter_disagrees ? 1 : 0;
    unrepeated += outcome.flaky && !is_finding(outcome.verdict) ? 1 : 0;
    steps_tried += std::ssize(subject.steps);
    steps_applied += outcome.steps_applied;

    std::vector<const Refusal*> by_step(subject.steps.size());
    const Refusal* of_all = nullptr;
    for (const Refusal& refusal : outcome.refusals) {
        (static_cast<std::size_t>(refusal.step) < by_step.size() ? by_step[refusal.step] : of_all) = &refusal;
    }
    const auto count_row = [&](const std::string& row, const Refusal* refusal, bool ran) {
        StepTally& step = steps[row];
        ++step.tried;
        if (refusal != nullptr) count_rule(step, refusal->rule, 1);
        step.applied += refusal == nullptr && ran ? 1 : 0;
    };
    for (std::size_t index = 0; index < by_step.size(); ++index) {
        count_row(step_kind(subject.steps[index]), by_step[index], outcome.steps_applied > 0);
    }
    count_row(std::string(whole_schedule_row), of_all, outcome.verdict != Verdict::Unsupported);
}

void Tally::add(const Tally& other) {
    for (const auto counter :
         {&Tally::cases, &Tally::native_cases, &Tally::steps_tried, &Tally::steps_applied, &Tally::lifter_disagreements,
          &Tally::unrepeated, &Tally::rejected_programs, &Tally::internal_errors}) {
        this->*counter += other.*counter;
    }
    std::ranges::transform(verdicts, other.verdicts, verdicts.begin(), std::plus());
    for (const auto& [kind, added] : other.steps) {
        StepTally& step = steps[kind];
        step.tried += added.tried;
        step.applied += added.applied;
        for (const auto& [rule, count] : added.refused) count_rule(step, rule, count);
    }
}

const TargetRecord* Record::find_target(std::string_view name) const {
    const auto found = std::ranges::find_if(targets, [&](const auto& target) { return target.build.target == name; });
    return found == targets.end() ? nullptr : &*found;
}

TargetRecord& Record::target(const std::string& name) {
    if (const TargetRecord* found = find_target(name)) return targets[static_cast<std::size_t>(found - targets.data())];
    return targets.emplace_back(TargetRecord{.build = {.target = name}});
}

std::string Record::finding_folder(const Finding& finding) const {
    return fmt::format("{}{}findings/{}", folder, folder.ends_with('/') ? "" : "/", finding.id);
}

std::size_t Record::new_findings() const {
    return static_cast<std::size_t>(std::ranges::count(findings, false, &Finding::known));
}

int Record::exit_status() const {
    if (!error.empty()) return 2;
    if (new_findings() > 0) return 1;
    return problems.empty() ? 0 : 2;
}

void Record::sort_findings() {
    std::ranges::sort(findings, {}, [](const Finding& finding) {
        return std::tuple(finding.known(), !finding.reduced, !is_silent(finding.verdict()), finding.first_seen_seconds,
                          std::string_view(finding.id));
    });
}

void Record::check_health() {
    for (const TargetRecord& target : targets) {
        if (const auto problem = health_problem(target.tally))
            problems.push_back(target.build.target + ": " + *problem);
    }
}

}  // namespace loopsmith
