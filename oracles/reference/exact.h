#pragma once

#include <cstdint>
#include <string>

#include "ir/expr.h"

// The case language's arithmetic. It reports what a compiler would be free to get differently.
namespace loopsmith::reference {

// Thrown for what makes a program invalid. The interpreter adds where it happened.
struct Invalid {
    std::string cause;
};

// One scalar type, with its limits at hand.
struct Domain {
    Domain() = default;
    explicit Domain(Scalar scalar);

    // `exact` if the type holds it. Otherwise an unsigned type wraps, and a signed one throws Invalid.
    [[nodiscard]] Cell fit(Cell exact, bool overflowed = false) const {
        return !overflowed && exact >= low && exact <= high ? exact : wrap_or_throw(exact);
    }
    [[nodiscard]] Cell wrap_or_throw(Cell exact) const;

    Scalar type = Scalar::Bool;
    Cell low = 0;  // of an integer type
    Cell high = 1;
};

// Any operation but Neg, Add, Sub and Mul.
Cell on_integers(Op op, const Domain& domain, Cell a, Cell b);
// These two clear `exact` if they round.
Cell on_floats(Op op, Scalar type, double a, double b, bool& exact);
Cell convert(const Domain& to, Scalar from, Cell value, bool& exact);

// Follows the terms of one sum or product, and tells whether every partial result, in any order, fits and is exact.
class AnyOrder {
public:
    // Both throw Invalid if some order overflows.
    void add(const Domain& domain, Cell term, bool& exact);
    void multiply(const Domain& domain, Cell factor, bool& exact);

private:
    // Integers.
    __int128 positive_sum_ = 0;
    __int128 negative_sum_ = 0;
    unsigned __int128 magnitude_ = 1;  // of the product of the nonzero factors
    int sign_changes_ = 0;             // a factor of -1 counts twice, since leaving it out keeps the magnitude
    // Floats.
    double above_zero_ = 0;
    double below_zero_ = 0;
    double quantum_ = 0x1p1023;  // the greatest power of two that divides every term
    double odd_product_ = 1;
    double large_product_ = 1;
    double small_product_ = 1;
};

}  // namespace loopsmith::reference
