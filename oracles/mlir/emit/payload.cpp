#include "oracles/mlir/emit/payload.h"

#include <algorithm>
#include <numeric>

#include "ir/names.h"
#include "oracles/mlir/emit/border.h"

namespace loopsmith::mlir_target {
namespace {

std::optional<Cell> padding_value(const Step& step, Scalar type) {
    if (!step.has("value")) return std::nullopt;
    const auto value = number_as(step.number("value"), type);
    if (!value) throw Unstatable(fmt::format("the value is no {}", to_string(type)));
    return value;
}

// Splits each dimension of the op that `step` gives a tile.
void add_inner_dimensions(Structured& op, const Step& step) {
    const auto& tiles = step.integers("tiles");
    if (tiles.size() != op.dimensions.size()) throw Unstatable("there must be one tile per iterator");
    for (std::size_t position = 0; position < tiles.size(); ++position) {
        if (tiles[position] == 0) continue;
        op.dimensions[position].tile = tiles[position];
        op.dimensions[position].inner = op.dimensions.size();
        op.dimensions.push_back({op.dimensions[position].name + "_in", op.dimensions[position].is_reduction});
    }
}

// Packs the operand along those dimensions, and returns how.
Packing pack_operand(Function& function, const Structured& op, const Step& step, Operand& operand) {
    const auto& counts = step.integers("outer");
    Packing packing{.shape = operand.value.shape};
    std::vector<std::size_t> packed;
    const std::size_t rank = operand.map.size();
    for (std::size_t dimension = 0; dimension < rank; ++dimension) {
        operand.map[dimension].coefficients.resize(op.dimensions.size());
        for (const std::size_t position : operand.map[dimension].iterators()) {
            const Dimension& iterator = op.dimensions[position];
            if (iterator.tile == 0) continue;
            if (!operand.map[dimension].plain() || has_item(packed, position)) {
                throw Unstatable(fmt::format("`{}` must index an operand once, and by itself", iterator.name));
            }
            packed.push_back(position);
            packing.dimensions.push_back(static_cast<std::int64_t>(dimension));
            packing.tiles.push_back(iterator.tile);
            packing.shape[dimension] = counts.empty() ? function.tile_count(packing.shape[dimension], iterator.tile)
                                                      : Extent::of(counts.at(position));
            packing.shape.push_back(Extent::of(iterator.tile));
            operand.map.push_back(AffineIndex::of_iterator(iterator.inner, op.dimensions.size()));
        }
    }
    if (packed.empty()) return packing;
    packing.value = padding_value(step, operand.value.element);
    operand.value = function.pack(operand.value, packing);
    return packing;
}

std::vector<TensorValue> write_packed(Function& function, Structured& op, const Step& step) {
    add_inner_dimensions(op, step);
    for (Operand& input : op.inputs) pack_operand(function, op, step, input);
    const std::vector<Operand> destinations = op.results;
    std::vector<Packing> packings;
    for (Operand& result : op.results) packings.push_back(pack_operand(function, op, step, result));
    std::vector<TensorValue> results = write_generic(function, op);
    for (std::size_t position = 0; position < results.size(); ++position) {
        if (packings[position].tiles.empty()) continue;
        results[position] = function.unpack(results[position], packings[position], destinations[position].value);
    }
    return results;
}

// Stores the tensor packed, and gives its readers an unpacked view.
TensorValue write_layout(Function& function, const TensorValue& tensor, const Step& step) {
    const std::size_t rank = tensor.shape.size();
    std::vector<std::int64_t> in_order(rank);
    std::iota(in_order.begin(), in_order.end(), 0);
    const auto& order = step.has("order") ? step.integers("order") : in_order;
    const auto& tiles = step.has("tiles") ? step.integers("tiles") : std::vector<std::int64_t>(rank);
    if (rank == 0 || !std::ranges::is_permutation(order, in_order) || tiles.size() != rank) {
        throw Unstatable("the order must be a permutation of the dimensions, with one tile for each");
    }
    Packing packing{.order = step.integers("order"), .value = padding_value(step, tensor.element)};
    for (std::size_t place = 0; place < rank; ++place) {
        const Extent& extent = tensor.shape[order[place]];
        packing.shape.push_back(tiles[place] == 0 ? extent : function.tile_count(extent, tiles[place]));
        if (tiles[place] == 0) continue;
        packing.dimensions.push_back(order[place]);
        packing.tiles.push_back(tiles[place]);
    }
    for (const std::int64_t tile : packing.tiles) packing.shape.push_back(Extent::of(tile));
    const TensorValue packed = function.pack(tensor, packing);
    return function.unpack(packed, packing, function.empty(tensor.element, tensor.shape));
}

class PayloadWriter {
public:
    PayloadWriter(const Case& subject, std::span<const Step> written)
        : program_(subject.program), written_(written), function_(subject) {}

