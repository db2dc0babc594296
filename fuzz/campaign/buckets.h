#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/campaign/finding.h"
#include "fuzz/random.h"

namespace loopsmith {

// One finding, and how it stands in this run.
struct Bucket {
    // How often a case with a pattern's steps and features turned out to show the defect.
    struct Odds {
        Traits pattern;
        double checked = 0;
        double failed = 0;
    };

    Finding finding;
    std::vector<Odds> odds;
    bool on_disk = false;
    std::int64_t saved_count = 0;
};

// The defects of one target that are known so far. It tells them in other cases without asking the target.
class Buckets {
public:
    struct Match {
        Bucket* bucket = nullptr;
        const Traits* pattern = nullptr;  // null if the symptom alone names the defect
    };
    struct Added {
        Bucket* bucket;
        bool is_new;
        bool changed;
    };

    Added add(Finding finding);
    // The defect that a failure most looks like. A regression cannot be one that the baseline shares.
    Match match(const Traits& failure, bool regression);
    // Less than a match: a defect with this symptom, and with steps that the failure has if the symptom is a common
    // one.
    Bucket* resembled_by(const Traits& failure, bool regression);
    // The common defect that a reduced case with a key of its own is most likely a rare form of, if any.
    [[nodiscard]] const Finding* common_form_of(const Finding& rare) const;
    static void count(Bucket& bucket, const Traits& failure, double seconds);
    // For a case that is about to be checked: the steps of a defect that it is too likely to show again.
    std::optional<Tags> steps_to_avoid(const Traits& candidate, Random& random);

    // The finding that has this key, or has it as an alias. Null if there is none.
    [[nodiscard]] const Finding* with_key(const std::string& key) const;
    [[nodiscard]] bool contains(const std::string& id) const { return buckets_.contains(id); }
    [[nodiscard]] bool has_saved(const std::string& id) const { return contains(id) && buckets_.at(id).on_disk; }
    [[nodiscard]] std::map<std::string, Bucket>& all() { return buckets_; }

private:
    std::map<std::string, Bucket> buckets_;   // by ID
    std::map<std::string, std::string> ids_;  // by key and by alias
};

}  // namespace loopsmith
