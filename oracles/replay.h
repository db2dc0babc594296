#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/case.h"
#include "ir/function_ref.h"
#include "oracles/target.h"

// Running case files, and holding the outcomes against their `expect` lines.
namespace loopsmith {

// What became of a bug that a case records for some version.
enum class BugState : std::uint8_t { NotRecorded, StillOpen, Fixed, Undecided };

std::string_view to_string(BugState state);

struct Assessment {
    std::vector<std::string> failures;  // one for each expectation that does not hold
    BugState bug = BugState::NotRecorded;
    // It is a finding, and of a kind that the case records for this compiler, if it records any.
    bool shows_the_bug = false;
};

// Whether "21" or "0.27" names this version.
bool names_version(std::string_view written, std::string_view version);
// The line as it is written, such as "expect tvm 0.27: wrong-value".
std::string to_string(const VerdictExpectation& expectation);
Assessment assess(const Case& subject, const TargetInfo& info, const Outcome& outcome);

struct TargetReplay {
    std::string target;
    Outcome outcome;
    Assessment assessment;
    double seconds = 0;
};

struct CaseReplay {
    std::string path;
    std::string error;  // if the file is bad input, in which case the rest is empty
    Case subject;
    std::vector<TargetReplay> results;
    std::vector<VerdictExpectation> skipped;  // the lines of absent targets
};

// The files named, and the .case files under the folders named, each folder's in order. Throws UserError if a path does
// not exist, or if there is no case at all.
std::vector<std::string> case_files(std::span<const std::string> paths);

// Calls `report` for each file, in order. A failed value expectation counts against every target.
void replay(std::span<const std::string> files, std::span<const std::unique_ptr<Target>> targets,
            FunctionRef<void(CaseReplay)> report);

}  // namespace loopsmith
