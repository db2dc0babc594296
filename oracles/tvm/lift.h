#pragma once

#include <stdexcept>

#include "ir/program.h"
#include "ir/statement.h"
#include "oracles/tvm/ffi.h"

namespace loopsmith::tvm {

// Names the construct that the lifter does not know.
class Unliftable : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// The statements of a function that `build_function` made, at any point from its schedule to the end of lowering.
Kernel lift(const Value& function, const Program& program);

}  // namespace loopsmith::tvm
