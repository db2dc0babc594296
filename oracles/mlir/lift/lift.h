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

// A slice that leaves its source is undefined in MLIR, as is a cast to another size, but does no harm until something
// reads or writes that part.
enum class Slices : std::uint8_t { Unchecked, Checked };

// The program's function as statements. It may be on tensors or on buffers, with or without vectors.
Kernel lift(const Tree& tree, const Program& program, Slices slices);

}  // namespace loopsmith::mlir_target
