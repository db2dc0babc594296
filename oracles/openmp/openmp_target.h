#pragma once

#include <memory>
#include <span>
#include <vector>

#include "oracles/openmp/toolchain.h"
#include "oracles/target.h"
#include "transforms/rules.h"

namespace loopsmith {

// The cases that share one call of the C compiler.
inline constexpr std::size_t largest_openmp_batch = 1600;

// The engine's statements as C with OpenMP, compiled and run. Throws UserError if the C compiler is missing.
std::unique_ptr<Target> open_openmp(const TargetSettings& settings);

// The level at which a campaign compiles the case. It depends on the program and the steps alone.
Optimization campaign_level(const Case& subject);

// Checks the cases at one level, with one compiler call.
std::vector<Outcome> check_with_openmp(std::span<const Case* const> cases, Optimization level,
                                       const Waivers& waivers = {});

}  // namespace loopsmith
