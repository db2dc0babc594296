#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/print.h"
#include "ir/steps/tvm_index_map.h"
#include "oracles/tvm/expressions.h"
#include "oracles/tvm/nodes.h"
#include "oracles/tvm/primitives.h"

namespace loopsmith::tvm {
namespace {

constexpr Region result{.is_write = true};

Argument scope_of(const Application& app) { return Argument::quoted(app.subject.option("tvm.scope")); }

Value buffer_at(const Application& app, Region region) {
    return buffer_of(app.names.region_node(app.step.stage, region));
}

// The read of the step's tensor.
Region operand_of(const Application& app) {
    const Value buffer = buffer_at(app, app.names.region(app.step.stage, app.step.word("tensor")));
    const auto reads = app.names.node(app.step.stage)["reads"].items();
    const auto found = std::ranges::find_if(reads, [&](const Value& read) { return buffer_of(read).same_as(buffer); });
    if (found == reads.end())
        skip_no_form(fmt::format("`{}` does not read `{}`", app.step.stage, app.step.word("tensor")));
    return {.index = static_cast<int>(found - reads.begin())};
}

// Two arguments here, and one pair in Python.
std::pair<Argument, Argument> region_arguments(Region region) {
    return {{region.index, fmt::format("(\"{}\", {})", region.is_write ? "write" : "read", region.index)},
            Argument::implied(region.is_write ? 1 : 0)};
}

// The new stage's tensor is the buffer that it fills or, for a copy back, the one that it empties.
void name_new_buffer(const Application& app, bool copies_back) {
    const Value block = app.names.node(app.step.word("new"));
    const auto regions = block[copies_back ? "reads" : "writes"].items();
    if (!regions.empty()) app.names.name_buffer(app.step.word("new"), buffer_of(regions.front()));
}

// For a step that puts a new buffer in the place of one of the block's.
void apply_to_buffer(const Application& app, Region region, const std::vector<Argument>& arguments) {
    const Value before = buffer_at(app, region);
    app.schedule.apply(app.method(), arguments);
    app.names.replace_buffer(before, buffer_at(app, region));
}

std::string axis_name(std::size_t axis) { return fmt::format("i{}", axis); }

// Python gives a map's variables the type of the block's first iterator.
Argument index_map(const Application& app, std::size_t rank, const std::vector<Expr>& indices) {
    const auto iterators = app.names.node(app.step.stage)["iter_vars"].items();
    if (iterators.empty() || rank == 0) skip_no_form("an index map needs an axis");
    ExpressionBuilder builder{.index_type = type_of(iterators.front()["var"])->scalar};
    std::vector<std::string> names;
    std::vector<Value> variables;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        names.push_back(axis_name(axis));
        variables.push_back(builder.variables[names.back()] = make_variable(names.back(), builder.index_type));
    }
    std::vector<Value> values;
    std::vector<std::string> texts;
    for (const Expr& index : indices) {
        values.push_back(index->op == Op::Const ? builder.value(index) : builder.index(index));
        texts.push_back(absl::StrReplaceAll(to_string(index), {{"/", "//"}}));
    }
    return {call("tirx.IndexMap", {variables, values, {}}),
            fmt::format("lambda {}: [{}]", fmt::join(names, ", "), fmt::join(texts, ", "))};
}

std::vector<Expr> mapped_indices(const Step& step, std::vector<MappedAxis> axes) {
    const auto mapped = map_axes(step, std::move(axes));
    if (!mapped || mapped->empty()) skip_no_form("the order, map or tiles do not suit these axes");
    std::vector<Expr> indices;
    for (const MappedAxis& axis : *mapped) indices.push_back(axis.index);
    return indices;
}

// A map from all of the block's iterators, over those that `wanted` picks.
Argument iterator_map(const Application& app, FunctionRef<bool(const Value&)> wanted) {
    std::vector<MappedAxis> axes;
    std::size_t rank = 0;
    for (const Value& iterator : app.names.node(app.step.stage)["iter_vars"].items()) {
        if (wanted(iterator["var"]))
            axes.push_back({variable(axis_name(rank)), constant_of(iterator["dom"]["extent"])});
        ++rank;
    }
    return index_map(app, rank, mapped_indices(app.step, std::move(axes)));
}

// Who is to read the cache: this stage, or for a result its first consumer.
Argument cache_readers(const Application& app, Region region) {
    const auto consumers = app.outline.consumers(*app.outline.find_stage(app.step.stage));
    if (app.subject.option("tvm.consumer_blocks") == "unset" || (region.is_write && consumers.empty())) {
        return Argument::implied(array());
    }
    Argument readers(std::vector{region.is_write ? app.names.block(consumers.front()->name) : app.block()});
    readers.text.insert(0, "consumer_blocks=");
    return readers;
}

void cache(const Application& app, Region region) {
    app.add_stage(app.method(), {app.block(), region.index, scope_of(app), cache_readers(app, region)});
    name_new_buffer(app, region.is_write);
}

void copy_at(const Application& app, Region region) {
    app.schedule.apply(app.method(), {app.loop(), app.block(), region.index, scope_of(app)});
}

void reindex_cache(const Application& app, Region region) {
    const Value access = app.names.region_node(app.step.stage, region);
    const Argument map = iterator_map(app, [&](const Value& iterator) { return is_indexed_by(access, iterator); });
    app.add_stage(app.method(), {app.block(), region.index, scope_of(app), map});
    name_new_buffer(app, region.is_write);
}

void reindex(const Application& app) {
    const Region region = app.names.region(app.step.stage, app.step.word("tensor"));
    const auto [index, side] = region_arguments(region);
    app.add_stage("reindex", {app.block(), index, side});
    name_new_buffer(app, region.is_write);
}

void cache_inplace(const Application& app) {
    const std::vector stages{app.step.word("new"), app.step.word("back")};
    if (stages[0] == stages[1]) skip_no_form("the two new stages have one name");
    const auto made = app.schedule.apply("cache_inplace", {app.block(), operand_of(app).index, scope_of(app)}, stages);
    for (const std::size_t copy : {0, 1}) app.names.name_block(stages[copy], made.at(copy));
    name_new_buffer(app, false);
}

void cache_index(const Application& app) {
    const Argument threshold = modest(app.step.has("cse_thresh") ? app.step.integer("cse_thresh") : 0);
    app.schedule.apply("cache_index", {app.block(), scope_of(app), threshold});
}

// Names a neighbour that TVM added, and whose `side` is the given buffer.
void name_neighbour(const Application& app, std::string_view side, const std::string& tensor) {
    std::vector<std::string> labels;
    for (const Value& block : app.schedule.peek(app.method(), app.block())) {
        const auto regions = block[side].items();
        const bool is_copy = regions.size() == 1 && buffer_of(regions.front()).same_as(app.names.buffer(tensor));
        labels.emplace_back();
        if (!is_copy || app.names.stage_of(block)) continue;
        labels.back() = app.step.word("new");
        app.names.name_block(labels.back(),
                             app.schedule.apply(app.method(), {app.block()}, labels).at(labels.size() - 1));
        return name_new_buffer(app, side == "writes");
    }
    skip_no_form(fmt::format("`{}` has no padded copy of `{}`", app.step.stage, tensor));
}

void name_producer(const Application& app) { name_neighbour(app, "reads", app.step.word("tensor")); }

void name_consumer(const Application& app) {
    name_neighbour(app, "writes", app.outline.find_stage(app.step.stage)->writes.front());
}

void rfactor(const Application& app) {
    const Argument axis{app.subject.option("tvm.factor_axis") == "last" ? -1 : 0};
    app.add_stage("rfactor", {app.loop(), axis});
    name_new_buffer(app, false);
}

void pad_einsum(const Application& app) {
    app.schedule.apply("pad_einsum", {app.block(), modest(app.step.integers("multiples"))});
}

Argument pad_value(const Application& app, Scalar type, std::size_t rank) {
    if (!app.step.has("value")) return Argument::implied({});
    const auto cell = number_as(app.step.number("value"), type);
    if (!cell) skip_no_form(fmt::format("{} does not hold the pad value", to_string(type)));
    Argument fill = index_map(app, rank, {constant(type, *cell)});
    fill.text = is_float(type) ? fmt::format("pad_value={:#}", cell_float(*cell)) : fmt::format("pad_value={}", *cell);
    return fill;
}

void transform_layout(const Application& app) {
    const std::string tensor = app.step.word("tensor");
    const Region region = app.names.region(app.step.stage, tensor);
    if (app.outline.find_tensor(tensor)->role != Role::Temp) skip_no_form("only a temp's layout is ours to change");
    const Value buffer = buffer_at(app, region);
    std::vector<MappedAxis> axes;
    for (const Value& extent : layout_of(buffer)["shape"].items()) {
        axes.push_back({variable(axis_name(axes.size())), constant_of(extent)});
    }
    const std::vector<Expr> indices = mapped_indices(app.step, axes);
    const auto [index, side] = region_arguments(region);
    apply_to_buffer(app, region,
                    {app.block(), index, side, index_map(app, axes.size(), indices),
                     pad_value(app, type_of(buffer)->scalar, indices.size()), Argument::implied(false)});
}

void transform_block_layout(const Application& app) {
    app.schedule.apply(app.method(), {app.block(), iterator_map(app, [](const Value&) { return true; })});
}

void rolling_buffer(const Application& app) { apply_to_buffer(app, result, {app.block(), 0}); }

void set_scope(const Application& app) {
    apply_to_buffer(app, result, {app.block(), 0, Argument::quoted(app.step.word("scope"))});
}

void storage_align(const Application& app) {
    const Step& step = app.step;
    app.schedule.apply(app.method(), {app.block(), 0, modest(step.integer("axis")), modest(step.integer("factor")),
                                      modest(step.integer("offset"))});
}

constexpr Primitive primitives[] = {
    {"cache_read", [](const Application& app) { cache(app, operand_of(app)); }},
    {"cache_write", [](const Application& app) { cache(app, result); }},
    {"rfactor", rfactor},
    {"transform_layout", transform_layout},
    {"pad_einsum", pad_einsum},
    {"tvm.transform_layout", transform_layout},
    {"tvm.transform_block_layout", transform_block_layout},
    {"tvm.reindex", reindex},
    {"tvm.reindex_cache_read", [](const Application& app) { reindex_cache(app, operand_of(app)); }},
    {"tvm.reindex_cache_write", [](const Application& app) { reindex_cache(app, result); }},
    {"tvm.read_at", [](const Application& app) { copy_at(app, operand_of(app)); }},
    {"tvm.write_at", [](const Application& app) { copy_at(app, result); }},
    {"tvm.cache_inplace", cache_inplace},
    {"tvm.cache_index", cache_index},
    {"tvm.get_producers", name_producer},
    {"tvm.get_consumers", name_consumer},
    {"tvm.rolling_buffer", rolling_buffer},
    {"tvm.storage_align", storage_align},
    {"tvm.set_scope", set_scope},
};

}  // namespace

std::span<const Primitive> buffer_primitives() { return primitives; }

}  // namespace loopsmith::tvm
