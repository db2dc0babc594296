#pragma once

#include "oracles/protocol.h"
#include "oracles/worker/process.h"

// What a worker's death says about the compiler.
namespace loopsmith {

// From here on, a fault in this process prints its stack to standard error before it kills.
void print_stack_on_fault();

// The reply that stands for a process that gave none: Crash for a fault or an exit, Hang past a limit on CPU or idle
// time, and Inconclusive for the rest. The signature comes from the last words and from the stack.
Reply reply_for_death(const ProcessResult& death, const Case& subject);

// Whether the text says that memory, disk or processes ran out.
bool tells_of_exhaustion(std::string_view text);

}  // namespace loopsmith
