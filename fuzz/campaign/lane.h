#pragma once

#include <atomic>
#include <mutex>

#include "fuzz/campaign/campaign.h"
#include "fuzz/campaign/triage.h"

namespace loopsmith {

// One target's part of a campaign: its cases, its counts and its failures. Every job may use it at once.
class Lane {
public:
    // `earlier` is what the folder has on this target.
    Lane(const CampaignSettings& settings, std::uint64_t seed, const TargetInfo& info, const TargetRecord* earlier,
         Folder& folder, Corpus* corpus, Triage::Announce announce);

    [[nodiscard]] Triage& triage() { return triage_; }
    [[nodiscard]] bool has_cases_left() const;
    // Checks this many cases, or as many as are left. `now` is the campaign's age, for the failures.
    void check(std::size_t count, const Tools& tools, const std::function<double()>& now);

    [[nodiscard]] TargetRecord this_run();
    [[nodiscard]] TargetRecord all_runs();

private:
    struct Batch {
        std::vector<Case> cases;
        std::vector<std::optional<std::uint64_t>> indices;  // none for a case that was given
    };

    Batch draw(std::uint64_t first, std::uint64_t count, Tally& tally);
    void save_fatal(std::span<const Case> suspects) const;
    std::optional<Outcome> check_alone(const Case& subject, const Tools& tools, Tally& tally);
    void check_batch(Batch batch, const Tools& tools, const std::function<double()>& now, Tally& tally);

    const CampaignSettings& settings_;
    const std::uint64_t seed_;
    const std::string stream_;  // the key of TargetRecord::drawn
    Folder& folder_;
    Corpus* corpus_;
    TargetRecord earlier_;
    std::uint64_t drawn_earlier_;
    Triage triage_;
    CaseSource source_;

    std::atomic<std::uint64_t> claimed_ = 0;
    std::mutex mutex_;
    Tally tally_;
};

}  // namespace loopsmith
