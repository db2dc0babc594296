#pragma once

#include "ir/program.h"
#include "ir/step.h"
#include "ir/text/tokens.h"

// The two kinds of line with a grammar of their own.
namespace loopsmith {

// A definition or an update, over the sizes and tensors declared so far.
Stage parse_stage(Tokens& tokens, const Program& program);
Step parse_step(Tokens& tokens);

}  // namespace loopsmith
