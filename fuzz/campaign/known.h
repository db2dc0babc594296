#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fuzz/campaign/finding.h"

namespace loopsmith {

struct KnownCase {
    std::string path;
    Case subject;
    // What a campaign recorded, if this is a finding's reduced case or one of its variants.
    std::optional<Finding> finding;
};

// The `.case` files at or below these paths. Of a campaign's folder, only its findings' reduced cases count.
// Throws UserError for a path that does not exist, and for a bad case.
std::vector<KnownCase> load_known(const std::vector<std::string>& paths);

// Parses a case, and has the reference check its program. An error names the file.
Case load_valid_case(const std::string& path);
// Throws UserError if the reference rejects the program.
void require_valid(const Program& program);
// Why the reference rejects the program, if it does.
std::optional<std::string> rejection(const Program& program);

}  // namespace loopsmith
