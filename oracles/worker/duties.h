#pragma once

#include <optional>

#include "ir/outline.h"
#include "ir/step.h"
#include "ir/verdict.h"

// The duties that compilers leave to their callers. Each is a Duty (see steps.h), and an adapter lists those that
// apply.
namespace loopsmith::duty {

// pad.not-neutral, pad.traps: the values of a `pad` change the result, or trap.
std::optional<Refusal> neutral_pad(const Outline& outline, const Step& step);
// The same for the zeros of `pad_einsum`.
std::optional<Refusal> neutral_pad_einsum(const Outline& outline, const Step& step);
// The same for the `value` of a `pack` that gives one.
std::optional<Refusal> neutral_pack(const Outline& outline, const Step& step);
// A `reorder`, `reverse`, `rfactor` or `vectorize` changes the order of a fold or an update.
std::optional<Refusal> keep_order(const Outline& outline, const Step& step);
// A `parallel` loop is not spatial.
std::optional<Refusal> spatial_parallel(const Outline& outline, const Step& step);
// A factor or a multiple is below 1, or a tile is negative.
std::optional<Refusal> positive_sizes(const Outline& outline, const Step& step);

// Gives a `pad` with no `values` neutral ones. If there are none, gives it zeros and returns the refusal.
std::optional<Refusal> fill_pad_values(const Outline& outline, Step& step);

}  // namespace loopsmith::duty
