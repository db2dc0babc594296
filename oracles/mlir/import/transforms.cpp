// The transforms that work on one op or loop.
#include <algorithm>

#include "ir/arithmetic.h"
#include "ir/names.h"
#include "oracles/mlir/import/schedule.h"

namespace loopsmith::mlir_target {
namespace {

// Stands in for an extent that is known only at run time.
constexpr std::int64_t usual_extent = 12;

}  // namespace

ScheduleReader::Ref ScheduleReader::wrap_in_loop(const Ref& op, std::string name, std::string kind) {
    return op->parent = add_entity({name.empty() ? Kind::Other : Kind::Loop,
                                    std::move(kind),
                                    op->stage,
                                    std::move(name),
                                    {},
                                    {},
                                    {},
                                    op->parent},
                                   op, true);
}

void ScheduleReader::decompose(const Node& node, const Ref& init, const std::string& before) {
    const std::string name = init->stage + "_init";
    add(node, make_step(init->stage, "decompose_reduction", {before, name}));
    init->kind = Kind::Stage;
    init->stage = name;
}

const OutlineStage& ScheduleReader::stage_of(const Node& node, const Ref& op) {
    if (op->kind == Kind::Init) decompose(node, op, outline_.find_stage(op->stage)->loops.front().name);
    if (op->kind != Kind::Stage) cannot_state(node, "its handle points to an op that is no stage of the case");
    return *outline_.find_stage(op->stage);
}

Integers ScheduleReader::constants(const Node& node, std::string_view attribute) {
    Integers numbers = node.integers(attribute);
    if (has_item(numbers, dynamic)) cannot_state(node, "a step takes constant sizes, and not handles or parameters");
    if (has_item(node.integers("scalable_sizes"), 1)) source_.note(node, "a scalable size has the scale 1");
    return numbers;
}

const std::string& ScheduleReader::iterator_at(const Node& node, const Ref& op, std::int64_t axis) {
    if (axis < 0 || axis >= std::ssize(op->axes) || op->axes[axis].empty()) {
        cannot_state(node, fmt::format("the case has no name for iterator {} of the op", axis));
    }
    return op->axes[axis];
}

// The loop that is left within the op for this iterator.
const OutlineLoop& ScheduleReader::inner_loop(const Node& node, const Ref& op, std::int64_t axis) {
    const auto& loops = stage_of(node, op).loops;
    const std::string& iterator = iterator_at(node, op, axis);
    return *std::find_if(loops.rbegin(), loops.rend(),
                         [&](const OutlineLoop& loop) { return has_item(loop.drives, iterator); });
}

// A list in the order of the op's iterators, as one in the order of the stage's.
Integers ScheduleReader::per_iterator(const Node& node, const Ref& op, std::string_view attribute) {
    const auto& iterators = stage_of(node, op).iterators;
    const Integers sizes = constants(node, attribute);
    Integers mapped(iterators.size());
    for (std::int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
        if (sizes[axis] != 0)
            mapped[find_named(iterators, iterator_at(node, op, axis)) - iterators.data()] = sizes[axis];
    }
    return mapped;
}

void ScheduleReader::reorder(const Node& node, const Ref& op, const Names& order) {
    Names current;
    for (const OutlineLoop& loop : stage_of(node, op).loops) {
        if (has_item(order, loop.name)) current.push_back(loop.name);
    }
    if (current != order) add(node, make_step(op->stage, "reorder", {order}));
}

// Returns the loops over the tiles, outermost first.
ScheduleReader::Names ScheduleReader::tile(const Node& node, const Ref& op, const Integers& sizes, Integers order) {
    for (std::int64_t axis = 0; axis < std::ssize(sizes); ++axis) add_once(order, axis);
    Names outer;
    for (const std::int64_t axis : order) {
        if (axis < 0 || axis >= std::ssize(sizes) || sizes[axis] == 0) continue;
        const std::string loop = inner_loop(node, op, axis).name;
        add(node, make_step(op->stage, "split", {loop, outer.emplace_back(loop + "o"), loop + "i", sizes[axis]}));
    }
    Names all = outer;
    const auto& loops = stage_of(node, op).loops;
    for (auto loop = loops.begin(); loop != loops.end(); ++loop) {
        if (std::ranges::count(loop + 1, loops.end(), loop->drives, &OutlineLoop::drives) == 0)
            all.push_back(loop->name);
    }
    reorder(node, op, all);
    return outer;
}

void ScheduleReader::read_tile(const Node& node, const Ref& op) {
    const Integers sizes = constants(node, "static_sizes");
    give(node, 0, {op});
    if (op->kind == Kind::Operand) return add(node, make_step(op->stage, "mlir.tile_operand", {op->name, sizes}));
    const Names loops = tile(node, op, sizes, node.integers("interchange"));
    for (std::size_t level = 0; level < loops.size(); ++level)
        give(node, 1 + level, {wrap_in_loop(op, loops[level], "scf.for")});
}

void ScheduleReader::read_forall(const Node& node, const Ref& op) {
    if (node.operands.size() > 1) cannot_state(node, "a step takes constant sizes, and not handles or parameters");
    if (node.find("mapping") != nullptr) source_.note(node, "the mapping to a GPU is left out");
    Integers sizes = constants(node, "static_tile_sizes");
    give(node, 0, {op});
    const Integers threads = constants(node, "static_num_threads");
    if (sizes.empty() && source_.tree.values[node.results[1]].uses == 0) {
        const Integers counts = per_iterator(node, op, "static_num_threads");
        add(node, make_step(op->stage, "mlir.tile_using_forall", {counts, "true"}));
        return give(node, 1, {wrap_in_loop(op, "", "scf.forall")});
    }
    // Later steps need the loop's name, which only a split gives.
    for (std::int64_t axis = 0; axis < std::ssize(threads); ++axis) {
        sizes.push_back(
            threads[axis] > 0 ? ceil_div(inner_loop(node, op, axis).extent.value_or(usual_extent), threads[axis]) : 0);
        source_.note(node, "tile sizes stand in for `num_threads`");
    }
    const Names loops = tile(node, op, sizes, {});
    for (const std::string& loop : loops) add(node, make_step(op->stage, "parallel", {loop}));
    give(node, 1, {wrap_in_loop(op, loops.empty() ? "" : loops.back(), "scf.forall")});
}

void ScheduleReader::read_fuse(const Node& node, const Ref& op) {
    const Integers sizes = per_iterator(node, op, "static_tile_sizes");
    Step step = with_flags(node, make_step(op->stage, "mlir.fuse", {sizes}));
    if (Integers order = constants(node, "static_tile_interchange"); !std::ranges::is_sorted(order)) {
        for (std::int64_t axis = 0; axis < std::ssize(op->axes); ++axis) add_once(order, axis);
        step.arg("interchange") = std::move(order);
    }
    add(node, std::move(step));
    give(node, 0, {op});
    for (std::size_t result = 1; result < node.results.size(); ++result)
        give(node, result, {wrap_in_loop(op, "", "scf.for")});
}

void ScheduleReader::read_fuse_into(const Node& node, const Ref& op) {
    const Handle& loops = handles_[node.operands[1]];
    if (loops.size() != 1 || loops[0]->kind != Kind::Loop) cannot_state(node, "the case has no name for the loop");
    const Ref loop = loops[0];
    if (op->kind == Kind::Operand) {
        add(node, make_step(op->stage, "mlir.fuse_operand", {op->name, loop->name}));
    } else if (op->kind == Kind::Init && op->stage == loop->stage) {
        decompose(node, op, (outline_.find_stage(op->stage)->find_loop(loop->name) + 1)->name);
    } else if (op->kind != Kind::Init || outline_.find_stage(op->stage)->at_loop != loop->name) {
        // `compute_at` has otherwise moved the init along with its stage.
        add(node, make_step(stage_of(node, op).name, "compute_at", {loop->stage, loop->name}));
    }
    op->parent = loop;
    give_all(node, {{op}, {loop}});
}

void ScheduleReader::read_interchange(const Node& node, const Ref& op) {
    Names loops;
    Names axes;
    for (const std::int64_t axis : node.integers("iterator_interchange")) {
        loops.push_back(inner_loop(node, op, axis).name);
        axes.push_back(op->axes[axis]);
    }
    reorder(node, op, loops);
    if (!axes.empty()) op->axes = std::move(axes);
    give(node, 0, {op});
}

void ScheduleReader::read_split(const Node& node, const Ref& op) {
    if (node.find("multiway") != nullptr)
        cannot_state(node, "a step takes constant sizes, and not handles or parameters");
    const std::string loop = inner_loop(node, op, node.integer("dimension")).name;
    add(node, make_step(op->stage, "partition", {loop, constants(node, "static_chunk_sizes")}));
    give(node, 0, {op, other(node)});
}

void ScheduleReader::read_split_reduction(const Node& node, const Ref& op) {
    const auto& iterators = stage_of(node, op).iterators;
    const auto reduces = [&](const std::string& axis) {
        return !axis.empty() && find_named(iterators, axis)->kind != IteratorKind::Spatial;
    };
    const std::int64_t first = std::ranges::find_if(op->axes, reduces) - op->axes.begin();
    const std::int64_t dimension = node.integer("insert_split_dimension");
    add(node,
        with_flags(node, make_step(op->stage, "mlir.split_reduction", {node.integer("split_factor"), dimension})));
    const std::int64_t added = node.find("inner_parallel") != nullptr ? first + 1 : dimension;
    op->axes.emplace(op->axes.begin() + std::clamp<std::int64_t>(added, 0, std::ssize(op->axes)));
    op->op = "linalg.generic";
    give_all(node, {{other(node)}, {other(node)}, {op}, {other(node)}});
}

void ScheduleReader::read_tile_reduction(const Node& node, const Ref& op) {
    const bool is_parallel = node.name.ends_with("forall");
    if (is_parallel && node.integers("num_threads").empty()) cannot_state(node, "its step needs `num_threads`");
    const Integers first = per_iterator(node, op, is_parallel ? "num_threads" : "tile_sizes");
    Step step = make_step(op->stage, fmt::format("mlir.{}", last_word(node.name)), {first});
    if (is_parallel && !node.integers("tile_sizes").empty())
        step.arg("tile_sizes") = per_iterator(node, op, "tile_sizes");
    add(node, std::move(step));
    op->op = "linalg.generic";
    give_all(node,
             {{other(node)}, {op}, {other(node)}, {wrap_in_loop(op, "", is_parallel ? "scf.forall" : "scf.for")}});
}

// The pads or packs that a step puts before the op's operands.
ScheduleReader::Handle ScheduleReader::add_operands(const Ref& op, const std::string& kind) {
    Handle made;
    op->producers.resize(std::max(op->producers.size(), op->reads.size() + 1));
    for (std::size_t operand = 0; operand <= op->reads.size(); ++operand) {
        const bool is_result = operand == op->reads.size();
        if (!is_result && (!op->reads[operand] || op->reads[operand]->op != Op::Read)) continue;
        const std::string tensor = is_result ? op->stage : op->reads[operand]->name;
        made.push_back(op->producers[operand] =
                           add_entity({Kind::Operand, kind, op->stage, tensor, {}, {}, {}, op->parent}, op, false));
    }
    return made;
}

// The op's operand behind each of the stage's, or none.
std::vector<std::size_t> ScheduleReader::operand_order(const Node& node, const Ref& op) {
    const Stage* definition = source_.subject.program.find_stage(stage_of(node, op).name);
    std::vector<std::size_t> order;
    for (const Expr& each : definition != nullptr ? reads_of(*definition) : std::vector<Expr>()) {
        order.push_back(has_item(op->reads, each) ? std::ranges::find(op->reads, each) - op->reads.begin()
                                                  : op->reads.size());
    }
    order.push_back(op->reads.size());
    return order;
}

void ScheduleReader::read_pad(const Node& node, const Ref& op) {
    Names loops;
    for (const std::int64_t axis : node.integers("padding_dimensions"))
        loops.push_back(inner_loop(node, op, axis).name);
    Step step = make_step(stage_of(node, op).name, "pad", {loops});
    if (const Integers multiples = constants(node, "static_pad_to_multiple_of"); !multiples.empty())
        step.arg("multiples") = multiples;
    const Attribute* given = node.find("padding_values");
    const Integers flags = node.integers("nofold_flags");
    std::vector<Number> values;
    Integers nofold;
    bool is_exact = true;
    for (const std::size_t operand : operand_order(node, op)) {
        const Attribute value =
            given != nullptr && operand < given->items.size() ? given->items[operand] : Attribute{.cells = {0}};
        const Number number =
            value.cells.empty() ? Number(0.5) : number_of(value.cells[0], value.is_float ? Scalar::F64 : Scalar::I64);
        is_exact = is_exact && number_as(number, Scalar::I32);
        values.push_back(number);
        nofold.push_back(operand < flags.size() ? flags[operand] : 0);
    }
    if (is_exact) step.arg("values") = values;
    if (!is_exact) source_.note(node, "neutral values stand in for the padding values");
    if (has_item(nofold, 1)) step.arg("nofold") = nofold;
    if (const std::string_view copy = node.text("copy_back_op"); copy == "none" || copy == "linalg.copy") {
        step.arg("mlir.copy_back_op") = std::string(last_word(copy));
    }
    add(node, std::move(step));
    give_all(node, {{op}, add_operands(op, "tensor.pad"), {other(node)}});
}

void ScheduleReader::read_pad_domain(const Node& node, const Ref& op) {
    source_.note(node, "neutral values stand in for the padding values");
    const Integers sizes = per_iterator(node, op, "static_padding_sizes");
    add(node, make_step(op->stage, "mlir.pad_tiling_interface", {sizes, flag(node, "pad_to_multiple_of")}));
    give_all(node, {{op}, add_operands(op, "tensor.pad")});
}

void ScheduleReader::read_pack(const Node& node, const Ref& op) {
    const Integers tiles = per_iterator(node, op, "static_packed_sizes");
    add(node, make_step(op->stage, "pack", {tiles}));
    const Integers sizes = node.integers("static_packed_sizes");
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
        if (sizes[axis] != 0) op->axes.push_back(op->axes[axis] + "_in");
    }
    op->op = "linalg.generic";
    add_operands(op, "linalg.pack");
    add_entity({Kind::Operand, "linalg.unpack", op->stage, op->stage, {}, {}, {op}, op->parent}, op, true);
    give(node, 0, {op});
}

