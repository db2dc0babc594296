#include "oracles/machine/machine.h"

#include <fmt/core.h>

#include <algorithm>

#include "oracles/machine/arithmetic.h"
#include "oracles/machine/faults.h"
#include "oracles/machine/races.h"

namespace loopsmith {

using namespace machine;

namespace {

// A buffer's storage. It only grows, so that an allocation in a loop or a later run costs no call to the heap.
struct Memory {
    std::uint64_t size = 0;
    const Cell* input = nullptr;
    std::vector<Value> values;
    std::vector<History> histories;  // for each element, one per level of sharing
};

bool within(Cell offset, std::uint64_t size) { return static_cast<std::uint64_t>(offset) < size; }

Cell floor_quotient(Cell a, Cell b) { return a < 0 ? ~(~a / b) : a / b; }

// `a and b` if `decisive` is 0, and `a or b` if it is 1.
Value logic(Value a, Value b, Cell decisive) {
    const bool decided = (a.cell == decisive && a.garbage == 0) || (b.cell == decisive && b.garbage == 0);
    return {decisive == 0 ? a.cell & b.cell : a.cell | b.cell, decided ? 0 : std::max(a.garbage, b.garbage)};
}

}  // namespace

class Machine::Interpreter {
public:
    Interpreter(const Program& program, const Kernel& kernel, const MachineBudget& budget)
        : code_(compile(program, kernel, budget.code)),
          budget_(budget),
          undefined_overflow_bits_(kernel.undefined_overflow_bits),
          operations_left_(budget.operations),
          memory_(code_.buffers.size()) {}

    std::optional<Stop> run(const Run& run) {
        ++runs_;
        frames_.clear();
        set(code_.sizes, run.sizes);
        first_output_ = static_cast<std::uint32_t>(run.inputs.size());
        std::uint32_t buffer = 0;
        for (const Buffer& input : run.inputs) {
            set(code_.buffers[buffer].shape, input.shape);
            memory_[buffer].size = input.cells.size();
            memory_[buffer++].input = input.cells.data();
        }
        for (const Buffer& output : run.outputs) {
            set(code_.buffers[buffer].shape, output.shape);
            if (auto stop = allocate(buffer++)) return stop;
        }
        if (auto stop = execute()) return stop;
        return find_garbage_in_outputs(buffer);
    }

    const std::vector<Cell>& output(std::size_t index) {
        const Memory& memory = memory_[first_output_ + index];
        output_.resize(memory.size);
        for (std::size_t i = 0; i < memory.size; ++i) output_[i] = memory.values[i].cell;
        return output_;
    }

    std::int64_t stores = 0;

private:
    void set(RegisterList list, const std::vector<std::int64_t>& values) {
        for (std::size_t i = 0; i < list.count; ++i) code_.registers[code_.list(list)[i]].cell = values[i];
    }

    [[nodiscard]] Stop out_of_operations() const {
        return {Verdict::Inconclusive,
                fmt::format("the checked machine ran past its budget of {} operations", budget_.operations)};
    }

    std::optional<Stop> allocate(std::uint32_t buffer) {
        const BufferInfo& info = code_.buffers[buffer];
        const std::int64_t too_many = budget_.elements + 1;
        std::int64_t count = 1;
        for (const Register extent : code_.list(info.shape)) {
            count = std::min(count * std::clamp<Cell>(code_.registers[extent].cell, 0, too_many), too_many);
        }
        Memory& memory = memory_[buffer];
        memory.size = static_cast<std::uint64_t>(count);
        if (memory.size > memory.values.size()) {
            elements_ += count - std::ssize(memory.values);
            if (elements_ > budget_.elements) {
                return Stop{Verdict::Inconclusive,
                            fmt::format("{} takes the checked machine past its budget of {} elements", info.name,
                                        budget_.elements)};
            }
            memory.values.resize(memory.size);
            memory.histories.resize(memory.size * info.shared_depth);
        }
        if ((operations_left_ -= count) < 0) return out_of_operations();
        // The sign alternates, so that a condition on garbage goes both ways.
        const Cell fill[] = {poison(info.type, runs_ % 2 == 0), poison(info.type, runs_ % 2 != 0)};
        for (std::uint64_t i = 0; i < memory.size; ++i) memory.values[i] = {fill[i % 2], origin::unwritten(buffer, i)};
        return std::nullopt;
    }

    [[nodiscard]] std::optional<Stop> find_garbage_in_outputs(std::uint32_t end) const {
        for (std::uint32_t buffer = first_output_; buffer < end; ++buffer) {
            const Memory& memory = memory_[buffer];
            for (std::size_t i = 0; i < memory.size; ++i) {
                const Origin from = memory.values[i].garbage;
                if (from != origin::defined)
                    return garbage_in_output(code_, buffer, static_cast<std::int64_t>(i), from);
            }
        }
        return std::nullopt;
    }

