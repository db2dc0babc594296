#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/expr.h"

namespace loopsmith {

// Where something stood in its file, or 0. It never affects equality.
struct SourceLine {
    int number = 0;
    bool operator==(const SourceLine& /*other*/) const { return true; }
};

// An extent that is known only at run time. Every size has one value per column.
struct Size {
    std::string name;
    std::optional<std::int64_t> bound;
    std::vector<std::int64_t> values;
    SourceLine line;
    bool operator==(const Size&) const = default;
};

enum class Role : std::uint8_t { Input, Temp, Output };

// Inclusive.
struct ValueRange {
    std::int64_t low = 0;
    std::int64_t high = 0;
    bool operator==(const ValueRange&) const = default;
};

// Values that a case writes out, row-major. The shape stops after its first 0.
struct Literals {
    std::vector<std::int64_t> shape;
    std::vector<Cell> cells;
    bool operator==(const Literals&) const = default;
};

struct Tensor {
    std::string name;
    Role role = Role::Temp;
    Scalar type = Scalar::I32;
    std::vector<Expr> shape;  // over sizes
    std::optional<ValueRange> range;
    std::optional<Literals> values;
    SourceLine line;
    bool operator==(const Tensor&) const = default;
};

// The range that an input's data comes from: its own, or -9..9 clipped to the type.
ValueRange data_range(const Tensor& input);

// Runs from 0 to below `extent`, an expression over sizes.
struct Iterator {
    std::string name;
    Expr extent;
    bool operator==(const Iterator&) const = default;
};

enum class StageKind : std::uint8_t { Map, Sum, Prod, MaxOf, MinOf, Fold, Update };

constexpr bool is_reduction(StageKind kind) { return kind >= StageKind::Sum && kind <= StageKind::MinOf; }
// "sum", "fold" and so on.
std::string_view to_string(StageKind kind);
// Add, Mul, Max or Min.
Op combiner(StageKind reduction);
// The value that changes nothing, which is also the default start. A fold starts from 0.
Cell identity(StageKind kind, Scalar type);

// The variable that holds a fold's running value, in its body and its `where`.
inline constexpr std::string_view accumulator = "acc";

// One definition. A map may define a tuple of tensors with one shape.
//
// An update follows the stage that defines its tensors (or another update of them), and writes all of them:
//     update Count: H[A[k]] += 1 for k < 10 where H[A[k]] < 3
// It visits its `reduce` iterators in order, evaluates every value, then stores at `index`. It may read its
// own tensors. A spatial iterator stands alone in one position of `index`, and there in each such read.
struct Stage {
    std::string name;  // an update's label; otherwise the first tensor
    StageKind kind = StageKind::Map;
    std::vector<std::string> tensors;
    std::vector<Iterator> spatial;
    std::vector<Iterator> reduce;
    std::vector<Expr> index;   // the spatial iterators, except in an update
    std::vector<Expr> values;  // one per tensor; a reduction's term, or a fold's next value
    Expr where;                // optional
    Expr start;                // optional; over the spatial iterators
    SourceLine line;
    bool operator==(const Stage&) const = default;

    [[nodiscard]] const std::string& tensor() const { return tensors.front(); }
    [[nodiscard]] const Expr& body() const { return values.front(); }
};

// A stage of one tensor over its whole shape. The caller adds `reduce`, `where` and `start`.
Stage make_stage(const Tensor& tensor, StageKind kind, std::span<const std::string> iterators, Expr body);
// `start`, or the default.
Expr start_value(const Stage& stage);
// The distinct reads of a stage, in the order written.
std::vector<Expr> reads_of(const Stage& stage);

// Stages stand in the order in which they run.
struct Program {
    std::vector<Size> sizes;
    std::vector<Tensor> tensors;
    std::vector<Stage> stages;
    bool operator==(const Program&) const = default;

    [[nodiscard]] const Size* find_size(std::string_view name) const;
    [[nodiscard]] const Tensor* find_tensor(std::string_view name) const;
    [[nodiscard]] const Stage* find_stage(std::string_view name) const;
    // At least 1.
    [[nodiscard]] std::size_t columns() const;
    // The value of an expression over sizes. Throws UserError if it is negative, overflows or divides by zero.
    [[nodiscard]] std::int64_t extent_in(const Expr& extent, std::size_t column) const;
    [[nodiscard]] std::vector<std::int64_t> shape_in(const Tensor& tensor, std::size_t column) const;
};

// Throws UserError unless names, types, ranks, stage order and sizes are right. Faults that depend on the
// data (bounds, overflow, zero divisors) are the reference's to find.
void validate(const Program& program);

}  // namespace loopsmith
