#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "ir/function_ref.h"
#include "oracles/protocol.h"

// The worker's side of the protocol, for adapters in C++.
namespace loopsmith {

// Which requests run in a fresh fork, where a crash or a corrupt heap costs one case and no restart.
// A fork has no threads but its own: start thread pools only inside such requests.
// Standing is Every, but lifts share one fork until it fails. With either, the worker itself never sees a case, so a
// failure can be repeated without a restart.
enum class Isolation : std::uint8_t { None, Native, Every, Standing };

// Answers requests on standard input until it closes, and returns main's exit status. From here on, whatever the
// compiler prints goes to standard error.
//
// A signal is a `crash`, whose signature comes from the top stack frames. Of the exceptions that `answer` lets out,
// LimitReached and std::bad_alloc are `inconclusive`; so is InternalError, as the adapter's own fault; UserError is a
// broken set-up, which ends the command with status 2; and any other is a `crash`.
//
// `load` may print, or throw UserError. A compiler that lowers in milliseconds gives `lift_seconds`, so that its hangs
// cost less. `before_native` runs once, ahead of the first native request and outside its fork: it sets up what every
// native run needs and no lift does.
int serve(FunctionRef<std::unique_ptr<Compiler>()> load, Isolation isolation = Isolation::Native,
          std::optional<double> lift_seconds = {}, void (*before_native)() = nullptr);

// The same, for a compiler that has nothing to load.
int serve(Compiler& compiler, Isolation isolation = Isolation::Native);

}  // namespace loopsmith
