#include "ir/text/parse_expr.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/limits.h"
#include "ir/names.h"
#include "ir/print.h"

namespace loopsmith {
namespace {

// An expression of literals alone is untyped. It is held as i64 or f64 until its context gives it a type.
struct Operand {
    Expr expr;
    bool untyped = false;
};

class ExprParser {
public:
    ExprParser(Tokens& tokens, const Program& program, std::optional<Scalar> accumulator_type)
        : tokens_(tokens), program_(program), accumulator_type_(accumulator_type) {}

    Expr typed(Scalar type, Precedence loosest = Precedence::If) { return with_type(parse(loosest), type); }

    std::vector<Expr> indices() {
        std::vector<Expr> all;
        tokens_.expect("[");
        tokens_.list_until("]", [&] {
            const Operand index = parse(Precedence::If);
            const bool converts = !index.untyped && is_integer(index.expr->type.scalar);
            all.push_back(converts ? cast(Scalar::I32, index.expr) : with_type(index, Scalar::I32));
        });
        return all;
    }

private:
    Operand parse(Precedence loosest) {
        Operand left = prefix();
        while (true) {
            if (left.expr->depth > limits::operators_deep) {
                tokens_.fail(fmt::format("the expression is more than {} operators deep", limits::operators_deep));
            }
            const auto infix = std::ranges::find(infix_operators, tokens_.peek().text, &Infix::symbol);
            if (infix == infix_operators.end() || infix->precedence < loosest) return left;
            tokens_.take();
            if (infix->op == Op::And || infix->op == Op::Or) {
                Expr first = with_type(left, Scalar::Bool);
                left = {binary(infix->op, std::move(first), typed(Scalar::Bool, tighter(infix->precedence)))};
            } else {
                left = combine(infix->op, {std::move(left), parse(tighter(infix->precedence))});
            }
        }
    }

    // Brackets are counted as they are read. This counts what nests without them.
    Operand nested(Precedence loosest) {
        if (++depth_ > limits::nesting) tokens_.fail(fmt::format("nested more than {} deep", limits::nesting));
        Operand inner = parse(loosest);
        --depth_;
        return inner;
    }

    Operand prefix() {
        const TokenKind kind = (tokens_.at("-") ? tokens_.after_next() : tokens_).peek().kind;
        if (kind == TokenKind::Integer || kind == TokenKind::Real) {
            const Number number = tokens_.number();
            const Scalar type = kind == TokenKind::Real ? Scalar::F64 : Scalar::I64;
            return {constant(type, number_as(number, type).value()), true};
        }
        if (tokens_.accept("-")) return combine(Op::Neg, {nested(Precedence::Unary)});
        if (tokens_.accept("not")) return {unary(Op::Not, with_type(nested(Precedence::Not), Scalar::Bool))};
        if (tokens_.accept("if")) return conditional();
        if (tokens_.accept("(")) {
            Operand inner = parse(Precedence::If);
            tokens_.expect(")");
            return inner;
        }
        if (tokens_.at(accumulator)) {
            if (!accumulator_type_) tokens_.fail("only a fold has `acc`");
            return {variable(std::string(tokens_.take().text), *accumulator_type_)};
        }
        std::string name = tokens_.name("a value");
        if (tokens_.accept("(")) return call(name);
        if (!tokens_.at("[")) return {variable(std::move(name))};
        const Tensor* tensor = program_.find_tensor(name);
        if (tensor == nullptr) tokens_.fail(fmt::format("`{}` is not declared as an input, temp or output", name));
        return {read(std::move(name), tensor->type, indices())};
    }

    Operand conditional() {
        Expr condition = with_type(nested(Precedence::If), Scalar::Bool);
        tokens_.expect("then");
        std::vector<Operand> arms{nested(Precedence::If)};
        tokens_.expect("else");
        arms.push_back(nested(Precedence::If));
        const std::vector<Expr> values = with_one_type(arms, false);
        return {if_then_else(std::move(condition), values[0], values[1]), arms[0].untyped && arms[1].untyped};
    }

