// The function's boundary: its arguments are the program's sizes and tensors, and its results go to the outputs.
#include "oracles/mlir/lift/lift.h"

#include <algorithm>

#include "oracles/mlir/lift/lifter.h"

namespace loopsmith::mlir_target {
namespace {

View view_of(Lifter& lifter, const Tensor& tensor, const Program& program) {
    const std::size_t rank = tensor.shape.size();
    View view{tensor.name, tensor.type, index_literal(0), Index(rank), Index(rank)};
    Expr stride = index_literal(1);
    for (std::size_t dimension = rank; dimension-- > 0;) {
        const Expr& extent = tensor.shape[dimension];
        view.sizes[dimension] = program.sizes.empty() ? index_literal(program.extent_in(extent, 0))
                                                      : lifter.bind(cast(Scalar::I64, extent));
        view.strides[dimension] = stride;
        stride = stride * view.sizes[dimension];
    }
    return view;
}

void return_results(Lifter& lifter, const Node& last, const std::vector<View>& outputs) {
    std::vector<View> results;
    for (std::size_t position = 0; position < outputs.size(); ++position) {
        const View& result = lifter.view(last.operands.at(position));
        for (std::size_t dimension = 0; dimension < result.sizes.size(); ++dimension) {
            const Expr& declared = outputs[position].sizes[dimension];
            if (result.sizes[dimension] == declared) continue;
            lifter.emit(Assert{binary(Op::Eq, result.sizes[dimension], declared),
                               Verdict::WrongValue,
                               {},
                               "a result has the wrong shape"});
        }
        // Another output's buffer may be overwritten before this result is copied from it.
        const bool is_elsewhere =
            result.buffer != outputs[position].buffer && std::ranges::count(outputs, result.buffer, &View::buffer) > 0;
        results.push_back(is_elsewhere ? lifter.dense_copy(result) : result);
    }
    for (std::size_t position = 0; position < outputs.size(); ++position)
        lifter.copy(results[position], outputs[position]);
}

}  // namespace

Kernel lift(const Tree& tree, const Program& program, Slices slices) {
    const auto kernel = std::ranges::find(tree.top.nodes, "func.func", &Node::name);
    if (kernel == tree.top.nodes.end()) throw NotLifted("a function in the LLVM dialect");
    const Block& function = kernel->body();
    Lifter lifter(tree);
    lifter.slices = slices;
    return {lifter.nested([&] {
        auto argument = function.arguments.begin();
        for (const Size& size : program.sizes) lifter.define(*argument++, cast(Scalar::I64, variable(size.name)));
        std::vector<View> outputs;
        for (const Role role : {Role::Input, Role::Output}) {
            for (const Tensor& tensor : program.tensors) {
                if (tensor.role != role) continue;
                lifter.define(*argument, view_of(lifter, tensor, program));
                if (role == Role::Output) outputs.push_back(lifter.view(*argument));
                ++argument;
            }
        }
        lifter.lift_ops(function.nodes, [&](const Node& last) {
            if (last.name != "func.return") throw NotLifted(std::string(last.name));
            return_results(lifter, last, outputs);
        });
    })};
}

}  // namespace loopsmith::mlir_target
