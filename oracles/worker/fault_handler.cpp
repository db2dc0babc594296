#include "oracles/worker/fault_handler.h"

#include <memory>

namespace loopsmith {
namespace {

class SpareStack {
public:
    SpareStack() {
        const stack_t stack{.ss_sp = bytes_->data(), .ss_size = bytes_->size()};
        sigaltstack(&stack, nullptr);
    }
    SpareStack(const SpareStack&) = delete;
    ~SpareStack() {
        const stack_t none{.ss_flags = SS_DISABLE};
        sigaltstack(&none, nullptr);
    }

private:
    using Bytes = std::array<char, std::size_t{256} << 10>;

    std::unique_ptr<Bytes> bytes_ = std::make_unique_for_overwrite<Bytes>();
};

}  // namespace

FaultActions handle_faults(void (*handler)(int, siginfo_t*, void*), unsigned flags) {
    thread_local const SpareStack spare_stack;
    struct sigaction action{};
    action.sa_sigaction = handler;
    action.sa_flags = static_cast<int>(flags | SA_SIGINFO | SA_ONSTACK);
    FaultActions replaced{};
    for (std::size_t i = 0; i < fault_signals.size(); ++i) sigaction(fault_signals[i], &action, &replaced[i]);
    return replaced;
}

void restore(const FaultActions& actions) {
    for (std::size_t i = 0; i < fault_signals.size(); ++i) sigaction(fault_signals[i], &actions[i], nullptr);
}

}  // namespace loopsmith
