#pragma once

#include "fuzz/generate/draft.h"

namespace loopsmith {

// Two or three operations with small constants, one on the other, starting from this index.
Index nested_index(Draft& draft, const Index& start);

}  // namespace loopsmith
