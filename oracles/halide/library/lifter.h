#pragma once

#include <Halide.h>

#include <string>

#include "oracles/halide/bindings.h"

namespace loopsmith::halide {

// The statement as Halide prints it, less the lines that only unpack and check the caller's buffers.
std::string essential_text(const Halide::Internal::Stmt& lowered);

// Takes the statement after any pass from bounds inference to the custom ones.
Lifted lift_statement(const Halide::Internal::Stmt& lowered, const Interface& interface,
                      const ExternalBuffers& buffers);

}  // namespace loopsmith::halide
