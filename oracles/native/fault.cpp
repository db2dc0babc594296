#include "oracles/native/fault.h"

#include <alloca.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <string>
#include <vector>

#include "oracles/worker/fault_handler.h"

namespace loopsmith {
namespace {

// What the handler shares with the thread in `catch_fault`.
struct Landing {
    sigjmp_buf point;
    pthread_t caller;
    std::atomic<int> signal;
    std::atomic<void*> address;
    std::atomic<bool> open;
} landing;

void on_fault(int signal, siginfo_t* info, void* /*context*/) {
    int none = 0;
    const bool first = landing.signal.compare_exchange_strong(none, signal);
    if (first) landing.address = info->si_addr;
    if (pthread_equal(pthread_self(), landing.caller) == 0) {
        if (first) pthread_kill(landing.caller, signal);
        while (true) pause();
    }
    if (landing.open.exchange(false)) siglongjmp(landing.point, 1);
    if (info->si_code == SI_TKILL && signal != SIGABRT) return;  // from a helper that faulted at the same time
    std::signal(signal, SIG_DFL);
    std::raise(signal);
}

// A kernel's helper threads outlive a fault, and still use its frames. Far down the stack, nothing overwrites those.
[[gnu::noinline]] void call_far_down(FunctionRef<void()> kernel) {
    constexpr std::size_t distance = std::size_t{256} << 10;
    void* volatile gap = alloca(distance);
    kernel();
    static_cast<void>(gap);
}

// After a fault the handler stays, for the helper threads that have yet to make theirs.
class Handlers {
public:
    Handlers() = default;
    Handlers(const Handlers&) = delete;
    ~Handlers() {
        landing.open = false;
        if (landing.signal == 0) restore(replaced_);
    }

private:
    // With no signal blocked in the handler, the jump need not save and restore the mask.
    FaultActions replaced_ = handle_faults(on_fault, SA_NODEFER);
};

NativeResult out_of_bounds(std::string message) {
    return {.verdict = Verdict::OutOfBounds, .message = std::move(message)};
}

NativeResult describe_fault() {
    if (const auto side = landing.signal == SIGSEGV ? guard_at(landing.address) : std::nullopt) {
        return out_of_bounds(side == Flush::End ? "an access hit the guard page after a buffer"
                                                : "an access hit the guard page before a buffer");
    }
    return {.verdict = Verdict::Crash, .message = std::string("the kernel raised SIG") + sigabbrev_np(landing.signal)};
}

struct GuardedList {
    std::vector<GuardedBuffer> buffers;
    std::vector<void*> addresses;

    GuardedList(const std::vector<Buffer>& from, Flush flush, std::size_t alignment) {
        for (const Buffer& buffer : from) addresses.push_back(buffers.emplace_back(buffer, flush, alignment).data());
    }
};

}  // namespace

NativeResult catch_fault(FunctionRef<void()> kernel) {
    landing.caller = pthread_self();
    landing.signal = 0;
    const Handlers handlers;
    if (sigsetjmp(landing.point, 0) != 0) return describe_fault();
    landing.open = true;
    call_far_down(kernel);
    return {};
}

NativeResult run_guarded(const Run& run, Flush flush, std::size_t alignment, NativeKernel kernel) {
    const GuardedList inputs(run.inputs, flush, alignment);
    const GuardedList outputs(run.outputs, flush, alignment);
    NativeResult result;
    NativeResult fault = catch_fault([&] { result = kernel(inputs.addresses, outputs.addresses); });
    if (fault.verdict != Verdict::Pass) return fault;
    for (std::size_t i = 0; i < run.inputs.size(); ++i) {
        if (inputs.buffers[i].overrun()) return out_of_bounds("a store landed beside an input");
        if (inputs.buffers[i].read().cells != run.inputs[i].cells) return out_of_bounds("a store changed an input");
    }
    for (const GuardedBuffer& output : outputs.buffers) {
        if (output.overrun()) return out_of_bounds("a store landed beside an output");
        if (result.verdict == Verdict::Pass) result.outputs.push_back(output.read());
    }
    return result;
}

}  // namespace loopsmith
