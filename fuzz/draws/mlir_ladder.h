#pragma once

#include "fuzz/draws/draws.h"

// An MLIR schedule goes down a ladder: tensors, tiles, vectors, buffers, loops. These draw the pattern sets and passes
// on the whole program that fit its rung.
namespace loopsmith::mlir_draw {

// A rewrite that has something to work on.
void draw_rewrite(Draw& draw, const StepSpec& spec);
// After the weighted steps, which stay on the first three rungs, it takes some cases down the rest.
void finish(Draw& draw);
void add_pass(Draw& draw, const char* name);

}  // namespace loopsmith::mlir_draw
