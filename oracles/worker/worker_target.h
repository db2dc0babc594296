#pragma once

#include <memory>
#include <string>

#include "oracles/protocol.h"
#include "oracles/target.h"
#include "oracles/worker/process.h"

// Lift, then confirm: the Target over any Compiler.
namespace loopsmith {

// Throws UserError unless the worker starts and greets.
std::unique_ptr<Target> open_worker(const std::string& name, const Launch& launch, const TargetSettings& settings = {});

// Over a compiler in this process, where a crash or a hang is ours too. For tests and debuggers.
std::unique_ptr<Target> open_compiler(std::unique_ptr<Compiler> compiler, const TargetSettings& settings = {});

}  // namespace loopsmith
