#pragma once

#include <functional>
#include <map>
#include <string>

#include "ir/case.h"
#include "oracles/tvm/ffi.h"

namespace loopsmith::tvm {

// A program as TensorIR, before any step.
struct Function {
    Value prim_func;  // takes the sizes, the inputs and the outputs, each in the program's order
    std::map<std::string, Value, std::less<>> buffers;       // by tensor
    std::map<std::string, std::string, std::less<>> blocks;  // by stage, the name of its block
};

// Throws Unstatable.
Function build_function(const Case& subject);

}  // namespace loopsmith::tvm
