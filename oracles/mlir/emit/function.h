#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "ir/case.h"
#include "oracles/mlir/emit/indices.h"
#include "oracles/mlir/emit/writer.h"

namespace loopsmith::mlir_target {

// The program has no honest form in MLIR.
class Unstatable : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// An extent, as an expression over sizes. It is in the type if `fixed` has a value.
struct Extent {
    Expr value;
    std::optional<std::int64_t> fixed;

    static Extent of(std::int64_t constant) { return {literal(constant), constant}; }
};

struct TensorValue {
    std::string name;
    Scalar element = Scalar::I32;
    std::vector<Extent> shape;

    [[nodiscard]] std::string type() const;
};

// One dimension of a slice. With no size, it is a single position, and the result lacks the dimension.
struct Cut {
    std::int64_t offset = 0;
    std::optional<Extent> size;
    std::int64_t stride = 1;
};

// How a tensor is packed.
struct Packing {
    std::vector<std::int64_t> order;  // of the tile counts; empty for the tensor's own
    std::vector<std::int64_t> dimensions;
    std::vector<std::int64_t> tiles;
    std::vector<Extent> shape;
    std::optional<Cell> value;
};

// The function that is being written: its text, its tensors, and the ops on whole tensors.
class Function {
public:
    explicit Function(const Case& subject);

    [[nodiscard]] const Case& subject() const { return subject_; }
    [[nodiscard]] const Program& program() const { return subject_.program; }
    Writer& out() { return out_; }
    // The latest value of a tensor of the program.
    TensorValue& tensor(const std::string& name) { return tensors_[name]; }

    // Fixed, unless it depends on a size or the case hides its constants.
    [[nodiscard]] Extent extent(const Expr& value) const;
    [[nodiscard]] std::vector<Extent> extents(const std::vector<Expr>& values) const;
    // The number of tiles that cover it.
    [[nodiscard]] Extent tile_count(const Extent& whole, std::int64_t tile) const;
    // A number or an `index` value.
    std::string extent_text(const Extent& extent);
    // As an `index` value.
    std::string size_value(const Expr& value);
    // Whether it depends on a size with a known bound. MLIR sees the bound only through `size_value`.
    [[nodiscard]] bool is_bounded(const Expr& value) const;

    TensorValue empty(Scalar element, std::vector<Extent> shape);
    TensorValue cast(const TensorValue& source, std::vector<Extent> shape);
    TensorValue slice(const TensorValue& source, const std::vector<Cut>& cuts);
    // `is_added` has one entry per dimension of the wider tensor, and marks those of extent 1 that the other lacks.
    TensorValue add_unit_dimensions(const TensorValue& source, const std::vector<bool>& is_added);
    TensorValue drop_unit_dimensions(const TensorValue& source, const std::vector<bool>& is_added);
    TensorValue pack(const TensorValue& source, const Packing& packing);
    TensorValue unpack(const TensorValue& source, const Packing& packing, const TensorValue& destination);

private:
    const Case& subject_;
    bool hides_constants_;
    Writer out_;
    std::map<std::string, TensorValue> tensors_;
};

}  // namespace loopsmith::mlir_target
