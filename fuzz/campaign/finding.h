#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/campaign/blame.h"
#include "fuzz/campaign/traits.h"

namespace loopsmith {

// The compiler under test, and how it was asked.
struct Build {
    std::string target;  // as the user wrote it
    std::string family;
    std::string version;
    std::string library;
    std::int64_t library_bytes = 0;  // tells two builds of one version apart
    std::vector<std::string> waived;
    std::string mode;  // as --mode spells it

    // Whether results from the two may be added up.
    [[nodiscard]] bool same_as(const Build& other) const;
    // Such as "tvm 0.27.0", or "engine 0.1.0 with pad.traps waived".
    [[nodiscard]] std::string summary() const;
    // The target's name as a part of a file name.
    [[nodiscard]] std::string slug() const;
};

Build build_of(const TargetInfo& info, const TargetSettings& settings);

// One failing case, and what is known about it.
struct Example {
    std::string text;  // with its `expect` line
    Traits traits;
    std::string detail;
    std::optional<bool> shows_natively;
    std::optional<Mismatch> mismatch;
    std::optional<Blame> blame;
    std::string reproducer;
    std::string original;  // the case before reduction
    std::string origin;    // such as "seed 7, case 120"
};

// One defect of one target.
struct Finding {
    std::string id;
    std::string key;       // what the ID is a digest of
    std::string keyed_by;  // the release of Loopsmith that made the key
    // The keys of reduced cases that gave way to a plainer one with this key.
    std::vector<std::string> aliases;
    Build build;
    Example example;
    // Other reduced cases with this key or an alias.
    std::vector<std::string> variants;
    // A failure that has all of one of these is taken for this defect, until it is examined.
    std::vector<Traits> patterns;
    std::int64_t count = 0;
    double first_seen_seconds = 0;
    bool reduced = true;
    bool flaky = false;
    bool listed = false;  // by --known
    bool shared = false;  // with --baseline
    bool fixed = false;   // it passed when the campaign resumed

    [[nodiscard]] bool known() const { return listed || shared; }
    [[nodiscard]] Verdict verdict() const { return example.traits.verdict; }
    // Such as "out-of-bounds after rfactor + split".
    [[nodiscard]] std::string title() const;
    // Another release may tell defects apart in another way, so its keys cannot be compared with ours.
    [[nodiscard]] bool has_current_key() const;
    // Sets the key, and the ID that follows from it.
    void identify(std::string new_key);
    // Takes in another sighting of the same defect. True if more than the count changed.
    bool absorb(Finding other);
};

// The case as a finding's file: what was expected of it before gives way to one `expect` line for this failure.
std::string case_text(Case subject, const Build& build, Verdict verdict);
Example example_of(const Case& subject, const Outcome& failure, const Build& build);

}  // namespace loopsmith
