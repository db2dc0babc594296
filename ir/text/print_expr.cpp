#include <algorithm>

#include "ir/print.h"
#include "ir/text/operators.h"

namespace loopsmith {
namespace {

// Whether the text would be literals alone, which take the type of their context.
bool is_untyped(const Expr& expr) {
    if (expr->op == Op::Const) return true;
    if (expr->op == Op::If) return is_untyped(expr[1]) && is_untyped(expr[2]);
    return expr->op >= Op::Neg && expr->op <= Op::Clamp && std::ranges::all_of(expr->args, is_untyped);
}

class ExprPrinter {
public:
    // With `pin`, the context gives no type, so the first literal states it.
    void print(const Expr& expr, Precedence context = Precedence::If, bool pin = false) {
        const auto infix = std::ranges::find(infix_operators, expr->op, &Infix::op);
        const Precedence own = infix != infix_operators.end() ? infix->precedence
                               : expr->op == Op::If           ? Precedence::If
                               : expr->op == Op::Not          ? Precedence::Not
                                                              : Precedence::Unary;
        if (own < context) text += '(';
        if (infix != infix_operators.end()) {
            const bool compares = is_comparison(expr->op);
            print(expr[0], compares ? tighter(own) : own, compares ? needs_pin(expr[0]) && is_untyped(expr[1]) : pin);
            text.append(" ").append(infix->symbol).append(" ");
            print(expr[1], tighter(own));
        } else {
            print_prefix(expr, pin);
        }
        if (own < context) text += ')';
    }

    std::string text;

private:
    static bool needs_pin(const Expr& expr) { return expr->type != Scalar::I32 && is_untyped(expr); }

    void print_prefix(const Expr& expr, bool pin) {
        const Scalar type = expr->type.scalar;
        switch (expr->op) {
            case Op::Const:
                if (type == Scalar::Bool) {
                    text += expr->value != 0 ? "(0 == 0)" : "(0 != 0)";
                } else if (pin) {
                    text.append(to_string(type)).append("(").append(cell_text(type, expr->value)).append(")");
                } else {
                    text += cell_text(type, expr->value);
                }
                return;
            case Op::Var: text += expr->name; return;
            case Op::Read: return print_call(expr->name, '[', expr, ']', false);
            case Op::Cast: return print_call(to_string(type), '(', expr, ')', needs_pin(expr[0]));
            case Op::Neg: text += '-'; return print(expr[0], Precedence::Unary, pin || expr[0]->op == Op::Const);
            case Op::Not: text += "not "; return print(expr[0], Precedence::Not);
            case Op::If:
                text += "if ";
                print(expr[0], Precedence::Or);
                text += " then ";
                print(expr[1], Precedence::Or, pin);
                text += " else ";
                return print(expr[2]);
            default: return print_call(function_name(expr), '(', expr, ')', pin);
        }
    }

    static std::string function_name(const Expr& expr) {
        std::string name(to_string(expr->op));
        if (expr->op == Op::ReduceLanes) name.append("_").append(to_string(static_cast<Op>(expr->value)));
        if (expr->op == Op::Reinterpret) name.append("_").append(to_string(expr->type.scalar));
        if (expr->op >= Op::Ramp) name += "<" + std::to_string(expr->type.lanes) + ">";
        if (!expr->name.empty()) name += " " + expr->name;
        return name;
    }

    void print_call(std::string_view name, char open, const Expr& expr, char close, bool pin) {
        text.append(name).push_back(open);
        for (std::size_t position = 0; position < expr->args.size(); ++position) {
            if (position > 0) text += ", ";
            print(expr[position], Precedence::If, pin && position == 0);
        }
        text += close;
    }
};

}  // namespace

std::string to_string(const Expr& expr) {
    ExprPrinter printer;
    if (expr) printer.print(expr);
    return std::move(printer.text);
}

}  // namespace loopsmith
