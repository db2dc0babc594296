#include "cli/stop_signals.h"

#include <atomic>
#include <csignal>

#include "oracles/worker/process.h"

namespace loopsmith::cli {
namespace {

// `timeout` sends its signal twice: to the command, and to its group.
constexpr int insistent = 3;

std::atomic<int> requests = 0;

void on_stop(int signal) {
    if (++requests >= insistent) {
        std::signal(signal, SIG_DFL);
        std::raise(signal);
    }
    interrupt_processes();
}

}  // namespace

void catch_stop_signals() {
    std::signal(SIGINT, on_stop);
    std::signal(SIGTERM, on_stop);
    if (std::signal(SIGHUP, on_stop) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // under nohup
    // A limit on file size is then an error from the write, as a full disk is.
    std::signal(SIGXFSZ, SIG_IGN);
}

bool stop_requested() { return requests > 0; }

}  // namespace loopsmith::cli
