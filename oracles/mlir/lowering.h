#pragma once

#include "oracles/mlir/steps/scheduler.h"

// The passes after the schedule. Each throws StepRefused if MLIR gives up, and CaseEnded if the IR turns invalid.
namespace loopsmith::mlir_target {

inline constexpr const char* pass_to_branches = "convert-scf-to-cf";

void lower_packs(Scheduler& scheduler, bool always_reshape);
// `options` are for the pass, beyond the usual ones.
void bufferize(Scheduler& scheduler, std::string_view options = "");
// To the loops on buffers that are lifted.
void lower_to_loops(Scheduler& scheduler);
// The lifter reads these only after `lower-affine`.
bool has_affine_loops(const Module& module);
// From there to the LLVM dialect.
void lower_to_llvm(Scheduler& scheduler);

// Whether that has begun.
bool has_left_loops(const Script& script);

}  // namespace loopsmith::mlir_target
