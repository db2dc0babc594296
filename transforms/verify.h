#pragma once

#include "ir/block.h"

namespace loopsmith::engine {

// Checks a nest, and the storage around it, without running it, and without the reasoning that built it. Throws
// InternalError if
// - a block makes an access that its regions do not list, or writes a temp that has no storage there;
// - a binding is missing, or uses a variable that is not in scope;
// - a block's bindings, over all of its pieces, cannot reach both ends of a constant domain, or have too few points.
void verify(const blocks::Nest& storage, const blocks::Nest& nest, const Program& program,
            const analysis::Scope& sizes);

}  // namespace loopsmith::engine