    [[nodiscard]] bool overflow_is_undefined(Scalar type) const {
        return undefined_overflow_bits_ > 0 && is_signed(type) && bits(type) >= undefined_overflow_bits_;
    }

    [[nodiscard]] Value integer_result(Scalar type, Cell raw, bool overflowed, Origin garbage) const {
        const Cell cell = wrap(type, raw);
        if (overflowed || cell != raw) [[unlikely]] {
            if (overflow_is_undefined(type)) garbage = std::max(garbage, origin::overflow);
        }
        return {cell, garbage};
    }

    [[nodiscard]] Value computed(const Instruction& instruction, Value a, Value b) const {
        Value result = compute(instruction, a.cell, b.cell);
        if (result.garbage == origin::overflow && !overflow_is_undefined(instruction.type)) result.garbage = 0;
        return {result.cell, std::max({result.garbage, a.garbage, b.garbage})};
    }

    // Tells each parallel loop that shares the buffer of an access. `stored` is null for a read.
    bool races(const Instruction& access, const Value* stored) {
        const BufferInfo& info = code_.buffers[access.b];
        Memory& memory = memory_[access.b];
        const auto offset = static_cast<std::size_t>(code_.registers[access.a].cell);
        const bool atomic = code_.sites[access.site].atomic;
        const Value old = memory.values[offset];
        // Garbage over garbage changes nothing that a right program could see.
        const bool changes = stored != nullptr && (old.garbage != 0 ? stored->garbage == 0
                                                                    : stored->garbage != 0 || stored->cell != old.cell);
        History* history = &memory.histories[offset * info.shared_depth];
        for (std::size_t level = info.private_depth; level < frames_.size(); ++level, ++history) {
            const ParallelFrame& frame = frames_[level];
            if (stored != nullptr ? history->store(frame, atomic, changes) : history->read(frame, atomic))
                [[unlikely]] {
                race_ = race(code_, access, frame.loop, history->has_differing_stores());
                return true;
            }
        }
        return false;
    }

    [[nodiscard]] Origin garbage_in_shape(std::uint32_t buffer) const {
        Origin from = origin::defined;
        for (const Register extent : code_.list(code_.buffers[buffer].shape)) {
            from = std::max(from, code_.registers[extent].garbage);
        }
        return from;
    }

    std::optional<Stop> execute();

