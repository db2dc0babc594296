#include "oracles/mlir/steps/analysis_budget.h"

#include <unistd.h>

#include <csignal>

#include "oracles/worker/process.h"

namespace loopsmith::mlir_target {
namespace {

// On fewer ops, an analysis that does not end is a hang.
constexpr int fewest_slow_ops = 100;

// A death by this signal is no fault of the compiler's.
void give_up(int signal) {
    write_all(STDERR_FILENO, "the code is too large for the analysis of bufferization\n");
    std::signal(signal, SIG_DFL);
    std::raise(signal);
}

}  // namespace

Status AnalysisBudget::apply(Module& module, const Action& action) {
    const bool analyses = action.label == "one-shot-bufferize" || action.label.contains("eliminate");
    if (!analyses || module.count("") < fewest_slow_ops) return module.apply(action);
    std::signal(SIGVTALRM, give_up);
    setitimer(ITIMER_VIRTUAL, &left_, nullptr);
    Status status = module.apply(action);
    const itimerval stopped{};
    setitimer(ITIMER_VIRTUAL, &stopped, &left_);
    return status;
}

}  // namespace loopsmith::mlir_target
