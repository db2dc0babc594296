#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/command.h"
#include "oracles/target.h"

namespace loopsmith::cli {

// --target, --mode and --waive.
struct TargetOptions {
    std::vector<std::string> targets;
    std::string mode = "auto";
    std::vector<std::string> waived;

    // `others`, then these three.
    Flags flags(Flags others = {});
    Flag target_flag();
    Flag waive_flag();
    // Those named, without repeats, or else all that are available. Commas separate names, up to an `exec:`.
    [[nodiscard]] std::vector<std::string> names() const;
    // Throws UserError for a rule that is unknown or not waivable.
    [[nodiscard]] TargetSettings settings() const;
    // For a few cases that matter: by default each runs both lifted and natively, so that no kind of bug can hide.
    [[nodiscard]] TargetSettings thorough_settings() const;
};

}  // namespace loopsmith::cli
