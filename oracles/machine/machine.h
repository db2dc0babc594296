#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/program.h"
#include "ir/statement.h"
#include "oracles/data.h"

namespace loopsmith {

// Past any of these, a case is inconclusive. docs/oracles.md states the same numbers.
struct MachineBudget {
    std::int64_t operations = std::int64_t{1} << 30;  // executed, over all runs
    std::int64_t elements = std::int64_t{1} << 25;    // of outputs and allocations
    std::int64_t code = std::int64_t{1} << 22;        // operations in the kernel, with each vector lane as one
};

// Why a run gave no result.
struct Stop {
    Verdict verdict = Verdict::Pass;
    std::string detail;
    std::string signature;           // see Outcome::signature
    const Assert* failed = nullptr;  // the kernel's own check, if that stopped it
};

// Runs statements with shadow state, and stops at the first overrun, race or harmful use of garbage.
class Machine {
public:
    // Both arguments must outlive it. Throws InternalError if the kernel is malformed, and LimitReached if it is too
    // big.
    Machine(const Program& program, const Kernel& kernel, const MachineBudget& budget = {});
    ~Machine();

    std::optional<Stop> run(const Run& run);
    // One output of the last run, if nothing stopped it. Valid until the next call.
    const std::vector<Cell>& output(std::size_t index);
    // Over all runs so far.
    [[nodiscard]] std::int64_t stores_executed() const;

private:
    class Interpreter;
    std::unique_ptr<Interpreter> interpreter_;
};

}  // namespace loopsmith
