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

}  // namespace

std::optional<TensorValue> write_border(Function& function, const Stage& stage, const std::string& tag) {
    const Expr& body = stage.body();
    const std::size_t rank = stage.spatial.size();
    std::vector<Window> windows(rank);
    if (stage.kind != StageKind::Map || stage.tensors.size() != 1 || body->op != Op::If || body[1]->op != Op::Read ||
        body[1]->args.size() != rank || body[2]->op != Op::Const || !collect_windows(body[0], stage, windows)) {
        return std::nullopt;
    }
    const Program& program = function.program();
    const TensorValue& source = function.tensor(body[1]->name);
    TensorValue result{{}, source.element};
    std::vector<Cut> cuts;
    std::vector<std::int64_t> lows;
    std::vector<Extent> highs;
    for (std::size_t dimension = 0; dimension < rank; ++dimension) {
        const auto index = affine_index(body[1][dimension], stage.spatial);
        if (!index || index->last != Op::Add ||
            index->coefficients != AffineIndex::of_iterator(dimension, rank).coefficients) {
            return std::nullopt;
        }
        const Expr& extent = stage.spatial[dimension].extent;
        const std::int64_t low = windows[dimension].low.value_or(0);
        const Expr high = windows[dimension].high ? windows[dimension].high : extent;
        const Expr end = binary(Op::Add, high, literal(index->offset));
        if (low < 0 || low + index->offset < 0 || !is_ordered(literal(low + 1), high, program) ||
            !is_ordered(high, extent, program) || !is_ordered(end, source.shape[dimension].value, program)) {
            return std::nullopt;
        }
        cuts.push_back({low + index->offset, function.extent(binary(Op::Sub, high, literal(low)))});
        lows.push_back(low);
        highs.push_back(high == extent ? Extent::of(0) : function.extent(binary(Op::Sub, extent, high)));
        result.shape.push_back(function.extent(extent));
    }

    Writer& out = function.out();
    const TensorValue inside = function.slice(source, cuts);
    std::vector<std::string> high_texts;
    std::vector<std::string> arguments;
    for (const Extent& high : highs) {
        high_texts.push_back(function.extent_text(high));
        arguments.push_back(out.fresh() + ": index");
    }
    result.name =
        out.value("tensor.pad {} low[{}] high[{}] {{", inside.name, fmt::join(lows, ", "), fmt::join(high_texts, ", "));
    out.line(fmt::format("^bb0({}):", fmt::join(arguments, ", ")));
    const std::string_view type = type_name(source.element);
    const std::string value =
        function.subject().option("mlir.border") == "pad"
            ? out.constant(source.element, body[2]->value)
            : out.value("arith.constant {} : {}", number_text(source.element, body[2]->value), type);
    out.line(fmt::format("tensor.yield {} : {}", value, type));
    out.line(fmt::format("}} {{{}}} : {} to {}", tag, inside.type(), result.type()));
    return result;
}

}  // namespace loopsmith::mlir_target
