#include "oracles/machine/machine.h"

#include "oracles/machine/execute.h"
#include "oracles/machine/faults.h"

namespace loopsmith {

using namespace machine;

class Machine::Interpreter {
public:
    Interpreter(const Program& program, const Kernel& kernel, const MachineBudget& budget)
        : state_(compile(program, kernel, budget.code), budget, kernel.undefined_overflow_bits) {}

    std::optional<Stop> run(const Run& run) {
        ++state_.runs;
        state_.frames.clear();
        state_.stop.reset();
        set(state_.code.sizes, run.sizes);
        first_output_ = static_cast<std::uint32_t>(run.inputs.size());
        std::uint32_t buffer = 0;
        for (const Buffer& input : run.inputs) {
            Memory& memory = state_.memory[buffer++];
            set(memory.info->shape, input.shape);
            memory.size = input.cells.size();
            memory.input = input.cells.data();
        }
        for (const Buffer& output : run.outputs) {
            set(state_.code.buffers[buffer].shape, output.shape);
            if (!state_.allocate(buffer++)) return state_.stop;
        }
        execute(linked_, state_);
        return state_.stop ? state_.stop : find_garbage_in_outputs(buffer);
    }

    const std::vector<Cell>& output(std::size_t index) {
        const Memory& memory = state_.memory[first_output_ + index];
        output_.resize(memory.size);
        for (std::size_t i = 0; i < output_.size(); ++i) output_[i] = memory.values[i].cell;
        return output_;
    }

    [[nodiscard]] std::int64_t stores() const { return state_.stores; }

private:
    void set(RegisterList list, const std::vector<std::int64_t>& values) {
        for (std::size_t i = 0; i < list.count; ++i) state_.code.registers[state_.code.list(list)[i]].cell = values[i];
    }

    [[nodiscard]] std::optional<Stop> find_garbage_in_outputs(std::uint32_t end) const {
        for (std::uint32_t buffer = first_output_; buffer < end; ++buffer) {
            const Memory& memory = state_.memory[buffer];
            for (std::size_t i = 0; i < memory.size; ++i) {
                const Origin from = memory.values[i].garbage;
                if (from == origin::defined) continue;
                return garbage_in_output(state_.code, buffer, static_cast<std::int64_t>(i), from);
            }
        }
        return std::nullopt;
    }

    State state_;
    std::vector<Linked> linked_ = link(state_);
    std::uint32_t first_output_ = 0;
    std::vector<Cell> output_;
};

Machine::Machine(const Program& program, const Kernel& kernel, const MachineBudget& budget)
    : interpreter_(std::make_unique<Interpreter>(program, kernel, budget)) {}

Machine::~Machine() = default;

std::optional<Stop> Machine::run(const Run& run) { return interpreter_->run(run); }

const std::vector<Cell>& Machine::output(std::size_t index) { return interpreter_->output(index); }

std::int64_t Machine::stores_executed() const { return interpreter_->stores(); }

}  // namespace loopsmith
