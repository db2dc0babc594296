#pragma once

#include <Halide.h>

#include <map>
#include <string>

#include "oracles/halide/library.h"

namespace loopsmith::halide {

// The program's inputs and outputs, by the names of Halide's buffers.
using ExternalBuffers = std::map<std::string, const Tensor*>;

// The statement as Halide prints it, less the lines that only unpack and check the caller's buffers.
std::string essential_text(const Halide::Internal::Stmt& lowered);

// Takes the statement after any pass from bounds inference to the custom ones.
Lifted lift_statement(const Halide::Internal::Stmt& lowered, const Interface& interface,
                      const ExternalBuffers& buffers);

}  // namespace loopsmith::halide
