#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <optional>

#include "ir/expr.h"

namespace loopsmith::analysis {

// An i32 expression as a constant plus multiples of atoms: variables, and whatever is not linear.
struct Linear {
    struct Term {
        Expr atom;
        std::int64_t factor;
    };

    absl::InlinedVector<Term, 5> terms;
    std::int64_t offset = 0;

    Linear() = default;
    explicit Linear(const Expr& expr) { add(expr, 1); }

    void add(const Expr& expr, std::int64_t scale);
    void add(const Linear& other, std::int64_t scale);
    [[nodiscard]] std::int64_t factor_of(const Expr& atom) const;
    [[nodiscard]] bool is_multiple_of(std::int64_t divisor) const;
    // Equal forms give equal expressions.
    [[nodiscard]] Expr to_expr() const;
};

Linear difference(const Expr& left, const Expr& right);

// For <, <=, > or >= on i32: the form that is at most 0 exactly where the comparison holds.
std::optional<Linear> excess_of(const Expr& comparison);

}  // namespace loopsmith::analysis
