#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ir/analysis/index_math.h"
#include "oracles/mlir/lift/lift.h"

// The lifter's parts share this. Every lifted expression is a scalar: a vector op becomes a loop over its lanes.
namespace loopsmith::mlir_target {

// Of type I64, as is MLIR's `index`.
using Index = std::vector<Expr>;

// Arithmetic on indices, which folds constants.
Expr index_literal(std::int64_t value);
Index index_literals(const Integers& values);
Expr operator+(const Expr& left, const Expr& right);
Expr operator-(const Expr& left, const Expr& right);
Expr operator*(const Expr& left, const Expr& right);
Expr floor_quotient(const Expr& left, const Expr& right);
Expr ceil_quotient(const Expr& left, const Expr& right);
Expr floor_remainder(const Expr& left, const Expr& right);
using analysis::both;
Expr is_within(const Expr& position, const Expr& size);
Expr evaluate(const AffineTerm& term, const Index& inputs);
Index evaluate(const std::vector<AffineTerm>& map, const Index& inputs);
Index concatenated(Index first, const Index& second);
// Row-major.
Expr linearize(const Index& position, const Index& sizes);
Index delinearize(Expr offset, const Index& sizes);

// A vector, or with no shape a scalar. It is computed where it is used, from things that never change.
struct Lanes {
    Integers shape;
    std::function<Expr(const Index&)> at;
    int weight = 1;      // roughly, the size of what `at` returns
    std::string buffer;  // where the lanes are stored, if they are
};

// A memref. A tensor is one too, whose buffer nothing changes once it is made.
struct View {
    std::string buffer;
    Scalar stored = Scalar::I32;  // the buffer's type, which may be unsigned
    Expr offset;
    Index sizes;
    Index strides;
};

class Lifter;
using Handler = void (*)(Lifter&, const Node&);
using Handlers = std::map<std::string_view, Handler>;

// The parts of the table of ops, one file each.
Handlers arithmetic_handlers();
Handlers control_handlers();
Handlers view_handlers();
Handlers vector_handlers();
Handlers transfer_handlers();
Handlers linalg_handlers();
// For every structured op, whatever its name.
void lift_structured(Lifter& lifter, const Node& node);

class Lifter {
public:
    explicit Lifter(const Tree& tree) : tree_(tree), lanes_(tree.values.size()), views_(tree.values.size()) {}

    [[nodiscard]] const Tree& tree() const { return tree_; }
    [[nodiscard]] const ValueType& type(ValueId value) const { return tree_.type(value); }
    [[nodiscard]] bool is_view(ValueId value) const;
    [[nodiscard]] bool is_tensor(ValueId value) const { return type(value).kind == ValueType::Kind::Tensor; }

    [[nodiscard]] const Lanes& lanes(ValueId value) const;
    [[nodiscard]] const View& view(ValueId value) const;
    [[nodiscard]] Expr scalar(ValueId value) const { return lanes(value).at({}); }
    [[nodiscard]] Index scalars(std::span<const ValueId> values) const;
    // The numbers, with the next of `values` in place of each that is `dynamic`.
    [[nodiscard]] Index mixed(const Integers& numbers, std::span<const ValueId> values) const;

    // Each computes the value now if that is cheaper than at every use.
    void define(ValueId value, Expr scalar);
    void define(ValueId value, std::function<Expr(const Index&)> at, int weight);
    void define(ValueId value, Lanes lanes) { lanes_[value] = std::move(lanes); }
    // What the type says of the sizes and layout overrides `view`, as it does in generated code.
    void define(ValueId value, View view);
    // Computes the value now, because it reads memory or may trap.
    void define_now(ValueId value, FunctionRef<Expr(const Index&)> at);

    // Lifts the ops. `finish` gets the last of them, and runs once for each path that leads there.
    void lift_ops(std::span<const Node> nodes, FunctionRef<void(const Node&)> finish);
    void lift_op(const Node& node);

    void emit(Statement statement);
    // The statements that `work` emits.
    Body nested(FunctionRef<void()> work);
    // With no condition, just runs `work`.
    void when(const Expr& condition, FunctionRef<void()> work);
    void loop(const Expr& min, const Expr& extent, LoopKind kind, FunctionRef<void(const Expr&)> work);
    void for_each(const Index& sizes, FunctionRef<void(const Index&)> work);
    // A variable for the value, unless it is already as simple.
    Expr bind(Expr value);

    // Lanes in a new buffer, which are garbage until they are set.
    Lanes allocate_lanes(Scalar element, const Integers& shape);
    void set_lane(const Lanes& stored, const Index& lane, Expr value);
    Lanes stored_copy(ValueId value);
    View allocate(Scalar element, const Index& sizes);
    // Stops the run unless the position is within the view, whose buffer may go on beyond it.
    void check_bounds(const View& view, const Index& position, std::string_view access);
    [[nodiscard]] Expr load(const View& view, const Index& position) const;
    void store(const View& view, const Index& position, const Expr& value);
    void copy(const View& from, const View& to);
    View dense_copy(const View& from);
    // The memref itself, or a copy of the tensor.
    View writable(ValueId value);

    // While the op in a `vector.mask` is lifted, its mask.
    const Lanes* mask = nullptr;
    Slices slices = Slices::Unchecked;

private:
    std::string fresh_name();
    [[nodiscard]] bool is_below(const Expr& position, const Expr& size) const;
    void split_paths(std::span<const Node> nodes, FunctionRef<void(const Node&)> finish);

    const Tree& tree_;
    std::vector<Lanes> lanes_;
    std::vector<View> views_;
    std::map<std::string, Expr> extents_;  // of the loops that start at 0
    Body body_;
    int names_ = 0;
    int statements_ = 0;
};

// Shared by the handlers.
// The value of `kind`, such as "#vector.kind<add>", over two scalars.
Expr combine(std::string_view kind, const Expr& left, const Expr& right);
Expr reinterpret(Scalar type, const Expr& value);
// Converts a number as `arith` does for signed types.
Expr convert(Scalar to, const Expr& value);
// The part of `whole` that a slice op names. Its offsets, sizes and strides are the last three groups of operands.
View slice_of(Lifter& lifter, const Node& node, const View& whole, const Integers& part_shape);
// Defines a value from a dense attribute.
void define_constant(Lifter& lifter, ValueId value, const Attribute& dense);

}  // namespace loopsmith::mlir_target
