// The steps that pad and pack, and the duties that MLIR leaves to their caller.
#include <algorithm>

#include "ir/arithmetic.h"
#include "ir/names.h"
#include "oracles/mlir/steps/steps.h"
#include "transforms/neutral.h"

namespace loopsmith::mlir_target {
namespace {

using Names = std::vector<std::string>;
// One per read of the definition, then one for the result.
using Values = std::vector<Cell>;

// Keeps a padded or packed operand small enough to allocate.
bool is_modest(std::int64_t size) { return fits(Scalar::I16, size); }

const Meaning& meaning_of(const StageModel& model) {
    if (model.meaning == nullptr) refuse_no_form("an earlier step rewrote the op, so no value is known to be neutral");
    return *model.meaning;
}

Values values_of(const Stage& definition, std::span<const Number> numbers) {
    std::vector<Expr> operands = reads_of(definition);
    operands.push_back(definition.body());
    if (numbers.size() != 1 && numbers.size() != operands.size()) refuse_no_form("each operand needs one value");
    Values values;
    for (std::size_t operand = 0; operand < operands.size(); ++operand) {
        const auto value = number_as(numbers[operand % numbers.size()], operands[operand]->type.scalar);
        if (!value) refuse_no_form("a value does not fit its operand's type");
        values.push_back(*value);
    }
    return values;
}

Values zeros_for(const Stage& definition) { return Values(reads_of(definition).size() + 1); }

// MLIR pads an operand only at its end. So a read such as A[i + k] may find a real element where k is padded.
// This gives each such read an index that no padding reaches.
Stage without_overlapping_reads(const Meaning& meaning, const Names& padded) {
    Stage stage = meaning.definition;
    const std::vector<Iterator> iterators = iterators_of(stage);
    const std::vector<Expr> reads = reads_of(stage);
    const auto overlaps = [&](const Expr& position) {
        const auto index = affine_index(position, iterators);
        const auto is_used = [&](const std::string& name) { return uses_variable(position, name); };
        return !(index && index->plain()) && std::ranges::any_of(padded, is_used);
    };
    const auto pin = [&](const Expr& node) {
        if (node->op != Op::Read || std::ranges::none_of(node->args, overlaps)) return Expr();
        const auto distinct = -1 - (std::ranges::find(reads, node) - reads.begin());
        return with_args(node, std::vector(node->args.size(), literal(distinct)));
    };
    for (Expr& value : stage.values) value = rewrite(value, pin);
    if (stage.where) stage.where = rewrite(stage.where, pin);
    return stage;
}

void require_neutral(const Scheduler& scheduler, const Meaning& meaning, const Names& padded, const Values& values) {
    if (padded.empty()) return;
    scheduler.require(meaning.op.extracted.empty(), "pad.traps", "no value pads a `tensor.extract`");
    for (const Stage& stage : {meaning.definition, without_overlapping_reads(meaning, padded)}) {
        if (const auto fault = padding_fault(stage, padded, values))
            scheduler.require(false, fault->rule, fault->cause);
    }
}

// The entries of a list over the definition's operands, in the order of the op's. A dummy operand gets 0.
Integers per_operand(const Meaning& meaning, const Integers& entries) {
    const std::vector<Expr> reads = reads_of(meaning.definition);
    Integers mapped;
    for (const Operand& input : meaning.op.inputs) {
        const std::size_t position = input.read ? std::ranges::find(reads, input.read) - reads.begin() : entries.size();
        mapped.push_back(position < entries.size() ? entries[position] : 0);
    }
    mapped.resize(mapped.size() + meaning.op.results.size(), entries.size() > reads.size() ? entries.back() : 0);
    return mapped;
}

std::string values_attribute(const Meaning& meaning, const Values& values) {
    const Values mapped = per_operand(meaning, values);
    std::vector<std::string> texts;
    for (const auto* operands : {&meaning.op.inputs, &meaning.op.results}) {
        for (const Operand& operand : *operands) {
            const Scalar type = operand.value.element;
            const bool has_own_type = operand.read || type == meaning.definition.body()->type.scalar;
            texts.push_back(
                fmt::format("{} : {}", number_text(type, has_own_type ? mapped[texts.size()] : 0), type_name(type)));
        }
    }
    return fmt::format("padding_values = [{}]", fmt::join(texts, ", "));
}

// The iterators of the definition that run past their extent, if each axis with a multiple is padded to it.
Names padded_iterators(const StageModel& model, const Integers& multiples) {
    Names padded;
    for (std::size_t position = 0; position < multiples.size(); ++position) {
        const Axis& axis = model.axes[position];
        if (multiples[position] == 0 || (axis.is_fixed && *axis.bound % multiples[position] == 0)) continue;
        if (axis.origin.empty()) refuse_no_form("the iterator is none of the stage's");
        add_once(padded, axis.origin);
    }
    return padded;
}

// `multiples` has 0 for an axis that is not padded.
void pad(Scheduler& scheduler, StageModel& model, const Integers& multiples, const Values& values,
         const std::string& attributes) {
    if (!std::ranges::all_of(multiples, is_modest)) refuse_no_form("the multiple is too large");
    require_neutral(scheduler, meaning_of(model), padded_iterators(model, multiples), values);
    Integers axes;
    Integers listed;
    for (std::size_t axis = 0; axis < multiples.size(); ++axis) {
        if (multiples[axis] == 0) continue;
        axes.push_back(static_cast<std::int64_t>(axis));
        listed.push_back(multiples[axis]);
        model.axes[axis].bound.reset();
    }
    const bool rounds = std::ranges::count(listed, 1) != std::ssize(listed);
    TransformOps ops = scheduler.ops();
    const auto made =
        ops.call(fmt::format("structured.pad {}{} {{{}, padding_dimensions = [{}]{}}}", ops.match(model.tag),
                             rounds ? fmt::format(" pad_to_multiple_of [{}]", fmt::join(listed, ", ")) : "",
                             values_attribute(*model.meaning, values), fmt::join(axes, ", "), attributes),
                 3);
    model.tag = ops.tag(made[0], "op." + model.name);
    scheduler.run(ops);
    model.helper_tags.clear();
    model.is_tiled = true;
}

void apply_pad(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    StageModel& model = settled_stage(scheduler, step);
    const Meaning& meaning = meaning_of(model);
    const auto& loops = step.words("loops");
    const auto& listed = step.integers("multiples");
    if (!listed.empty() && listed.size() != loops.size()) refuse_no_form("each loop needs one multiple");
    Integers multiples(model.axes.size());
    for (std::size_t entry = 0; entry < loops.size(); ++entry) {
        multiples[axis_of(loop_named(model, loops[entry]))] = listed.empty() ? 1 : listed[entry];
    }
    std::string attributes;
    if (step.has("nofold")) {
        attributes +=
            fmt::format(", nofold_flags = [{}]", fmt::join(per_operand(meaning, step.integers("nofold")), ", "));
    }
    if (const std::string copy = step.word("mlir.copy_back_op"); copy != "materialize") {
        attributes += fmt::format(", copy_back_op = \"{}\"", copy == "copy" ? "linalg.copy" : copy);
    }
    // Once a step has rewritten the stage, the outline no longer knows its operands.
    const bool is_rewritten = scheduler.outline().find_stage(step.stage)->definition == nullptr;
    const Stage& definition = meaning.definition;
    pad(scheduler, model, multiples,
        is_rewritten ? zeros_for(definition) : values_of(definition, step.numbers("values")), attributes);
}

void apply_pad_einsum(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    StageModel& model = settled_stage(scheduler, step);
    Integers multiples = per_axis(scheduler, model, step.integers("multiples"), 1);
    std::ranges::replace(multiples, 1, 0);
    pad(scheduler, model, multiples, zeros_for(meaning_of(model).definition), "");
}

void apply_pad_tiling_interface(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    StageModel& model = settled_stage(scheduler, step);
    const Meaning& meaning = meaning_of(model);
    const Integers sizes = tile_sizes(scheduler, model, step.integers("sizes"));
    const bool rounds = is_set(step, "pad_to_multiple_of");
    Names padded = padded_iterators(model, sizes);
    for (std::size_t position = 0; position < sizes.size(); ++position) {
        Axis& axis = model.axes[position];
        if (sizes[position] == 0) continue;
        scheduler.require(rounds || (axis.bound && axis.bound <= sizes[position]), "pad.below-extent",
                          "a size must not be below its iterator's extent");
        if (axis.bound == 0 && !rounds) add_once(padded, axis.origin);
        if (axis.bound)
            axis.bound = rounds ? ceil_div(*axis.bound, sizes[position]) * sizes[position] : sizes[position];
    }
    const Values values = neutral_values(meaning.definition, padded).value_or(zeros_for(meaning.definition));
    require_neutral(scheduler, meaning, padded, values);
    TransformOps ops = scheduler.ops();
    const auto made = ops.call(
        fmt::format("structured.pad_tiling_interface {} to padding_sizes [{}]{} {{{}}}", ops.match(model.tag),
                    fmt::join(sizes, ", "), rounds ? " pad_to_multiple_of" : "", values_attribute(meaning, values)),
        2);
    model.tag = ops.tag(made[0], "op." + model.name);
    scheduler.run(ops);
    model.helper_tags.clear();
    model.is_tiled = true;
}

// Packing runs the iterators within tiles innermost, which keeps a fold's order only for its last iterator.
void require_fold_order(const Scheduler& scheduler, const StageModel& model, const Integers& tiles) {
    bool is_packed = false;
    for (std::size_t axis = 0; axis < tiles.size(); ++axis) {
        if (model.axes[axis].kind != IteratorKind::Ordered) continue;
        scheduler.require(!is_packed, "pack.ordered", "packing an outer iterator of a fold changes its order");
        is_packed = tiles[axis] != 0;
    }
}

// For a pack that we write out, MLIR's verifier judges the extents that are in the types. The others are our duty.
// Returns whether some run has a partial tile.
bool check_written_tile(const Scheduler& scheduler, const Step& step, const Expr& extent, std::int64_t tile,
                        std::optional<std::int64_t> count) {
    if (tile == 0) return false;
    if (!is_modest(tile) || count.value_or(0) < 0 || !is_modest(count.value_or(0)))
        refuse_no_form("a tile or a count is out of range");
    const bool is_in_type = !uses_any_variable(extent) && scheduler.subject().option("mlir.shapes") == "static";
    bool is_partial = false;
    for (const std::int64_t value : column_values(extent, scheduler.subject().program)) {
        is_partial = is_partial || value % tile != 0;
        scheduler.require(is_in_type || !count || count == ceil_div(value, tile), "pack.artificial-padding",
                          "at run time, the tile count is not the least that covers the extent");
    }
    scheduler.require(is_in_type || !is_partial || step.has("value"), "pack.not-divisible",
                      "at run time, a tile does not divide its extent, and there is no value");
    return is_partial;
}

void write_pack(Scheduler& scheduler, const Step& step) {
    StageModel& model = scheduler.stage(step.stage);
    const Stage* definition = scheduler.subject().program.find_stage(step.stage);
    const auto& tiles = step.integers("tiles");
    const auto& counts = step.integers("outer");
    if (!model.is_fresh || definition == nullptr)
        refuse_no_form("a pack is written out only as its stage's first step");
    const std::vector<Iterator> iterators = iterators_of(*definition);
    if (tiles.size() != iterators.size() || (!counts.empty() && counts.size() != tiles.size())) {
        refuse_no_form("there must be one tile and one count per iterator");
    }
    require_fold_order(scheduler, model, per_axis(scheduler, model, tiles));
    Names padded;
    for (std::size_t position = 0; position < tiles.size(); ++position) {
        const auto count = counts.empty() ? std::nullopt : std::optional(counts[position]);
        if (check_written_tile(scheduler, step, iterators[position].extent, tiles[position], count)) {
            padded.push_back(iterators[position].name);
        }
    }
    if (step.has("value")) {
        // A `tensor.pad` is written as a generic op once it is packed, and then has a `tensor.extract`.
        scheduler.require(model.indexing != nullptr || padded.empty(), "pad.traps", "no value pads a `tensor.extract`");
        const Number value = step.number("value");
        require_neutral(scheduler, meaning_of(model), padded, values_of(*definition, {&value, 1}));
    }
    scheduler.write_out(step);
}

void apply_pack(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    if (step.has("outer") || (step.has("value") && number_as(step.number("value"), Scalar::I64) != 0)) {
        write_pack(scheduler, step);
        return;
    }
    StageModel& model = settled_stage(scheduler, step);
    const Integers tiles = tile_sizes(scheduler, model, step.integers("tiles"));
    require_fold_order(scheduler, model, tiles);
    TransformOps ops = scheduler.ops();
    const auto made = ops.call(
        fmt::format("structured.pack {} packed_sizes = [{}]", ops.match(model.tag), fmt::join(tiles, ", ")), 1);
    model.tag = ops.tag(made[0], "op." + model.name);
    scheduler.run(ops);
    for (std::size_t position = 0; position < tiles.size(); ++position) {
        if (tiles[position] == 0) continue;
        Axis& outer = model.axes[position];
        if (outer.bound) outer.bound = ceil_div(*outer.bound, tiles[position]);
        model.loops.push_back({outer.iterator + "_in", Loop::State::Inner, model.axes.size()});
        model.axes.push_back({outer.iterator + "_in", outer.origin});
    }
    model.helper_tags.clear();
    model.is_tiled = true;
    scheduler.adopt(model);
}

void apply_transform_layout(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    const Tensor* tensor = scheduler.subject().program.find_tensor(step.word("tensor"));
    if (tensor == nullptr || tensor->role == Role::Input) refuse_no_form("the tensor must be one that a stage defines");
    const auto& tiles = step.integers("tiles");
    const auto& order = step.integers("order");
    for (std::size_t place = 0; place < tiles.size(); ++place) {
        const auto dimension = place < order.size() ? static_cast<std::size_t>(order[place]) : place;
        if (dimension >= tensor->shape.size()) refuse_no_form("the tensor has no such dimension");
        check_written_tile(scheduler, step, tensor->shape[dimension], tiles[place], std::nullopt);
    }
    scheduler.write_out(step);
}

}  // namespace

std::vector<StepEntry> padding_steps() {
    return {
        {"pad", apply_pad},
        {"pad_einsum", apply_pad_einsum},
        {"pack", apply_pack},
        {"transform_layout", apply_transform_layout},
        {"mlir.pad_tiling_interface", apply_pad_tiling_interface},
    };
}

}  // namespace loopsmith::mlir_target
