#pragma once

#include <cstddef>
#include <span>

#include "ir/function_ref.h"
#include "oracles/native/guarded.h"
#include "oracles/protocol.h"

namespace loopsmith {

// Calls `kernel`, and turns a fault on any thread into a result: OutOfBounds for a guard page, Crash for any other.
// One thread may call it at a time. A fault abandons the kernel with no unwinding, and a helper thread that faulted
// sleeps for ever. So a kernel that uses a thread pool belongs in a process that ends after a fault.
NativeResult catch_fault(FunctionRef<void()> kernel);

// Gets the address of each input and output. It returns a default result, or one that says which check stopped it.
using NativeKernel = FunctionRef<NativeResult(std::span<void* const> inputs, std::span<void* const> outputs)>;

// One whole run: puts the buffers between guard pages, calls `kernel` under `catch_fault`, and reads the outputs back.
// A store beside a buffer or to an input is OutOfBounds too.
NativeResult run_guarded(const Run& run, Flush flush, std::size_t alignment, NativeKernel kernel);

}  // namespace loopsmith
