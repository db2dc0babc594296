#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/step.h"

namespace loopsmith {

struct MappedAxis {
    Expr index;
    std::optional<std::int64_t> extent;
};

// The index map that a step's `order`, `map` and `tiles` describe, applied in that order. It is always injective.
// A short list leaves the later axes alone. Absent if the arguments do not suit these axes.
std::optional<std::vector<MappedAxis>> map_axes(const Step& step, std::vector<MappedAxis> axes);

}  // namespace loopsmith
