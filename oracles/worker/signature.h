#pragma once

#include <string>
#include <string_view>

#include "ir/case.h"

namespace loopsmith {

// What stays the same in an error message while its case shrinks: the place of a failed check, as "File.cpp:123", and
// the first words, with no name from the case, quoted text, number, folder or address.
std::string signature_of(std::string_view message, const Case& subject);

}  // namespace loopsmith
