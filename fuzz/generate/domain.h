#pragma once

#include <vector>

#include "fuzz/generate/draft.h"

namespace loopsmith {

// The iterators of a new stage, and where they read the tensor that the stage takes its shape from.
struct Domain {
    std::vector<Axis> spatial;
    std::vector<Axis> reduce;
    std::vector<Index> source_index;  // may stray
    std::vector<std::int64_t> taps;   // per dimension of the source: how far a stencil may go past that index

    const Axis& add_spatial(Extent extent);
    const Axis& add_reduce(Extent extent);
    [[nodiscard]] std::vector<Axis> axes() const;
    // Upper bounds, which count an empty iterator as 1.
    [[nodiscard]] std::int64_t iterations() const;
    [[nodiscard]] std::int64_t terms() const;

    // A stage with these iterators that stores at the spatial ones.
    [[nodiscard]] Stage stage(StageKind kind, const std::string& name) const;
};

// The domain that walks each dimension of `source` in the way given for it. A walk that does not suit its dimension,
// or that would be too much work, becomes a plainer one.
Domain walk_over(Draft& draft, const DraftTensor& source, std::span<const Walk> walks);

}  // namespace loopsmith
