#pragma once

#include <functional>
#include <optional>

#include "fuzz/campaign/finding.h"
#include "fuzz/reduce.h"

namespace loopsmith {

// A case, and what a target made of it.
struct Failure {
    Case subject;
    Outcome outcome;
};

// Probes skip confirmation, so they can lead to a case that is no finding. Full checks cannot, and cost more.
enum class Rigour : std::uint8_t { Probe, FullCheck };

// Keeps a reduction on one defect: a candidate must fail in the very same way.
Predicate same_defect(Target& target, const Failure& failure, Rigour rigour);

// Asks a target about one failure. Each method throws Interrupted once `should_stop` says so.
class Examiner {
public:
    struct Interrupted {
        std::optional<Case> best;  // a smaller case that still fails
    };

    using KeyTest = std::function<bool(const std::string&)>;

    // With `must_pass`, a smaller case counts only if that other build gets it right.
    Examiner(Target& target, Build build, std::function<bool()> should_stop, Target* must_pass = nullptr);

    // What a full check makes of a case, asked in the way that showed the original failure.
    Outcome recheck(const Case& subject, const Outcome& original);
    // The failure that is left without any step of these kinds, if one is.
    std::optional<Failure> without(const Failure& failure, const Tags& kinds);
    // The same program under the fewest steps that fail in the same way. Those of the `likely` kinds are tried first.
    Failure isolate(Failure failure, const Tags& likely = {});
    // Reduces and blames. `isolated` comes from `original`. Unless the key `is_filed`, a plainer case near the
    // reduced one may take its place, and the reduced one is then a variant.
    Finding diagnose(const Failure& original, const Failure& isolated, const KeyTest& is_filed = {});
    // Blames a case that is as small as it will get.
    Finding describe(const Failure& failure);
    // The key that `describe` would give it.
    std::string key_of(const Failure& failure);

private:
    void stop_if_asked(std::optional<Case> best = {}) const;
    Outcome probe(const Case& subject, const Outcome& original);
    bool narrow(Failure& failure, std::vector<Step> steps);
    std::optional<Outcome> confirm(const Case& subject, const Outcome& original);
    std::optional<Failure> reduce(const Failure& failure, Rigour rigour);
    std::optional<Failure> plainer_failure(const Failure& reduced, const Finding& described, Finding& plainer);
    Finding plainest(Failure reduced, const KeyTest& is_filed);
    bool passes_elsewhere(const Case& subject);

    Target& target_;
    Build build_;
    std::function<bool()> should_stop_;
    Target* must_pass_;
    bool wavered_ = false;
};

// The features by which to tell a defect in other cases: those of a failure that its reduced case has too. A reduction
// may have traded them all for others, and a pattern with none would claim every failure of its steps.
Tags features_for_pattern(const Traits& failure, const Traits& reduced);

// A finding that stands for failures that are not examined, or that cannot be.
Finding unreduced_finding(const Failure& failure, const Build& build, std::string_view reason);

}  // namespace loopsmith
