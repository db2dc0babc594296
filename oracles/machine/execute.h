#pragma once

#include <vector>

#include "oracles/machine/state.h"

namespace loopsmith::machine {

// An instruction with the addresses of its operands, and the function that performs it and goes on to the next.
struct Linked {
    void (*perform)(const Linked*, State&);
    Value* result;
    const Value* a;
    union {
        const Value* b;
        Memory* memory;
    };
    union {
        const Value* c;
        const Linked* target;
    };
    const Instruction* source;
};

// The result points into `state`, and into itself.
std::vector<Linked> link(State& state);

// Runs to the end, or until it sets State::stop.
inline void execute(const std::vector<Linked>& code, State& state) { code.front().perform(code.data(), state); }

}  // namespace loopsmith::machine