    Operand call(const std::string& name) {
        const auto type = scalar_named(name);
        const auto op = op_named(name);
        const std::size_t arity = op == Op::Min || op == Op::Max ? 2 : op == Op::Clamp ? 3 : 1;
        if (arity == 1 && op != Op::Abs && !(type && has_item(tensor_types(), *type))) {
            tokens_.fail(fmt::format(
                "`{}` is not min, max, abs, clamp or a type; a reducer must come right after a stage's `=`", name));
        }
        std::vector<Operand> args;
        tokens_.list_until(")", [&] { args.push_back(parse(Precedence::If)); });
        if (args.size() != arity)
            tokens_.fail(fmt::format("`{}` takes {} arguments, not {}", name, arity, args.size()));
        if (op) return combine(*op, args);

        const Expr& value = args[0].expr;
        const bool is_literal = args[0].untyped && value->op == Op::Const &&
                                (is_float(value->type.scalar) ? is_float(*type) : fits(*type, value->value));
        return {is_literal ? with_type(args[0], *type) : cast(*type, numbers(args, true)[0])};
    }

    Operand combine(Op op, const std::vector<Operand>& operands) {
        const std::vector<Expr> args = numbers(operands, is_comparison(op));
        const bool untyped = !is_comparison(op) && std::ranges::all_of(operands, &Operand::untyped);
        if (args.size() == 1) return {unary(op, args[0]), untyped};
        return {args.size() == 2 ? binary(op, args[0], args[1]) : clamp(args[0], args[1], args[2]), untyped};
    }

    std::vector<Expr> numbers(const std::vector<Operand>& operands, bool settle) {
        for (const Operand& operand : operands) {
            if (operand.expr->type != Scalar::Bool) continue;
            tokens_.fail(fmt::format("`{:.80}` is a condition, but a number is due; use `and` or `if`",
                                     to_string(operand.expr)));
        }
        return with_one_type(operands, settle);
    }

    // With `settle`, no later context can type these literals, so they get i32 or f32.
    std::vector<Expr> with_one_type(const std::vector<Operand>& operands, bool settle) {
        Scalar type = settle ? Scalar::I32 : Scalar::I64;
        for (const Operand& operand : operands) {
            if (!operand.untyped) {
                type = operand.expr->type.scalar;
                break;
            }
            if (is_float(operand.expr->type.scalar)) type = settle ? Scalar::F32 : Scalar::F64;
        }
        std::vector<Expr> typed;
        for (const Operand& operand : operands) typed.push_back(with_type(operand, type));
        return typed;
    }

    Expr with_type(const Operand& operand, Scalar type) {
        const Scalar found = operand.expr->type.scalar;
        if (found == type) return operand.expr;
        const std::string text = fmt::format("{:.80}", to_string(operand.expr));
        if (type == Scalar::Bool) tokens_.fail(fmt::format("expected a condition, but `{}` is a number", text));
        if (operand.untyped) return retyped(operand.expr, type);
        if (found == Scalar::Bool)
            tokens_.fail(fmt::format("`{}` is a condition, but a number is due; use `if`", text));
        tokens_.fail(fmt::format("`{}` is {}, but {} is due; write {}(...) to convert it", text, to_string(found),
                                 to_string(type), to_string(type)));
    }

    Expr retyped(const Expr& untyped, Scalar type) {
        if (untyped->op == Op::Const) {
            Number number = untyped->value;
            if (is_float(untyped->type.scalar)) {
                number = cell_float(untyped->value);
            } else if (is_float(type)) {
                number = static_cast<double>(untyped->value);
            }
            if (const auto cell = number_as(number, type)) return constant(type, *cell);
            tokens_.fail(fmt::format("{} does not fit {}", to_string(untyped), to_string(type)));
        }
        std::vector<Expr> args;
        for (const Expr& arg : untyped->args) args.push_back(arg->type == Scalar::Bool ? arg : retyped(arg, type));
        return make_expr(untyped->op, type, std::move(args));
    }

    Tokens& tokens_;
    const Program& program_;
    std::optional<Scalar> accumulator_type_;
    int depth_ = 0;
};

}  // namespace

Expr parse_expr(Tokens& tokens, const Program& program, Scalar type, Precedence loosest,
                std::optional<Scalar> accumulator_type) {
    return ExprParser(tokens, program, accumulator_type).typed(type, loosest);
}

std::vector<Expr> parse_indices(Tokens& tokens, const Program& program) {
    return ExprParser(tokens, program, std::nullopt).indices();
}

}  // namespace loopsmith
