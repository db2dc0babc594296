#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "ir/function_ref.h"
#include "oracles/machine/code.h"

namespace loopsmith::machine {

// Builds structured scalar code. A pure operation is made once, in the outermost block that has its operands.
class Assembler {
public:
    // Two constants, which are also the integers 0 and 1.
    static constexpr Register never = 0;
    static constexpr Register always = 1;

    Assembler(Code& code, int undefined_overflow_bits);

    Register constant(Cell cell, Origin garbage = origin::defined);
    Register garbage(Scalar type, Origin from);
    // A register that the machine fills before each run.
    Register parameter();
    [[nodiscard]] bool may_be_garbage(Register value) const { return !facts_[value].defined; }
    [[nodiscard]] bool is_fixed_for_a_run(Register value) const { return facts_[value].level == 0; }

    // Any operation that works lane by lane on one or two operands, the first of type `from`.
    Register operation(Op op, Scalar type, Scalar from, Register a, Register b = never);
    Register both(Register a, Register b);
    Register either(Register a, Register b);
    Register negation(Register a) { return operation(Op::Eq, Scalar::Bool, Scalar::Bool, a, never); }
    Register select(Register condition, Register a, Register b);
    Register taint(Register value, Register source);
    Register offset(Register outer, Register index, Register extent);

    // Appends an instruction to the current block. The second form gives it a new result.
    void effect(Instruction instruction, Site site = {});
    Register effect_with_result(Instruction instruction, Site site = {});
    RegisterList list(std::span<const Register> registers);

    // Runs only the arm that the condition picks.
    Register choose(Register condition, FunctionRef<Register()> then_value, FunctionRef<Register()> else_value);
    // Runs `value` only if the condition holds. The result is of no use otherwise.
    Register when(Register condition, Scalar type, FunctionRef<Register()> value);
    void branch(Register condition, FunctionRef<void()> then_body, FunctionRef<void()> else_body);
    void loop(const For& source, Register min, Register extent, FunctionRef<void(Register variable)> body);
    [[nodiscard]] std::uint32_t parallel_depth() const { return parallel_depth_; }

    void finish();

private:
    using Block = std::vector<Instruction>;

    struct Facts {
        std::uint32_t level = 0;  // of the block that sets it
        bool defined = true;      // it is never garbage
        bool constant = false;
    };

    Register new_register(Facts facts);
    Register pure(Instruction instruction, bool makes_garbage = false);
    [[nodiscard]] Opcode opcode_for(Op op, Scalar from, Register b) const;
    void open();
    Block close();
    void place_branch(Register condition, Block then_block, Block else_block);
    void place(Block block);

    Code& code_;
    int undefined_overflow_bits_;
    std::vector<Facts> facts_;
    std::vector<Block> blocks_;  // the open ones, outermost first
    std::vector<Block> spare_;
    absl::flat_hash_map<std::tuple<std::uint64_t, std::uint64_t>, Register> operations_;
    absl::flat_hash_map<std::tuple<Cell, Origin>, Register> constants_;
    int loop_ = outside_loops;
    std::uint32_t parallel_depth_ = 0;
};

}  // namespace loopsmith::machine
