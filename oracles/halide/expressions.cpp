#include "oracles/halide/expressions.h"

#include <algorithm>
#include <optional>

#include "ir/arithmetic.h"
#include "ir/error.h"
#include "ir/names.h"

namespace loopsmith::halide {
namespace {

// The values of an index, in one column of sizes.
class IndexRange {
public:
    IndexRange(const Program& program, const Stage& stage, std::size_t column)
        : program_(program), stage_(stage), column_(column) {}

    [[nodiscard]] std::optional<ValueRange> of(const Expr& index) const {
        if (index->type.scalar != Scalar::I32) return std::nullopt;
        if (index->op == Op::Const) return ValueRange{index->value, index->value};
        if (index->op == Op::Var) return of_variable(index->name);
        if (index->op == Op::Clamp) return of_clamp(index);
        if (index->args.size() != 2 || index->op == Op::Read) return std::nullopt;
        const auto left = of(index[0]);
        const auto right = of(index[1]);
        if (index->op == Op::Mod && right && right->low > 0) return ValueRange{0, right->high - 1};
        if (!left || !right) return std::nullopt;
        std::vector<std::int64_t> corners;
        for (const std::int64_t a : {left->low, left->high}) {
            for (const std::int64_t b : {right->low, right->high}) {
                const auto corner = monotonic(index->op, a, b);
                if (!corner || !fits(Scalar::I32, *corner)) return std::nullopt;
                corners.push_back(*corner);
            }
        }
        return ValueRange{std::ranges::min(corners), std::ranges::max(corners)};
    }

private:
    static std::optional<std::int64_t> monotonic(Op op, std::int64_t a, std::int64_t b) {
        switch (op) {
            case Op::Add: return a + b;
            case Op::Sub: return a - b;
            case Op::Mul: return a * b;
            case Op::Min: return std::min(a, b);
            case Op::Max: return std::max(a, b);
            case Op::Div: return b > 0 ? std::optional(floor_div(a, b)) : std::nullopt;
            default: return std::nullopt;
        }
    }

    [[nodiscard]] std::optional<ValueRange> of_variable(const std::string& name) const {
        for (const auto* iterators : {&stage_.spatial, &stage_.reduce}) {
            if (const Iterator* iterator = find_named(*iterators, name)) {
                return ValueRange{0, program_.extent_in(iterator->extent, column_) - 1};
            }
        }
        const Size* size = program_.find_size(name);
        return size ? std::optional(ValueRange{size->values[column_], size->values[column_]}) : std::nullopt;
    }

    [[nodiscard]] std::optional<ValueRange> of_clamp(const Expr& index) const {
        const auto low = of(index[1]);
        const auto high = of(index[2]);
        if (!low || !high) return std::nullopt;
        return ValueRange{std::min(low->low, high->low), std::max(low->high, high->high)};
    }

