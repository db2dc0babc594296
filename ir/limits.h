#pragma once

#include <cstdint>

// What a case file may hold. docs/language.md states the same numbers.
namespace loopsmith::limits {

inline constexpr int nesting = 256;
inline constexpr int operators_deep = 1'024;
inline constexpr int steps = 10'000;
inline constexpr int declarations = 2'000;
inline constexpr int iterators = 32;
inline constexpr int size_columns = 256;
inline constexpr std::int64_t elements = std::int64_t{1} << 26;
inline constexpr std::int64_t file_bytes = std::int64_t{64} << 20;

}  // namespace loopsmith::limits
