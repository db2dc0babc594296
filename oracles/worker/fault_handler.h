#pragma once

#include <array>
#include <csignal>

namespace loopsmith {

// The signals that a process brings on itself.
inline constexpr std::array fault_signals{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};

using FaultActions = std::array<struct sigaction, fault_signals.size()>;

// Sends every fault to `handler`, with these flags of sigaction. In the calling thread it runs on a spare stack, since
// the fault may be an overflow. Returns the actions that it replaces.
FaultActions handle_faults(void (*handler)(int, siginfo_t*, void*), unsigned flags);
void restore(const FaultActions& actions);

}  // namespace loopsmith
