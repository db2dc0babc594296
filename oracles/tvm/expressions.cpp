#include "oracles/tvm/expressions.h"

#include <fmt/format.h>

#include "oracles/tvm/nodes.h"

namespace loopsmith::tvm {
namespace {

Value converted(const Value& expr, Scalar type) {
    return type_of(expr) == Type(type) ? expr : make("_cast", {dtype_name(type), expr});
}

std::string_view operator_for(const Expr& expr) {
    const bool on_floats = is_float(expr->type.scalar);
    switch (expr->op) {
        case Op::Add: return "_OpAdd";
        case Op::Sub: return "_OpSub";
        case Op::Mul: return "_OpMul";
        case Op::Div: return on_floats ? "_OpDiv" : "_OpFloorDiv";
        case Op::Mod:
            if (on_floats) break;
            return "_OpFloorMod";
        case Op::Min: return "_OpMin";
        case Op::Max: return "_OpMax";
        case Op::Eq: return "_OpEQ";
        case Op::Ne: return "_OpNE";
        case Op::Lt: return "_OpLT";
        case Op::Le: return "_OpLE";
        case Op::Gt: return "_OpGT";
        case Op::Ge: return "_OpGE";
        default: break;
    }
    throw Unstatable(
        fmt::format("TensorIR has no exact `{}` on {}", to_string(expr->op), to_string(expr->type.scalar)));
}

// Whether it is safe to evaluate even where the program does not.
bool is_total(const Expr& expr, const std::function<bool(const Expr&)>& is_safe_read = nullptr) {
    bool total = true;
    visit(expr, [&](const Expr& node) {
        const bool divides = node->op == Op::Div || node->op == Op::Mod;
        if (divides && (node[1]->op != Op::Const || node[1]->value == 0 || node[1]->value == -1)) total = false;
        if (node->op == Op::Read && !(is_safe_read && is_safe_read(node))) total = false;
    });
    return total;
}

}  // namespace

std::vector<Value> ExpressionBuilder::indices(const std::vector<Expr>& exprs) const {
    std::vector<Value> built;
    for (const Expr& expr : exprs) built.push_back(index(expr));
    return built;
}

// TVM's `and` and `or` evaluate both sides.
Value ExpressionBuilder::logical(const Expr& expr) const {
    const bool is_and = expr->op == Op::And;
    const Value left = value(expr[0]);
    const Value right = value(expr[1]);
    if (is_total(expr[1])) return make(is_and ? "_OpAnd" : "_OpOr", {left, right});
    const Value decided = make_constant(Scalar::Bool, is_and ? 0 : 1);
    return make("_OpIfThenElse", {left, is_and ? right : decided, is_and ? decided : right});
}

Value ExpressionBuilder::choice(const Expr& expr, Scalar type) const {
    const bool selects =
        is_always_in_bounds && is_total(expr[1], is_always_in_bounds) && is_total(expr[2], is_always_in_bounds);
    return make(selects ? "Select" : "_OpIfThenElse", {value(expr[0]), build(expr[1], type), build(expr[2], type)});
}

Value ExpressionBuilder::build(const Expr& expr, Scalar type) const {
    const Scalar own = expr->type.scalar;
    if (type != own && own != Scalar::I32) return converted(value(expr), type);
    const auto operand = [&](std::size_t position) { return build(expr[position], type); };
    switch (expr->op) {
        case Op::Const: return make_constant(type, expr->value);
        case Op::Var: return converted(variables.at(expr->name), type);
        case Op::Read: return converted(make_load(buffers.at(expr->name), indices(expr->args)), type);
        case Op::Cast: return converted(converted(value(expr[0]), own), type);
        case Op::Neg:
            return is_unsigned(type) ? make("_OpSub", {make_constant(type, 0), operand(0)})
                                     : make("_OpMul", {operand(0), make_constant(type, cell_of(type, -1))});
        case Op::Abs: return make("abs", {operand(0)});
        case Op::Clamp: return make("_OpMax", {make("_OpMin", {operand(0), operand(2)}), operand(1)});
        case Op::And:
        case Op::Or: return logical(expr);
        case Op::Not: return make("Not", {value(expr[0])});
        case Op::If: return choice(expr, type);
        default: break;
    }
    if (is_comparison(expr->op)) {
        // TVM's analyses see through a condition on iterators only if it has no casts.
        const bool on_indices = expr[0]->type.scalar == Scalar::I32 && !reads_any_tensor(expr);
        type = on_indices ? index_type : expr[0]->type.scalar;
    }
    return make(operator_for(expr), {operand(0), operand(1)});
}

}  // namespace loopsmith::tvm
