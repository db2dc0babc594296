// The `arith`, `math` and `affine` ops.
#include <algorithm>

#include "oracles/mlir/lift/lifter.h"

namespace loopsmith::mlir_target {
namespace {

using Operands = std::vector<Expr>;
// One lane of a result of this type, from that lane of the operands.
using Formula = Expr (*)(const Operands&, Scalar type, std::int64_t predicate);

Scalar unsigned_type(Scalar type) {
    switch (type) {
        case Scalar::I8: return Scalar::U8;
        case Scalar::I16: return Scalar::U16;
        case Scalar::I32: return Scalar::U32;
        case Scalar::I64: return Scalar::U64;
        default: return type;
    }
}

Expr without_sign(const Expr& value) { return reinterpret(unsigned_type(value->type.scalar), value); }

Expr select(const Expr& condition, const Expr& first, const Expr& second) {
    return make_expr(Op::Select, first->type, {condition, first, second});
}

Expr arithmetic(Op op, const Expr& left, const Expr& right) {
    const bool is_logical = op == Op::BitAnd || op == Op::BitOr || op == Op::BitXor;
    if (left->type == Scalar::Bool && !is_logical) throw NotLifted("arithmetic on i1");
    return binary(op, left, right);
}

Expr unsigned_arithmetic(Op op, const Expr& left, const Expr& right) {
    return reinterpret(left->type.scalar, arithmetic(op, without_sign(left), without_sign(right)));
}

template <Op Operator>
Expr plain(const Operands& operands, Scalar /*type*/, std::int64_t /*predicate*/) {
    return operands.size() == 1 ? unary(Operator, operands[0]) : arithmetic(Operator, operands[0], operands[1]);
}

template <Op Operator>
Expr as_unsigned(const Operands& operands, Scalar /*type*/, std::int64_t /*predicate*/) {
    return unsigned_arithmetic(Operator, operands[0], operands[1]);
}

Expr from_signed(const Operands& operands, Scalar type, std::int64_t /*predicate*/) {
    return convert(type, operands[0]);
}

Expr from_unsigned(const Operands& operands, Scalar type, std::int64_t /*predicate*/) {
    return cast(type, without_sign(operands[0]));
}

Expr to_unsigned(const Operands& operands, Scalar type, std::int64_t /*predicate*/) {
    return reinterpret(type, cast(unsigned_type(type), operands[0]));
}

Expr compare_integers(const Operands& operands, Scalar /*type*/, std::int64_t predicate) {
    using enum Op;
    constexpr Op by_predicate[] = {Eq, Ne, Lt, Le, Gt, Ge, Lt, Le, Gt, Ge};
    constexpr std::int64_t first_unsigned = 6;
    const auto number = [&](const Expr& value) {
        const Expr wide = value->type == Scalar::Bool ? convert(Scalar::I8, value) : value;
        return predicate < first_unsigned ? wide : without_sign(wide);
    };
    return binary(by_predicate[predicate], number(operands[0]), number(operands[1]));
}

Expr compare_floats(const Operands& operands, Scalar /*type*/, std::int64_t predicate) {
    const auto holds = [&](Op op) { return binary(op, operands[0], operands[1]); };
    const auto is_number = [](const Expr& value) { return binary(Op::Eq, value, value); };
    // Predicates 8 to 14 also hold for a NaN. Each is the negation of one of those from 1 to 7.
    constexpr std::int64_t negations[] = {6, 5, 4, 3, 2, 1, 7, 0};
    if (predicate >= 8) return unary(Op::Not, compare_floats(operands, Scalar::Bool, negations[predicate - 8]));
    constexpr Op by_predicate[] = {Op::Eq, Op::Gt, Op::Ge, Op::Lt, Op::Le};
    switch (predicate) {
        case 0: return boolean(false);
        case 6: return binary(Op::BitOr, holds(Op::Lt), holds(Op::Gt));
        case 7: return binary(Op::BitAnd, is_number(operands[0]), is_number(operands[1]));
        default: return holds(by_predicate[predicate - 1]);
    }
}

Expr round_up(const Operands& operands, Scalar /*type*/, std::int64_t /*predicate*/) {
    return negate(arithmetic(Op::Div, negate(operands[0]), operands[1]));
}

Expr choose(const Operands& operands, Scalar /*type*/, std::int64_t /*predicate*/) {
    return select(operands[0], operands[1], operands[2]);
}

Expr multiply_add(const Operands& operands, Scalar /*type*/, std::int64_t /*predicate*/) {
    return binary(Op::Add, binary(Op::Mul, operands[0], operands[1]), operands[2]);
}

Expr same_bits(const Operands& operands, Scalar type, std::int64_t /*predicate*/) {
    return reinterpret(type, operands[0]);
}

// An op that may trap is computed where it stands, in every lane, whether or not the lane is used.
template <Formula Compute, bool MayTrap = false>
void elementwise(Lifter& lifter, const Node& node) {
    const ValueId result = node.results[0];
    if (lifter.is_view(result)) throw NotLifted(std::string(node.name) + " on tensors or memrefs");
    std::vector<Lanes> sources;
    int weight = 1;
    for (const ValueId operand : node.operands) weight += sources.emplace_back(lifter.lanes(operand)).weight;
    auto at = [sources = std::move(sources), type = lifter.type(result).element,
               predicate = node.integer("predicate")](const Index& lane) {
        Operands operands;
        for (const Lanes& source : sources) operands.push_back(source.shape.empty() ? source.at({}) : source.at(lane));
        return Compute(operands, type, predicate);
    };
    if (MayTrap) {
        lifter.define_now(result, at);
    } else {
        lifter.define(result, std::move(at), weight);
    }
}

void lift_constant(Lifter& lifter, const Node& node) { define_constant(lifter, node.results[0], *node.find("value")); }

void lift_poison(Lifter& lifter, const Node& node) {
    const Expr garbage = make_expr(Op::Garbage, lifter.type(node.results[0]).element, {});
    lifter.define(node.results[0], [garbage](const Index& /*lane*/) { return garbage; }, 0);
}

template <Op Pick>
void lift_affine(Lifter& lifter, const Node& node) {
    const Index results = evaluate(node.find("map")->map, lifter.scalars(node.operands));
    Expr picked = results.at(0);
    for (const Expr& other : std::span(results).subspan(1)) picked = binary(Pick, picked, other);
    lifter.define(node.results[0], picked);
}

// The basis may lack its outermost size, which neither op needs.
Index full_basis(Index basis, std::size_t rank) {
    if (basis.size() < rank) basis.insert(basis.begin(), index_literal(1));
    return basis;
}

void lift_delinearize(Lifter& lifter, const Node& node) {
    const Index basis = lifter.mixed(node.integers("static_basis"), std::span(node.operands).subspan(1));
    const Index position =
        delinearize(lifter.bind(lifter.scalar(node.operands[0])), full_basis(basis, node.results.size()));
    for (std::size_t result = 0; result < position.size(); ++result)
        lifter.define(node.results[result], position[result]);
}

void lift_linearize(Lifter& lifter, const Node& node) {
    const Index position = lifter.scalars(node.segment(0));
    const Index basis = lifter.mixed(node.integers("static_basis"), node.segment(1));
    lifter.define(node.results[0], linearize(position, full_basis(basis, position.size())));
}

}  // namespace

Expr reinterpret(Scalar type, const Expr& value) {
    return value->type == type ? value : make_expr(Op::Reinterpret, type, {value});
}

Expr convert(Scalar to, const Expr& value) {
    const Scalar from = value->type.scalar;
    if (from == to) return value;
    if (from == Scalar::Bool) return negate(cast(to, value));
    if (to != Scalar::Bool) return cast(to, value);
    if (is_float(from)) throw NotLifted("a float converted to i1");
    return binary(Op::Ne, binary(Op::BitAnd, value, literal(1, from)), literal(0, from));
}

Expr combine(std::string_view kind, const Expr& left, const Expr& right) {
    static const std::map<std::string_view, Op> operators = {
        {"add", Op::Add},      {"mul", Op::Mul},      {"minsi", Op::Min},  {"maxsi", Op::Max},
        {"minui", Op::Min},    {"maxui", Op::Max},    {"and", Op::BitAnd}, {"or", Op::BitOr},
        {"minimumf", Op::Min}, {"maximumf", Op::Max}, {"xor", Op::BitXor},
    };
    kind.remove_prefix(kind.find('<') + 1);
    const auto found = operators.find(kind.substr(0, kind.find('>')));
    if (found == operators.end()) throw NotLifted("a reduction of the kind " + std::string(kind));
    return found->first.ends_with("ui") ? unsigned_arithmetic(found->second, left, right)
                                        : arithmetic(found->second, left, right);
}

void define_constant(Lifter& lifter, ValueId value, const Attribute& dense) {
    const ValueType& type = lifter.type(value);
    const Index sizes = index_literals(type.shape);
    const auto cell = [&](std::size_t position) { return constant(type.element, dense.cells.at(position)); };
    if (!lifter.is_view(value) && dense.cells.size() == 1) {
        lifter.define(value, Lanes{type.shape, [splat = cell(0)](const Index& /*lane*/) { return splat; }});
        return;
    }
    const View view = lifter.allocate(type.element, sizes);
    if (dense.cells.size() == 1) lifter.for_each(sizes, [&](const Index& each) { lifter.store(view, each, cell(0)); });
    for (std::size_t position = 0; dense.cells.size() > 1 && position < dense.cells.size(); ++position) {
        lifter.emit(Store{view.buffer, {index_literal(static_cast<std::int64_t>(position))}, cell(position)});
    }
    if (lifter.is_view(value)) {
        lifter.define(value, view);
    } else {
        lifter.define(value, Lanes{type.shape, [&lifter, view](const Index& lane) { return lifter.load(view, lane); }});
    }
}

Handlers arithmetic_handlers() {
    using enum Op;
    constexpr bool may_trap = true;
    return {
        {"arith.constant", lift_constant},
        {"ub.poison", lift_poison},
        {"arith.addi", elementwise<plain<Add>>},
        {"arith.addf", elementwise<plain<Add>>},
        {"arith.subi", elementwise<plain<Sub>>},
        {"arith.subf", elementwise<plain<Sub>>},
        {"arith.muli", elementwise<plain<Mul>>},
        {"arith.mulf", elementwise<plain<Mul>>},
        {"arith.divf", elementwise<plain<Div>>},
        {"arith.negf", elementwise<plain<Neg>>},
        {"arith.floordivsi", elementwise<plain<Div>, may_trap>},
        {"arith.ceildivsi", elementwise<round_up, may_trap>},
        {"arith.divsi", elementwise<plain<DivTrunc>, may_trap>},
        {"arith.remsi", elementwise<plain<ModTrunc>, may_trap>},
        {"arith.divui", elementwise<as_unsigned<Div>, may_trap>},
        {"arith.remui", elementwise<as_unsigned<Mod>, may_trap>},
        {"arith.minsi", elementwise<plain<Min>>},
        {"arith.maxsi", elementwise<plain<Max>>},
        {"arith.minui", elementwise<as_unsigned<Min>>},
        {"arith.maxui", elementwise<as_unsigned<Max>>},
        {"arith.minimumf", elementwise<plain<Min>>},
        {"arith.maximumf", elementwise<plain<Max>>},
        {"arith.andi", elementwise<plain<BitAnd>>},
        {"arith.ori", elementwise<plain<BitOr>>},
        {"arith.xori", elementwise<plain<BitXor>>},
        {"arith.shli", elementwise<plain<ShiftLeft>>},
        {"arith.shrsi", elementwise<plain<ShiftRight>>},
        {"arith.shrui", elementwise<as_unsigned<ShiftRight>>},
        {"arith.cmpi", elementwise<compare_integers>},
        {"arith.cmpf", elementwise<compare_floats>},
        {"arith.select", elementwise<choose>},
        {"arith.index_cast", elementwise<from_signed>},
        {"arith.extsi", elementwise<from_signed>},
        {"arith.trunci", elementwise<from_signed>},
        {"arith.extf", elementwise<from_signed>},
        {"arith.truncf", elementwise<from_signed>},
        {"arith.sitofp", elementwise<from_signed>},
        {"arith.fptosi", elementwise<from_signed>},
        {"arith.index_castui", elementwise<from_unsigned>},
        {"arith.extui", elementwise<from_unsigned>},
        {"arith.uitofp", elementwise<from_unsigned>},
        {"arith.fptoui", elementwise<to_unsigned>},
        {"arith.bitcast", elementwise<same_bits>},
        {"math.absi", elementwise<plain<Abs>>},
        {"math.absf", elementwise<plain<Abs>>},
        {"math.floor", elementwise<plain<Floor>>},
        {"vector.fma", elementwise<multiply_add>},
        {"affine.apply", lift_affine<Min>},
        {"affine.min", lift_affine<Min>},
        {"affine.max", lift_affine<Max>},
        {"affine.delinearize_index", lift_delinearize},
        {"affine.linearize_index", lift_linearize},
    };
}

}  // namespace loopsmith::mlir_target
