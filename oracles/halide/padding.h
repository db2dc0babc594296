#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "ir/outline.h"

// Halide has no padding step. Its equivalent is another program: the stage runs over a rounded-up domain, and reads
// copies of its operands that have a constant exterior.
namespace loopsmith::halide {

struct Padding {
    std::vector<std::int64_t> multiples;  // per iterator; 1 where the extent stays
    std::vector<std::int64_t> tiles;      // per iterator; 0 where the copies are not tiled
    std::vector<Cell> values;             // per read
    std::vector<bool> always_copied;      // per read
};

// What a `pad_einsum`, `pad` or `pack` asks for, or why it cannot be stated. The stage must have its definition.
std::variant<Padding, Refusal> padding_of(const Step& step, const Program& program, const OutlineStage& stage);

// Returns the names of the copies, which no case can spell.
std::vector<std::string> pad_stage(Program& program, const std::string& stage, const Padding& padding);

}  // namespace loopsmith::halide
