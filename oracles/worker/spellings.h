#pragma once

#include <array>
#include <string_view>

// How the protocol spells each enumeration, in the order of its values.
namespace loopsmith::spellings {

inline constexpr std::array<std::string_view, 4> tasks{"lift", "native", "trace", "export"};
inline constexpr std::array<std::string_view, 3> roles{"input", "temp", "output"};
inline constexpr std::array<std::string_view, 7> stage_kinds{"map", "sum", "prod", "maxof", "minof", "fold", "update"};
inline constexpr std::array<std::string_view, 4> loop_kinds{"serial", "unrolled", "vectorized", "parallel"};
inline constexpr std::array<std::string_view, 2> placements{"keeps-loops", "resets-loops"};

constexpr std::string_view of(auto value, const auto& names) { return names[static_cast<std::size_t>(value)]; }

}  // namespace loopsmith::spellings
