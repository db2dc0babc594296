#include "oracles/machine/state.h"

#include <fmt/core.h>

#include <algorithm>

#include "oracles/machine/arithmetic.h"

namespace loopsmith::machine {

State::State(Code compiled, const MachineBudget& limits, int undefined_bits)
    : code(std::move(compiled)),
      budget(limits),
      undefined_overflow_bits(undefined_bits),
      operations_left(limits.operations),
      memory(code.buffers.size()) {
    for (std::size_t buffer = 0; buffer < memory.size(); ++buffer) memory[buffer].info = &code.buffers[buffer];
}

void State::run_out_of_operations() {
    stop = {Verdict::Inconclusive,
            fmt::format("the checked machine ran past its budget of {} operations", budget.operations)};
}

bool State::allocate(std::uint32_t buffer) {
    const BufferInfo& info = code.buffers[buffer];
    const std::int64_t too_many = budget.elements + 1;
    std::int64_t count = 1;
    for (const Register extent : code.list(info.shape)) {
        count = std::min(count * std::clamp<Cell>(code.registers[extent].cell, 0, too_many), too_many);
    }
    Memory& held = memory[buffer];
    held.size = static_cast<std::uint64_t>(count);
    if (held.size > held.values.size()) {
        elements += count - std::ssize(held.values);
        if (elements > budget.elements) {
            stop = {Verdict::Inconclusive, fmt::format("{} takes the checked machine past its budget of {} elements",
                                                       info.name, budget.elements)};
            return false;
        }
        held.values.resize(held.size);
        held.histories.resize(held.size * info.shared_depth);
    }
    if ((operations_left -= count) < 0) {
        run_out_of_operations();
        return false;
    }
    // The sign alternates, so that a condition on garbage goes both ways.
    Cell fill = poison(info.type, runs % 2 == 0);
    const Cell flip = fill ^ poison(info.type, runs % 2 != 0);
    Origin from = origin::unwritten(buffer, 0);
    for (Value& value : std::span(held.values).first(held.size)) {
        value = {fill, from++};
        fill ^= flip;
    }
    return true;
}

}  // namespace loopsmith::machine
