#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"

namespace loopsmith {

// Dense and row-major.
struct Buffer {
    std::string name;
    Scalar type = Scalar::I32;
    std::vector<std::int64_t> shape;
    std::vector<Cell> cells;
    bool operator==(const Buffer&) const = default;
};

// The arguments of one execution. Each list is in the program's order.
struct Run {
    std::string label;  // such as "n = 7, negative data"
    std::vector<std::int64_t> sizes;
    std::vector<Buffer> inputs;
    std::vector<Buffer> outputs;  // pre-filled, so that a missing store shows
};

// Each column of sizes on mixed, negative and positive data, less the runs that would repeat another.
// Throws LimitReached if they would not fit in memory.
std::vector<Run> runs_of(const Program& program);

// Saturates at 2^31.
std::int64_t element_count(std::span<const std::int64_t> shape);
// Such as "C[1, 2]", from a row-major offset.
std::string element_name(std::string_view tensor, std::span<const std::int64_t> shape, std::int64_t offset);

}  // namespace loopsmith
