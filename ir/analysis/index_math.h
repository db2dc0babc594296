#pragma once

#include <cstdint>
#include <span>

#include "ir/expr.h"

// Arithmetic on i32 expressions that folds constants as it builds. Past i32 it throws LimitReached.
namespace loopsmith::analysis {

Expr number(std::int64_t value);
Expr operator+(const Expr& left, const Expr& right);
Expr operator-(const Expr& left, const Expr& right);
Expr operator*(const Expr& left, const Expr& right);
Expr operator/(const Expr& left, const Expr& right);
Expr operator%(const Expr& left, const Expr& right);
Expr smaller(const Expr& left, const Expr& right);
Expr larger(const Expr& left, const Expr& right);

inline Expr operator+(const Expr& left, std::int64_t right) { return left + number(right); }
inline Expr operator-(const Expr& left, std::int64_t right) { return left - number(right); }
inline Expr operator*(const Expr& left, std::int64_t right) { return left * number(right); }
inline Expr tile_count(const Expr& extent, const Expr& tile) { return (extent + (tile - 1)) / tile; }

inline Expr below(const Expr& left, const Expr& right) { return binary(Op::Lt, left, right); }
inline Expr at_most(const Expr& left, const Expr& right) { return binary(Op::Le, left, right); }
// `left and right`, where an absent condition is true.
Expr both(const Expr& left, const Expr& right);

// Replaces each named variable by its value, all at once.
Expr substitute_all(const Expr& expr, std::span<const std::string> names, std::span<const Expr> values);
// Whether it divides integers by something that is not a nonzero constant.
bool may_divide_by_zero(const Expr& expr);

}  // namespace loopsmith::analysis
