#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "oracles/machine/code.h"
#include "oracles/machine/machine.h"
#include "oracles/machine/races.h"

namespace loopsmith::machine {

// A buffer's storage. It only grows, so that an allocation in a loop or a later run costs no call to the heap.
struct Memory {
    std::uint64_t size = 0;
    const Cell* input = nullptr;
    std::vector<Value> values;
    std::vector<History> histories;  // for each element, one per level of sharing
    const BufferInfo* info = nullptr;
};

// What a kernel's runs read and change.
struct State {
    State(Code compiled, const MachineBudget& limits, int undefined_bits);

    // Sizes the buffer by its shape's registers, and fills it with garbage. False if that stops the run.
    bool allocate(std::uint32_t buffer);
    void run_out_of_operations();

    Code code;
    MachineBudget budget;
    int undefined_overflow_bits;
    std::int64_t operations_left;
    std::int64_t elements = 0;
    std::int64_t stores = 0;
    std::vector<Memory> memory;
    std::vector<ParallelFrame> frames;
    std::uint64_t clock = 0;
    int runs = 0;
    std::optional<Stop> stop;
};

}  // namespace loopsmith::machine
