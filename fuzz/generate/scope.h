#pragma once

#include <optional>
#include <span>
#include <vector>

#include "fuzz/generate/draft.h"

namespace loopsmith {

// A value that may be evaluated only where `guard` holds, if there is one.
struct Guarded {
    Value value;
    Expr guard;
};

// One step of a fold or an update.
struct Recurring {
    Expr next;
    Span span;  // of every value along the way
};

// Draws expressions over some iterators. A `limit` is the greatest magnitude that a result may have: 1 or more, and
// for an unsigned type, which wraps, its highest value.
class Scope {
public:
    // Expressions never read the tensors in `hidden`.
    Scope(Draft& draft, std::vector<Axis> axes, std::vector<const DraftTensor*> hidden = {});

    // Indices (indices.cpp).
    Index any_index();
    // The same as an index into this dimension, where it strays.
    Index confined(const Index& index, const Extent& dimension);
    Index index_from_data(const Extent& dimension);
    [[nodiscard]] bool can_read(const DraftTensor& tensor) const;
    // An index that strays is confined or guarded. `always_guard` leaves no choice.
    Guarded read(DraftTensor& tensor, std::span<const Index> indices, Scalar type, std::int64_t limit,
                 bool always_guard = false);
    // At most one index strays, and only past the end. There, the read goes on in a second tensor.
    Value read_concatenated(DraftTensor& tensor, std::vector<Index> indices, Scalar type, std::int64_t limit);
    Value read_somewhere(DraftTensor& tensor, Scalar type, std::int64_t limit);
    // Reads a new input that has one dimension for each of these.
    Value read_input_over(std::span<const Axis> axes, Scalar stored, Scalar type, std::int64_t limit);
    Value read_new_input(Scalar type, std::int64_t limit);
    Value read_new_input(Scalar stored, Scalar type, std::int64_t limit);

    // Values (values.cpp).
    Value small_constant(Scalar type, std::int64_t limit);
    Value or_constant(const Guarded& guarded, std::int64_t limit);
    // A tensor that a stage wrote and that nothing reads yet, or null.
    DraftTensor* unread_result();
    Value operand(Scalar type, std::int64_t limit);
    // A larger expression around `value`.
    Value grow(const Value& value, std::int64_t limit);
    // `op` on `value` and what `other` draws within a limit; another operator, if there is no room for that one.
    Value combine(Op op, const Value& value, std::int64_t limit, FunctionRef<Value(std::int64_t)> other);
    Value converted(const Value& value, Scalar type, std::int64_t limit);
    Expr condition();
    Expr compare_with_constant(const Value& value);
    // A step from `previous` that may be taken `count` times.
    Recurring recur(Recurrence recurrence, const Value& previous, std::int64_t count,
                    FunctionRef<Value(std::int64_t)> term);

private:
    [[nodiscard]] bool may_precede(const Index& index) const;
    [[nodiscard]] bool may_exceed(const Index& index, const Extent& dimension) const;
    [[nodiscard]] bool is_hidden(const DraftTensor& tensor) const;
    Expr bounds_test(const Index& index, const Extent& dimension) const;
    Value load(DraftTensor& tensor, std::vector<Expr> indices, Scalar type, std::int64_t limit);
    Value confined(const Value& value, Span allowed);
    Value divide_by_constant(Op op, const Value& value, std::int64_t limit);
    Value divide(const Value& value, std::int64_t limit);
    std::optional<Value> through_other_type(const Value& value, std::int64_t limit);
    Value iterator_value(Scalar type, std::int64_t limit);
    Value read_any(Scalar type, std::int64_t limit);

    Draft& draft_;
    Random& random_;
    const ProgramPolicy& policy_;
    std::vector<Axis> axes_;
    std::vector<const DraftTensor*> hidden_;
    PerColumn<bool> runs_{true, true, true};  // false where the domain is empty
    int depth_ = 0;
};

}  // namespace loopsmith
