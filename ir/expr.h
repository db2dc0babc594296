#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/function_ref.h"
#include "ir/type.h"

namespace loopsmith {

// clang-format off
enum class Op : std::uint8_t {
    // The case language. Integer Div and Mod round down, and trap on zero.
    // And, Or and If evaluate only what they need; on vectors they do so lane by lane.
    Const, Var, Read, Cast, Neg, Abs, Add, Sub, Mul, Div, Mod, Min, Max, Clamp,
    Eq, Ne, Lt, Le, Gt, Ge, And, Or, Not, If,

    // Statements only.
    Select,                // (c, a, b), and evaluates both arms
    DivTrunc, ModTrunc,    // as in C; trap on zero
    DivEuclid, ModEuclid,  // the remainder is never negative; both give 0 for a zero divisor
    BitAnd, BitOr, BitXor, // on Bool, these are the eager `and`, `or` and `xor`
    ShiftLeft, ShiftRight, // a count that is negative or not below the width gives garbage
    Reinterpret,           // the same bits as another type
    Floor, Ceil, Trunc,    // floats
    Garbage,               // an undefined value
    Let,                   // (value, body), with `name` bound in the body
    MaskedRead,            // (indices..., mask); a lane that is masked off is garbage
    Ramp,                  // (base, stride): base + k * stride, in turn; each may be a vector
    Broadcast,             // (value), repeated to fill the lanes
    Shuffle,               // (vectors..., one Const per result lane, indexing their concatenation)
    ReduceLanes,           // (vector): adjacent groups combined by the Op in `value`
};
// clang-format on

struct ExprNode;

// An immutable, typed expression. A default one is absent, and tests false.
class Expr {
public:
    Expr() = default;
    explicit Expr(std::shared_ptr<const ExprNode> node) : node_(std::move(node)) {}

    explicit operator bool() const { return node_ != nullptr; }
    const ExprNode* operator->() const { return node_.get(); }
    const ExprNode& operator*() const { return *node_; }
    const Expr& operator[](std::size_t operand) const;
    [[nodiscard]] bool same_node(const Expr& other) const { return node_ == other.node_; }
    // Structural.
    bool operator==(const Expr& other) const;

private:
    std::shared_ptr<const ExprNode> node_;
};

struct ExprNode {
    Op op;
    Type type;
    Cell value;        // Const, ReduceLanes
    std::string name;  // Var, Read, MaskedRead, Let
    std::vector<Expr> args;
    std::uint64_t hash;  // structural, and the same on every machine
    std::uint32_t size;  // nodes, counted as a tree; saturates
    std::uint32_t depth;
};

inline const Expr& Expr::operator[](std::size_t operand) const { return node_->args[operand]; }

// Factories build what they are told to. Only `cast` and `negate` fold, and only a literal, as the parser does.
Expr make_expr(Op op, Type type, std::vector<Expr> args, std::string name = {}, Cell value = 0);
Expr constant(Scalar type, Cell value);
Expr literal(std::int64_t value, Scalar type = Scalar::I32);
Expr boolean(bool value);
Expr variable(std::string name, Type type = Scalar::I32);
// In a statement, one index on a buffer of any rank is a flat, row-major offset.
Expr read(std::string tensor, Type type, std::vector<Expr> indices);
Expr cast(Scalar type, Expr value);
Expr negate(Expr value);
Expr unary(Op op, Expr value);
// Throws InternalError if the operands differ in type.
Expr binary(Op op, Expr left, Expr right);
Expr clamp(Expr value, Expr low, Expr high);
Expr if_then_else(Expr condition, Expr then_value, Expr else_value);
// The same node over other operands.
Expr with_args(const Expr& expr, std::vector<Expr> args);

constexpr bool is_comparison(Op op) { return op >= Op::Eq && op <= Op::Ge; }
// The name in the worker protocol, such as "div_trunc".
std::string_view to_string(Op op);
std::optional<Op> op_named(std::string_view name);
// The value of an integer or Bool Const.
std::optional<std::int64_t> as_integer(const Expr& expr);

// Calls `visitor` on every node, parents first. An absent expression has none.
void visit(const Expr& expr, FunctionRef<void(const Expr&)> visitor);
// Rebuilds from the leaves up. `rule` sees a node whose operands are already rewritten, and returns its
// replacement, or an absent expression to keep it.
Expr rewrite(const Expr& expr, FunctionRef<Expr(const Expr&)> rule);
Expr substitute(const Expr& expr, std::string_view name, const Expr& value);
bool uses_variable(const Expr& expr, std::string_view name);
bool reads_tensor(const Expr& expr, std::string_view tensor);
bool reads_any_tensor(const Expr& expr);
// Appends each Read that is not there yet, in the order written.
void collect_reads(const Expr& expr, std::vector<Expr>& reads);

}  // namespace loopsmith
