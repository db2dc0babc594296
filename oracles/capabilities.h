#pragma once

#include <string>
#include <vector>

#include "ir/outline.h"
#include "ir/type.h"

namespace loopsmith {

// What a target can state. The generator keeps to it.
struct Capabilities {
    std::vector<std::string> steps;
    std::vector<std::string> tails;
    std::vector<std::string> options;
    std::vector<Scalar> types;
    bool run_time_sizes = true;
    bool size_factors = false;  // a run-time size as a split factor
    bool folds = true;
    bool updates = false;
    bool tuples = false;
    bool empty_extents = true;
    bool lifts = false;
    Placement placement = Placement::KeepsLoops;
    std::string family;  // whose draws the generator uses: "halide", "tvm" or "mlir"; otherwise the common ones
};

struct TargetInfo {
    std::string name;     // as the user wrote it, such as "halide@19"
    std::string family;   // the name in `expect` lines and step prefixes, such as "halide"
    std::string version;  // such as "21.0.0"; `expect halide 21` binds on the versions that start so
    std::string library;  // what it loaded
    Capabilities capabilities;
};

// What `engine` and `openmp` can state.
const Capabilities& engine_capabilities();

}  // namespace loopsmith
