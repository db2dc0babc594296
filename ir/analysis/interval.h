#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/analysis/range.h"

// Bounds that are themselves expressions.
namespace loopsmith::analysis {

// Inclusive, and empty if `high` is below `low`. An absent end is unknown.
struct Interval {
    Expr low;
    Expr high;

    [[nodiscard]] bool is_point() const { return low && low == high; }
    bool operator==(const Interval&) const = default;
};

// One interval per dimension or iterator.
using Box = std::vector<Interval>;

// 0 to below the extent.
Interval first(const Expr& extent);
Interval hull(const Interval& left, const Interval& right);
Interval intersect(const Interval& left, const Interval& right);
Interval simplify(const Interval& interval, const Scope& scope);
// The number of values, which is 0 if there are none.
Expr length(const Interval& interval, const Scope& scope);
bool proves_inside(const Interval& inner, const Interval& outer, const Scope& scope);

// What the expression can be while the named variables range over `box`. The result is safe to evaluate in `scope`.
Interval bounds_of(const Expr& expr, std::span<const std::string> names, std::span<const Interval> box,
                   const Scope& scope);

// Covers the interval for all values of the scope's variables that lie deeper than `depth`.
Interval relax(Interval interval, Scope scope, int depth);

}  // namespace loopsmith::analysis
