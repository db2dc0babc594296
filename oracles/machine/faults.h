#pragma once

#include <string_view>

#include "oracles/machine/code.h"
#include "oracles/machine/machine.h"

// Why a run stopped, in words. Each reads indices and loop variables from the registers as they stand.
namespace loopsmith::machine {

Stop bad_access(const Code& code, const Instruction& access);
Stop race(const Code& code, const Instruction& access, int loop, bool stores_differ);
// `use` is what the garbage reached, such as "a loop bound".
Stop garbage_used(const Code& code, const Instruction& instruction, Origin from, std::string_view use);
Stop garbage_in_output(const Code& code, std::uint32_t buffer, std::int64_t offset, Origin from);
Stop zero_divisor(const Code& code, const Instruction& division);
Stop failed_assert(const Code& code, const Instruction& check);

}  // namespace loopsmith::machine
