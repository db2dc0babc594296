#include "oracles/mlir/compiler.h"
#include "oracles/worker/serve.h"

int main() { return loopsmith::serve(loopsmith::mlir_target::make_compiler); }