void ScheduleReader::read_pack_greedily(const Node& node, const Ref& op) {
    const Integers sizes = constants(node, "static_matmul_packed_sizes");
    if (has_item(sizes, 0)) cannot_state(node, "its step packs all of m, n and k");
    add(node,
        make_step(stage_of(node, op).name, "mlir.pack_greedily", {sizes, node.integers("matmul_inner_dims_order")}));
    op->op = "linalg.generic";
    op->axes.clear();
    give(node, 0, {op});
}

// A pad that the report wrote is its reader's operand too.
ScheduleReader::Ref ScheduleReader::as_operand(const Node& node, const Ref& op) {
    if (op->kind == Kind::Operand) return op;
    for (const Ref& reader : source_.entities) {
        if (op->op == "tensor.pad" && reader->kind == Kind::Stage && has_item(reader->producers, op)) {
            return std::make_shared<Entity>(Entity{Kind::Operand, op->op, reader->stage, op->stage});
        }
    }
    cannot_state(node, "its step needs the pad or pack of a stage's operand");
}

void ScheduleReader::read_on_operand(const Node& node, const Ref& target) {
    const Ref op = as_operand(node, target);
    Step step = make_step(op->stage, fmt::format("mlir.{}", last_word(node.name)), {op->name});
    for (const Param& param : step.spec->params) {
        if (param.name == "loops") step.arg("loops") = node.integer("num_loops");
        if (param.kind == ParamKind::Integers && !node.integers(param.name).empty())
            step.arg(param.name) = node.integers(param.name);
    }
    add(node, std::move(step));
    if (node.operands.size() > 1) give(node, 0, handles_[node.operands[1]]);
    for (std::size_t result = node.operands.size() - 1; result < node.results.size(); ++result)
        give(node, result, {op});
}

