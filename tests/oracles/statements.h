#pragma once

#include <string>
#include <utility>
#include <vector>

#include "ir/statement.h"

// Shorthand for statements that a test writes out.
namespace loopsmith::shorthand {

// An i32 expression, from a number, a variable's name or an Expr.
struct Term : Expr {
    Term(Expr expr) : Expr(std::move(expr)) {}
    Term(int value) : Expr(literal(value)) {}
    Term(const char* name) : Expr(variable(name)) {}
};

inline Term operator+(const Term& a, const Term& b) { return binary(Op::Add, a, b); }
inline Term operator-(const Term& a, const Term& b) { return binary(Op::Sub, a, b); }
inline Term operator*(const Term& a, const Term& b) { return binary(Op::Mul, a, b); }
inline Term operator/(const Term& a, const Term& b) { return binary(Op::Div, a, b); }
inline Term operator<(const Term& a, const Term& b) { return binary(Op::Lt, a, b); }

inline std::vector<Expr> exprs(const std::vector<Term>& terms) { return {terms.begin(), terms.end()}; }

inline Term at(const std::string& buffer, const std::vector<Term>& index) {
    return read(buffer, {Scalar::I32, index.empty() ? 1 : index.back()->type.lanes}, exprs(index));
}

inline Term ramp(const Term& base, const Term& stride, int lanes) {
    return make_expr(Op::Ramp, {Scalar::I32, lanes}, {base, stride});
}

inline Term broadcast(const Term& value, int lanes) {
    return make_expr(Op::Broadcast, {value->type.scalar, lanes}, {value});
}

inline Statement store(const std::string& buffer, const std::vector<Term>& index, const Term& value, Expr mask = {}) {
    return Store{buffer, exprs(index), value, std::move(mask)};
}

inline Statement atomic_store(const std::string& buffer, const std::vector<Term>& index, const Term& value) {
    return Store{buffer, exprs(index), value, {}, true};
}

inline Statement allocate(const std::string& buffer, const std::vector<Term>& shape) {
    return Allocate{buffer, Scalar::I32, exprs(shape)};
}

inline Statement serial(const std::string& name, const Term& extent, Body body, LoopKind kind = LoopKind::Serial) {
    return For{name, literal(0), extent, kind, std::move(body)};
}

inline Statement parallel(const std::string& name, const Term& extent, Body body) {
    return serial(name, extent, std::move(body), LoopKind::Parallel);
}

}  // namespace loopsmith::shorthand
