#pragma once

#include <memory>
#include <optional>
#include <string>

#include "oracles/protocol.h"
#include "oracles/worker/process.h"

namespace loopsmith {

// A compiler in a worker process, which starts again after it dies or grows.
//
// If no reply comes, the status is Crash for a signal or an exit, Hang past the limit on CPU or idle time, and
// Inconclusive for the rest. A malformed reply throws UserError.
class WorkerClient final : public Compiler {
public:
    // Starts the worker. Throws UserError, with `name` in it, unless the worker greets.
    WorkerClient(std::string name, Launch launch);

    TargetInfo describe() override { return info_; }
    Reply answer(const Request& request) override { return answer(request, 1); }
    // With `patience` times the usual limits on time.
    Reply answer(const Request& request, double patience);
    // The next request goes to a fresh worker.
    void restart() { process_.reset(); }

private:
    void start();
    void recycle_if_grown();

    Launch launch_;
    TargetInfo info_;
    std::optional<Process> process_;
    std::int64_t answered_ = 0;
    std::int64_t settled_bytes_ = 0;
};

}  // namespace loopsmith
