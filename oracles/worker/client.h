#pragma once

#include <optional>
#include <string>

#include "oracles/protocol.h"
#include "oracles/worker/codec.h"
#include "oracles/worker/process.h"

namespace loopsmith {

// A compiler in a worker process, which starts again after it dies or grows.
//
// If no reply comes, the status is Crash for a signal or an exit, Hang past the limit on CPU or idle time, and
// Inconclusive for the rest. A malformed reply is Inconclusive, or throws UserError if no good one came before it.
class WorkerClient final : public Compiler {
public:
    // Starts the worker. Throws UserError, with `name` in it, unless the worker greets.
    WorkerClient(std::string name, Launch launch);

    TargetInfo describe() override { return greeting_.info; }
    Reply answer(const Request& request) override { return answer(request, 1); }
    // With `patience` times the usual limits on time.
    Reply answer(const Request& request, double patience);
    // After a failure: the next request goes to a process that has seen no case.
    void restart();
    [[nodiscard]] bool has_replied() const { return has_replied_; }

private:
    // False if it was killed from outside.
    bool start();
    Reply decode(std::string_view line, const Request& request);
    void restart_if_grown();

    std::string name_;
    Launch launch_;
    Greeting greeting_;
    std::optional<Process> process_;
    bool has_replied_ = false;
    std::int64_t answered_ = 0;  // by this process
    std::int64_t settled_bytes_ = 0;
};

}  // namespace loopsmith