void ScheduleReader::read_vectorize(const Node& node, const Ref& op) {
    if (op->kind == Kind::Operand) return add(node, make_step(op->stage, "mlir.vectorize_operand", {op->name}));
    const Integers sizes = constants(node, "static_vector_sizes");
    const OutlineLoop* outermost = nullptr;
    bool is_plain =
        sizes.size() == op->axes.size() && !sizes.empty() && node.find("create_named_contraction") == nullptr;
    for (std::int64_t axis = 0; axis < std::ssize(sizes); ++axis) {
        const OutlineLoop& loop = inner_loop(node, op, axis);
        if (outermost == nullptr || &loop < outermost) outermost = &loop;
        is_plain = is_plain && loop.extent == sizes[axis];
        if (!loop.extent) keep_within(node, op, op->axes[axis], sizes[axis]);
    }
    if (is_plain) {
        add(node, make_step(op->stage, "vectorize", {outermost->name}));
    } else {
        const Arg listed = sizes.empty() ? Arg() : Arg(per_iterator(node, op, "static_vector_sizes"));
        add(node,
            make_step(stage_of(node, op).name, "mlir.vectorize", {listed, flag(node, "create_named_contraction")}));
    }
    std::erase(source_.entities, op);
}

// Vector sizes promise that no extent is greater.
void ScheduleReader::keep_within(const Node& node, const Ref& op, const std::string& iterator, std::int64_t lanes) {
    Program& program = source_.subject.program;
    const Stage* stage = program.find_stage(op->stage);
    if (stage == nullptr || lanes < 1) return;
    for (const auto* group : {&stage->spatial, &stage->reduce}) {
        const Iterator* found = find_named(*group, iterator);
        Size* size =
            found != nullptr && found->extent->op == Op::Var ? find_named(program.sizes, found->extent->name) : nullptr;
        if (size == nullptr || std::ranges::max(size->values) <= lanes) continue;
        for (std::int64_t& value : size->values) value = 1 + (value + lanes - 1) % lanes;
        source_.note(node, fmt::format("the size {} is kept within its vector of {}", size->name, lanes));
    }
}

