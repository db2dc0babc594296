#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/program.h"
#include "ir/statement.h"

// What the machine runs: scalar instructions over numbered registers. A vector is one register per lane.
namespace loopsmith::machine {

// Where garbage came from, or 0 for a defined value. Of two origins, an operation keeps the greater.
using Origin = std::uint64_t;

namespace origin {
inline constexpr Origin defined = 0;
inline constexpr Origin undefined = 1;
inline constexpr Origin masked_lane = 2;
inline constexpr Origin overflow = 3;
inline constexpr Origin shift = 4;
inline constexpr Origin conversion = 5;

constexpr Origin unwritten(std::uint32_t buffer, std::uint64_t offset) { return (Origin{buffer} + 1) << 32 | offset; }
constexpr bool is_unwritten(Origin from) { return from >> 32 != 0; }
constexpr std::uint32_t buffer_of(Origin from) { return static_cast<std::uint32_t>(from >> 32) - 1; }
constexpr std::int64_t offset_of(Origin from) { return static_cast<std::uint32_t>(from); }
}  // namespace origin

// Garbage too holds some value of its type, and the run goes on with that value. So a fault that garbage
// causes is one that real memory could cause, and garbage that is clamped is a harmless index.
struct Value {
    Cell cell = 0;
    Origin garbage = origin::defined;
};

using Register = std::uint32_t;

// clang-format off
enum class Opcode : std::uint8_t {
    // These depend on their operands alone and never stop a run, so they are shared and moved out of loops.
    Add, Sub, Mul,                              // integers
    Min, Max, Less, LessEqual, Equal, NotEqual, // integers that compare as Cells
    Quotient, Remainder,                        // such integers, rounding down, by a positive constant
    FloatAdd, FloatMul,
    Both, Either,    // on Bool; a defined operand that decides the result hides garbage in the other
    Select,          // a ? b : c
    Offset,          // a * c + b, or -1 unless a is an offset and b is below c
    Taint,           // a, but garbage if b is
    Compute,         // any other `op` on a and b

    Divide,          // a Compute that traps on a zero or garbage divisor
    LoadInput, Load, LoadShared,     // result = buffer b at offset a
    StoreInput, Store, StoreShared,  // buffer b at offset a = c, but garbage if the register `result` is
    Allocate,        // buffer b
    Assert,          // that a holds; b is an index into Code::asserts
    Jump,            // c instructions ahead
    JumpUnless,      // the same, unless a holds
    Loop,            // result = a, and the next register = b, the trips left; with none, c ahead
    Next,            // counts `result` up, and goes c back unless the loop is done; a trip costs b
    ParallelLoop, ParallelNext,
    Halt,
};
// clang-format on

struct Instruction {
    Opcode opcode = Opcode::Halt;
    Op op = Op::Const;
    Scalar type = Scalar::I32;  // of the result
    Scalar from = Scalar::I32;  // of operand a
    Register result = 0;
    std::uint32_t a = 0;
    std::uint32_t b = 0;
    std::uint32_t c = 0;
    std::uint32_t site = 0;  // of an instruction that can stop the run
    bool defined = false;    // of a pure one: its result is never garbage
};

// A run of Code::lists.
struct RegisterList {
    std::uint32_t first = 0;
    std::uint32_t count = 0;
};

inline constexpr int outside_loops = -1;

// What a message needs to know about an instruction.
struct Site {
    int loop = outside_loops;  // the innermost one around it
    RegisterList indices;
    bool atomic = false;
};

struct LoopInfo {
    const For* source = nullptr;
    Register variable = 0;
    int parent = outside_loops;
};

struct BufferInfo {
    std::string_view name;
    Role role = Role::Temp;
    Scalar type = Scalar::I32;
    RegisterList shape;
    bool fixed_shape = true;  // for a whole run
    // It is private to the parallel loops around its allocation, and shared by those between there and an access.
    std::uint32_t private_depth = 0;
    std::uint32_t shared_depth = 0;
};

struct Code {
    std::vector<Instruction> instructions;
    std::vector<Value> registers;  // with the constants in place
    std::vector<Register> lists;
    std::vector<Site> sites;
    std::vector<LoopInfo> loops;
    std::vector<BufferInfo> buffers;  // the inputs, the outputs, then one per Allocate
    std::vector<const Assert*> asserts;
    RegisterList sizes;

    [[nodiscard]] std::span<const Register> list(RegisterList which) const {
        return std::span(lists).subspan(which.first, which.count);
    }
};

// Throws InternalError if the kernel is malformed, and LimitReached past `most_operations`.
Code compile(const Program& program, const Kernel& kernel, std::int64_t most_operations);

}  // namespace loopsmith::machine
