#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "ir/analysis/linear.h"
#include "ir/program.h"

// Constant bounds of i32 expressions, and proofs from them. All of it assumes that nothing overflows.
namespace loopsmith::analysis {

inline constexpr std::int64_t unbounded = std::int64_t{1} << 60;

// Inclusive.
struct Range {
    std::int64_t low = -unbounded;
    std::int64_t high = unbounded;
};

// Takes each operand's range on its own.
Range range_of(const Expr& expr, FunctionRef<Range(const Expr&)> range_of_variable);

// The variables that are defined at some point in a nest. Extending one is cheap, and leaves it unchanged.
class Scope {
public:
    // Lies in low..high, which may use the variables before it.
    struct Variable {
        Expr name;
        Expr low;
        Expr high;
        Range range;
        int depth;
        std::shared_ptr<const Variable> outer;
    };

    Scope() = default;
    explicit Scope(const std::vector<Size>& sizes);

    [[nodiscard]] Scope with(const Expr& name, const Expr& low, const Expr& high) const;
    [[nodiscard]] const Variable* find(const Expr& name) const;
    [[nodiscard]] int depth() const { return innermost_ ? innermost_->depth : 0; }
    // The depth of the innermost variable that the expression uses.
    [[nodiscard]] int depth_of(const Expr& expr) const;
    [[nodiscard]] const Variable& innermost() const { return *innermost_; }
    [[nodiscard]] Scope outer() const { return Scope(innermost_->outer); }

    // Quick, and not tight.
    [[nodiscard]] Range range_of(const Expr& expr) const;
    [[nodiscard]] Range range_of(const Linear& form) const;

    // These follow min, max, division and one variable's bound on another, within a fixed effort.
    [[nodiscard]] std::optional<std::int64_t> upper_bound(const Expr& expr) const;
    [[nodiscard]] std::optional<std::int64_t> lower_bound(const Expr& expr) const;
    [[nodiscard]] bool proves_at_most(const Linear& form, std::int64_t limit) const;
    [[nodiscard]] bool proves_at_most(const Expr& left, const Expr& right) const;

private:
    explicit Scope(std::shared_ptr<const Variable> innermost) : innermost_(std::move(innermost)) {}
    void push(Expr name, Expr low, Expr high, Range range);

    std::shared_ptr<const Variable> innermost_;
};

}  // namespace loopsmith::analysis