void ScheduleReader::read_replacement(const Node& node, const Ref& op) {
    const std::string_view name = last_word(node.name);
    Step step = with_flags(node, make_step(stage_of(node, op).name, fmt::format("mlir.{}", name)));
    if (name == "transpose_matmul" && node.integer("inputToTranspose") == 1) step.arg("input") = "rhs";
    if (name == "promote") source_.note(node, "every operand is promoted, into a buffer of its own size");
    add(node, std::move(step));
    if (name == "generalize") op->op = "linalg.generic";
    if (name == "decompose" || name == "flatten_elementwise" || name == "convert_conv2d_to_img2col") op->axes.clear();
    for (std::size_t result = 0; result < node.results.size(); ++result)
        give(node, result, {result + 1 == node.results.size() ? op : other(node)});
}

void ScheduleReader::read_on_loop(const Node& node, const Ref& loop) {
    const Handle& partners = handles_[node.operands.back()];
    const bool merges = node.operands.size() > 1;
    if (loop->kind != Kind::Loop || (merges && (partners.size() != 1 || partners[0]->kind != Kind::Loop)))
        cannot_state(node, "the case has no name for the loop");
    Step step = make_step(loop->stage, merges ? "merge" : fmt::format("mlir.{}", last_word(node.name)), {loop->name});
    if (merges) step.args = {loop->name, partners[0]->stage, partners[0]->name};
    if (step.name() == "mlir.unroll") step.arg("factor") = node.integer("factor");
    if (step.name() == "mlir.pipeline") step.arg("read_latency") = node.integer("read_latency");
    add(node, with_flags(node, std::move(step)));
    give_all(node, {{loop}, {other(node)}});
}

}  // namespace loopsmith::mlir_target
