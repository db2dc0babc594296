#pragma once

#include <string>

#include "oracles/worker/process.h"

namespace loopsmith::mlir_target {

// Runs the RUN lines of one of our own reproducers as lit would, with the tools of the MLIR at `root`.
inline ProcessResult run_lines(const std::string& reproducer, const std::string& root,
                               const ProcessLimits& limits = {}) {
    const std::string script = R"sh(file=$(mktemp) && trap 'rm "$file"' EXIT && cat > "$file" && PATH=$1/bin:$PATH &&
        sed -n "s|%s|$file|; s|%mlir_c_runner_utils|$1/lib/libmlir_c_runner_utils.so|; s|\\\\$||; s|^// RUN:||p" "$file" |
        tr -d '\n' | LLVM_DISABLE_SYMBOLIZATION=1 bash -o pipefail)sh";
    return run_process({{"bash", "-c", script, "lit", root}}, reproducer, limits);
}

}  // namespace loopsmith::mlir_target
