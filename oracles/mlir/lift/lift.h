#pragma once

#include <stdexcept>

#include "ir/program.h"
#include "ir/statement.h"
#include "oracles/mlir/api/tree.h"

namespace loopsmith::mlir_target {

// The IR has a construct that the lifter does not know.
class NotLifted : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// The program's function as statements. It may be on tensors or on buffers, with or without vectors.
Kernel lift(const Tree& tree, const Program& program);

}  // namespace loopsmith::mlir_target
