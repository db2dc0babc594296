#pragma once

#include <functional>
#include <map>
#include <string>

#include "ir/case.h"
#include "oracles/tvm/ffi.h"

namespace loopsmith::tvm {

// By stage, the name of its block.
using BlockNames = std::map<std::string, std::string, std::less<>>;

// A program as TensorIR, before any step.
struct Function {
    Value prim_func;  // takes the sizes, the inputs and the outputs, each in the program's order
    std::map<std::string, Value, std::less<>> buffers;  // by tensor
    BlockNames blocks;
};

// A block is named after its stage, unless `given` names it. Throws Unstatable.
Function build_function(const Case& subject, BlockNames given = {});

}  // namespace loopsmith::tvm