    Code code_;
    MachineBudget budget_;
    int undefined_overflow_bits_;
    std::int64_t operations_left_;
    std::int64_t elements_ = 0;
    std::vector<Memory> memory_;
    std::vector<ParallelFrame> frames_;
    std::uint64_t clock_ = 0;
    int runs_ = 0;
    std::uint32_t first_output_ = 0;
    std::vector<Cell> output_;
    std::optional<Stop> race_;
};

// One flat switch, because this is the inner loop of every target.
std::optional<Stop> Machine::Interpreter::execute() {
    Value* const registers = code_.registers.data();
    Memory* const memory = memory_.data();
    for (const Instruction* next = code_.instructions.data();;) {
        const Instruction& now = *next++;
        const Value& a = registers[now.a];
        Value& result = registers[now.result];
        // Only some instructions have a register in `b`.
        const auto b = [&]() -> const Value& { return registers[now.b]; };
        const auto garbage = [&] { return std::max(a.garbage, b().garbage); };
        Cell raw = 0;
        switch (now.opcode) {
            case Opcode::Add: {
                const bool overflowed = __builtin_add_overflow(a.cell, b().cell, &raw);
                result = integer_result(now.type, raw, overflowed, garbage());
                break;
            }
            case Opcode::Sub: {
                const bool overflowed = __builtin_sub_overflow(a.cell, b().cell, &raw);
                result = integer_result(now.type, raw, overflowed, garbage());
                break;
            }
            case Opcode::Mul: {
                const bool overflowed = __builtin_mul_overflow(a.cell, b().cell, &raw);
                result = integer_result(now.type, raw, overflowed, garbage());
                break;
            }
            case Opcode::Min: result = {std::min(a.cell, b().cell), garbage()}; break;
            case Opcode::Max: result = {std::max(a.cell, b().cell), garbage()}; break;
            case Opcode::Less: result = {a.cell < b().cell, garbage()}; break;
            case Opcode::LessEqual: result = {a.cell <= b().cell, garbage()}; break;
            case Opcode::Equal: result = {a.cell == b().cell, garbage()}; break;
            case Opcode::NotEqual: result = {a.cell != b().cell, garbage()}; break;
            case Opcode::Quotient: result = {floor_quotient(a.cell, b().cell), a.garbage}; break;
            case Opcode::Remainder:
                raw = a.cell % b().cell;
                result = {raw < 0 ? raw + b().cell : raw, a.garbage};
                break;
            case Opcode::FloatAdd:
                result = {round_to(now.type, cell_float(a.cell) + cell_float(b().cell)), garbage()};
                break;
            case Opcode::FloatMul:
                result = {round_to(now.type, cell_float(a.cell) * cell_float(b().cell)), garbage()};
                break;
            case Opcode::Both: result = logic(a, b(), 0); break;
            case Opcode::Either: result = logic(a, b(), 1); break;
            case Opcode::Select: {
                const Value& chosen = registers[a.cell != 0 ? now.b : now.c];
                result = {chosen.cell, std::max(a.garbage, chosen.garbage)};
                break;
            }
            case Opcode::Offset: {
                constexpr std::uint64_t largest = std::uint64_t{1} << 31;
                const Cell extent = registers[now.c].cell;
                const bool valid =
                    within(a.cell | extent, largest) && within(b().cell, static_cast<std::uint64_t>(extent));
                result = {valid ? a.cell * extent + b().cell : -1, garbage()};
                break;
            }
            case Opcode::Taint: result = {a.cell, garbage()}; break;
            case Opcode::Divide:
                if (b().garbage != 0) return garbage_used(code_, now, b().garbage, "a divisor");
                if (b().cell == 0) return zero_divisor(code_, now);
                [[fallthrough]];
            case Opcode::Compute: result = computed(now, a, b()); break;

            case Opcode::LoadInput:
                if (!within(a.cell, memory[now.b].size)) [[unlikely]]
                    return bad_access(code_, now);
                result = {memory[now.b].input[a.cell], a.garbage};
                break;
            case Opcode::Load:
            case Opcode::LoadShared: {
                if (!within(a.cell, memory[now.b].size)) [[unlikely]]
                    return bad_access(code_, now);
                if (now.opcode == Opcode::LoadShared && races(now, nullptr)) return race_;
                const Value& held = memory[now.b].values[static_cast<std::size_t>(a.cell)];
                result = {held.cell, std::max(held.garbage, a.garbage)};
                break;
            }
            case Opcode::StoreInput: return bad_access(code_, now);
            case Opcode::Store:
            case Opcode::StoreShared: {
                if (!within(a.cell, memory[now.b].size)) [[unlikely]]
                    return bad_access(code_, now);
                const Value& value = registers[now.c];
                const Value stored{value.cell, std::max(value.garbage, std::max(a.garbage, result.garbage))};
                if (now.opcode == Opcode::StoreShared && races(now, &stored)) return race_;
                memory[now.b].values[static_cast<std::size_t>(a.cell)] = stored;
                ++stores;
                break;
            }
            case Opcode::Allocate:
                if (const Origin from = garbage_in_shape(now.b)) return garbage_used(code_, now, from, "an extent");
                if (auto stop = allocate(now.b)) return stop;
                break;
            case Opcode::Assert:
                if (a.garbage != 0) return garbage_used(code_, now, a.garbage, "an assertion");
                if (a.cell == 0) return failed_assert(code_, now);
                break;

            case Opcode::Jump: next += now.c; break;
            case Opcode::JumpUnless:
                if (a.cell == 0) next += now.c;
                break;
            case Opcode::Loop:
            case Opcode::ParallelLoop:
                if (garbage() != 0) [[unlikely]]
                    return garbage_used(code_, now, garbage(), "a loop bound");
                if (b().cell < 1) {
                    next += now.c;
                    break;
                }
                result.cell = a.cell;
                registers[now.result + 1].cell = b().cell;
                if (now.opcode == Opcode::ParallelLoop) {
                    ++clock_;
                    frames_.push_back({clock_, clock_, code_.sites[next[now.c - 1].site].loop});
                }
                break;
            case Opcode::ParallelNext:
                frames_.back().iteration_began = ++clock_;
                if (registers[now.result + 1].cell == 1) frames_.pop_back();
                [[fallthrough]];
            case Opcode::Next:
                if ((operations_left_ -= now.b) < 0) [[unlikely]]
                    return out_of_operations();
                if (--registers[now.result + 1].cell != 0) {
                    result.cell = static_cast<Cell>(static_cast<std::uint64_t>(result.cell) + 1);
                    next -= now.c;
                }
                break;
            case Opcode::Halt: return std::nullopt;
            default: __builtin_unreachable();
        }
    }
}

Machine::Machine(const Program& program, const Kernel& kernel, const MachineBudget& budget)
    : interpreter_(std::make_unique<Interpreter>(program, kernel, budget)) {}

Machine::~Machine() = default;

std::optional<Stop> Machine::run(const Run& run) { return interpreter_->run(run); }

const std::vector<Cell>& Machine::output(std::size_t index) { return interpreter_->output(index); }

std::int64_t Machine::stores_executed() const { return interpreter_->stores; }

}  // namespace loopsmith
