#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "oracles/mlir/api/module.h"

namespace mlir {
class ExecutionEngine;
}

namespace loopsmith::mlir_target {

// Machine code for one function of a module in the LLVM dialect, made as `mlir-runner` makes it.
class Jit {
public:
    // The code calls `allocate` for `malloc`. `quick` leaves out the code generator's optimizations.
    Jit(const Module& module, const std::string& function, void* (*allocate)(std::size_t), bool quick);
    ~Jit();

    [[nodiscard]] bool ok() const { return entry_ != nullptr; }
    // Takes the address of each argument, and then of room for the results.
    void call(void** arguments) const { entry_(arguments); }

private:
    std::unique_ptr<mlir::ExecutionEngine> engine_;
    void (*entry_)(void**) = nullptr;
};

}  // namespace loopsmith::mlir_target
