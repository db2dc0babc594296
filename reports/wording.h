#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "fuzz/campaign/record.h"

// What several writers say in the same words.
namespace loopsmith {

// Such as "1 case" or "12,345 cases".
std::string counted(std::int64_t count, std::string_view noun);
std::string with_commas(std::int64_t number);
// Such as "0.4s", "2m 05s" or "3h 20m".
std::string duration_text(double seconds);

// Such as "90 pass, 10 refused".
std::string verdict_counts(const Tally& tally);
// "new" or "known".
std::string_view status_of(const Finding& finding);
// The status, then "flaky" if it is.
std::string marks_of(const Finding& finding);
// Whether the generated machine code shows it.
std::string_view native_evidence(const Example& example);
std::string replay_command(const Finding& finding, const std::string& folder);
// The places at which the actual output differs from the expected one.
std::vector<std::size_t> wrong_cells(const Mismatch& mismatch);
// Such as "C[1, 0]".
std::string element_name(const Buffer& buffer, std::size_t cell);
// What deserves a look, but does not fail the campaign.
std::vector<std::string> notes_on(const Record& record);

}  // namespace loopsmith
