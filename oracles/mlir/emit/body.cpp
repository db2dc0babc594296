// The scalar ops in the body of a structured op.
#include <algorithm>

#include "ir/error.h"
#include "ir/names.h"
#include "oracles/mlir/emit/structured.h"

namespace loopsmith::mlir_target {
namespace {

// MLIR's name for an operator on signed integers, unsigned ones and floats.
struct Spelling {
    Op op;
    std::string_view with_sign;
    std::string_view without_sign;
    std::string_view real;
};

constexpr Spelling spellings[] = {
    {Op::Add, "addi", "addi", "addf"},
    {Op::Sub, "subi", "subi", "subf"},
    {Op::Mul, "muli", "muli", "mulf"},
    {Op::Div, "floordivsi", "divui", "divf"},
    {Op::Min, "minsi", "minui", "minimumf"},
    {Op::Max, "maxsi", "maxui", "maximumf"},
    {Op::And, "andi", "andi", ""},
    {Op::Or, "ori", "ori", ""},
    {Op::Eq, "cmpi eq,", "cmpi eq,", "cmpf oeq,"},
    {Op::Ne, "cmpi ne,", "cmpi ne,", "cmpf une,"},
    {Op::Lt, "cmpi slt,", "cmpi ult,", "cmpf olt,"},
    {Op::Le, "cmpi sle,", "cmpi ule,", "cmpf ole,"},
    {Op::Gt, "cmpi sgt,", "cmpi ugt,", "cmpf ogt,"},
    {Op::Ge, "cmpi sge,", "cmpi uge,", "cmpf oge,"},
};

std::string_view spelled(Op op, Scalar type) {
    const Spelling* found = std::ranges::find(spellings, op, &Spelling::op);
    if (found == std::end(spellings)) throw InternalError("MLIR has no form for " + std::string(to_string(op)));
    if (is_float(type)) return found->real;
    return is_unsigned(type) ? found->without_sign : found->with_sign;
}

// Empty if the two types are the same in MLIR.
std::string_view conversion(Scalar from, Scalar to) {
    if (type_name(from) == type_name(to)) return "";
    if (is_float(from) && is_float(to)) return to == Scalar::F64 ? "extf" : "truncf";
    if (is_float(from)) return is_signed(to) ? "fptosi" : "fptoui";
    if (is_float(to)) return is_signed(from) ? "sitofp" : "uitofp";
    if (from != Scalar::Bool && bits(to) < bits(from)) return "trunci";
    return is_signed(from) ? "extsi" : "extui";
}

class BodyWriter {
public:
    BodyWriter(Function& function, const Structured& op, const std::vector<std::string>& arguments)
        : function_(function), out_(function.out()), op_(op), arguments_(arguments) {
        for (const Dimension& dimension : op.dimensions) {
            if (uses_iterator(op, dimension)) write_iterator(dimension);
        }
    }

    std::string value(const Expr& expr) {
        const Scalar type = expr->type.scalar;
        switch (expr->op) {
            case Op::Const: return out_.constant(type, expr->value);
            case Op::Var:
                if (expr->name == accumulator) return arguments_.back();
                return out_.value("arith.index_cast {} : index to i32", index(expr));
            case Op::Read: return element(expr);
            case Op::Cast: return convert(expr[0], type);
            case Op::Neg:
                if (is_float(type)) return out_.value("arith.negf {} : {}", value(expr[0]), type_name(type));
                return value(binary(Op::Sub, literal(0, type), expr[0]));
            case Op::Abs:
                if (is_unsigned(type)) return value(expr[0]);
                return out_.value("math.abs{} {} : {}", is_float(type) ? 'f' : 'i', value(expr[0]), type_name(type));
            case Op::Clamp: return value(clamp_as_extremes(expr));
            case Op::Not: return out_.value("arith.xori {}, {} : i1", value(expr[0]), out_.constant(type, 1));
            case Op::If: return choose(expr[0], expr[1], expr[2]);
            case Op::And:
                if (may_trap(expr[1])) return choose(expr[0], expr[1], boolean(false));
                break;
            case Op::Or:
                if (may_trap(expr[1])) return choose(expr[0], boolean(true), expr[1]);
                break;
            default: break;
        }
        const std::string left = value(expr[0]);
        return apply(expr->op, expr[0]->type.scalar, type_name(expr[0]->type.scalar), left, value(expr[1]));
    }

private:
    static Expr clamp_as_extremes(const Expr& expr) {
        return binary(Op::Max, binary(Op::Min, expr[0], expr[2]), expr[1]);
    }

    std::string apply(Op op, Scalar type, std::string_view name, const std::string& left, const std::string& right) {
        if (op != Op::Mod) return out_.value("arith.{} {}, {} : {}", spelled(op, type), left, right, name);
        std::string quotient = apply(Op::Div, type, name, left, right);
        if (is_float(type)) quotient = out_.value("math.floor {} : {}", quotient, name);
        return apply(Op::Sub, type, name, left, apply(Op::Mul, type, name, quotient, right));
    }

