#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/program.h"

// Which values can pad a stage's operands, for the engine and for targets that leave this to their caller.
// The operands are reads_of(stage), then the result. `padded` names the iterators that run past their extent.
namespace loopsmith {

struct PaddingFault {
    std::string rule;  // "pad.not-neutral" or "pad.traps"
    std::string cause;
};

// Why padding with these values, one per operand and of its type, could change the result or trap.
std::optional<PaddingFault> padding_fault(const Stage& stage, std::span<const std::string> padded,
                                          std::span<const Cell> values);

// One value per operand for which there is no fault, if the search finds any.
std::optional<std::vector<Cell>> neutral_values(const Stage& stage, std::span<const std::string> padded);

}  // namespace loopsmith
