#pragma once

#include <string>
#include <string_view>

#include "ir/case.h"

namespace loopsmith {

// Parses and validates. Throws UserError with the line.
Case parse_case(std::string_view text);
// The same, from a file. The error starts with "path:line: ".
Case load_case(const std::string& path);

}  // namespace loopsmith
