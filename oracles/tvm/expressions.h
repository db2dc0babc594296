#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "ir/expr.h"
#include "oracles/tvm/ffi.h"

namespace loopsmith::tvm {

// TensorIR cannot state the program honestly.
class Unstatable : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// Turns expressions of the case language into TVM's, through the same folding operators as TVMScript.
struct ExpressionBuilder {
    Scalar index_type = Scalar::I32;
    std::map<std::string, Value, std::less<>> variables;
    std::map<std::string, Value, std::less<>> buffers;
    // If set, an `if` is a Select wherever this holds for each read in its arms.
    std::function<bool(const Expr& read)> is_always_in_bounds;

    // In the expression's own type.
    [[nodiscard]] Value value(const Expr& expr) const { return build(expr, expr->type.scalar); }
    // In the index type.
    [[nodiscard]] Value index(const Expr& expr) const { return build(expr, index_type); }
    [[nodiscard]] std::vector<Value> indices(const std::vector<Expr>& exprs) const;

private:
    // Computes in `type`, which is the expression's own or, for an i32, the index type.
    [[nodiscard]] Value build(const Expr& expr, Scalar type) const;
    [[nodiscard]] Value logical(const Expr& expr) const;
    [[nodiscard]] Value choice(const Expr& expr, Scalar type) const;
};

}  // namespace loopsmith::tvm
