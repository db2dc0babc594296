#include "transforms/operands.h"

#include <algorithm>

#include "ir/text/join.h"
#include "transforms/neutral.h"

namespace loopsmith::engine {
namespace {

// Inner reads come first, so that each index is checked before it is used.
Expr bounds_condition(const Expr& expr, const Plan& plan, const Scope& domain) {
    Expr condition;
    for (const Expr& arg : expr->args) condition = both(condition, bounds_condition(arg, plan, domain));
    if (expr->op != Op::Read) return condition;
    const std::vector<Expr>& shape = plan.tensor(expr->name).shape;
    for (std::size_t dimension = 0; dimension < shape.size(); ++dimension) {
        const Expr& index = expr[dimension];
        for (const Expr& side : {at_most(number(0), index), below(index, shape[dimension])}) {
            if (decide(side, domain) != true) condition = both(condition, side);
        }
    }
    return condition;
}

// A branch in an index may protect a read or a division that a copy would make regardless.
bool has_protected_index(const Expr& read) {
    bool found = may_divide_by_zero(read);
    visit(read, [&](const Expr& node) {
        const bool branches = node->op == Op::If || node->op == Op::And || node->op == Op::Or;
        found = found || (branches && reads_any_tensor(node));
    });
    return found;
}

Scalar operand_type(const Block& block, std::span<const Expr> reads, std::size_t operand) {
    return (operand < reads.size() ? reads[operand] : block.body.body())->type.scalar;
}

}  // namespace

void require_paddable(const Block& block) {
    const Stage& stage = block.body;
    if (stage.kind == StageKind::Update || stage.tensors.size() > 1) {
        refuse("pad.form", "`{}` is an update, an init or a tuple; pad a map, a reduction or a fold of one tensor",
               stage.name);
    }
    for (const Expr& read : reads_of(stage)) {
        if (!has_protected_index(read)) continue;
        refuse("pad.form", "the index of `{}` might trap in a copy; give it a stage of its own", to_string(read));
    }
}

void require_multiples(std::span<const std::int64_t> multiples) {
    const auto is_valid = [](std::int64_t multiple) { return multiple >= 1 && multiple <= largest_factor; };
    const auto bad = std::ranges::find_if_not(multiples, is_valid);
    if (bad == multiples.end()) return;
    refuse("pad.bad-multiple",
           "the entries are multiples in 1..{} that extents are rounded up to, not widths, so {} has no "
           "meaning and 1 leaves an axis alone; use [{}]",
           largest_factor, *bad,
           join(multiples, [&](std::int64_t multiple) { return std::to_string(is_valid(multiple) ? multiple : 1); }));
}

std::vector<std::size_t> iterators_in(const Expr& expr, const Block& block) {
    std::vector<std::size_t> used;
    visit(expr, [&](const Expr& node) {
        if (node->op != Op::Var) return;
        const std::size_t iterator = std::ranges::find(block.iterators, node->name) - block.iterators.begin();
        if (iterator < block.iterators.size()) add_once(used, iterator);
    });
    return used;
}

IteratorSet iterator_set(const Expr& expr, const Block& block) {
    IteratorSet set = 0;
    for (const std::size_t iterator : iterators_in(expr, block)) set |= only(iterator);
    return set;
}

std::vector<std::string> names_in(IteratorSet set, const Block& block) {
    std::vector<std::string> names;
    for (std::size_t iterator = 0; iterator < block.iterators.size(); ++iterator) {
        if ((set & only(iterator)) != 0) names.push_back(block.iterators[iterator]);
    }
    return names;
}

Expr in_bounds(const Expr& read, const Block& block, const Plan& plan, const Judge& judge) {
    Scope domain = judge.sizes;
    for (const std::size_t iterator : iterators_in(read, block)) {
        if (as_integer(block.extents[iterator]) == 0) return {};
        domain = domain.with(variable(block.iterators[iterator]), number(0), block.extents[iterator] - 1);
    }
    return bounds_condition(read, plan, domain);
}

Expr replace_reads(const Expr& expr, FunctionRef<Expr(const Expr&)> replacement) {
    if (!reads_any_tensor(expr)) return expr;
    if (Expr replaced = expr->op == Op::Read ? replacement(expr) : Expr()) return replaced;
    std::vector<Expr> args;
    for (const Expr& arg : expr->args) args.push_back(replace_reads(arg, replacement));
    return with_args(expr, std::move(args));
}

std::vector<Cell> typed_values(const Block& block, IteratorSet padded, FunctionRef<Number(std::size_t)> number) {
    const std::vector<Expr> reads = reads_of(block.body);
    std::vector<Cell> values;
    for (std::size_t operand = 0; operand <= reads.size(); ++operand) {
        const Scalar type = operand_type(block, reads, operand);
        const auto value = number_as(number(operand), type);
        if (!value && operand < reads.size() && (iterator_set(reads[operand], block) & padded) != 0) {
            refuse("pad.bad-value", "the value for `{}` does not fit {}; pick one that does", to_string(reads[operand]),
                   to_string(type));
        }
        values.push_back(value.value_or(0));
    }
    return values;
}

void check_padding(const Block& block, IteratorSet padded, std::span<const Cell> values, const Judge& judge) {
    const std::vector<std::string> names = names_in(padded, block);
    const auto fault = padding_fault(block.body, names, values);
    if (!fault) return;
    const Rule rule = fault->rule == Rule("pad.traps").name() ? Rule("pad.traps") : Rule("pad.not-neutral");
    if (judge.waives(rule)) return;
    const auto neutral = neutral_values(block.body, names);
    if (!neutral)
        refuse(rule, "{}, and no other values were found that are safe; split with a guard instead", fault->cause);
    const std::vector<Expr> reads = reads_of(block.body);
    std::size_t operand = 0;
    refuse(rule, "{}; `pad` with values=[{}] is safe", fault->cause,
           join(*neutral, [&](Cell value) { return cell_text(operand_type(block, reads, operand++), value); }));
}

}  // namespace loopsmith::engine
