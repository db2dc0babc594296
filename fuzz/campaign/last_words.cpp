#include "fuzz/campaign/last_words.h"

#include <unistd.h>

#include <csignal>
#include <mutex>
#include <utility>
#include <vector>

#include "oracles/worker/process.h"

namespace loopsmith {
namespace {

thread_local const FunctionRef<void()>* pending = nullptr;

void on_fault(int signal) {
    // The fault may have left a lock held, on which the words would wait for ever.
    constexpr unsigned patience_seconds = 5;
    alarm(patience_seconds);
    if (const auto* words = std::exchange(pending, nullptr)) (*words)();
    raise(signal);
}

void handle_faults() {
    struct sigaction action{};
    action.sa_handler = on_fault;
    action.sa_flags = static_cast<int>(SA_ONSTACK | SA_RESETHAND);
    for (const int signal : fault_signals) sigaction(signal, &action, nullptr);
}

// For when the thread's own stack has overflowed.
class SpareStack {
public:
    SpareStack() {
        const stack_t stack{.ss_sp = bytes_.data(), .ss_size = bytes_.size()};
        sigaltstack(&stack, nullptr);
    }
    SpareStack(const SpareStack&) = delete;
    ~SpareStack() {
        const stack_t none{.ss_flags = SS_DISABLE};
        sigaltstack(&none, nullptr);
    }

private:
    std::vector<char> bytes_ = std::vector<char>(std::size_t{256} << 10);
};

}  // namespace

LastWords::LastWords(FunctionRef<void()> words) : words_(words) {
    static std::once_flag once;
    std::call_once(once, handle_faults);
    thread_local const SpareStack spare_stack;
    pending = &words_;
}

LastWords::~LastWords() { pending = nullptr; }

}  // namespace loopsmith
