#include <algorithm>
#include <utility>
#include <vector>

#include "oracles/machine/expressions.h"

namespace loopsmith::machine {
namespace {

class KernelCompiler {
public:
    KernelCompiler(Code& code, const Kernel& kernel, std::int64_t most_operations)
        : code_(code), out_(code, kernel.undefined_overflow_bits), expressions_(code, out_, most_operations) {}

    void compile(const Program& program, const Kernel& kernel) {
        Registers sizes(program.sizes.size());
        std::ranges::generate(sizes, [&] { return out_.parameter(); });
        code_.sizes = out_.list(sizes);
        for (std::size_t i = 0; i < sizes.size(); ++i) {
            expressions_.bind_variable(program.sizes[i].name, Scalar::I32, {&sizes[i], 1});
        }
        code_.buffers.reserve(2 * program.tensors.size());
        for (const Role role : {Role::Input, Role::Output}) {
            for (const Tensor& tensor : program.tensors) {
                if (tensor.role != role) continue;
                Registers shape;
                for (const Expr& extent : tensor.shape) {
                    shape.push_back(extent->op == Op::Const ? out_.constant(extent->value) : out_.parameter());
                }
                add_buffer(tensor.name, role, tensor.type, shape);
            }
        }
        body(kernel.body);
        out_.finish();
    }

    void operator()(const For& loop) {
        const Register min = integer(loop.min);
        out_.loop(loop, min, integer(loop.extent), [&](Register variable) {
            const std::size_t mark = expressions_.variables.mark();
            expressions_.bind_variable(loop.variable, loop.min->type.scalar, {&variable, 1});
            body(loop.body);
            expressions_.variables.leave(mark);
        });
    }

    void operator()(const IfThen& branch) {
        guarded(
            expressions_.scalar(branch.condition), [&] { body(branch.then_body); }, [&] { body(branch.else_body); });
    }

    void operator()(const Let& let) {
        const Registers value = expressions_.lanes(let.value);
        expressions_.bind_variable(let.variable, let.value->type.scalar, value);
    }

    void operator()(const Allocate& allocation) {
        Registers shape;
        for (const Expr& extent : allocation.shape) shape.push_back(integer(extent));
        out_.effect(
            {.opcode = Opcode::Allocate, .b = add_buffer(allocation.buffer, Role::Temp, allocation.type, shape)});
    }

    void operator()(const Store& store) {
        const std::size_t width = expressions_.lane_count(store.value);
        const std::uint32_t buffer = expressions_.buffer_named(store.buffer, store.value->type.scalar);
        if (store.atomic) expressions_.atomic_buffer = buffer;
        if (width == 1 && !store.mask) {
            store_scalar(store, buffer);
        } else if (store.atomic) {
            // Each lane is an update of its own, and sees those before it.
            for (std::size_t lane = 0; lane < width; ++lane) {
                Registers only(width, Assembler::never);
                only[lane] = Assembler::always;
                store_lanes(store, buffer, only);
            }
        } else {
            store_lanes(store, buffer, Registers(width, Assembler::always));
        }
        expressions_.atomic_buffer.reset();
    }

    void operator()(const Assert& check) {
        const Register condition = expressions_.scalar(check.condition);
        out_.effect({.opcode = Opcode::Assert, .a = condition, .b = static_cast<std::uint32_t>(code_.asserts.size())});
        code_.asserts.push_back(&check);
    }

private:
    Register integer(const Expr& expr) {
        const Register value = expressions_.scalar(expr);
        if (!is_integer(expr->type.scalar)) malformed("a bound, an extent or an index is not an integer");
        return value;
    }

    std::uint32_t add_buffer(std::string_view name, Role role, Scalar type, const Registers& shape) {
        const auto buffer = static_cast<std::uint32_t>(code_.buffers.size());
        const bool fixed = std::ranges::all_of(shape, [&](Register extent) { return out_.is_fixed_for_a_run(extent); });
        code_.buffers.push_back({name, role, type, out_.list(shape), fixed, out_.parallel_depth()});
        expressions_.buffers.bind(name, buffer);
        return buffer;
    }

    void body(const Body& statements) {
        const std::size_t variables = expressions_.variables.mark();
        const std::size_t buffers = expressions_.buffers.mark();
        for (const Statement& statement : statements) std::visit(*this, statement);
        expressions_.variables.leave(variables);
        expressions_.buffers.leave(buffers);
    }

    // If the condition is garbage, so is whatever the arm that runs stores.
    void guarded(Register condition, FunctionRef<void()> then_body, FunctionRef<void()> else_body) {
        const Register outer = decided_by_;
        if (out_.may_be_garbage(condition)) decided_by_ = out_.taint(condition, outer);
        out_.branch(condition, then_body, else_body);
        decided_by_ = outer;
    }

    void write(std::uint32_t buffer, const Registers& indices, Register value) {
        auto [instruction, site] = expressions_.access(Opcode::Store, buffer, indices);
        instruction.c = value;
        instruction.result = decided_by_;
        out_.effect(instruction, site);
    }

    void store_scalar(const Store& store, std::uint32_t buffer) {
        const Register value = expressions_.scalar(store.value);
        Registers indices;
        for (const Expr& index : store.indices) indices.push_back(integer(index));
        write(buffer, indices, value);
    }

    void store_lanes(const Store& store, std::uint32_t buffer, const Registers& active) {
        const Registers mask = store.mask ? expressions_.operand(store.mask, active) : Registers{Assembler::always};
        const Registers value = expressions_.lanes(store.value, active);
        std::vector<Registers> indices;
        for (const Expr& index : store.indices) indices.push_back(expressions_.operand(index, active));
        for (std::size_t lane = 0; lane < active.size(); ++lane) {
            Registers at;
            for (const Registers& index : indices) at.push_back(lane_of(index, lane));
            const Register storing = out_.both(active[lane], lane_of(mask, lane));
            if (storing == Assembler::always) {
                write(buffer, at, value[lane]);
            } else if (storing != Assembler::never) {
                guarded(storing, [&] { write(buffer, at, value[lane]); }, [] {});
            }
        }
    }

    Code& code_;
    Assembler out_;
    Expressions expressions_;
    Register decided_by_ = Assembler::always;  // garbage if a condition around the current statement is
};

}  // namespace

Code compile(const Program& program, const Kernel& kernel, std::int64_t most_operations) {
    Code code;
    KernelCompiler(code, kernel, most_operations).compile(program, kernel);
    return code;
}

}  // namespace loopsmith::machine
