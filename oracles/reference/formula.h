#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/program.h"
#include "oracles/reference/exact.h"

namespace loopsmith::reference {

using Slot = std::uint32_t;

// A compiled expression: a run of actions that leaves its value in a slot.
struct Formula {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    Slot result = 0;
};

// A tensor in the current run.
struct View {
    const std::int64_t* shape = nullptr;
    const Cell* cells = nullptr;
};

// Evaluates a program's expressions. Names are resolved once, to slots and to positions in Program::tensors.
class Calculator {
public:
    explicit Calculator(const Program& program);

    // The slot of a size, an iterator or the accumulator.
    Slot slot_of(std::string_view variable);
    [[nodiscard]] std::uint32_t position_of(std::string_view tensor) const { return positions_.at(tensor); }
    Formula compile(const Expr& expr);

    // Throws Invalid.
    Cell value(const Formula& formula) {
        if (formula.begin != formula.end)
            actions_[formula.begin].perform(&actions_[formula.begin], slots.data(), *this);
        return slots[formula.result];
    }
    // The row-major offset of an element. Throws Invalid if it is outside the tensor.
    [[nodiscard]] std::int64_t offset(std::uint32_t tensor, const Slot* index, std::size_t rank,
                                      std::string_view verb) const;

    // As Domain::fit, and notes a wrap.
    Cell fit(const Domain& domain, Cell value, bool overflowed) {
        const Cell fitted = domain.fit(value, overflowed);
        wraps_u32 |= fitted != value && domain.type == Scalar::U32;
        return fitted;
    }

    std::vector<Cell> slots;
    std::vector<View> views;
    bool exact = true;
    bool wraps_u32 = false;

private:
    struct Action;
    // Does one action, then goes on to the next that applies.
    using Perform = void (*)(const Action*, Cell* slots, Calculator&);
    struct Actions;

    struct Action {
        Perform perform;
        Op op = Op::Const;
        Scalar from = Scalar::I32;
        std::uint8_t rank = 0;
        Slot result = 0;
        Slot a = 0;
        Slot b = 0;
        Domain domain;  // of the operands; of the result for a cast
    };

    Slot new_slot(Cell value = 0);
    Slot emit(const Expr& expr);
    Slot emit_operation(Op op, Scalar type, Slot a, Slot b);
    Slot emit_read(const Expr& expr);
    void emit_arm(Perform skip, Slot condition, const Expr& arm, Slot result, std::uint32_t skip_more = 0);
    [[noreturn]] void outside(std::uint32_t tensor, const Slot* index, std::size_t rank, std::string_view verb) const;

    const Program& program_;
    absl::flat_hash_map<std::string_view, Slot> variables_;
    absl::flat_hash_map<std::string_view, std::uint32_t> positions_;
    std::vector<Action> actions_;
    std::vector<Slot> indices_;
};

}  // namespace loopsmith::reference
