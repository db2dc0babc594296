#pragma once

// Halide numbers its internal names with counters that last as long as the process, and the names affect the lowered
// code. So a case would lower differently after another, and unlike its exported program. The worker stands in for the
// two functions that make names, as passes.h does for the debug output, and gives their earlier answers out again.
namespace loopsmith::halide {

// From here on, names come as they would in a fresh process. Nothing that holds an earlier one may be used again.
void restart_names();

}  // namespace loopsmith::halide
