#include "oracles/mlir/emit/structured.h"

#include <algorithm>

namespace loopsmith::mlir_target {
namespace {

// The read as an operand, if the case's `reads` option allows one and it is in bounds on every iteration.
std::optional<Operand> as_operand(Function& function, const Expr& read, std::span<const Iterator> iterators) {
    const std::string_view style = function.subject().option("mlir.reads");
    Operand operand{read, function.tensor(read->name)};
    std::vector<Cut> cuts;
    bool is_cut = false;
    for (std::size_t dimension = 0; dimension < read->args.size(); ++dimension) {
        const Extent& whole = operand.value.shape[dimension];
        const auto index = affine_index(read[dimension], iterators);
        if (!index || !stays_inside(*index, iterators, whole.value, function.program())) return std::nullopt;
        const auto used = index->iterators();
        const bool is_strided = index->last == Op::Add && used.size() == 1 && index->coefficients[used[0]] > 0;
        if (index->plain() || (style == "slice" && is_strided)) {
            const Extent size = function.extent(iterators[used[0]].extent);
            cuts.push_back({index->offset, size, index->coefficients[used[0]]});
            operand.map.push_back(AffineIndex::of_iterator(used[0], iterators.size()));
            is_cut = is_cut || !index->plain() || size.value != whole.value || function.is_bounded(size.value);
        } else if (style == "slice" && used.empty()) {
            cuts.push_back({index->offset});
            is_cut = true;
        } else {
            const auto falls = [](std::int64_t scale) { return scale < 0; };
            const bool rises = index->last == Op::Add && std::ranges::none_of(index->coefficients, falls);
            if (style == "extract" || (style == "slice" && !rises)) return std::nullopt;
            cuts.push_back({0, whole});
            operand.map.push_back(*index);
        }
    }
    if (!is_cut) return operand;
    // The verifier takes no slice of an empty tensor.
    const auto is_empty = [](const Extent& extent) { return as_integer(extent.value) == 0; };
    if (std::ranges::any_of(operand.value.shape, is_empty)) return std::nullopt;
    operand.value = function.slice(operand.value, cuts);
    return operand;
}

// Adds an operand for the iterators whose extents no other gives.
void add_dummy(Function& function, std::span<const Iterator> iterators, Structured& op) {
    std::vector<bool> is_covered(iterators.size());
    for (const auto* operands : {&op.inputs, &op.results}) {
        for (const Operand& operand : *operands) {
            for (const AffineIndex& index : operand.map) {
                if (const auto position = index.plain()) is_covered[*position] = true;
            }
        }
    }
    Operand dummy;
    std::vector<Extent> shape;
    for (std::size_t position = 0; position < iterators.size(); ++position) {
        if (is_covered[position]) continue;
        shape.push_back(function.extent(iterators[position].extent));
        dummy.map.push_back(AffineIndex::of_iterator(position, iterators.size()));
    }
    if (shape.empty()) return;
    dummy.value = function.empty(op.results.front().value.element, std::move(shape));
    op.inputs.push_back(std::move(dummy));
}

std::vector<Expr> yielded_values(const Stage& stage) {
    if (stage.kind == StageKind::Map) return stage.values;
    const Scalar type = stage.body()->type.scalar;
    const Expr running = variable(std::string(accumulator), type);
    // A reduction keeps its combiner last, where MLIR looks for it.
    const Expr skipped = stage.kind == StageKind::Fold ? running : constant(type, identity(stage.kind, type));
    const Expr term = stage.where ? if_then_else(stage.where, stage.body(), skipped) : stage.body();
    return {stage.kind == StageKind::Fold ? term : binary(combiner(stage.kind), running, term)};
}

std::string group_text(std::string_view keyword, const std::vector<Operand>& operands) {
    if (operands.empty()) return "";
    std::vector<std::string> names;
    std::vector<std::string> types;
    for (const Operand& operand : operands) {
        names.push_back(operand.value.name);
        types.push_back(operand.value.type());
    }
    return fmt::format("{}({} : {})", keyword, fmt::join(names, ", "), fmt::join(types, ", "));
}

}  // namespace

Structured structure(Function& function, const Stage& stage, const std::vector<TensorValue>& destinations) {
    const std::vector<Iterator> iterators = iterators_of(stage);
    Structured op{.values = yielded_values(stage)};
    std::vector<AffineIndex> result_map;
    for (std::size_t position = 0; position < iterators.size(); ++position) {
        const bool is_spatial = position < stage.spatial.size();
        op.dimensions.push_back({iterators[position].name, !is_spatial});
        if (is_spatial) result_map.push_back(AffineIndex::of_iterator(position, iterators.size()));
    }
    for (const TensorValue& destination : destinations) op.results.push_back({{}, destination, result_map});

    std::vector<Expr> reads;
    for (const Expr& value : op.values) collect_reads(value, reads);
    for (const Expr& read : reads) {
        if (auto operand = as_operand(function, read, iterators)) {
            op.inputs.push_back(std::move(*operand));
        } else {
            op.extracted.push_back(read);
        }
    }
    add_dummy(function, iterators, op);
    return op;
}

std::string operands_text(const Structured& op) {
    return group_text("ins", op.inputs) + (op.inputs.empty() ? "" : " ") + group_text("outs", op.results);
}

std::string maps_text(const Structured& op) {
    std::vector<std::string> maps;
    for (const auto* operands : {&op.inputs, &op.results}) {
        for (const Operand& operand : *operands) maps.push_back(map_text(operand.map, op.dimensions.size()));
    }
    return fmt::format("indexing_maps = [{}]", fmt::join(maps, ", "));
}

std::string declare_arguments(Function& function, const Structured& op, std::vector<std::string>& arguments) {
    std::vector<std::string> declared;
    for (const auto* operands : {&op.inputs, &op.results}) {
        for (const Operand& operand : *operands) {
            arguments.push_back(function.out().fresh());
            declared.push_back(fmt::format("{}: {}", arguments.back(), type_name(operand.value.element)));
        }
    }
    return fmt::format("{}", fmt::join(declared, ", "));
}

std::vector<TensorValue> write_generic(Function& function, const Structured& op) {
    Writer& out = function.out();
    std::vector<std::string_view> kinds;
    for (const Dimension& dimension : op.dimensions) {
        kinds.emplace_back(dimension.is_reduction ? "\"reduction\"" : "\"parallel\"");
    }
    std::vector<TensorValue> results;
    std::vector<std::string> names;
    std::vector<std::string> types;
    for (const Operand& result : op.results) {
        results.push_back(result.value);
        results.back().name = names.emplace_back(out.fresh());
        types.push_back(result.value.type());
    }
    out.line(fmt::format("{} = linalg.generic {{{}, iterator_types = [{}]}}", fmt::join(names, ", "), maps_text(op),
                         fmt::join(kinds, ", ")));
    out.line(fmt::format("    {} attrs = {{{}}} {{", operands_text(op), op.tag));
    std::vector<std::string> arguments;
    out.line(fmt::format("^bb0({}):", declare_arguments(function, op, arguments)));
    write_body(function, op, arguments);
    out.line(fmt::format("}} -> ({})", fmt::join(types, ", ")));
    return results;
}

}  // namespace loopsmith::mlir_target
