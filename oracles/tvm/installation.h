#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "oracles/tvm/ffi.h"

namespace loopsmith::tvm {

struct Pass {
    std::string name;  // such as "CompactBufferAllocation"
    Value pass;
};

struct Installation {
    std::string version;
    std::string library;
    // What `tvm.compile` runs, by the switch that is on: one of `pipeline_switches`, or "" for none.
    std::map<std::string, std::vector<Pass>, std::less<>> pipelines;
};

// The pass settings that TVM's Python reads, to leave a pass out.
inline constexpr std::string_view pipeline_switches[] = {"tirx.disable_vectorize", "tirx.disable_storage_rewrite",
                                                         "tirx.disable_cse_tir"};

// The Python that imports this TVM. Throws UserError if it is missing.
std::string python_for(const std::string& which);
// A file that is installed beside the worker.
std::string beside_worker(std::string_view name);

// Loads a TVM into this process. `which` is a release, or the path of a Python or of its virtual environment.
// Throws UserError if that is missing or broken.
Installation load_installation(const std::string& which);

}  // namespace loopsmith::tvm
