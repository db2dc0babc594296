#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ir/function_ref.h"
#include "ir/outline.h"
#include "oracles/protocol.h"

// The loop over a schedule that every adapter shares.
namespace loopsmith {

// Something that a compiler leaves to its caller. It sees every step, with the outline before that step, and returns
// the rule that the step breaks, without the `caller.` prefix. duties.h has the shared ones.
using Duty = std::function<std::optional<Refusal>(const Outline&, const Step&)>;

// Hands one step, with its index in the schedule, to the compiler. Returns the refusal, if any; the driver fills in
// Refusal::step. The outline is still the one before the step. A `pad` always arrives with its `values`.
using ApplyStep = FunctionRef<std::optional<Refusal>(const Step&, int index)>;

// Skips each step that the compiler has no form for, that mentions a missing name, or that breaks a duty which the
// request does not waive. Applies the others, and advances the outline past those that were accepted.
// Capabilities::steps and tails decide what has a form. A step, argument or value with another compiler's prefix than
// `family` has none.
std::vector<Refusal> drive_steps(const Request& request, const TargetInfo& info, Outline& outline,
                                 std::span<const Duty> duties, ApplyStep apply);

// A `skip.no-form` refusal unless the target has declared this step.
std::optional<Refusal> missing_form(const Step& step, const TargetInfo& info);

// For an adapter's own "this use of the step has no form here".
Refusal no_form(std::string message);

// An upper bound on how many copies of one statement its unrolled and vector loops make.
double unrolled_copies(const Outline& outline);

}  // namespace loopsmith
