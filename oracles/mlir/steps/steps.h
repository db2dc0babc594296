#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "oracles/mlir/steps/scheduler.h"

// Each step as transform ops. A step's function throws StepRefused if the step is not applied.
namespace loopsmith::mlir_target {

using StepFunction = void (*)(Scheduler&, const Step&);

struct StepEntry {
    std::string_view name;
    StepFunction apply;
};

// The parts of the table, one file each.
std::vector<StepEntry> tiling_steps();
std::vector<StepEntry> loop_steps();
std::vector<StepEntry> reduction_steps();
std::vector<StepEntry> padding_steps();
std::vector<StepEntry> operand_steps();
std::vector<StepEntry> rewrite_steps();
std::vector<StepEntry> whole_program_steps();

std::vector<std::string> step_names();
StepFunction step_function(std::string_view name);

// What the steps share.
bool is_set(const Step& step, std::string_view flag);
// The name of one of MLIR's own steps, without `mlir.`.
std::string_view transform_name(const Step& step);
// The flags that a step sets. They have the names of its transform's attributes.
using Flags = std::vector<std::string_view>;
Flags flags_of(const Step& step);
// Refuses the step unless `order` is empty, or permutes that many positions.
void check_permutation(const Integers& order, std::size_t count, std::string_view param);
// Refuses the step if the loop is gone.
Loop& loop_named(StageModel& model, std::string_view name);
std::size_t axis_of(const Loop& loop);
// Drops what is known of the op's iterators, and with it every loop that is not built.
void forget_axes(StageModel& model);
// Tiles until the first `count` loops are built.
void build_loops(Scheduler& scheduler, StageModel& model, std::size_t count);
// Builds the loops down to this one, and returns it.
Loop& built_loop(Scheduler& scheduler, const std::string& stage, const std::string& name);
// Builds every planned loop, and puts the op's iterators in order.
void settle(Scheduler& scheduler, StageModel& model);
// The step's stage, settled.
StageModel& settled_stage(Scheduler& scheduler, const Step& step);
// A list with one entry per iterator of the outline, as one with an entry per axis, and `rest` for the others.
Integers per_axis(const Scheduler& scheduler, const StageModel& model, const Integers& entries, std::int64_t rest = 0);
// The same for sizes, of which none is negative and some are not 0.
Integers tile_sizes(const Scheduler& scheduler, const StageModel& model, const Integers& entries);
// With more threads than tiles, some tiles are empty and start past the end. The slice of a window is then not empty.
void require_filled_windows(const Scheduler& scheduler, const StageModel& model, const Integers& threads);
// Moves the op with this tag into the loop with that one, through the loops around it. Returns the op's new tag.
std::string fuse_into(Scheduler& scheduler, std::string tag, const std::string& loop_tag);
// Refuses a vector that is too large to compile in reasonable time.
void check_lanes(const Integers& sizes);
// Vectorizes the ops with this tag, masked if there are sizes.
void vectorize(Scheduler& scheduler, const std::string& tag, const Integers& sizes, Flags flags = {});

}  // namespace loopsmith::mlir_target
