// Each dynamic extent starts as a size of its own, until an op ties it to others.
#include <algorithm>

#include "ir/names.h"
#include "oracles/mlir/import/payload.h"

namespace loopsmith::mlir_target {

// `given` has its value in each call, if the report has any.
Expr PayloadReader::new_size(Integers given, const Node& node) {
    const auto number = std::ssize(program_.sizes);
    Size size{number == 0 ? "n" : fmt::format("n{}", number + 1), {}, std::move(given), {node.line}};
    if (size.values.empty() || std::ranges::min(size.values) < 0) {
        size.values = {7 + number % 3, 12 - number % 4, 1};
        made_up_.insert(size.name);
    }
    return variable(program_.sizes.emplace_back(std::move(size)).name);
}

Expr PayloadReader::resolved(const Expr& expr) const {
    if (!expr) return expr;
    return rewrite(expr, [&](const Expr& node) {
        if (node->op == Op::Var && settled_.contains(node->name)) return resolved(settled_.at(node->name));
        const bool folds = node->op >= Op::Add && node->op <= Op::Max && node->type == Scalar::I32 &&
                           node[0]->op == Op::Const && node[1]->op == Op::Const;
        return folds ? folded(node->op, node[0], node[1]) : Expr();
    });
}

// An extent that is still a free size takes the value that an op needs it to have.
bool PayloadReader::settle(const Expr& extent, const Expr& needed) {
    const Expr size = resolved(extent);
    if (size->op != Op::Var || uses_variable(resolved(needed), size->name)) return false;
    settled_[size->name] = needed;
    return true;
}

// The same for an extent that need only be large enough, unless the report has given its values.
void PayloadReader::settle_made_up(const Expr& extent, const Expr& last_index) {
    if (made_up_.contains(resolved(extent)->name)) settle(extent, folded(Op::Add, last_index, literal(1)));
}

void PayloadReader::resolve_sizes() {
    for (Tensor& tensor : program_.tensors) {
        for (Expr& extent : tensor.shape) extent = resolved(extent);
    }
    for (Stage& stage : program_.stages) {
        for (auto* group : {&stage.spatial, &stage.reduce}) {
            for (Iterator& iterator : *group) iterator.extent = resolved(iterator.extent);
        }
        for (Expr& value : stage.values) value = resolved(value);
        stage.start = resolved(stage.start);
    }
    for (const auto& entity : source_.entities) {
        for (Expr& each : entity->reads) each = resolved(each);
    }
    std::erase_if(program_.sizes, [&](const Size& size) { return settled_.contains(size.name); });
}

// Gives every size the same number of columns, and leaves out those that repeat.
void PayloadReader::align_columns() {
    std::size_t count = 0;
    for (const Size& size : program_.sizes) count = std::max(count, size.values.size());
    std::vector<Integers> columns;
    for (std::size_t column = 0; column < count; ++column) {
        Integers values;
        for (const Size& size : program_.sizes) values.push_back(size.values[column % size.values.size()]);
        add_once(columns, values);
    }
    for (std::size_t position = 0; position < program_.sizes.size(); ++position) {
        Size& size = program_.sizes[position];
        size.values.clear();
        for (const Integers& column : columns) size.values.push_back(column[position]);
        if (made_up_.contains(size.name)) {
            source_.changes.push_back(
                {size.line.number, fmt::format("the values of the size {} are made up", size.name)});
        }
    }
}

}  // namespace loopsmith::mlir_target