    const Program& program_;
    const Stage& stage_;
    std::size_t column_;
};

const char* infix_symbol(Op op) {
    switch (op) {
        case Op::Add: return "+";
        case Op::Sub: return "-";
        case Op::Mul: return "*";
        case Op::Eq: return "==";
        case Op::Ne: return "!=";
        case Op::Lt: return "<";
        case Op::Le: return "<=";
        case Op::Gt: return ">";
        case Op::Ge: return ">=";
        case Op::And: return "&&";
        case Op::Or: return "||";
        default: throw InternalError("a program holds an operation that only statements have");
    }
}

Term constant_term(Scalar type, Cell value) {
    if (type == Scalar::I32) return integer(value);
    if (type == Scalar::Bool) return infix(integer(value), "!=", integer(0));
    return {.kind = Term::Kind::Literal, .type = type, .value = value};
}

// It cancels an opposite offset, because Halide wants an update's pure Vars to stand alone.
Term plus(Term term, int offset) {
    if (offset == 0) return term;
    const bool cancels = term.kind == Term::Kind::Operator && term.name == "+" && term.args[1] == integer(-offset);
    if (cancels) return term.args[0];
    return infix(std::move(term), "+", integer(offset));
}

}  // namespace

Term type_term(Scalar type) {
    return call(is_float(type) ? "Float" : is_signed(type) ? "Int" : "UInt", {integer(bits(type))});
}

Term Translator::operator()(const Expr& expr) const {
    const Scalar type = expr->type.scalar;
    const auto arg = [&](std::size_t position) { return (*this)(expr[position]); };
    const auto extreme = [](const char* name, Term left, Term right) {
        return call(name, {as_expr(std::move(left)), std::move(right)});
    };
    switch (expr->op) {
        case Op::Const: return constant_term(type, expr->value);
        case Op::Var: return value_of(expr->name);
        case Op::Read: return read(expr);
        case Op::Cast: return call("cast", {type_term(type), arg(0)});
        case Op::Neg: return prefix("-", arg(0));
        case Op::Not: return prefix("!", arg(0));
        case Op::Abs:
            // Halide's is unsigned.
            return is_unsigned(type) ? arg(0) : call("cast", {type_term(type), call("abs", {as_expr(arg(0))})});
        case Op::Div:
        case Op::Mod: return divide(expr);
        case Op::Min: return extreme("min", arg(0), arg(1));
        case Op::Max: return extreme("max", arg(0), arg(1));
        case Op::Clamp: return extreme("min", extreme("max", hinted(arg(0)), arg(1)), arg(2));
        case Op::If: return call("select", {arg(0), hinted(arg(1)), arg(2)});
        default: return infix(arg(0), infix_symbol(expr->op), arg(1));
    }
}

Term Translator::value_of(const std::string& name) const {
    const auto iterator = iterators_.find(name);
    if (iterator == iterators_.end()) return size_variable(name);
    return name == accumulator ? iterator->second : plus(iterator->second, -style_.origin);
}

std::vector<Term> Translator::indices(const Tensor& tensor, const std::vector<Expr>& index) const {
    std::vector<Term> terms;
    for (std::size_t dimension = index.size(); dimension-- > 0;) {
        Term term = (*this)(index[dimension]);
        const Expr& extent = tensor.shape[dimension];
        if (has_repeated_edge(tensor, extent) || !stays_inside(index[dimension], extent)) {
            const auto known = as_integer(extent);
            const Term last = known ? integer(*known - 1) : infix((*this)(extent), "-", integer(1));
            term = call("clamp", {hinted(as_expr(std::move(term))), integer(0), last});
        }
        terms.push_back(plus(std::move(term), style_.origin));
    }
    return terms;
}

Term Translator::read(const Expr& expr) const {
    const Tensor& tensor = *program_.find_tensor(expr->name);
    std::vector<Term> index = indices(tensor, expr->args);
    if (tensor.role == Role::Input) return input_variable(tensor.name).element(std::move(index));
    const Stage& writer =
        *std::ranges::find_if(program_.stages, [&](auto& each) { return has_item(each.tensors, tensor.name); });
    const Term element = func_variable(writer.tensor()).element(std::move(index));
    if (writer.tensors.size() == 1) return element;
    return element.subscript(std::ranges::find(writer.tensors, tensor.name) - writer.tensors.begin());
}

// Halide's division is Euclidean, which rounds up when the divisor is negative.
Term Translator::divide(const Expr& expr) const {
    const Scalar type = expr->type.scalar;
    const Term dividend = (*this)(expr[0]);
    const Term divisor = (*this)(expr[1]);
    const Term euclidean = infix(dividend, expr->op == Op::Div ? "/" : "%", divisor);
    if (!is_signed(type) || as_integer(expr[1]) > 0) return euclidean;
    const Term zero = constant_term(type, 0);
    const Term rounded_up = infix(infix(divisor, "<", zero), "&&", infix(infix(dividend, "%", divisor), "!=", zero));
    const Term correction = expr->op == Op::Div ? constant_term(type, -1) : divisor;
    return infix(euclidean, "+", call("select", {rounded_up, correction, zero}));
}

// An empty input has no edge to repeat.
bool Translator::has_repeated_edge(const Tensor& tensor, const Expr& extent) const {
    for (std::size_t column = 0; column < program_.columns(); ++column) {
        if (program_.extent_in(extent, column) == 0) return false;
    }
    return style_.repeat_edge && tensor.role == Role::Input;
}

Term Translator::hinted(Term value) const {
    return style_.likely ? call("likely", {as_expr(std::move(value))}) : value;
}

bool Translator::stays_inside(const Expr& index, const Expr& extent) const {
    for (std::size_t column = 0; column < program_.columns(); ++column) {
        const auto is_empty = [&](const Iterator& iterator) {
            return uses_variable(index, iterator.name) && program_.extent_in(iterator.extent, column) == 0;
        };
        if (std::ranges::any_of(stage_->spatial, is_empty) || std::ranges::any_of(stage_->reduce, is_empty)) continue;
        const auto range = IndexRange(program_, *stage_, column).of(index);
        if (!range || range->low < 0 || range->high >= program_.extent_in(extent, column)) return false;
    }
    return true;
}

}  // namespace loopsmith::halide
