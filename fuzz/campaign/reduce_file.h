#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/campaign/diagnose.h"

// Work on one case that a user brings.
namespace loopsmith {

struct FailingTarget {
    std::unique_ptr<Target> target;
    Failure failure;
};

// The first of these targets on which the case fails, those that its `expect` lines name before the others. A case
// that is too large to check gives way to a smaller one that fails. Throws UserError if it fails nowhere.
FailingTarget find_failing_target(const Case& subject, const std::string& file, std::vector<std::string> targets,
                                  const TargetSettings& settings);

struct ReduceSettings {
    std::string file;
    std::string out;
    // A shell command that exits 0 while the case still fails. If it is empty, a target judges.
    std::string test;
    std::vector<std::string> targets;
    TargetSettings target_settings;
    int jobs = 1;
    std::function<bool()> interrupted = [] { return false; };
};

struct Reduction {
    Case subject;
    std::string target;
    std::optional<Outcome> outcome;
};

// `out` holds the best case so far at every moment. Throws UserError at once if the case does not fail.
Reduction reduce_file(const Case& subject, const ReduceSettings& settings);

}  // namespace loopsmith
