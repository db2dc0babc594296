#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/verdict.h"
#include "oracles/data.h"

namespace loopsmith {

// The first output that differs from the reference.
struct Mismatch {
    std::string run;  // its label
    Buffer expected;
    Buffer actual;
};

// What one target made of one case.
struct Outcome {
    Verdict verdict = Verdict::Pass;
    std::string detail;
    // What stays the same while a finding shrinks: a failed assertion's place, a signal, "write to an output".
    // It holds no name, number or address from the case.
    std::string signature;
    std::vector<Refusal> refusals;
    std::optional<Mismatch> mismatch;
    int steps_applied = 0;
    bool lifted = false;
    bool native = false;
    std::optional<bool> shows_natively;  // for a lifted finding
    bool lifter_disagrees = false;       // the two modes differ in a way that points at our lifter
    bool flaky = false;                  // it did not repeat in a fresh worker
    std::int64_t statements_executed = 0;
};

}  // namespace loopsmith
