#pragma once

#include <cstdint>

#include "fuzz/random.h"

namespace loopsmith {

// Each case has a stream of its own, so that it is the same whichever job or shard draws it.
inline Random random_for_case(std::uint64_t seed, std::uint64_t index) {
    return Random(Random(Random(seed).next() ^ index).next());
}

}  // namespace loopsmith
