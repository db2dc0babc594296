#include "fuzz/campaign/diagnose.h"

#include <fmt/format.h>

#include <algorithm>

#include "fuzz/campaign/defect_key.h"
#include "fuzz/campaign/neighbours.h"
#include "fuzz/campaign/stopwatch.h"
#include "ir/error.h"
#include "ir/print.h"

namespace loopsmith {
namespace {

// Each candidate of a hang takes a whole time limit, and one such finding must not use up the quota.
constexpr double longest_reduction_seconds = 120;
constexpr int confirmation_attempts = 3;
// Of the cases that the search for a plainer one tries.
constexpr std::size_t fewest_neighbours = 48;
constexpr std::size_t fewest_native_neighbours = 12;
constexpr std::size_t most_neighbours = 4000;
constexpr int most_passed_over = 200;
constexpr double neighbour_seconds = 0.4;
// Those that fail, but in another pass or not when they are reduced, each cost a reduction.
constexpr int most_misleading_neighbours = 3;
constexpr std::size_t longest_kept_ir = std::size_t{64} << 10;

// Allows more probes of a faster target. It goes by the median of the first ones, which a busy machine hardly moves.
class ProbeBudget {
public:
    explicit ProbeBudget(std::size_t fewest) : fewest_(fewest), allowed_(fewest) {}

    [[nodiscard]] bool allows_another() const { return times_.size() < allowed_; }

    void spend(double seconds) {
        times_.push_back(seconds);
        if (times_.size() != fewest_) return;
        std::ranges::sort(times_);
        allowed_ = static_cast<std::size_t>(std::min<double>(neighbour_seconds / times_[fewest_ / 2], most_neighbours));
    }

private:
    std::size_t fewest_;
    std::size_t allowed_;
    std::vector<double> times_;
};

bool same_failure(const Outcome& left, const Outcome& right) {
    return left.verdict == right.verdict && left.signature == right.signature;
}

// A candidate that trips Loopsmith itself shows nothing about the compiler.
Outcome try_probe(Target& target, const Case& subject, const Outcome& original) {
    try {
        return target.probe(subject, original);
    } catch (const InternalError&) {
        return {.verdict = Verdict::Inconclusive};
    }
}

bool only_shows_natively(const Outcome& failure) { return failure.native && !failure.shows_natively; }

// A target picks the cases that run natively for itself, and only a probe is sure to ask in the same way again.
Outcome check_again(Target& target, const Case& subject, const Outcome& original) {
    return only_shows_natively(original) ? target.probe(subject, original) : target.check_one(subject);
}

std::vector<Step> steps_where(std::vector<Step> steps, const Tags& kinds, bool among_them) {
    std::erase_if(steps, [&](const Step& step) { return has_tag(kinds, step_kind(step)) != among_them; });
    return steps;
}

Case with_chief_step_last(Case subject) {
    const Tags chief = {chief_step(step_kinds(subject.steps))};
    std::vector<Step> steps = steps_where(subject.steps, chief, false);
    std::ranges::move(steps_where(subject.steps, chief, true), std::back_inserter(steps));
    subject.steps = std::move(steps);
    return subject;
}

Tags uses_in(const Failure& failure, std::string_view compiler) {
    return special_uses(failure.subject, failure.outcome.verdict, compiler);
}

Key key_for(const Traits& traits, const Case& subject, const Blame& blame, const Build& build) {
    return defect_key({traits, subject, blame.pass}, build.family, &blame);
}

void shorten(std::string& text) {
    if (text.size() > longest_kept_ir) text.replace(longest_kept_ir, std::string::npos, "\n[cut short]\n");
}

}  // namespace

Predicate same_defect(Target& target, const Failure& failure, Rigour rigour) {
    // Empty extents have common bugs of their own, and any case can shrink to one.
    const auto is_empty = [](const Case& subject) { return has_tag(features_of(subject), "empty extent"); };
    const Case accepted{.program = failure.subject.program, .steps = accepted_steps(failure.subject, failure.outcome)};
    const auto uses_of = [family = target.info().family, verdict = failure.outcome.verdict](const Case& subject) {
        return special_uses(subject, verdict, family);
    };
    const Tags uses = all_tags(uses_of(failure.subject), uses_of(accepted));
    return [=, &target, was_empty = is_empty(failure.subject), outcome = failure.outcome](const Case& subject) {
        return (was_empty || !is_empty(subject)) && has_all(uses, uses_of(subject)) &&
               same_failure(try_probe(target, subject, outcome), outcome) &&
               (rigour == Rigour::Probe || alike(check_again(target, subject, outcome).verdict, outcome.verdict));
    };
}

Examiner::Examiner(Target& target, Build build, std::function<bool()> should_stop, Target* must_pass)
    : target_(target), build_(std::move(build)), should_stop_(std::move(should_stop)), must_pass_(must_pass) {}

void Examiner::stop_if_asked(std::optional<Case> best) const {
    if (should_stop_()) throw Interrupted{std::move(best)};
}

Outcome Examiner::probe(const Case& subject, const Outcome& original) {
    Outcome outcome = try_probe(target_, subject, original);
    stop_if_asked();
    return outcome;
}

bool Examiner::passes_elsewhere(const Case& subject) {
    return must_pass_ == nullptr || !is_finding(must_pass_->check_one(subject).verdict);
}

Outcome Examiner::recheck(const Case& subject, const Outcome& original) {
    Outcome outcome = check_again(target_, subject, original);
    stop_if_asked();
    return outcome;
}

std::optional<Failure> Examiner::without(const Failure& failure, const Tags& kinds) {
    Case rest = failure.subject;
    rest.steps = steps_where(accepted_steps(failure.subject, failure.outcome), kinds, false);
    if (!is_finding(probe(rest, failure.outcome).verdict)) return std::nullopt;
    Outcome outcome = recheck(rest, failure.outcome);
    if (!is_finding(outcome.verdict) || !passes_elsewhere(rest)) return std::nullopt;
    return Failure{std::move(rest), std::move(outcome)};
}

bool Examiner::narrow(Failure& failure, std::vector<Step> steps) {
    if (steps.size() == failure.subject.steps.size()) return true;
    Case candidate = failure.subject;
    candidate.steps = std::move(steps);
    Outcome outcome = probe(candidate, failure.outcome);
    if (!same_failure(outcome, failure.outcome) || !passes_elsewhere(candidate)) return false;
    failure.subject = std::move(candidate);
    failure.outcome.refusals = std::move(outcome.refusals);
    return true;
}

Failure Examiner::isolate(Failure failure, const Tags& likely) {
    const std::vector<Step> accepted = accepted_steps(failure.subject, failure.outcome);
    if (!likely.empty() && narrow(failure, steps_where(accepted, likely, true))) return failure;
    narrow(failure, accepted);
    // From the back, so that a step goes before the ones whose loops it names.
    for (std::size_t index = failure.subject.steps.size(); index-- > 0;) {
        std::vector<Step> steps = failure.subject.steps;
        steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(index));
        narrow(failure, std::move(steps));
    }
    return failure;
}

