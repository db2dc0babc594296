#include "ir/block.h"

#include <algorithm>

#include "ir/analysis/index_math.h"
#include "ir/analysis/simplify.h"
#include "ir/names.h"

namespace loopsmith::blocks {
namespace {

// Finds the reads of an expression, each with the conditions that lead to it.
class ReadFinder {
public:
    explicit ReadFinder(std::vector<Region>& reads) : reads_(reads) {}

    void find(const Expr& expr) {
        if (!expr) return;
        if (expr->op == Op::If || expr->op == Op::And || expr->op == Op::Or) {
            find(expr[0]);
            find_given(expr[0], expr->op != Op::Or, expr[1]);
            if (expr->op == Op::If) find_given(expr[0], false, expr[2]);
            return;
        }
        if (expr->op == Op::Read) add(expr);
        for (const Expr& arg : expr->args) find(arg);
    }

    void assume(const Expr& condition, bool holds) {
        const Op op = condition->op;
        if (op == Op::Not) return assume(condition[0], !holds);
        if (op == (holds ? Op::And : Op::Or)) {
            assume(condition[0], holds);
            return assume(condition[1], holds);
        }
        if (!is_comparison(op) || !analysis::is_index_arithmetic(condition)) return;
        if (op == (holds ? Op::Eq : Op::Ne)) {
            conditions_.push_back(binary(Op::Le, condition[0], condition[1]));
            conditions_.push_back(binary(Op::Ge, condition[0], condition[1]));
        } else if (op >= Op::Lt) {
            const Op opposite = op == Op::Lt ? Op::Ge : op == Op::Le ? Op::Gt : op == Op::Gt ? Op::Le : Op::Lt;
            conditions_.push_back(holds ? condition : binary(opposite, condition[0], condition[1]));
        }
    }

private:
    void find_given(const Expr& condition, bool holds, const Expr& expr) {
        const std::size_t known = conditions_.size();
        assume(condition, holds);
        find(expr);
        conditions_.resize(known);
    }

    void add(const Expr& read) {
        const bool seen = std::ranges::any_of(reads_, [&](const Region& region) {
            return region.index == read->args && region.tensor == read->name && region.conditions == conditions_;
        });
        if (!seen) reads_.push_back({read->name, read->args, conditions_});
    }

    std::vector<Region>& reads_;
    std::vector<Expr> conditions_;
};

// An update rather than a map, because it does not give the final value.
BlockRef init_of(const Stage& stage) {
    return make_block({.name = stage.name + ".init",
                       .kind = StageKind::Update,
                       .tensors = stage.tensors,
                       .spatial = stage.spatial,
                       .index = stage.index,
                       .values = {start_value(stage)}});
}

}  // namespace

analysis::Box Block::domain() const {
    analysis::Box box;
    box.reserve(extents.size());
    for (const Expr& extent : extents) box.push_back(analysis::first(extent));
    return box;
}

bool Block::reads_tensor(std::string_view tensor) const {
    return std::ranges::find(reads, tensor, &Region::tensor) != reads.end();
}

bool Block::writes_tensor(std::string_view tensor) const {
    return std::ranges::find(writes, tensor, &Region::tensor) != writes.end();
}

int Block::iterator_of(std::size_t dimension) const {
    const Expr& index = writes.front().index[dimension];
    if (index->op != Op::Var) return -1;
    const auto position = std::ranges::find(iterators, index->name) - iterators.begin();
    return position < std::ssize(iterators) && kinds[position] == IteratorKind::Spatial ? static_cast<int>(position)
                                                                                        : -1;
}

BlockRef make_block(Stage body) {
    auto block = std::make_shared<Block>();
    const auto add = [&](const std::vector<Iterator>& iterators, IteratorKind kind) {
        for (const Iterator& each : iterators) {
            block->iterators.push_back(each.name);
            block->extents.push_back(each.extent);
            block->kinds.push_back(kind);
        }
    };
    add(body.spatial, IteratorKind::Spatial);
    add(body.reduce, is_reduction(body.kind) ? IteratorKind::Reduce : IteratorKind::Ordered);

    ReadFinder finder(block->reads);
    finder.find(body.where);
    if (body.where) finder.assume(body.where, true);
    for (const Expr& index : body.index) finder.find(index);
    for (const Expr& value : body.values) finder.find(value);
    for (const std::string& tensor : body.tensors) block->writes.push_back({tensor, body.index});

    block->defines = body.kind == StageKind::Map && !body.where;
    const bool assigns = body.reduce.empty() && (body.kind == StageKind::Map || body.kind == StageKind::Update) &&
                         std::ranges::none_of(body.tensors, [&](auto& tensor) { return block->reads_tensor(tensor); });
    block->absorbs_repeats = assigns || body.kind == StageKind::MaxOf || body.kind == StageKind::MinOf;
    block->may_trap = analysis::may_divide_by_zero(body.where) ||
                      std::ranges::any_of(body.values, analysis::may_divide_by_zero) ||
                      std::ranges::any_of(body.index, analysis::may_divide_by_zero);
    if (body.kind != StageKind::Map && body.kind != StageKind::Update) block->init = init_of(body);
    block->body = std::move(body);
    return block;
}

void each_block(const Nest& nest, FunctionRef<void(const BoundBlock&)> visitor) {
    for (const Node& node : nest) {
        if (const auto* loop = std::get_if<std::unique_ptr<Loop>>(&node)) each_block((*loop)->body, visitor);
        if (const auto* bound = std::get_if<std::unique_ptr<BoundBlock>>(&node)) visitor(**bound);
    }
}

}  // namespace loopsmith::blocks
