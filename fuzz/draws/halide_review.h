#pragma once

#include "fuzz/draws/draws.h"

// What the generator foresees of Halide's rules. A step that Halide refuses while lowering costs a second lowering, and
// one that it refuses at run time wastes the case.
namespace loopsmith::halide_review {

// Whether the stage reads such a tensor, directly or through other stages.
bool depends_on(const Outline& outline, const OutlineStage& stage, FunctionRef<bool(const std::string&)> wanted);
// Whether the stage and all of its producers can be computed past their declared shapes.
bool may_widen(const Draw& draw, const OutlineStage& stage);
// Whether some stage of the same Func shares its loops with another Func.
bool is_merged(const Draw& draw, const OutlineStage& stage);

// Repairs or drops a step that Halide would refuse, unless it is meant to be odd.
bool review(Draw& draw, Step& step);

}  // namespace loopsmith::halide_review
