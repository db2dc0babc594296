#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "oracles/machine/assembler.h"
#include "oracles/machine/scope.h"

namespace loopsmith::machine {

// One register per lane, or per dimension.
using Registers = absl::InlinedVector<Register, 6>;

[[noreturn]] void malformed(const std::string& cause);

// A scalar stands for every lane.
inline Register lane_of(const Registers& value, std::size_t lane) { return value[value.size() == 1 ? 0 : lane]; }

// Compiles expressions and memory accesses, and knows which names are in scope.
class Expressions {
public:
    Expressions(Code& code, Assembler& assembler, std::int64_t most_operations)
        : code_(code), out_(assembler), operations_left_(most_operations) {}

    Register scalar(const Expr& expr);
    // Reads and divisions happen only in the lanes that `active` switches on.
    Registers lanes(const Expr& expr, const Registers& active);
    Registers lanes(const Expr& expr) { return lanes(expr, Registers(lane_count(expr), Assembler::always)); }
    // An operand of a statement or an operation with these lanes: a vector as wide, or a scalar.
    Registers operand(const Expr& expr, const Registers& active);

    // A load or a store, as `plain` says, but for its result or value.
    std::pair<Instruction, Site> access(Opcode plain, std::uint32_t buffer, std::span<const Register> indices);
    [[nodiscard]] std::uint32_t buffer_named(std::string_view name, Scalar type) const;
    void bind_variable(std::string_view name, Scalar type, std::span<const Register> value);
    std::size_t lane_count(const Expr& expr);

    struct Variable {
        RegisterList lanes;
        Scalar type;
    };

    Scope<Variable> variables;
    Scope<std::uint32_t> buffers;
    // Accesses to this buffer are atomic.
    std::optional<std::uint32_t> atomic_buffer;

private:
    void check(const Expr& expr);
    [[nodiscard]] std::span<const Register> variable(const Expr& expr) const;
    Register load(const Expr& expr, std::span<const Register> indices);
    Register lazy_logic(const Expr& expr);
    Register combine(const Expr& expr, std::span<const Register> operands);
    Register any(const Registers& mask);
    Registers masked(const Registers& active, const Registers& condition, bool holds);

    Registers let(const Expr& expr, const Registers& active);
    Registers read(const Expr& expr, const Registers& active);
    Registers conditional(const Expr& expr, const Registers& active);
    Registers repeat(const Expr& expr, const Registers& active);
    Registers shuffle(const Expr& expr, const Registers& active);
    Registers reduce(const Expr& expr, const Registers& active);
    Registers lane_by_lane(const Expr& expr, const Registers& active);

    Code& code_;
    Assembler& out_;
    std::int64_t operations_left_;
};

}  // namespace loopsmith::machine
