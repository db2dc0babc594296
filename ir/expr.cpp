#include "ir/expr.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <limits>

#include "ir/error.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

// clang-format off
constexpr std::array<std::string_view, std::to_underlying(Op::ReduceLanes) + 1> op_names{
    "const", "var", "read", "cast", "neg", "abs", "add", "sub", "mul", "div", "mod", "min", "max", "clamp",
    "eq", "ne", "lt", "le", "gt", "ge", "and", "or", "not", "if",
    "select", "div_trunc", "mod_trunc", "div_euclid", "mod_euclid", "bit_and", "bit_or", "bit_xor",
    "shift_left", "shift_right", "reinterpret", "floor", "ceil", "trunc", "garbage", "let", "masked_read",
    "ramp", "broadcast", "shuffle", "reduce_lanes"};
// clang-format on

std::uint64_t mix(std::uint64_t hash, std::uint64_t next) { return XXH3_64bits_withSeed(&next, sizeof next, hash); }

// An initializer list would copy each operand.
std::vector<Expr> operands(auto... each) {
    std::vector<Expr> all;
    all.reserve(sizeof...(each));
    (all.push_back(std::move(each)), ...);
    return all;
}

void require_same_type(Op op, const Expr& left, const Expr& right) {
    if (left->type == right->type) return;
    throw InternalError(fmt::format("operands of `{}` differ in type: {}x{} and {}x{}", to_string(op),
                                    to_string(left->type.scalar), left->type.lanes, to_string(right->type.scalar),
                                    right->type.lanes));
}

bool any_node(const Expr& expr, const auto& test) {
    return expr && (test(*expr) || std::ranges::any_of(expr->args, [&](auto& arg) { return any_node(arg, test); }));
}

bool is_read(const ExprNode& node) { return node.op == Op::Read || node.op == Op::MaskedRead; }

}  // namespace

bool Expr::operator==(const Expr& other) const {
    if (node_ == other.node_) return true;
    if (!node_ || !other.node_) return false;
    return node_->hash == other->hash && node_->op == other->op && node_->type == other->type &&
           node_->value == other->value && node_->name == other->name && node_->args == other->args;
}

Expr make_expr(Op op, Type type, std::vector<Expr> args, std::string name, Cell value) {
    const std::uint64_t kind =
        std::to_underlying(op) | std::to_underlying(type.scalar) << 8 | static_cast<std::uint64_t>(type.lanes) << 16;
    std::uint64_t hash = name.empty() ? mix(kind, value) : XXH3_64bits_withSeed(name.data(), name.size(), kind);
    std::uint64_t size = 1;
    std::uint32_t depth = 0;
    for (const Expr& arg : args) {
        hash = mix(hash, arg->hash);
        size += arg->size;
        depth = std::max(depth, arg->depth);
    }
    size = std::min<std::uint64_t>(size, std::numeric_limits<std::uint32_t>::max());
    return Expr(std::make_shared<const ExprNode>(op, type, value, std::move(name), std::move(args), hash,
                                                 static_cast<std::uint32_t>(size), depth + 1));
}

Expr constant(Scalar type, Cell value) { return make_expr(Op::Const, type, {}, {}, value); }

Expr literal(std::int64_t value, Scalar type) { return constant(type, cell_of(type, value)); }

Expr boolean(bool value) { return constant(Scalar::Bool, value ? 1 : 0); }

Expr variable(std::string name, Type type) { return make_expr(Op::Var, type, {}, std::move(name)); }

Expr read(std::string tensor, Type type, std::vector<Expr> indices) {
    return make_expr(Op::Read, type, std::move(indices), std::move(tensor));
}

Expr cast(Scalar type, Expr value) {
    if (value->type.scalar == type) return value;
    const Type result(type, value->type.lanes);
    const auto integer = as_integer(value);
    if (integer && fits(value->type.scalar, *integer) && fits(type, *integer)) return literal(*integer, type);
    return make_expr(Op::Cast, result, operands(std::move(value)));
}

