#include "fuzz/campaign/triage.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "fuzz/campaign/defect_key.h"
#include "ir/error.h"
#include "ir/parse.h"
#include "ir/print.h"

namespace loopsmith {
namespace {

constexpr std::size_t most_unexplained = 400;
// With more than this waiting, reductions are behind.
constexpr std::size_t short_backlog = 20;
constexpr std::size_t most_doubtful = 100;
// A defect that this many failures did not show is rare.
constexpr std::int64_t early_failures = 2000;
constexpr std::size_t most_leads = 20'000;
// However many wait, there is room for this many of each symptom.
constexpr std::ptrdiff_t fewest_per_symptom = 4;
// A few silent symptoms hide many defects, the worst ones, so each is examined this often for every crash.
constexpr int silent_turns = 3;

std::string symptom_of(const Traits& traits) {
    return fmt::format("{} {}", to_string(traits.verdict), traits.signature);
}

bool fails(Target* target, const Case& subject) {
    return target != nullptr && is_finding(target->check_one(subject).verdict);
}

}  // namespace

Triage::Triage(Build build, Folder& folder, Announce announce)
    : build_(std::move(build)), folder_(folder), announce_(std::move(announce)) {}

void Triage::learn_known(const std::vector<KnownCase>& known, const Tools& tools) {
    const auto list = [&](Finding finding) {
        finding.build = build_;
        finding.identify(finding.key);
        finding.count = 0;
        finding.listed = true;
        finding.shared = finding.fixed = false;
        buckets_.add(std::move(finding));
    };
    std::vector<Case> unchecked;
    for (const KnownCase& entry : known) {
        const std::optional<Finding>& stored = entry.finding;
        const bool same_build = stored && stored->build.same_as(build_);
        const bool key_holds = same_build && stored->has_current_key();
        if (key_holds || (stored && stored->flaky && stored->build.family == build_.family)) list(*stored);
        // In another build the same defect may fail in another place, so only the case itself can tell.
        if (!key_holds || !stored->reduced) unchecked.push_back(entry.subject);
    }
    if (unchecked.empty()) return;

    std::vector<Outcome> outcomes = tools.target.check(unchecked);
    Examiner examiner(tools.target, build_, tools.should_stop);
    for (std::size_t index = 0; index < unchecked.size(); ++index) {
        if (!is_finding(outcomes[index].verdict)) continue;
        Failure failure{std::move(unchecked[index]), std::move(outcomes[index])};
        list(examiner.describe(failure));
        unreduced_known_.push_back(std::move(failure));
    }
}

void Triage::examine_again(const std::vector<std::string>& cases) const {
    for (const std::string& text : cases) std::ignore = folder_.save_pending(build_, text);
}

void Triage::rekey(Finding& finding, const Failure& failure, const Tools& tools) const {
    Finding today = Examiner(tools.target, build_, tools.should_stop).describe(failure);
    // What was taken for this defect may now count as another. And another finding may take over this one's folder.
    examine_again(std::exchange(finding.variants, {}));
    if (today.id != finding.id) examine_again({finding.example.text});
    today.example.original = std::move(finding.example.original);
    today.example.origin = std::move(finding.example.origin);
    finding.example = std::move(today.example);
    finding.patterns = std::move(today.patterns);
    finding.aliases.clear();
    finding.identify(today.key);
}

void Triage::resume(const std::vector<Finding>& earlier, double seconds, const Tools& tools) {
    std::vector<Finding> rekeyed;
    for (Finding finding : earlier) {
        if (finding.build.slug() != build_.slug()) continue;
        if (!finding.reduced && !finding.flaky) {
            stale_.push_back(std::move(finding));
            continue;
        }
        const Case subject = parse_case(finding.example.text);
        const bool hard_to_repeat = finding.flaky || finding.verdict() == Verdict::Hang;
        std::optional<Outcome> outcome;
        if (!hard_to_repeat || !finding.build.same_as(build_)) outcome = tools.target.check_one(subject);
        finding.fixed = outcome && !is_finding(outcome->verdict);
        finding.shared = fails(tools.baseline, subject);
        finding.listed = false;
        if (!finding.fixed) finding.build = build_;
        // A variant that outlives the fix was another defect all along.
        if (finding.fixed) examine_again(std::exchange(finding.variants, {}));
        if (outcome && !finding.fixed && !finding.has_current_key()) {
            rekeyed.push_back({.id = finding.id});
            rekey(finding, {subject, *outcome}, tools);
        }
        reduce_similar_known(finding, tools);
        if (tools.should_stop()) throw Examiner::Interrupted();
        save(*buckets_.add(std::move(finding)).bucket);
    }
    for (const Finding& old : rekeyed) {
        if (!buckets_.has_saved(old.id)) folder_.remove(old);
    }
    for (const std::string& file : folder_.pending(build_)) {
        Case subject = load_valid_case(file);
        Outcome outcome = tools.target.check_one(subject);
        if (tools.should_stop()) throw Examiner::Interrupted();
        if (is_finding(outcome.verdict)) {
            Failure failure{std::move(subject), std::move(outcome)};
            submit({.failure = std::move(failure), .origin = "an earlier run", .seconds = seconds, .file = file},
                   tools);
        } else {
            remove_path(file);
        }
    }
}

bool Triage::is_familiar(const Case& subject, const Outcome& failure, const Tools& tools) {
    const Traits traits = traits_of(subject, failure);
    const std::scoped_lock lock(mutex_);
    const Bucket* bucket = buckets_.match(traits, tools.baseline != nullptr).bucket;
    return bucket != nullptr && bucket->on_disk;
}

void Triage::submit(Suspect suspect, const Tools& tools) {
    suspect.shared = fails(tools.baseline, suspect.failure.subject);
    suspect.regression = tools.baseline != nullptr && !suspect.shared;
    suspect.traits = traits_of(suspect.failure.subject, suspect.failure.outcome);
    const std::scoped_lock lock(mutex_);
    suspect.number = ++failures_;
    enqueue(std::move(suspect));
}

void Triage::enqueue(Suspect suspect) {
    if (recognise(suspect)) return hold_for_doubt(std::move(suspect));
    suspect.resembles = buckets_.resembled_by(suspect.traits, suspect.regression);
    const auto alike = [&](const Suspect& other) {
        return other.traits.same_symptom(suspect.traits) && other.shared == suspect.shared &&
               other.resembles == suspect.resembles;
    };
    if (unexplained_.size() >= most_unexplained && suspect.file.empty() &&
        std::ranges::count_if(unexplained_, alike) >= fewest_per_symptom) {
        if (suspect.resembles != nullptr) {
            count_for(*suspect.resembles, suspect);
        } else {
            ++turned_away_[symptom_of(suspect.traits)];
        }
        return;
    }
    if (suspect.file.empty()) {
        suspect.file = folder_.save_pending(build_, case_text(suspect.failure.subject, build_, suspect.traits.verdict));
    }
    unexplained_.push_back(std::move(suspect));
}

bool Triage::recognise(Suspect& suspect) {
    Bucket* bucket = buckets_.match(suspect.traits, suspect.regression).bucket;
    if (bucket == nullptr) return false;
    count_for(*bucket, suspect);
    return true;
}

void Triage::count_for(Bucket& bucket, Suspect& suspect) {
    if (suspect.counted_for != nullptr) return;
    suspect.counted_for = &bucket;
    Buckets::count(bucket, suspect.traits, suspect.seconds);
    if (!bucket.on_disk) save(bucket);
}

// For a suspect that was counted for a defect, and turns out to be another failure, or none.
void Triage::reconsider(Suspect suspect, Failure instead) {
    if (!suspect.file.empty()) remove_path(std::exchange(suspect.file, {}));
    const std::scoped_lock lock(mutex_);
    // A count of 1 stands: that finding is on disk, and may have been announced.
    if (suspect.counted_for->finding.count > 1) --std::exchange(suspect.counted_for, nullptr)->finding.count;
    if (!is_finding(instead.outcome.verdict)) {
        return folder_.save_suspect("flaky", build_, instead.subject, "it looked familiar, and was not confirmed");
    }
    suspect.traits = traits_of(instead.subject, instead.outcome);
    suspect.failure = std::move(instead);
    enqueue(std::move(suspect));
}

void Triage::hold_for_doubt(Suspect suspect) {
    if (!suspect.file.empty()) remove_path(std::exchange(suspect.file, {}));
    if (symptom_names_defect(suspect.traits) && buckets_.match(suspect.traits, suspect.regression).pattern) return;
    doubtful_.push_back(std::move(suspect));
    if (doubtful_.size() > most_doubtful) doubtful_.pop_front();
}

std::optional<Tags> Triage::steps_to_avoid(const Case& candidate, Random& random) {
    if (!saw_failure()) return std::nullopt;
    const Traits traits = traits_of(candidate);
    const std::scoped_lock lock(mutex_);
    return buckets_.steps_to_avoid(traits, random);
}

Urgency Triage::waiting() {
    const std::scoped_lock lock(mutex_);
    if (!unexplained_.empty()) return Urgency::Urgent;
    return doubtful_.empty() ? Urgency::None : Urgency::Routine;
}

std::optional<Suspect> Triage::take() {
    const std::scoped_lock lock(mutex_);
    // Symptoms take turns, so that a common one cannot keep a rare one waiting.
    const auto next = std::ranges::min_element(unexplained_, {}, [&](const Suspect& suspect) {
        const bool silent = is_silent(suspect.traits.verdict);
        const int turns = taken_[symptom_of(suspect.traits)] / (silent ? silent_turns : 1);
        return std::tuple(suspect.shared, suspect.resembles != nullptr, turns, !silent, suspect.traits.steps.size());
    });
    // Nor may a backlog of likely repeats keep a defect hidden behind another's pattern.
    const bool is_doubts_turn = next == unexplained_.end() || (next->resembles != nullptr && ++repeats_taken_ % 2 == 0);
    std::optional<Suspect> taken;
    if (is_doubts_turn && !doubtful_.empty()) {
        taken = std::move(doubtful_.back());
        doubtful_.pop_back();
    } else if (next != unexplained_.end()) {
        ++taken_[symptom_of(next->traits)];
        taken = std::move(*next);
        unexplained_.erase(next);
    }
    return taken;
}

void Triage::work(const Tools& tools) {
    std::optional<Suspect> suspect = take();
    if (!suspect) return;
    try {
        examine(*suspect, tools);
    } catch (Examiner::Interrupted& interrupted) {
        put_back(std::move(*suspect), std::move(interrupted.best));
    } catch (const InternalError& error) {
        folder_.save_suspect("internal-errors", build_, suspect->failure.subject, error.what());
        if (suspect->counted_for != nullptr) return;
        // The failure is real, whatever went wrong in examining it.
        Finding finding = unreduced_finding(suspect->failure, build_, "unexamined");
        finding.flaky = true;
        const std::scoped_lock lock(mutex_);
        record(std::move(finding), *suspect);
    }
}

void Triage::examine(Suspect& suspect, const Tools& tools) {
    Examiner examiner(tools.target, build_, tools.should_stop, suspect.regression ? tools.baseline : nullptr);
    Tags likely;
    if (suspect.counted_for != nullptr) {
        std::unique_lock lock(mutex_);
        if (const Traits* pattern = buckets_.match(suspect.traits, suspect.regression).pattern) likely = pattern->steps;
        lock.unlock();
        // What still fails without the known defect's step is another defect.
        std::optional<Failure> rest;
        if (!likely.empty()) rest = examiner.without(suspect.failure, {chief_step(likely)});
        if (rest) return reconsider(std::move(suspect), *std::move(rest));
    }

    const Failure isolated = examiner.isolate(suspect.failure, likely);
    if (file_unreduced(suspect, isolated, examiner)) return;
    const Traits traits = traits_of(isolated.subject, isolated.outcome);
    const std::string lead = fmt::format("{} {} {}", symptom_of(traits), fmt::join(traits.steps, " "),
                                         fmt::join(special_uses(isolated.subject, traits.verdict, build_.family), " "));
    if (const std::scoped_lock lock(mutex_); !worth_reducing(suspect, traits, leads_[lead])) return;
    if (suspect.counted_for != nullptr) {
        Failure checked{suspect.failure.subject, examiner.recheck(suspect.failure.subject, suspect.failure.outcome)};
        if (!alike(checked.outcome.verdict, suspect.traits.verdict))
            return reconsider(std::move(suspect), std::move(checked));
    }

    Finding finding = examiner.diagnose(suspect.failure, isolated, std::bind_front(&Triage::is_filed, this));
    finding.shared = fails(tools.baseline, parse_case(finding.example.text));
    reduce_similar_known(finding, tools);
    if (tools.should_stop()) throw Examiner::Interrupted();

    const std::scoped_lock lock(mutex_);
    ++reductions_;
    if (suspect.number > early_failures && finding.reduced && buckets_.with_key(finding.key) == nullptr) {
        // As its variant, it is examined again once that defect is fixed.
        if (const Finding* common = buckets_.common_form_of(finding)) {
            finding.aliases = {narrow_key(finding.key, finding.example.traits)};
            finding.variants = {finding.example.text};
            finding.example = common->example;
            finding.identify(common->key);
        }
    }
    const bool is_new = record(std::move(finding), suspect);
    leads_[lead].surprises += is_new ? 1 : 0;
    if (leads_.size() > most_leads) leads_.clear();
}

bool Triage::is_filed(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    return buckets_.with_key(key) != nullptr;
}

// A common defect has hundreds of patterns. While others wait, a failure that has its key even before a reduction only
// adds its pattern, but for each time that their count doubles.
bool Triage::file_unreduced(Suspect& suspect, const Failure& isolated, Examiner& examiner) {
    std::unique_lock lock(mutex_);
    if (suspect.counted_for != nullptr || suspect.regression || unexplained_.size() <= short_backlog) return false;
    lock.unlock();
    const std::string key = examiner.key_of(isolated);
    lock.lock();
    const Finding* filed = buckets_.with_key(key);
    if (filed == nullptr || filed->fixed || !filed->reduced || std::has_single_bit(++met_unreduced_[key])) return false;
    Finding sighting = *filed;
    Traits pattern = traits_of(isolated.subject, isolated.outcome);
    pattern.features = features_for_pattern(pattern, filed->example.traits);
    sighting.patterns = {std::move(pattern)};
    record(std::move(sighting), suspect);
    return true;
}

bool Triage::worth_reducing(Suspect& suspect, const Traits& isolated, Lead& lead) {
    ++lead.met;
    const bool explained = buckets_.match(isolated, suspect.regression).bucket != nullptr;
    // Defects can share all their steps, so a lead is reduced again each time that its count doubles.
    const int allowed = std::bit_width(static_cast<std::uint64_t>(lead.met)) * (1 + lead.surprises);
    if (explained && suspect.counted_for != nullptr && lead.reduced >= allowed) return false;
    ++lead.reduced;
    if (suspect.file.empty() && !explained) {
        suspect.file = folder_.save_pending(build_, case_text(suspect.failure.subject, build_, suspect.traits.verdict));
    }
    return true;
}

// A known case need not be small. It is reduced only once a finding may turn out to be the same.
void Triage::reduce_similar_known(const Finding& finding, const Tools& tools) {
    const std::scoped_lock known_lock(known_mutex_);
    const std::string chief = chief_step(finding.example.traits.steps);
    Examiner examiner(tools.target, build_, tools.should_stop);
    for (std::size_t index = unreduced_known_.size(); index-- > 0;) {
        if (is_filed(finding.key) || is_filed(narrow_key(finding.key, finding.example.traits))) return;
        const Failure& failure = unreduced_known_[index];
        if (!chief.empty() && !has_tag(step_kinds(failure.subject.steps), chief)) continue;
        Finding known;
        try {
            known = examiner.diagnose(failure, examiner.isolate(failure), std::bind_front(&Triage::is_filed, this));
        } catch (const Examiner::Interrupted&) {
            throw Examiner::Interrupted();  // without its best case, which is not the caller's
        }
        known.listed = true;
        unreduced_known_.erase(unreduced_known_.begin() + static_cast<std::ptrdiff_t>(index));
        const std::scoped_lock lock(mutex_);
        buckets_.add(std::move(known));
    }
}

bool Triage::record(Finding finding, Suspect& suspect) {
    finding.example.origin = suspect.origin;
    finding.first_seen_seconds = suspect.seconds;
    finding.count = 1;
    if (Bucket* guess = suspect.counted_for; guess && (guess->finding.count > 1 || guess->finding.id == finding.id)) {
        --guess->finding.count;
        if (guess->finding.id == finding.id) finding.first_seen_seconds = guess->finding.first_seen_seconds;
    }
    const auto [bucket, is_new, changed] = buckets_.add(std::move(finding));
    if (changed || !bucket->on_disk) save(*bucket);
    if (!suspect.file.empty()) remove_path(suspect.file);
    if (is_new) announce_(bucket->finding);

    for (Suspect& waiting : std::exchange(unexplained_, {})) {
        if (recognise(waiting)) {
            hold_for_doubt(std::move(waiting));
        } else {
            waiting.resembles = buckets_.resembled_by(waiting.traits, waiting.regression);
            unexplained_.push_back(std::move(waiting));
        }
    }
    return is_new;
}

void Triage::put_back(Suspect suspect, std::optional<Case> smaller) {
    const std::scoped_lock lock(mutex_);
    if (suspect.file.empty()) return;
    if (smaller) {
        suspect.failure.subject = std::move(*smaller);
        Outcome& outcome = suspect.failure.outcome;
        outcome = {.verdict = outcome.verdict, .signature = outcome.signature};
        suspect.traits = traits_of(suspect.failure.subject, outcome);
        write_atomically(suspect.file, case_text(suspect.failure.subject, build_, outcome.verdict));
    }
    enqueue(std::move(suspect));
}

void Triage::save(Bucket& bucket) {
    folder_.save(bucket.finding);
    bucket.on_disk = true;
    bucket.saved_count = bucket.finding.count;
}

bool Triage::saw_failure() {
    const std::scoped_lock lock(mutex_);
    return failures_ > 0;
}

std::int64_t Triage::reductions() {
    const std::scoped_lock lock(mutex_);
    return reductions_;
}

void Triage::save_counts() {
    const std::scoped_lock lock(mutex_);
    for (auto& [id, bucket] : buckets_.all()) {
        if (!bucket.on_disk || bucket.saved_count == bucket.finding.count) continue;
        folder_.save_count(bucket.finding);
        bucket.saved_count = bucket.finding.count;
    }
}

std::vector<Finding> Triage::unreduced_findings() {
    Buckets groups;
    for (const Suspect& suspect : unexplained_) {
        if (suspect.resembles != nullptr) continue;
        Finding finding = unreduced_finding(suspect.failure, build_, "unreduced");
        finding.example.origin = suspect.origin;
        finding.count = 1 + std::exchange(turned_away_[symptom_of(suspect.traits)], 0);
        finding.first_seen_seconds = suspect.seconds;
        finding.shared = suspect.shared;
        finding.listed = buckets_.contains(finding.id);
        groups.add(std::move(finding));
    }
    std::vector<Finding> findings;
    for (auto& [id, group] : groups.all()) {
        group.finding.variants.clear();
        findings.push_back(std::move(group.finding));
    }
    return findings;
}

std::vector<Finding> Triage::finish() {
    const std::scoped_lock lock(mutex_);
    std::vector<Finding> findings = unreduced_findings();
    for (const Finding& finding : findings) folder_.save(finding);
    for (const Finding& finding : stale_) {
        if (std::ranges::count(findings, finding.id, &Finding::id) == 0) folder_.remove(finding);
    }
    for (auto& [id, bucket] : buckets_.all()) {
        if (!bucket.on_disk || bucket.finding.fixed) continue;
        save(bucket);
        findings.push_back(bucket.finding);
    }
    return findings;
}

}  // namespace loopsmith
