#pragma once

#include "oracles/import/reader.h"

namespace loopsmith::mlir_target {

// A report's linalg and its transform sequence, as a case. Throws UserError with the report's line.
Imported read_report(const Report& report);

}  // namespace loopsmith::mlir_target
