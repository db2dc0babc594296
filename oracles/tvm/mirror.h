#pragma once

#include <string>

#include "ir/function_ref.h"
#include "oracles/capabilities.h"

// What `import` needs of the worker. The reader is Python, in reader/, because only Python's `ast` parses TVMScript
// without running it. A report picks loops and buffers by their position, which only TVM knows. So the reader starts a
// second worker as its mirror: that applies each step, and says what TVM then has and what the case calls it.
namespace loopsmith::tvm {

inline constexpr const char* mirror_flag = "--mirror";

// Replaces this process with the reader, or returns main's exit status.
int become_reader(const std::string& which);

// Answers the reader, one line of JSON each way, until it leaves. reader/mirror.py has the fields.
int serve_mirror(FunctionRef<TargetInfo()> load);

}  // namespace loopsmith::tvm