std::optional<Outcome> Examiner::confirm(const Case& subject, const Outcome& original) {
    for (int attempt = 0; attempt < confirmation_attempts; ++attempt) {
        Outcome outcome = recheck(subject, original);
        if (alike(outcome.verdict, original.verdict)) {
            wavered_ = attempt > 0 || outcome.flaky;
            return outcome;
        }
    }
    return std::nullopt;
}

std::optional<Failure> Examiner::reduce(const Failure& failure, Rigour rigour) {
    const Predicate keeps_defect = same_defect(target_, failure, rigour);
    const Stopwatch watch;
    const Predicate predicate = [&](const Case& subject) { return keeps_defect(subject) && passes_elsewhere(subject); };
    Case reduced =
        reduce_case(failure.subject, {predicate},
                    {.should_stop = [&] { return should_stop_() || watch.seconds() > longest_reduction_seconds; }});
    stop_if_asked(reduced);
    // Blame falls on the last step. Where the order does not matter, that is the one most suspected.
    Case sorted = with_chief_step_last(reduced);
    if (sorted != reduced && predicate(sorted)) reduced = std::move(sorted);
    std::optional<Outcome> outcome = confirm(reduced, failure.outcome);
    if (!outcome) return std::nullopt;
    return Failure{std::move(reduced), std::move(*outcome)};
}

Finding Examiner::describe(const Failure& failure) {
    Finding finding{.build = build_, .example = example_of(failure.subject, failure.outcome, build_)};
    Blame& blame = finding.example.blame.emplace(find_blame(target_, failure.subject, failure.outcome));
    shorten(blame.before);
    shorten(blame.after);
    finding.example.reproducer = target_.reproducer(failure.subject).value_or("");
    stop_if_asked(failure.subject);
    finding.patterns = {traits_of(failure.subject, failure.outcome)};
    finding.identify(key_for(finding.example.traits, failure.subject, blame, build_).text);
    return finding;
}

std::string Examiner::key_of(const Failure& failure) {
    const Blame blame = find_blame(target_, failure.subject, failure.outcome);
    stop_if_asked();
    return key_for(traits_of(failure.subject, failure.outcome), failure.subject, blame, build_).text;
}

