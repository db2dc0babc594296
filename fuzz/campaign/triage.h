#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "fuzz/campaign/buckets.h"
#include "fuzz/campaign/diagnose.h"
#include "fuzz/campaign/folder.h"
#include "fuzz/campaign/known.h"

namespace loopsmith {

// What one job examines failures with.
struct Tools {
    Target& target;
    Target* baseline = nullptr;
    std::function<bool()> should_stop;
};

// A failure on its way to a finding.
struct Suspect {
    Failure failure;
    std::string origin;
    double seconds = 0;
    bool regression = false;  // the baseline gets it right
    bool shared = false;      // the baseline fails too

    Traits traits;
    std::int64_t number = 0;        // of the failures in this run
    Bucket* counted_for = nullptr;  // the defect that it looks like
    Bucket* resembles = nullptr;    // failing that, one that it may be
    std::string file;               // in pending/
};

enum class Urgency : std::uint8_t {
    None,
    Routine,  // failures that look like known defects, and may not be
    Urgent,   // failures that look like none
};

// Turns one target's failures into findings, with few reductions. Every job may use it at once.
class Triage {
public:
    using Announce = std::function<void(const Finding&)>;

    Triage(Build build, Folder& folder, Announce announce);

    // These two come before any other call, in this order.
    void learn_known(const std::vector<KnownCase>& known, const Tools& tools);
    // Takes over the folder's findings and waiting failures, as far as they still fail.
    void resume(const std::vector<Finding>& earlier, double seconds, const Tools& tools);

    // Whether `submit` would only count this failure, for a defect that the campaign has met. If so it need not be
    // confirmed first.
    bool is_familiar(const Case& subject, const Outcome& failure, const Tools& tools);
    // Counts a failure, and saves it unless it looks like a known defect. It costs one check of the baseline.
    void submit(Suspect suspect, const Tools& tools);
    std::optional<Tags> steps_to_avoid(const Case& candidate, Random& random);

    [[nodiscard]] Urgency waiting();
    // Examines one waiting failure, the most urgent first.
    void work(const Tools& tools);

    [[nodiscard]] bool saw_failure();
    [[nodiscard]] std::int64_t reductions();
    void save_counts();
    // Saves and returns the findings. Waiting failures that resemble none of them become unreduced findings.
    std::vector<Finding> finish();

private:
    // How often the failures with one symptom and one least set of steps were met and reduced.
    struct Lead {
        std::int64_t met = 0;
        int reduced = 0;
        int surprises = 0;
    };

    void examine_again(const std::vector<std::string>& cases) const;
    void rekey(Finding& finding, const Failure& failure, const Tools& tools) const;
    void enqueue(Suspect suspect);
    bool recognise(Suspect& suspect);
    void count_for(Bucket& bucket, Suspect& suspect);
    void reconsider(Suspect suspect, Failure instead);
    void hold_for_doubt(Suspect suspect);
    std::optional<Suspect> take();
    void examine(Suspect& suspect, const Tools& tools);
    bool is_filed(const std::string& key);
    bool file_unreduced(Suspect& suspect, const Failure& isolated, Examiner& examiner);
    bool worth_reducing(Suspect& suspect, const Traits& isolated, Lead& lead);
    void reduce_similar_known(const Finding& finding, const Tools& tools);
    bool record(Finding finding, Suspect& suspect);
    void save(Bucket& bucket);
    void put_back(Suspect suspect, std::optional<Case> smaller);
    std::vector<Finding> unreduced_findings();

    const Build build_;
    Folder& folder_;
    Announce announce_;

    std::mutex mutex_;
    Buckets buckets_;
    std::vector<Suspect> unexplained_;
    std::deque<Suspect> doubtful_;
    std::map<std::string, std::int64_t> turned_away_;  // by symptom, once `unexplained_` was full
    std::map<std::string, int> taken_;                 // by symptom
    std::map<std::string, Lead> leads_;
    std::map<std::string, std::uint64_t> met_unreduced_;  // by key
    std::vector<Finding> stale_;                          // the unreduced findings of an earlier run
    std::int64_t reductions_ = 0;
    std::int64_t failures_ = 0;
    std::int64_t repeats_taken_ = 0;  // turns at which every waiting failure resembled a finding

    std::mutex known_mutex_;
    std::vector<Failure> unreduced_known_;
};

}  // namespace loopsmith
