#include "oracles/mlir/emit/indices.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/arithmetic.h"
#include "ir/names.h"

namespace loopsmith::mlir_target {
namespace {

// Keeps every product of a coefficient and an extent far from overflow.
constexpr std::int64_t largest_scale = std::int64_t{1} << 24;

// Adds `scale * expr` to the index, if `expr` is linear.
bool accumulate(const Expr& expr, std::int64_t scale, std::span<const Iterator> iterators, AffineIndex& index) {
    if (expr->type != Scalar::I32 || std::abs(scale) > largest_scale) return false;
    const auto add = [&](const Expr& part, std::int64_t factor) {
        return accumulate(part, scale * factor, iterators, index);
    };
    switch (expr->op) {
        case Op::Const: index.offset += scale * expr->value; return fits(Scalar::I32, index.offset);
        case Op::Var: {
            const Iterator* iterator = find_named(iterators, expr->name);
            if (iterator != nullptr) index.coefficients[iterator - iterators.data()] += scale;
            return iterator != nullptr;
        }
        case Op::Neg: return add(expr[0], -1);
        case Op::Add: return add(expr[0], 1) && add(expr[1], 1);
        case Op::Sub: return add(expr[0], 1) && add(expr[1], -1);
        case Op::Mul:
            if (const auto factor = as_integer(expr[0])) return add(expr[1], *factor);
            if (const auto factor = as_integer(expr[1])) return add(expr[0], *factor);
            return false;
        default: return false;
    }
}

}  // namespace

AffineIndex AffineIndex::of_iterator(std::size_t position, std::size_t count) {
    AffineIndex index{std::vector<std::int64_t>(count)};
    index.coefficients[position] = 1;
    return index;
}

std::vector<std::size_t> AffineIndex::iterators() const {
    std::vector<std::size_t> used;
    for (std::size_t position = 0; position < coefficients.size(); ++position) {
        if (coefficients[position] != 0) used.push_back(position);
    }
    return used;
}

std::optional<std::size_t> AffineIndex::plain() const {
    const auto used = iterators();
    if (used.size() != 1 || coefficients[used[0]] != 1 || offset != 0 || last != Op::Add) return std::nullopt;
    return used[0];
}

std::string AffineIndex::text() const {
    std::vector<std::string> terms;
    for (const std::size_t position : iterators()) {
        const std::int64_t scale = coefficients[position];
        terms.push_back(scale == 1 ? fmt::format("d{}", position) : fmt::format("d{} * {}", position, scale));
    }
    if (offset != 0 || terms.empty()) terms.push_back(std::to_string(offset));
    const std::string sum = fmt::format("{}", fmt::join(terms, " + "));
    return last == Op::Add ? sum : fmt::format("({}) {} {}", sum, last == Op::Div ? "floordiv" : "mod", divisor);
}

std::optional<AffineIndex> affine_index(const Expr& index, std::span<const Iterator> iterators) {
    AffineIndex result{std::vector<std::int64_t>(iterators.size())};
    if (index->op != Op::Div && index->op != Op::Mod) {
        return accumulate(index, 1, iterators, result) ? std::optional(result) : std::nullopt;
    }
    result.last = index->op;
    result.divisor = as_integer(index[1]).value_or(0);
    if (result.divisor < 2 || !accumulate(index[0], 1, iterators, result)) return std::nullopt;
    const bool divides_all =
        std::ranges::all_of(result.coefficients, [&](std::int64_t scale) { return scale % result.divisor == 0; });
    return divides_all ? std::nullopt : std::optional(result);
}

bool stays_inside(const AffineIndex& index, std::span<const Iterator> iterators, const Expr& extent,
                  const Program& program) {
    for (std::size_t column = 0; column < program.columns(); ++column) {
        std::int64_t low = index.offset;
        std::int64_t high = index.offset;
        for (const std::size_t position : index.iterators()) {
            const std::int64_t trips = program.extent_in(iterators[position].extent, column);
            if (trips == 0 && !index.plain()) return false;
            const std::int64_t scale = index.coefficients[position];
            (scale < 0 ? low : high) += scale * (trips - 1);
        }
        if (index.last == Op::Div) high = floor_div(high, index.divisor);
        if (index.last == Op::Mod) {
            high = low < 0 ? index.divisor - 1 : std::min(high, index.divisor - 1);
            low = 0;
        }
        if (low < 0 || high >= program.extent_in(extent, column)) return false;
    }
    return true;
}

std::string map_text(std::span<const AffineIndex> results, std::size_t iterators) {
    std::vector<std::string> inputs;
    for (std::size_t position = 0; position < iterators; ++position) inputs.push_back(fmt::format("d{}", position));
    std::vector<std::string> outputs;
    for (const AffineIndex& result : results) outputs.push_back(result.text());
    return fmt::format("affine_map<({}) -> ({})>", fmt::join(inputs, ", "), fmt::join(outputs, ", "));
}

std::vector<Iterator> iterators_of(const Stage& stage) {
    std::vector<Iterator> all = stage.spatial;
    all.insert(all.end(), stage.reduce.begin(), stage.reduce.end());
    return all;
}

std::vector<std::int64_t> column_values(const Expr& extent, const Program& program) {
    // Program::extent_in takes no negative value.
    constexpr std::int64_t shift = std::int64_t{1} << 28;
    const Expr shifted = binary(Op::Add, extent, literal(shift));
    std::vector<std::int64_t> values;
    for (std::size_t column = 0; column < program.columns(); ++column) {
        values.push_back(program.extent_in(shifted, column) - shift);
    }
    return values;
}

bool uses_any_variable(const Expr& expr) {
    bool found = false;
    visit(expr, [&](const Expr& node) { found = found || node->op == Op::Var; });
    return found;
}

}  // namespace loopsmith::mlir_target
