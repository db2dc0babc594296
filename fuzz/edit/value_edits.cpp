#include <algorithm>

#include "fuzz/edit/surgery.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

// Keeps what is read, and loses how: the conditions, and the indices that depend on data.
Expr sum_of_reads(const std::vector<Expr>& reads, Type type) {
    Expr sum;
    for (const Expr& read : reads) {
        std::vector<Expr> index = read->args;
        std::ranges::replace_if(index, reads_any_tensor, literal(0));
        Expr term = cast(type.scalar, with_args(read, std::move(index)));
        sum = sum ? binary(Op::Add, sum, std::move(term)) : std::move(term);
    }
    return sum;
}

std::vector<Expr> simpler_than(const Expr& node, bool in_index) {
    const Scalar type = node->type.scalar;
    std::vector<Expr> simpler;
    if (node->op == Op::Const) {
        const auto value = as_integer(node);
        if (node->value == cell_of(type, 0) || (node->value == cell_of(type, 1) && !in_index)) return simpler;
        simpler = {literal(in_index ? 0 : 1, type), literal(in_index ? 1 : 2, type)};
        if (value && (*value > 4 || *value < -4)) simpler.push_back(literal(*value / 2, type));
        if (value > 2 && (in_index || value < 10)) simpler.push_back(literal(*value - 1, type));
        return simpler;
    }
    // An iterator in an index reads better than 0, and `drop_dimensions` tries the same.
    if (type != Scalar::Bool && (!in_index || node->op != Op::Var)) simpler.push_back(literal(in_index ? 0 : 1, type));
    for (const Expr& operand : node->args) {
        if (operand->type == node->type && operand->op != Op::Const) add_once(simpler, operand);
        if (operand->op == Op::Cast && operand[0]->type == node->type) add_once(simpler, operand[0]);
    }
    std::vector<Expr> reads;
    collect_reads(node, reads);
    for (const Expr& read : reads) {
        if (read->type == node->type && read != node) add_once(simpler, read);
    }
    if (reads.size() > 1 && !in_index && type != Scalar::Bool) add_once(simpler, sum_of_reads(reads, node->type));
    if (node->op == Op::If && node[2]->op == Op::Const) add_once(simpler, node[2]);
    return simpler;
}

}  // namespace

Edits simplify_types(const Case& subject) {
    std::vector<Scalar> types;
    for (const Tensor& tensor : subject.program.tensors) add_once(types, tensor.type);
    visit_places(subject.program,
                 [&](const Place& /*place*/, const Expr& node) { add_once(types, node->type.scalar); });
    std::erase_if(types, [](Scalar type) { return type == Scalar::I32 || type == Scalar::Bool; });

    Edits edits;
    const auto add = [&](const std::vector<Scalar>& chosen) {
        edits.push_back({[=](Case& changed) {
            for (const Scalar type : chosen) retype(changed.program, type, Scalar::I32);
        }});
    };
    if (types.size() > 1) add(types);
    for (const Scalar type : types) add({type});
    return edits;
}

Edits simplify_inputs(const Case& subject) {
    Edits edits;
    for (const Tensor& tensor : subject.program.tensors) {
        if (!tensor.range && !tensor.values) continue;
        edits.push_back({[name = tensor.name](Case& changed) {
            Tensor& input = tensor_in(changed.program, name);
            input.range.reset();
            input.values.reset();
        }});
    }
    return edits;
}

Edits simplify_expressions(const Case& subject) {
    Edits edits;
    visit_places(subject.program, [&](const Place& place, const Expr& node) {
        for (const Expr& simpler : simpler_than(node, place.in_index)) {
            edits.push_back({[=](Case& changed) {
                replace(changed.program, place, simpler);
                rewrite_slots(changed.program.stages[place.stage], fold_index);
            }});
        }
    });
    return edits;
}

}  // namespace loopsmith
