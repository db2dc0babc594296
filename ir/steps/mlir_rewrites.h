#pragma once

#include <cstdint>
#include <span>
#include <string_view>

// MLIR's rewrites of a whole function: the names that `mlir.apply_patterns` and `mlir.apply_registered_pass` take.
namespace loopsmith {

// What a rewrite works on. From Buffers on, the program must be bufferized.
enum class MlirLevel : std::uint8_t {
    Any,
    Tensors,
    Contractions,
    Tiles,
    Pads,
    Packs,
    Vectors,
    Buffers,
    Transfers,  // vectors on buffers
    ToLoops,    // makes one of the next three
    Loops,
    ParallelLoops,
    AffineLoops,
};

struct MlirRewrite {
    std::string_view name;
    MlirLevel level;
    std::string_view options;  // of a pass, with {0} for its size
};

// A setting that is not the default of its pattern set or pass.
struct MlirStrategy {
    std::string_view name;
    std::string_view rewrite;
    std::string_view text;
    std::int64_t value;  // of the attribute that the text sets
};

// `transform.apply_patterns.DIALECT.NAME`, without the dialect.
std::span<const MlirRewrite> mlir_pattern_sets();
std::span<const MlirStrategy> mlir_strategies();
// With `_` for `-`.
std::span<const MlirRewrite> mlir_passes();

}  // namespace loopsmith
