#include "oracles/machine/execute.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "oracles/machine/arithmetic.h"
#include "oracles/machine/faults.h"

// This is the inner loop of every target. Each instruction jumps straight to the next, and what is rare has a function
// of its own, so that the usual path needs no stack frame.
#define GO_TO(next) [[clang::musttail]] return (next)->perform(next, state)

namespace loopsmith::machine {
namespace {

using Perform = decltype(Linked::perform);

bool within(Cell offset, std::uint64_t size) { return static_cast<std::uint64_t>(offset) < size; }

Origin worse(Origin a, Origin b) { return a < b ? b : a; }
Origin garbage_in_operands(const Linked* now) { return worse(now->a->garbage, now->b->garbage); }

bool overflow_is_undefined(const State& state, Scalar type) {
    return state.undefined_overflow_bits > 0 && is_signed(type) && bits(type) >= state.undefined_overflow_bits;
}

// Values

// `Defined` says that the result is never garbage.
template <auto Calculate, bool Defined>
void pure(const Linked* now, State& state) {
    now->result->cell = Calculate(now);
    if (!Defined) now->result->garbage = garbage_in_operands(now);
    GO_TO(now + 1);
}

template <auto Calculate>
Perform pure_for(const Instruction& instruction) {
    return instruction.defined ? pure<Calculate, true> : pure<Calculate, false>;
}

Cell least(const Linked* now) { return std::min(now->a->cell, now->b->cell); }
Cell greatest(const Linked* now) { return std::max(now->a->cell, now->b->cell); }
Cell first(const Linked* now) { return now->a->cell; }

template <typename Operation>
Cell plain(const Linked* now) {
    return Operation()(now->a->cell, now->b->cell);
}

Cell quotient(const Linked* now) {
    const Cell a = now->a->cell;
    return a < 0 ? ~(~a / now->b->cell) : a / now->b->cell;
}

Cell remainder(const Linked* now) {
    const Cell rest = now->a->cell % now->b->cell;
    return rest < 0 ? rest + now->b->cell : rest;
}

Cell wrapped(const Linked* now) { return wrap(now->source->type, now->a->cell); }

template <typename Operation>
Cell rounded(const Linked* now) {
    return round_to(now->source->type, Operation()(cell_float(now->a->cell), cell_float(now->b->cell)));
}

Cell offset(const Linked* now) {
    constexpr std::uint64_t largest = std::uint64_t{1} << 31;
    const Cell outer = now->a->cell;
    const Cell extent = now->c->cell;
    if (within(outer | extent, largest) && within(now->b->cell, extent)) [[likely]] {
        return outer * extent + now->b->cell;
    }
    return -1;
}

[[gnu::noinline]] void overflowed(const Linked* now, State& state) {
    if (overflow_is_undefined(state, now->source->type)) {
        now->result->garbage = worse(now->result->garbage, origin::overflow);
    }
    GO_TO(now + 1);
}

template <Opcode Which, bool IsI32, bool Defined>
void integer(const Linked* now, State& state) {
    const Cell a = now->a->cell;
    const Cell b = now->b->cell;
    Cell raw = 0;
    const bool too_wide = Which == Opcode::Add   ? __builtin_add_overflow(a, b, &raw)
                          : Which == Opcode::Sub ? __builtin_sub_overflow(a, b, &raw)
                                                 : __builtin_mul_overflow(a, b, &raw);
    const Cell cell = IsI32 ? static_cast<std::int32_t>(raw) : wrap(now->source->type, raw);
    now->result->cell = cell;
    if (!Defined) {
        now->result->garbage = garbage_in_operands(now);
        if (too_wide || cell != raw) [[clang::musttail]]
            return overflowed(now, state);
    }
    GO_TO(now + 1);
}

template <Opcode Which>
Perform integer_for(const Instruction& instruction) {
    if (instruction.type != Scalar::I32) return integer<Which, false, false>;
    return instruction.defined ? integer<Which, true, true> : integer<Which, true, false>;
}

// `a and b` if `Decisive` is 0, and `a or b` if it is 1.
template <Cell Decisive>
void logic(const Linked* now, State& state) {
    const Value &a = *now->a, &b = *now->b;
    Origin garbage = garbage_in_operands(now);
    if (garbage != 0 && ((a.cell == Decisive && a.garbage == 0) || (b.cell == Decisive && b.garbage == 0))) garbage = 0;
    *now->result = {Decisive == 0 ? a.cell & b.cell : a.cell | b.cell, garbage};
    GO_TO(now + 1);
}

void select(const Linked* now, State& state) {
    const Value& chosen = now->a->cell != 0 ? *now->b : *now->c;
    *now->result = {chosen.cell, worse(now->a->garbage, chosen.garbage)};
    GO_TO(now + 1);
}

void computed(const Linked* now, State& state) {
    Value result = compute(*now->source, now->a->cell, now->b->cell);
    if (result.garbage == origin::overflow && !overflow_is_undefined(state, now->source->type)) result.garbage = 0;
    *now->result = {result.cell, worse(result.garbage, garbage_in_operands(now))};
    GO_TO(now + 1);
}

[[gnu::noinline]] void stop_at_divisor(const Linked* now, State& state) {
    const Origin from = now->b->garbage;
    state.stop =
        from != 0 ? garbage_used(state.code, *now->source, from, "a divisor") : zero_divisor(state.code, *now->source);
}

void divide(const Linked* now, State& state) {
    if (now->b->garbage != 0 || now->b->cell == 0) return stop_at_divisor(now, state);
    [[clang::musttail]] return computed(now, state);
}

template <auto Calculate>
void divide_if_positive(const Linked* now, State& state) {
    if (now->b->garbage != 0 || now->b->cell <= 0) [[clang::musttail]]
        return divide(now, state);
    *now->result = {Calculate(now), now->a->garbage};
    GO_TO(now + 1);
}

// Shortcuts for what index arithmetic uses. `compute` knows every case.
Perform other_for(const Instruction& instruction, Perform general) {
    if (!is_integer(instruction.from) || !is_integer(instruction.type)) return general;
    if (instruction.op == Op::Cast) return pure<wrapped, false>;
    if (instruction.from == Scalar::U64) return general;
    switch (instruction.op) {
        case Op::Div: return divide_if_positive<quotient>;
        case Op::Mod: return divide_if_positive<remainder>;
        case Op::DivTrunc: return divide_if_positive<plain<std::divides<>>>;
        case Op::ModTrunc: return divide_if_positive<plain<std::modulus<>>>;
        default: return general;
    }
}

// Memory

[[gnu::noinline]] void stop_at_access(const Linked* now, State& state) {
    state.stop = bad_access(state.code, *now->source);
}

[[gnu::noinline]] void stop_at_race(const Linked* now, State& state, int loop, bool stores_differ) {
    state.stop = race(state.code, *now->source, loop, stores_differ);
}

// Tells each parallel loop that shares the buffer of an access, and returns whether that stops the run.
bool races(const Linked* now, State& state, auto record) {
    const BufferInfo& info = *now->memory->info;
    const bool atomic = state.code.sites[now->source->site].atomic;
    History* history = &now->memory->histories[now->a->cell * info.shared_depth];
    for (auto frame = state.frames.begin() + info.private_depth; frame != state.frames.end(); ++frame, ++history) {
        if (record(*history, *frame, atomic)) [[unlikely]] {
            stop_at_race(now, state, frame->loop, history->has_differing_stores());
            return true;
        }
    }
    return false;
}

void load_input(const Linked* now, State& state) {
    if (!within(now->a->cell, now->memory->size)) return stop_at_access(now, state);
    *now->result = {now->memory->input[now->a->cell], now->a->garbage};
    GO_TO(now + 1);
}

template <bool Shared>
void load(const Linked* now, State& state) {
    if (!within(now->a->cell, now->memory->size)) return stop_at_access(now, state);
    if (Shared && races(now, state, std::mem_fn(&History::read))) return;
    const Value& held = now->memory->values[now->a->cell];
    *now->result = {held.cell, worse(held.garbage, now->a->garbage)};
    GO_TO(now + 1);
}

template <bool Shared>
void store(const Linked* now, State& state) {
    if (!within(now->a->cell, now->memory->size)) return stop_at_access(now, state);
    Value& held = now->memory->values[now->a->cell];
    const Cell cell = now->c->cell;
    const Origin garbage = worse(now->c->garbage, worse(now->a->garbage, now->result->garbage));
    if (Shared) {
        // Garbage over garbage changes nothing that a right program could see.
        const bool changes = held.garbage != 0 ? garbage == 0 : garbage != 0 || cell != held.cell;
        const auto record = [changes](History& history, const ParallelFrame& frame, bool atomic) {
            return history.store(frame, atomic, changes);
        };
        if (races(now, state, record)) return;
    }
    held = {cell, garbage};
    ++state.stores;
    GO_TO(now + 1);
}

[[gnu::noinline]] void stop_at_garbage(const Linked* now, State& state, Origin from, const char* use) {
    state.stop = garbage_used(state.code, *now->source, from, use);
}

void allocate(const Linked* now, State& state) {
    Origin from = origin::defined;
    for (const Register extent : state.code.list(now->memory->info->shape)) {
        from = worse(from, state.code.registers[extent].garbage);
    }
    if (from != origin::defined) return stop_at_garbage(now, state, from, "an extent");
    if (state.allocate(now->source->b)) GO_TO(now + 1);
}

// Control

[[gnu::noinline]] void stop_at_assert(const Linked* now, State& state) {
    state.stop = failed_assert(state.code, *now->source);
}

void check(const Linked* now, State& state) {
    if (now->a->garbage != 0) return stop_at_garbage(now, state, now->a->garbage, "an assertion");
    if (now->a->cell == 0) return stop_at_assert(now, state);
    GO_TO(now + 1);
}

void jump(const Linked* now, State& state) { GO_TO(now->target); }

void jump_unless(const Linked* now, State& state) {
    if (now->a->cell == 0) GO_TO(now->target);
    GO_TO(now + 1);
}

Cell& trips_left(const Linked* now) { return now->result[1].cell; }

template <bool Parallel>
void enter_loop(const Linked* now, State& state) {
    if ((now->a->garbage | now->b->garbage) != 0)
        return stop_at_garbage(now, state, garbage_in_operands(now), "a loop bound");
    if (now->b->cell < 1) GO_TO(now->target);
    now->result->cell = now->a->cell;
    trips_left(now) = now->b->cell;
    if (Parallel) {
        ++state.clock;
        state.frames.push_back({state.clock, state.clock, state.code.sites[now->target[-1].source->site].loop});
    }
    GO_TO(now + 1);
}

template <bool Parallel>
void next_trip(const Linked* now, State& state) {
    if (Parallel) {
        state.frames.back().iteration_began = ++state.clock;
        if (trips_left(now) == 1) state.frames.pop_back();
    }
    if ((state.operations_left -= now->source->b) < 0) return state.run_out_of_operations();
    if (--trips_left(now) == 0) GO_TO(now + 1);
    now->result->cell = static_cast<Cell>(static_cast<std::uint64_t>(now->result->cell) + 1);
    GO_TO(now->target);
}

void halt(const Linked* /*now*/, State& /*state*/) {}

Perform perform_for(const Instruction& instruction) {
    using enum Opcode;
    switch (instruction.opcode) {
        case Add: return integer_for<Add>(instruction);
        case Sub: return integer_for<Sub>(instruction);
        case Mul: return integer_for<Mul>(instruction);
        case Min: return pure_for<least>(instruction);
        case Max: return pure_for<greatest>(instruction);
        case Less: return pure_for<plain<std::less<>>>(instruction);
        case LessEqual: return pure_for<plain<std::less_equal<>>>(instruction);
        case Equal: return pure_for<plain<std::equal_to<>>>(instruction);
        case NotEqual: return pure_for<plain<std::not_equal_to<>>>(instruction);
        case Quotient: return pure_for<quotient>(instruction);
        case Remainder: return pure_for<remainder>(instruction);
        case FloatAdd: return pure_for<rounded<std::plus<>>>(instruction);
        case FloatMul: return pure_for<rounded<std::multiplies<>>>(instruction);
        case Both: return instruction.defined ? pure<plain<std::logical_and<>>, true> : logic<0>;
        case Either: return logic<1>;
        case Select: return select;
        case Offset: return pure_for<offset>(instruction);
        case Taint: return pure_for<first>(instruction);
        case Compute: return other_for(instruction, computed);
        case Divide: return other_for(instruction, divide);
        case LoadInput: return load_input;
        case Load: return load<false>;
        case LoadShared: return load<true>;
        case StoreInput: return stop_at_access;
        case Store: return store<false>;
        case StoreShared: return store<true>;
        case Allocate: return allocate;
        case Assert: return check;
        case Jump: return jump;
        case JumpUnless: return jump_unless;
        case Loop: return enter_loop<false>;
        case Next: return next_trip<false>;
        case ParallelLoop: return enter_loop<true>;
        case ParallelNext: return next_trip<true>;
        case Halt: return halt;
    }
    std::unreachable();
}

}  // namespace

std::vector<Linked> link(State& state) {
    Value* const registers = state.code.registers.data();
    std::vector<Linked> code;
    code.reserve(state.code.instructions.size());
    for (const Instruction& instruction : state.code.instructions) {
        const Opcode opcode = instruction.opcode;
        const bool goes_back = opcode == Opcode::Next || opcode == Opcode::ParallelNext;
        Linked& linked = code.emplace_back(Linked{.perform = perform_for(instruction),
                                                  .result = registers + instruction.result,
                                                  .a = registers + instruction.a,
                                                  .source = &instruction});
        if (opcode >= Opcode::LoadInput && opcode <= Opcode::Allocate) {
            linked.memory = &state.memory[instruction.b];
        } else if (opcode != Opcode::Assert && !goes_back) {
            linked.b = registers + instruction.b;
        }
        if (opcode < Opcode::Jump) {
            linked.c = registers + instruction.c;
        } else {
            linked.target = goes_back ? &linked + 1 - instruction.c : &linked + 1 + instruction.c;
        }
    }
    return code;
}

}  // namespace loopsmith::machine
