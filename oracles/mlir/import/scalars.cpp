// The scalar ops of a report, as expressions.
#include <algorithm>
#include <cmath>

#include "ir/arithmetic.h"
#include "oracles/mlir/import/source.h"

namespace loopsmith::mlir_target {
namespace {

// A value that is used twice is written twice.
constexpr std::uint32_t largest_expression = 20'000;

const std::map<std::string_view, Op> exact_operators = {
    {"arith.addi", Op::Add},       {"arith.addf", Op::Add},     {"arith.subi", Op::Sub},    {"arith.subf", Op::Sub},
    {"arith.muli", Op::Mul},       {"arith.mulf", Op::Mul},     {"arith.minsi", Op::Min},   {"arith.maxsi", Op::Max},
    {"arith.minimumf", Op::Min},   {"arith.maximumf", Op::Max}, {"arith.minnumf", Op::Min}, {"arith.maxnumf", Op::Max},
    {"arith.floordivsi", Op::Div},
};

// These agree with the case's operator only where the operands are not negative.
const std::map<std::string_view, Op> near_operators = {
    {"arith.divsi", Op::Div}, {"arith.divui", Op::Div}, {"arith.remsi", Op::Mod},
    {"arith.remui", Op::Mod}, {"arith.minui", Op::Min}, {"arith.maxui", Op::Max},
};

}  // namespace

void Source::note(const Node& node, std::string message) {
    const auto repeats = [&](const Change& other) { return other.line == node.line && other.message == message; };
    if (std::ranges::none_of(changes, repeats)) changes.push_back({node.line, std::move(message)});
}

void Source::set_option(const std::string& name, const std::string& value) {
    std::erase_if(subject.options, [&](const Option& option) { return option.name == name; });
    subject.options.push_back({name, value});
}

Expr folded(Op op, const Expr& left, const Expr& right) {
    const auto first = as_integer(left);
    const auto second = as_integer(right);
    if (first && second && fits(Scalar::I32, *first) && fits(Scalar::I32, *second)) {
        switch (op) {
            case Op::Add: return literal(*first + *second);
            case Op::Sub: return literal(*first - *second);
            case Op::Mul: return literal(*first * *second);
            case Op::Min: return literal(std::min(*first, *second));
            case Op::Max: return literal(std::max(*first, *second));
            default:
                if (second > 0) return literal(op == Op::Div ? floor_div(*first, *second) : floor_mod(*first, *second));
        }
    }
    if ((op == Op::Add && first == 0) || (op == Op::Mul && (first == 1 || second == 0))) return right;
    if ((op == Op::Add || op == Op::Sub) && second == 0) return left;
    if ((op == Op::Mul || op == Op::Div) && (second == 1 || first == 0)) return left;
    if (op == Op::Add && second.value_or(0) < 0) return binary(Op::Sub, left, literal(-*second));
    return op == Op::Mod && second == 1 ? literal(0) : binary(op, left, right);
}

Expr index_of(const AffineTerm& term, const std::vector<Expr>& inputs) {
    using enum AffineTerm::Kind;
    if (term.kind == Constant) return literal(term.value);
    if (term.kind == Input) return inputs.at(term.value);
    const Expr left = index_of(term.args[0], inputs);
    const Expr right = index_of(term.args[1], inputs);
    switch (term.kind) {
        case Add: return folded(Op::Add, left, right);
        case Mul: return folded(Op::Mul, left, right);
        case FloorDiv: return folded(Op::Div, left, right);
        case CeilDiv: return folded(Op::Div, folded(Op::Add, left, folded(Op::Sub, right, literal(1))), right);
        default: return folded(Op::Mod, left, right);
    }
}

Scalar Values::element_type(ValueId value, const Node& user) {
    const ValueType& type = source_.tree.type(value);
    if (type.kind == ValueType::Kind::Other || type.kind == ValueType::Kind::Vector) {
        cannot_state(user, "a case has only plain integers and floats, and tensors of them that have a rank");
    }
    if (!type.stood_for.empty()) {
        source_.note(user, fmt::format("f32 stands in for {}", type.stood_for.substr(type.stood_for.find('.') + 1)));
    }
    return type.is_index ? Scalar::I32 : type.element;
}

TensorTerm& Values::tensor(ValueId value, const Node& user) {
    const auto found = tensors.find(value);
    if (found != tensors.end()) return found->second;
    const Node* definition = source_.tree.values[value].definition;
    cannot_state(definition != nullptr ? *definition : user,
                 "a case has no form for a tensor that is made in this way");
}

std::vector<Expr> Values::mixed(const Integers& numbers, std::span<const ValueId> values) {
    std::vector<Expr> found;
    auto next = values.begin();
    for (const std::int64_t number : numbers) found.push_back(number == dynamic ? scalar(*next++) : literal(number));
    return found;
}

Expr Values::scalar(ValueId value) {
    if (const auto found = scalars.find(value); found != scalars.end()) return found->second;
    const Node* node = source_.tree.values[value].definition;
    if (node == nullptr) throw UserError("a case has no form for an argument that is neither a number nor a tensor");
    const Expr expr = read_op(*node, value);
    if (expr->size > largest_expression) cannot_state(*node, "written out, the expression is too large");
    return scalars[value] = expr;
}

Expr Values::read_constant(const Node& node, Scalar type) {
    const Cell cell = node.integer("value");
    if (type == Scalar::Bool) return binary(cell != 0 ? Op::Eq : Op::Ne, literal(0), literal(0));
    if (!is_float(type)) return constant(type, cell);
    const double real = cell_float(cell);
    if (real == std::trunc(real) && std::isfinite(real)) return constant(type, cell);
    const Cell stand_in = std::isinf(real)   ? (real < 0 ? lowest(type) : highest(type))
                          : std::isnan(real) ? float_cell(0)
                                             : float_cell(std::copysign(std::ceil(std::abs(real)), real));
    source_.note(node, fmt::format("{} stands in for {}", cell_text(type, stand_in), real));
    return constant(type, stand_in);
}

Expr Values::read_comparison(const Node& node) {
    using enum Op;
    // By predicate. With no NaN, the ordered and the unordered ones agree.
    constexpr Op integers[] = {Eq, Ne, Lt, Le, Gt, Ge, Lt, Le, Gt, Ge};
    constexpr Op floats[] = {Const, Eq, Gt, Ge, Lt, Le, Ne, Const, Eq, Gt, Ge, Lt, Le, Ne, Const, Const};
    constexpr std::int64_t first_unsigned = 6;
    const std::int64_t predicate = node.integer("predicate");
    const bool on_floats = node.name == "arith.cmpf";
    const Op op = on_floats ? floats[predicate] : integers[predicate];
    const Expr left = scalar(node.operands[0]);
    if (op == Const || left->type == Scalar::Bool) cannot_state(node, "a case has no such comparison");
    if (!on_floats && predicate >= first_unsigned)
        source_.note(node, "a signed comparison stands in for an unsigned one");
    return binary(op, left, scalar(node.operands[1]));
}

Expr Values::read_conversion(const Node& node, Scalar type) {
    const Expr value = scalar(node.operands[0]);
    const bool is_unsigned_op = node.name.ends_with("ui") || node.name == "arith.uitofp";
    if (type == Scalar::Bool) cannot_state(node, "a case has no conversion to i1");
    if (value->type == Scalar::Bool)
        return if_then_else(value, literal(is_unsigned_op ? 1 : -1, type), literal(0, type));
    if (is_unsigned_op) source_.note(node, "a signed conversion stands in for an unsigned one");
    return value->type == type ? value : cast(type, value);
}

Expr Values::read_op(const Node& node, ValueId result) {
    const std::string_view name = node.name;
    const Scalar type = element_type(result, node);
    const auto operand = [&](std::size_t position) { return scalar(node.operands.at(position)); };
    const auto apply = [&](Op op) {
        if (type == Scalar::Bool) cannot_state(node, "a case has no arithmetic on i1");
        const Expr left = operand(0);
        return source_.tree.type(result).is_index ? folded(op, left, operand(1)) : binary(op, left, operand(1));
    };
    if (const auto exact = exact_operators.find(name); exact != exact_operators.end()) return apply(exact->second);
    if (const auto near = near_operators.find(name); near != near_operators.end()) {
        source_.note(node, fmt::format("the signed operator, which rounds down, stands in for {}", name));
        return apply(near->second);
    }
    if (name == "arith.constant") return read_constant(node, type);
    if (name.starts_with("arith.cmp")) return read_comparison(node);
    if (name == "arith.negf") return negate(operand(0));
    if (name.starts_with("math.abs")) return unary(Op::Abs, operand(0));
    if (name == "math.fma") return binary(Op::Add, apply(Op::Mul), operand(2));
    if (name == "arith.select" && type != Scalar::Bool) return if_then_else(operand(0), operand(1), operand(2));
    if (name == "arith.andi" || name == "arith.ori" || name == "arith.xori") {
        const Expr left = operand(0);
        if (type != Scalar::Bool) {
            source_.note(node, fmt::format("max stands in for {}", name));
            return apply(Op::Max);
        }
        if (name != "arith.xori") return binary(name == "arith.andi" ? Op::And : Op::Or, left, operand(1));
        return binary(Op::Or, binary(Op::And, left, unary(Op::Not, operand(1))),
                      binary(Op::And, unary(Op::Not, left), operand(1)));
    }
    for (const char* conversion :
         {"arith.ext", "arith.trunc", "arith.index_cast", "arith.sitofp", "arith.uitofp", "arith.fpto"}) {
        if (name.starts_with(conversion)) return read_conversion(node, type);
    }
    if (name == "scf.if") {
        const auto slot = std::ranges::find(node.results, result) - node.results.begin();
        const auto arm = [&](const Block& block) { return scalar(block.nodes.back().operands[slot]); };
        const Expr first = arm(node.regions[0]);
        if (type != Scalar::Bool) return if_then_else(operand(0), first, arm(node.regions[1]));
        return binary(Op::Or, binary(Op::And, operand(0), first),
                      binary(Op::And, unary(Op::Not, operand(0)), arm(node.regions[1])));
    }
    if (name == "linalg.index") return iterators.at(node.integer("dim"));
    const auto from = [&](std::size_t first) {
        return mixed(Integers(node.operands.size() - first, dynamic), std::span(node.operands).subspan(first));
    };
    if (name == "affine.apply" || name == "affine.min" || name == "affine.max") {
        Expr picked;
        for (const AffineTerm& term : node.find("map")->map) {
            const Expr next = index_of(term, from(0));
            picked = picked ? folded(name == "affine.max" ? Op::Max : Op::Min, picked, next) : next;
        }
        return picked;
    }
    if (name == "tensor.dim" || name == "memref.dim") {
        const std::vector<Expr>& shape = tensor(node.operands[0], node).shape;
        const auto dimension = as_integer(operand(1));
        if (dimension < 0 || dimension >= std::ssize(shape))
            cannot_state(node, "the dimension is no constant in range");
        return shape[*dimension];
    }
    if (name == "tensor.extract" || name == "memref.load") {
        const TensorTerm& term = tensor(node.operands[0], node);
        if (!term.at) cannot_state(node, "it reads a tensor whose contents are undefined");
        source_.set_option("mlir.reads", "extract");
        return term.at(from(1));
    }
    if (is_float(type) && (name.starts_with("math.") || name == "arith.divf" || name == "arith.remf")) {
        const bool is_unary = node.operands.size() == 1;
        source_.note(node,
                     fmt::format("{} stands in for {}, which is inexact", is_unary ? "abs" : "a subtraction", name));
        return is_unary ? unary(Op::Abs, operand(0)) : binary(Op::Sub, operand(0), cast(type, operand(1)));
    }
    cannot_state(node, "a case has no form for this op");
}

}  // namespace loopsmith::mlir_target