std::optional<Failure> Examiner::plainer_failure(const Failure& reduced, const Finding& described, Finding& plainer) {
    const Traits& traits = described.example.traits;
    const Key key = key_for(traits, reduced.subject, *described.example.blame, build_);
    if (key.is_final || traits.verdict == Verdict::Hang) return std::nullopt;
    Neighbours neighbours(reduced.subject, target_.info().capabilities, key.names_verdict);
    ProbeBudget budget(only_shows_natively(reduced.outcome) ? fewest_native_neighbours : fewest_neighbours);
    const std::string chief = chief_step(traits.steps);
    const Tags uses = uses_in(reduced, build_.family);
    int passed_over = 0;
    for (int misleading = 0; misleading < most_misleading_neighbours && budget.allows_another();) {
        std::optional<Case> neighbour = neighbours.next();
        if (!neighbour) break;
        if (!keeps_culprit(reduced.subject.steps, neighbour->steps, build_.family)) {
            if (++passed_over > most_passed_over) break;
            continue;
        }
        const Stopwatch watch;
        const Outcome outcome = probe(*neighbour, reduced.outcome);
        budget.spend(watch.seconds());
        const bool similar =
            is_silent(traits.verdict) ? is_silent(outcome.verdict) : same_failure(outcome, reduced.outcome);
        if (!similar || !passes_elsewhere(*neighbour)) continue;
        if (special_uses(*neighbour, outcome.verdict, build_.family) != uses) continue;
        // A neighbour that has the chief step, and fails without it too, has met some other defect.
        const bool has_chief = has_tag(step_kinds(neighbour->steps), chief);
        if (has_chief) {
            Case rest = *neighbour;
            rest.steps = steps_where(rest.steps, {chief}, false);
            if (is_finding(probe(rest, reduced.outcome).verdict)) continue;
        }
        ++misleading;
        std::optional<Outcome> confirmed = confirm(*neighbour, reduced.outcome);
        if (!confirmed) continue;
        std::optional<Failure> smaller = reduce({*std::move(neighbour), *std::move(confirmed)}, Rigour::Probe);
        if (!smaller || smaller->subject.steps.empty() != traits.steps.empty()) continue;
        if (!keeps_culprit(reduced.subject.steps, smaller->subject.steps, build_.family)) continue;
        if (uses_in(*smaller, build_.family) != uses) continue;
        plainer = describe(*smaller);
        if (has_chief && !has_tag(plainer.example.traits.steps, chief)) continue;
        const bool is_less = plainer.example.traits.weight() < traits.weight();
        if (is_less && plainer.example.blame->pass == described.example.blame->pass) return smaller;
    }
    return std::nullopt;
}

Finding Examiner::plainest(Failure reduced, const KeyTest& is_filed) {
    Finding finding = describe(reduced);
    finding.flaky = wavered_;
    while (!is_filed || !(is_filed(finding.key) || is_filed(narrow_key(finding.key, finding.example.traits)))) {
        Finding plainer;
        std::optional<Failure> failure = plainer_failure(reduced, finding, plainer);
        if (!failure) break;
        plainer.flaky = wavered_;
        plainer.aliases = std::move(finding.aliases);
        const Traits& traits = finding.example.traits;
        const bool keeps_chief = chief_step(plainer.example.traits.steps) == chief_step(traits.steps);
        if (!keeps_chief) plainer.aliases.clear();
        if (plainer.key != finding.key)
            plainer.aliases.push_back(keeps_chief ? finding.key : narrow_key(finding.key, traits));
        plainer.variants = {finding.variants.empty() ? finding.example.text : finding.variants.front()};
        finding = std::move(plainer);
        reduced = *std::move(failure);
    }
    return finding;
}

Finding Examiner::diagnose(const Failure& original, const Failure& isolated, const KeyTest& is_filed) {
    std::optional<Failure> reduced = reduce(isolated, Rigour::Probe);
    if (!reduced && confirm(original.subject, original.outcome)) reduced = reduce(original, Rigour::FullCheck);
    Finding finding = reduced ? plainest(*reduced, is_filed) : unreduced_finding(original, build_, "flaky");
    finding.flaky |= !reduced;
    // Freed memory gives another complaint each time, but the symptom may still tell the defect.
    if (!reduced && is_filed && !is_silent(finding.verdict())) {
        std::string key = key_for(finding.example.traits, original.subject, {}, build_).text;
        if (is_filed(key)) finding.identify(std::move(key));
    }
    finding.example.original = to_string(original.subject);

    // Reduction can bring in a feature or change a step, and the pattern is for cases as they are generated.
    Traits pattern = traits_of(isolated.subject, isolated.outcome);
    const Traits& essential = finding.example.traits;
    if (has_all(pattern.steps, essential.steps)) pattern.steps = essential.steps;
    pattern.features = features_for_pattern(pattern, essential);
    if (finding.variants.empty()) finding.patterns.clear();
    finding.patterns.push_back(std::move(pattern));
    return finding;
}

Tags features_for_pattern(const Traits& failure, const Traits& reduced) {
    const Tags common = common_tags(failure.features, reduced.features);
    return common.empty() && !reduced.features.empty() ? failure.features : common;
}

Finding unreduced_finding(const Failure& failure, const Build& build, std::string_view reason) {
    Finding finding{.build = build, .example = example_of(failure.subject, failure.outcome, build), .reduced = false};
    finding.identify(fmt::format("{} {}: {}", reason, to_string(failure.outcome.verdict), failure.outcome.signature));
    return finding;
}

}  // namespace loopsmith
