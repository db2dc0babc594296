#include "oracles/mlir/emit/border.h"

#include <algorithm>

#include "ir/names.h"

namespace loopsmith::mlir_target {
namespace {

// Where one iterator reads the tensor: from `low` to below `high`.
struct Window {
    std::optional<std::int64_t> low;
    Expr high;
};

// Records a conjunction of comparisons, each with an iterator on the left, and at most one per side of the box.
bool collect_windows(const Expr& condition, const Stage& stage, std::vector<Window>& windows) {
    const Op op = condition->op;
    if (op == Op::And) {
        return collect_windows(condition[0], stage, windows) && collect_windows(condition[1], stage, windows);
    }
    if (op < Op::Lt || op > Op::Ge || condition[0]->op != Op::Var) return false;
    const Iterator* iterator = find_named(stage.spatial, condition[0]->name);
    const Expr& limit = condition[1];
    bool is_over_sizes = true;
    visit(limit, [&](const Expr& node) {
        const bool is_size = node->op == Op::Var && find_named(stage.spatial, node->name) == nullptr;
        const bool is_small = node->op == Op::Const && fits(Scalar::I16, node->value);
        is_over_sizes = is_over_sizes && (is_size || is_small || node->op == Op::Add || node->op == Op::Sub);
    });
    if (iterator == nullptr || !is_over_sizes) return false;
    Window& window = windows[iterator - stage.spatial.data()];
    if (op == Op::Lt || op == Op::Le) {
        return !std::exchange(window.high, op == Op::Lt ? limit : binary(Op::Add, limit, literal(1)));
    }
    return limit->op == Op::Const && !std::exchange(window.low, limit->value + (op == Op::Gt ? 1 : 0));
}

// Whether `low <= high` in every column.
bool is_ordered(const Expr& low, const Expr& high, const Program& program) {
    return std::ranges::min(column_values(binary(Op::Sub, high, low), program)) >= 0;
}

// The cuts that hold what `read` takes for the points in this box, if it is their shifted copy and not empty.
std::optional<std::vector<Cut>> cuts_for(Function& function, const Stage& stage, const Expr& read,
                                         const std::vector<Window>& box) {
    if (read->op != Op::Read || read->args.size() != box.size()) return std::nullopt;
    const Program& program = function.program();
    const TensorValue& source = function.tensor(read->name);
    std::vector<Cut> cuts;
    for (std::size_t dimension = 0; dimension < box.size(); ++dimension) {
        const auto index = affine_index(read[dimension], stage.spatial);
        if (!index || index->last != Op::Add ||
            index->coefficients != AffineIndex::of_iterator(dimension, box.size()).coefficients) {
            return std::nullopt;
        }
        const Expr& extent = stage.spatial[dimension].extent;
        const std::int64_t low = box[dimension].low.value_or(0);
        const Expr high = box[dimension].high ? box[dimension].high : extent;
        const Expr end = binary(Op::Add, high, literal(index->offset));
        if (low < 0 || low + index->offset < 0 || !is_ordered(literal(low + 1), high, program) ||
            !is_ordered(high, extent, program) || !is_ordered(end, source.shape[dimension].value, program)) {
            return std::nullopt;
        }
        cuts.push_back({low + index->offset, function.extent(binary(Op::Sub, high, literal(low)))});
    }
    return cuts;
}

// The stage's tensor, which has no name yet.
TensorValue result_of(const Function& function, const Stage& stage) {
    TensorValue result{{}, stage.body()->type.scalar};
    for (const Iterator& iterator : stage.spatial) result.shape.push_back(function.extent(iterator.extent));
    return result;
}

TensorValue write_pad(Function& function, const Stage& stage, const std::vector<Window>& box, const TensorValue& inside,
                      const std::string& tag) {
    Writer& out = function.out();
    std::vector<std::int64_t> lows;
    std::vector<std::string> highs;
    std::vector<std::string> arguments;
    for (const Window& window : box) {
        const Expr& extent = stage.spatial[lows.size()].extent;
        const bool reaches_end = !window.high || window.high == extent;
        lows.push_back(window.low.value_or(0));
        highs.push_back(
            function.extent_text(reaches_end ? Extent::of(0) : function.extent(binary(Op::Sub, extent, window.high))));
        arguments.push_back(out.fresh() + ": index");
    }
    TensorValue result = result_of(function, stage);
    result.name =
        out.value("tensor.pad {} low[{}] high[{}] {{", inside.name, fmt::join(lows, ", "), fmt::join(highs, ", "));
    out.line(fmt::format("^bb0({}):", fmt::join(arguments, ", ")));
    const std::string_view type = type_name(result.element);
    const Cell border = stage.body()[2]->value;
    const std::string value = function.subject().option("mlir.border") == "pad"
                                  ? out.constant(result.element, border)
                                  : out.value("arith.constant {} : {}", number_text(result.element, border), type);
    out.line(fmt::format("tensor.yield {} : {}", value, type));
    out.line(fmt::format("}} {{{}}} : {} to {}", tag, inside.type(), result.type()));
    return result;
}

// The box must leave out just the end of one dimension.
std::optional<TensorValue> write_concatenation(Function& function, const Stage& stage, const std::vector<Window>& box,
                                               const std::vector<Cut>& first_cuts, const std::string& tag) {
    const auto is_cut = [](const Window& window) { return window.low || window.high; };
    const auto cut = std::ranges::find_if(box, is_cut);
    if (std::ranges::count_if(box, is_cut) != 1 || cut->low || cut->high->op != Op::Const) return std::nullopt;
    std::vector<Window> rest(box.size());
    rest[cut - box.begin()].low = cut->high->value;
    const Expr& body = stage.body();
    const auto second_cuts = cuts_for(function, stage, body[2], rest);
    if (!second_cuts) return std::nullopt;
    const TensorValue first = function.slice(function.tensor(body[1]->name), first_cuts);
    const TensorValue second = function.slice(function.tensor(body[2]->name), *second_cuts);
    TensorValue result = result_of(function, stage);
    result.name = function.out().value("tensor.concat dim({}) {}, {} {{{}}} : ({}, {}) -> {}", cut - box.begin(),
                                       first.name, second.name, tag, first.type(), second.type(), result.type());
    return result;
}

}  // namespace

std::optional<TensorValue> write_border(Function& function, const Stage& stage, const std::string& tag) {
    const Expr& body = stage.body();
    std::vector<Window> box(stage.spatial.size());
    if (stage.kind != StageKind::Map || stage.tensors.size() != 1 || body->op != Op::If ||
        !collect_windows(body[0], stage, box)) {
        return std::nullopt;
    }
    const auto cuts = cuts_for(function, stage, body[1], box);
    if (!cuts) return std::nullopt;
    if (body[2]->op != Op::Const) return write_concatenation(function, stage, box, *cuts, tag);
    return write_pad(function, stage, box, function.slice(function.tensor(body[1]->name), *cuts), tag);
}

}  // namespace loopsmith::mlir_target
