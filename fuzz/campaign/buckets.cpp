#include "fuzz/campaign/buckets.h"

#include <algorithm>

#include "fuzz/campaign/defect_key.h"
#include "ir/parse.h"

namespace loopsmith {
namespace {

// Confirming and examining a failure costs about this many plain checks.
constexpr double failure_cost = 20;
constexpr double hang_cost = 500;
// Odds start low, and need evidence to rise.
constexpr double prior_checks = 20;
constexpr std::int64_t common_count = 20;
constexpr std::size_t most_keys = 50'000;

std::size_t specificity(const Traits& pattern) { return 2 * pattern.steps.size() + pattern.features.size(); }

bool can_explain(const Finding& finding, bool regression) {
    return !finding.fixed && (!regression || !finding.shared || finding.listed);
}

}  // namespace

Buckets::Added Buckets::add(Finding finding) {
    auto id = ids_.find(finding.key);
    if (id == ids_.end()) id = ids_.find(narrow_key(finding.key, finding.example.traits));
    if (id == ids_.end()) id = ids_.emplace(finding.key, finding.id).first;
    const auto [place, is_new] = buckets_.try_emplace(id->second);
    Bucket& bucket = place->second;
    for (const std::string& alias : finding.aliases) {
        if (ids_.size() < most_keys) ids_.try_emplace(alias, place->first);
    }
    bool changed = true;
    if (is_new) {
        bucket.finding = std::move(finding);
    } else {
        changed = bucket.finding.absorb(std::move(finding));
    }
    for (const Traits& pattern : bucket.finding.patterns) {
        const auto covers = [&](const Bucket::Odds& odds) {
            return odds.pattern.steps == pattern.steps && odds.pattern.features == pattern.features;
        };
        if (std::ranges::none_of(bucket.odds, covers)) bucket.odds.push_back({pattern});
    }
    return {&bucket, is_new, changed};
}

Buckets::Match Buckets::match(const Traits& failure, bool regression) {
    Match best;
    for (auto& [id, bucket] : buckets_) {
        const Finding& finding = bucket.finding;
        if (!can_explain(finding, regression)) continue;
        if (symptom_names_defect(failure) && !best.bucket && finding.example.traits.same_symptom(failure)) {
            best.bucket = &bucket;
        }
        for (const Traits& pattern : finding.patterns) {
            if (!pattern.same_symptom(failure) || !pattern.within(failure)) continue;
            if (!best.pattern || specificity(pattern) > specificity(*best.pattern)) best = {&bucket, &pattern};
        }
    }
    return best;
}

Bucket* Buckets::resembled_by(const Traits& failure, bool regression) {
    const bool symptom_tells = !is_silent(failure.verdict) && failure.verdict != Verdict::Hang;
    const auto is_like = [&](const Traits& pattern) {
        return pattern.same_symptom(failure) && (symptom_tells || has_all(failure.steps, pattern.steps));
    };
    Bucket* commonest = nullptr;
    for (auto& [id, bucket] : buckets_) {
        const Finding& finding = bucket.finding;
        if (!can_explain(finding, regression) || std::ranges::none_of(finding.patterns, is_like)) continue;
        if (commonest == nullptr || finding.count > commonest->finding.count) commonest = &bucket;
    }
    return commonest;
}

const Finding* Buckets::common_form_of(const Finding& rare) const {
    const auto pass_of = [](const Example& example) { return example.blame ? example.blame->pass : std::string(); };
    const auto likelihood = [&](const Finding& common) {
        const Traits& traits = common.example.traits;
        const Tags features = telling_part(traits).features;
        return std::tuple(has_all(rare.example.traits.features, features), traits.steps.size(), features.size(),
                          common.verdict() == rare.verdict(), common.count);
    };
    const Case subject = parse_case(rare.example.text);
    const Finding* likeliest = nullptr;
    for (const auto& [id, bucket] : buckets_) {
        const Finding& common = bucket.finding;
        if (common.count < common_count || common.fixed || common.shared != rare.shared) continue;
        if (likeliest != nullptr && likelihood(common) <= likelihood(*likeliest)) continue;
        if (may_show({rare.example.traits, subject, pass_of(rare.example)},
                     {common.example.traits, parse_case(common.example.text), pass_of(common.example)},
                     rare.build.family)) {
            likeliest = &common;
        }
    }
    return likeliest;
}

const Finding* Buckets::with_key(const std::string& key) const {
    const auto id = ids_.find(key);
    return id == ids_.end() ? nullptr : &buckets_.at(id->second).finding;
}

void Buckets::count(Bucket& bucket, const Traits& failure, double seconds) {
    if (bucket.finding.count++ == 0) bucket.finding.first_seen_seconds = seconds;
    for (Bucket::Odds& odds : bucket.odds) odds.failed += odds.pattern.within(failure) ? 1 : 0;
}

std::optional<Tags> Buckets::steps_to_avoid(const Traits& candidate, Random& random) {
    std::vector<Bucket::Odds*> resembled;
    const Traits* likeliest = nullptr;
    double chance = 0;
    for (auto& [id, bucket] : buckets_) {
        for (Bucket::Odds& odds : bucket.odds) {
            if (!odds.pattern.within(candidate)) continue;
            resembled.push_back(&odds);
            const double estimate = std::min(1.0, odds.failed / (odds.checked + prior_checks));
            if (estimate <= chance) continue;
            chance = estimate;
            likeliest = &odds.pattern;
        }
    }
    // Each kind of case keeps its share of the time, not of the cases. So none is ever shut out.
    const double cost = likeliest != nullptr && likeliest->verdict == Verdict::Hang ? hang_cost : failure_cost;
    if (likeliest != nullptr && !random.percent(static_cast<int>(100 / (1 + cost * chance)))) {
        return likeliest->steps;
    }
    for (Bucket::Odds* odds : resembled) ++odds->checked;
    return std::nullopt;
}

}  // namespace loopsmith
