#pragma once

#include <string>

namespace loopsmith {

// The steps, options and rules as Markdown. The sketches are what the engine makes of an example.
std::string reference_page();

}  // namespace loopsmith
