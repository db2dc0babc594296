#pragma once

#include <initializer_list>
#include <string_view>

#include "fuzz/draws/draws.h"

// What MLIR's draws ask about the schedule so far, and the draw of a step on a loop over tiles.
namespace loopsmith::mlir_draw {

using Words = std::initializer_list<std::string_view>;

// Of the whole schedule.
bool any_had(const Draw& draw, Words steps);
bool has_tiles(const Draw& draw);
bool has_pads(const Draw& draw);
bool has_packs(const Draw& draw);
bool has_vectors(const Draw& draw);

// Of the stage that is being drawn for.
bool stage_had(const Draw& draw, Words steps);
bool is_tiled(const Draw& draw);
bool is_padded(const Draw& draw);
// A matmul, a convolution, or another sum of products of two reads.
bool is_contraction(const Draw& draw);

bool steps_over_tiles(const OutlineStage& stage, const OutlineLoop& loop);
void draw_on_tile_loop(Draw& draw, const StepSpec& spec);

}  // namespace loopsmith::mlir_draw