    // The value as an `index`. Arithmetic on iterators stays in that type, where the vectorizer analyses it.
    std::string index(const Expr& expr) {
        const Scalar type = expr->type.scalar;
        if (type == Scalar::I32) {
            if (expr->op == Op::Const) return out_.index(expr->value);
            if (expr->op == Op::Var && expr->name != accumulator) return iterator_or_size(expr);
            if (expr->op == Op::Clamp) return index(clamp_as_extremes(expr));
            if (expr->op >= Op::Add && expr->op <= Op::Max) {
                const std::string left = index(expr[0]);
                return apply(expr->op, type, "index", left, index(expr[1]));
            }
        }
        return out_.value("arith.index_cast{} {} : {} to index", is_unsigned(type) ? "ui" : "", value(expr),
                          type_name(type));
    }

    std::string iterator_or_size(const Expr& expr) {
        const Dimension* dimension = find_named(op_.dimensions, expr->name);
        if (dimension == nullptr) return function_.size_value(expr);
        return iterators_.at(dimension->name);
    }

    // `linalg.index` must stand directly in the body, and not in a branch.
    void write_iterator(const Dimension& dimension) {
        std::string& position = iterators_[dimension.name];
        position = out_.value("linalg.index {} : index", &dimension - op_.dimensions.data());
        if (dimension.tile == 0) return;
        const std::string within = out_.value("linalg.index {} : index", dimension.inner);
        position =
            out_.value("affine.apply affine_map<(d0, d1) -> (d0 * {} + d1)>({}, {})", dimension.tile, position, within);
    }

    std::string element(const Expr& read) {
        const auto operand = std::ranges::find(op_.inputs, read, &Operand::read);
        if (operand != op_.inputs.end()) return arguments_[operand - op_.inputs.begin()];
        std::vector<std::string> indices;
        for (const Expr& position : read->args) indices.push_back(index(position));
        const TensorValue& tensor = function_.tensor(read->name);
        return out_.value("tensor.extract {}[{}] : {}", tensor.name, fmt::join(indices, ", "), tensor.type());
    }

    std::string convert(const Expr& source, Scalar to) {
        const Scalar from = source->type.scalar;
        const std::string_view op = conversion(from, to);
        if (op.empty()) return value(source);
        return out_.value("arith.{} {} : {} to {}", op, value(source), type_name(from), type_name(to));
    }

    // Whether it could do harm where the program would not have evaluated it.
    [[nodiscard]] bool may_trap(const Expr& expr) const {
        bool traps = false;
        visit(expr, [&](const Expr& node) {
            const bool divides = (node->op == Op::Div || node->op == Op::Mod) && !is_float(node->type.scalar);
            traps = traps || (divides && as_integer(node[1]).value_or(0) <= 0) ||
                    (node->op == Op::Read && has_item(op_.extracted, node));
        });
        return traps;
    }

    std::string choose(const Expr& condition, const Expr& then_value, const Expr& else_value) {
        const std::string_view type = type_name(then_value->type.scalar);
        const std::string test = value(condition);
        if (!may_trap(then_value) && !may_trap(else_value)) {
            const std::string first = value(then_value);
            return out_.value("arith.select {}, {}, {} : {}", test, first, value(else_value), type);
        }
        std::string result = out_.value("scf.if {} -> ({}) {{", test, type);
        out_.line(fmt::format("scf.yield {} : {}", value(then_value), type));
        out_.line("} else {");
        out_.line(fmt::format("scf.yield {} : {}", value(else_value), type));
        out_.line("}");
        return result;
    }

    Function& function_;
    Writer& out_;
    const Structured& op_;
    const std::vector<std::string>& arguments_;
    std::map<std::string, std::string> iterators_;
};

}  // namespace

bool uses_iterator(const Structured& op, const Dimension& dimension) {
    const auto uses = [&](const auto& self, const Expr& expr) -> bool {
        if (expr->op == Op::Read && !has_item(op.extracted, expr)) return false;
        return (expr->op == Op::Var && expr->name == dimension.name) ||
               std::ranges::any_of(expr->args, [&](const Expr& arg) { return self(self, arg); });
    };
    return std::ranges::any_of(op.values, [&](const Expr& value) { return uses(uses, value); });
}

void write_body(Function& function, const Structured& op, const std::vector<std::string>& arguments) {
    BodyWriter writer(function, op, arguments);
    std::vector<std::string> names;
    std::vector<std::string_view> types;
    for (const Expr& value : op.values) {
        names.push_back(writer.value(value));
        types.push_back(type_name(value->type.scalar));
    }
    function.out().line(fmt::format("linalg.yield {} : {}", fmt::join(names, ", "), fmt::join(types, ", ")));
}

}  // namespace loopsmith::mlir_target
