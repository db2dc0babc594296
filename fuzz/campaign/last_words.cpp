#include "fuzz/campaign/last_words.h"

#include <unistd.h>

#include <csignal>
#include <utility>

#include "oracles/worker/fault_handler.h"

namespace loopsmith {
namespace {

thread_local const FunctionRef<void()>* pending = nullptr;

void on_fault(int signal, siginfo_t* /*info*/, void* /*context*/) {
    // The fault may have left a lock held, on which the words would wait for ever.
    constexpr unsigned patience_seconds = 5;
    alarm(patience_seconds);
    if (const auto* words = std::exchange(pending, nullptr)) (*words)();
    raise(signal);
}

}  // namespace

LastWords::LastWords(FunctionRef<void()> words) : words_(words) {
    [[maybe_unused]] thread_local const FaultActions replaced = handle_faults(on_fault, SA_RESETHAND);
    pending = &words_;
}

LastWords::~LastWords() { pending = nullptr; }

}  // namespace loopsmith
