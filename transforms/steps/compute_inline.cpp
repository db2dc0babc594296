#include <algorithm>

#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {
namespace {

// With a waived rule, a reduction gives its first term.
Expr value_at(const Block& block, const Expr& read) {
    std::vector<Expr> iterators(block.iterators.size(), number(0));
    for (std::size_t dimension = 0; dimension < read->args.size(); ++dimension)
        iterators[block.iterator_of(dimension)] = read[dimension];
    const Stage& stage = block.body;
    Expr value = stage.values[std::ranges::find(stage.tensors, read->name) - stage.tensors.begin()];
    if (stage.kind == StageKind::Fold) value = substitute(value, accumulator, start_value(stage));
    return substitute_all(value, block.iterators, iterators);
}

}  // namespace

void compute_inline(Editor& edit) {
    edit.own.require_one_block("compute_inline");
    const BlockRef block = edit.own.leaf().block;
    if (block->body.kind != StageKind::Map) {
        edit.judge.object("compute_inline.reduction", "`{}` is a {}, not one expression; use compute_at",
                          edit.step.stage, to_string(block->body.kind));
    }
    for (const std::string& tensor : block->body.tensors) {
        if (edit.plan.tensor(tensor).role != Role::Output) continue;
        edit.judge.object("compute_inline.output",
                          "`{}` is an output, so it must be stored; use reverse_compute_inline", tensor);
    }
    edit.plan.remove(edit.own.unit().id);

    const auto is_reader = [&](const Leaf& leaf) {
        return std::ranges::any_of(block->body.tensors, [&](auto& tensor) { return leaf.reads(tensor); });
    };
    const auto inlined = [&](const Expr& node) {
        return node->op == Op::Read && block->writes_tensor(node->name) ? value_at(*block, node) : Expr();
    };
    for (Unit& unit : edit.plan.units)
        rewrite_blocks(unit.top, is_reader, [&](Stage& stage) { rewrite_stage(stage, inlined); });
}

}  // namespace loopsmith::engine::steps