Expr negate(Expr value) {
    const Type type = value->type;
    if (value->op == Op::Const) {
        if (is_float(type.scalar)) return constant(type.scalar, float_cell(-cell_float(value->value)));
        if (is_signed(type.scalar) && value->value != lowest(type.scalar)) return constant(type.scalar, -value->value);
    }
    return make_expr(Op::Neg, type, operands(std::move(value)));
}

Expr unary(Op op, Expr value) {
    if (op == Op::Neg) return negate(std::move(value));
    const Type type = value->type;
    return make_expr(op, type, operands(std::move(value)));
}

Expr binary(Op op, Expr left, Expr right) {
    require_same_type(op, left, right);
    const Type type = is_comparison(op) ? Type(Scalar::Bool, left->type.lanes) : left->type;
    return make_expr(op, type, operands(std::move(left), std::move(right)));
}

Expr clamp(Expr value, Expr low, Expr high) {
    require_same_type(Op::Clamp, value, low);
    require_same_type(Op::Clamp, value, high);
    const Type type = value->type;
    return make_expr(Op::Clamp, type, operands(std::move(value), std::move(low), std::move(high)));
}

Expr if_then_else(Expr condition, Expr then_value, Expr else_value) {
    require_same_type(Op::If, then_value, else_value);
    const Type type = then_value->type;
    return make_expr(Op::If, type, operands(std::move(condition), std::move(then_value), std::move(else_value)));
}

Expr with_args(const Expr& expr, std::vector<Expr> args) {
    if (expr->op == Op::Cast) return cast(expr->type.scalar, std::move(args.front()));
    if (expr->op == Op::Neg) return negate(std::move(args.front()));
    return make_expr(expr->op, expr->type, std::move(args), expr->name, expr->value);
}

std::string_view to_string(Op op) { return op_names[std::to_underlying(op)]; }

std::optional<Op> op_named(std::string_view name) { return enum_named<Op>(op_names, name); }

std::optional<std::int64_t> as_integer(const Expr& expr) {
    if (!expr || expr->op != Op::Const || is_float(expr->type.scalar)) return std::nullopt;
    return expr->value;
}

void visit(const Expr& expr, FunctionRef<void(const Expr&)> visitor) {
    if (!expr) return;
    visitor(expr);
    for (const Expr& arg : expr->args) visit(arg, visitor);
}

Expr rewrite(const Expr& expr, FunctionRef<Expr(const Expr&)> rule) {
    if (!expr) return expr;
    std::vector<Expr> args;  // stays empty while nothing changes
    for (std::size_t position = 0; position < expr->args.size(); ++position) {
        Expr arg = rewrite(expr[position], rule);
        if (arg.same_node(expr[position])) continue;
        if (args.empty()) args = expr->args;
        args[position] = std::move(arg);
    }
    Expr rebuilt = args.empty() ? expr : with_args(expr, std::move(args));
    Expr replacement = rule(rebuilt);
    return replacement ? std::move(replacement) : std::move(rebuilt);
}

Expr substitute(const Expr& expr, std::string_view name, const Expr& value) {
    return rewrite(expr, [&](const Expr& node) { return node->op == Op::Var && node->name == name ? value : Expr(); });
}

bool uses_variable(const Expr& expr, std::string_view name) {
    return any_node(expr, [&](const ExprNode& node) { return node.op == Op::Var && node.name == name; });
}

bool reads_tensor(const Expr& expr, std::string_view tensor) {
    return any_node(expr, [&](const ExprNode& node) { return is_read(node) && node.name == tensor; });
}

bool reads_any_tensor(const Expr& expr) { return any_node(expr, is_read); }

void collect_reads(const Expr& expr, std::vector<Expr>& reads) {
    visit(expr, [&](const Expr& node) {
        if (node->op == Op::Read) add_once(reads, node);
    });
}

}  // namespace loopsmith
