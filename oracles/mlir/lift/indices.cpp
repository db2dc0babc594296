#include "ir/arithmetic.h"
#include "oracles/mlir/lift/lifter.h"

namespace loopsmith::mlir_target {
namespace {

// Small enough that folding cannot overflow.
std::optional<std::int64_t> small_constant(const Expr& expr) {
    const auto value = as_integer(expr);
    return value && fits(Scalar::I32, *value) ? value : std::nullopt;
}

}  // namespace

Expr index_literal(std::int64_t value) { return literal(value, Scalar::I64); }

Index index_literals(const Integers& values) {
    Index literals;
    for (const std::int64_t value : values) literals.push_back(index_literal(value));
    return literals;
}

Expr operator+(const Expr& left, const Expr& right) {
    const auto first = small_constant(left);
    const auto second = small_constant(right);
    if (first && second) return index_literal(*first + *second);
    if (first == 0 || second == 0) return first == 0 ? right : left;
    return binary(Op::Add, left, right);
}

Expr operator-(const Expr& left, const Expr& right) {
    const auto second = small_constant(right);
    return second ? left + index_literal(-*second) : binary(Op::Sub, left, right);
}

Expr operator*(const Expr& left, const Expr& right) {
    const auto first = small_constant(left);
    const auto second = small_constant(right);
    if (first && second) return index_literal(*first * *second);
    if (first == 0 || second == 1) return left;
    if (second == 0 || first == 1) return right;
    return binary(Op::Mul, left, right);
}

Expr floor_quotient(const Expr& left, const Expr& right) {
    const auto first = small_constant(left);
    const auto second = small_constant(right);
    if (first && second > 0) return index_literal(floor_div(*first, *second));
    return second == 1 ? left : binary(Op::Div, left, right);
}

Expr ceil_quotient(const Expr& left, const Expr& right) {
    if (small_constant(right) > 0) return floor_quotient(left + (right - index_literal(1)), right);
    return negate(binary(Op::Div, negate(left), right));
}

Expr floor_remainder(const Expr& left, const Expr& right) {
    const auto first = small_constant(left);
    const auto second = small_constant(right);
    if (first && second > 0) return index_literal(floor_mod(*first, *second));
    return second == 1 ? index_literal(0) : binary(Op::Mod, left, right);
}

Expr is_within(const Expr& position, const Expr& size) {
    return both(binary(Op::Ge, position, index_literal(0)), binary(Op::Lt, position, size));
}

Expr evaluate(const AffineTerm& term, const Index& inputs) {
    using enum AffineTerm::Kind;
    if (term.kind == Constant) return index_literal(term.value);
    if (term.kind == Input) return inputs.at(term.value);
    const Expr left = evaluate(term.args[0], inputs);
    const Expr right = evaluate(term.args[1], inputs);
    switch (term.kind) {
        case Add: return left + right;
        case Mul: return left * right;
        case FloorDiv: return floor_quotient(left, right);
        case CeilDiv: return ceil_quotient(left, right);
        default: return floor_remainder(left, right);
    }
}

Index evaluate(const std::vector<AffineTerm>& map, const Index& inputs) {
    Index results;
    for (const AffineTerm& term : map) results.push_back(evaluate(term, inputs));
    return results;
}

Index concatenated(Index first, const Index& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Expr linearize(const Index& position, const Index& sizes) {
    Expr offset = index_literal(0);
    for (std::size_t dimension = 0; dimension < position.size(); ++dimension) {
        offset = offset * sizes[dimension] + position[dimension];
    }
    return offset;
}

Index delinearize(Expr offset, const Index& sizes) {
    Index position(sizes.size());
    for (std::size_t dimension = sizes.size(); dimension-- > 1;) {
        position[dimension] = floor_remainder(offset, sizes[dimension]);
        offset = floor_quotient(offset, sizes[dimension]);
    }
    if (!position.empty()) position.front() = offset;
    return position;
}

}  // namespace loopsmith::mlir_target
