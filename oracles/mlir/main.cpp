#include <string_view>

#include "oracles/mlir/compiler.h"
#include "oracles/mlir/import/reader.h"
#include "oracles/worker/serve.h"

int main(int count, char** arguments) {
    using namespace loopsmith;
    if (std::string_view(arguments[count - 1]) == import_flag) return serve_import(mlir_target::read_report);
    // A lift takes about 4 ms, whatever the sizes of the tensors.
    constexpr double lift_seconds = 0.3;
    return serve(mlir_target::make_warm_compiler, Isolation::Standing, lift_seconds);
}