    Payload write() && {
        std::vector<std::string> parameters;
        for (const Size& size : program_.sizes) parameters.push_back(fmt::format("%{}: index", size.name));
        for (const Role role : {Role::Input, Role::Output}) {
            for (const Tensor& tensor : program_.tensors) {
                if (tensor.role == role) parameters.push_back(take_parameter(tensor));
            }
        }
        for (const Stage& stage : program_.stages) write_stage(stage);

        std::vector<std::string> results;
        std::vector<std::string> types;
        for (const Tensor& tensor : program_.tensors) {
            if (tensor.role != Role::Output) continue;
            const TensorValue declared = declared_value(tensor, program_);
            results.push_back(function_.cast(function_.tensor(tensor.name), declared.shape).name);
            types.push_back(declared.type());
        }
        function_.out().line(fmt::format("return {} : {}", fmt::join(results, ", "), fmt::join(types, ", ")));
        payload_.text =
            fmt::format("func.func @{}({}) -> ({}) attributes {{{}}} {{\n{}}}\n", kernel_name,
                        fmt::join(parameters, ", "), fmt::join(types, ", "), kernel_tag, function_.out().text());
        return std::move(payload_);
    }

private:
    std::string take_parameter(const Tensor& tensor) {
        const TensorValue declared = declared_value(tensor, program_);
        function_.tensor(tensor.name) = function_.cast(declared, function_.extents(tensor.shape));
        return fmt::format("{}: {}{}", declared.name, declared.type(),
                           tensor.role == Role::Input ? " {bufferization.writable = false}" : "");
    }

    [[nodiscard]] const Step* find_written(FunctionRef<bool(const Step&)> fits) const {
        const auto found = std::ranges::find_if(written_, fits);
        return found == written_.end() ? nullptr : &*found;
    }

    TensorValue destination(const std::string& name) {
        const Tensor& tensor = *program_.find_tensor(name);
        const bool is_bounded =
            std::ranges::any_of(tensor.shape, [&](auto& each) { return function_.is_bounded(each); });
        if (tensor.role == Role::Output && !is_bounded) return function_.tensor(name);
        return function_.empty(tensor.type, function_.extents(tensor.shape));
    }

    void write_stage(const Stage& stage) {
        if (stage.kind == StageKind::Update) throw Unstatable("linalg has no form for an update in place");
        const std::vector<TensorValue> results = stage_results(stage, payload_.stages[stage.name]);
        for (std::size_t position = 0; position < results.size(); ++position) {
            const std::string& name = stage.tensors[position];
            const Step* layout = find_written(
                [&](const Step& step) { return step.name() == "transform_layout" && step.word("tensor") == name; });
            function_.tensor(name) =
                layout == nullptr ? results[position] : write_layout(function_, results[position], *layout);
        }
    }

    std::vector<TensorValue> stage_results(const Stage& stage, StatedStage& stated) {
        const Step* pack =
            find_written([&](const Step& step) { return step.name() == "pack" && step.stage == stage.name; });
        const std::string tag = "op." + stage.name;
        if (pack == nullptr && function_.subject().option("mlir.border") != "generic") {
            if (const auto padded = write_border(function_, stage, tag)) {
                stated.op.tag = tag;
                for (const Iterator& iterator : stage.spatial) stated.op.dimensions.push_back({iterator.name});
                return {*padded};
            }
        }
        std::vector<TensorValue> destinations;
        for (const std::string& name : stage.tensors) destinations.push_back(destination(name));
        if (stage.kind != StageKind::Map) {
            const Stage start = start_of(stage);
            stated.init = structure(function_, start, destinations);
            stated.init.tag = "init." + stage.name;
            destinations = write_op(start, stated.init);
        }
        stated.op = structure(function_, stage, destinations);
        stated.op.tag = tag;
        return pack == nullptr ? write_op(stage, stated.op) : write_packed(function_, stated.op, *pack);
    }

    std::vector<TensorValue> write_op(const Stage& stage, Structured& op) {
        if (function_.subject().option("mlir.ops") != "generic") {
            if (const auto result = write_named(function_, stage, op)) return {*result};
        }
        return write_generic(function_, op);
    }

    const Program& program_;
    std::span<const Step> written_;
    Function function_;
    Payload payload_;
};

}  // namespace

Payload write_payload(const Case& subject, std::span<const Step> written) {
    return PayloadWriter(subject, written).write();
}

Stage start_of(const Stage& stage) {
    Stage start{stage.name, StageKind::Map, stage.tensors, stage.spatial};
    start.index = stage.index;
    start.values = {start_value(stage)};
    return start;
}

TensorValue declared_value(const Tensor& tensor, const Program& program) {
    TensorValue value{"%" + tensor.name, tensor.type};
    for (const Expr& extent : tensor.shape) {
        value.shape.push_back(uses_any_variable(extent) ? Extent{extent} : Extent::of(program.extent_in(extent, 0)));
    }
    return value;
}

}  // namespace loopsmith::mlir_target
