#include <algorithm>
#include <array>

#include "fuzz/draws/common.h"

namespace loopsmith {
namespace {

void add_generic(Draw& draw, const StepSpec& spec) {
    if (auto step = draw.generic_step(spec)) draw.add(*std::move(step));
}

// For a step that adds a copy of an operand or of the result: then the copy often moves, or vanishes.
void add_with_copy(Draw& draw, Step step, bool is_result) {
    const std::string copy = step.word("new");
    if (!draw.add(std::move(step))) return;
    const bool moves = draw.random().percent(70);
    if (is_result) return draw.follow_with(copy, moves ? "reverse_compute_at" : "reverse_compute_inline");
    draw.follow_with(copy, moves ? "compute_at" : "compute_inline");
}

std::size_t rank_of(const Draw& draw, const std::string& tensor) {
    return draw.outline().find_tensor(tensor)->shape.size();
}

// Fills in an index map over these axes. One that is `exact` is a bijection.
void draw_index_map(Draw& draw, Step& step, const std::vector<std::optional<std::int64_t>>& extents, bool exact) {
    Random& random = draw.random();
    std::vector<std::int64_t> order;
    if (extents.size() > 1 && random.percent(55)) order = draw_permutation(random, extents.size());
    step.arg("order") = order.empty() ? Arg() : Arg(order);
    step.arg("map") = Arg();
    step.arg("tiles") = Arg();
    if (random.percent(50)) {
        const auto maps = std::to_array<const char*>({"fuse", "fuse", "fuse", "reverse", "rotate", "rotate", "skew"});
        const std::string_view map = maps[random.below(maps.size() - (exact ? 1 : 0))];
        if (extents.size() > 1 || (map != maps.front() && map != maps.back())) step.arg("map") = std::string(map);
    }
    if (extents.empty() || (random.percent(50) && (step.has("order") || step.has("map")))) return;
    const std::size_t axis = random.below(extents.size());
    const auto& extent = extents[order.empty() ? axis : order[axis]];
    std::vector<std::int64_t> tiles(axis + 1);
    tiles.back() = exact && extent ? draw_divisor(random, *extent) : draw.factor(extent);
    step.arg("tiles") = tiles;
}

void draw_block_layout(Draw& draw, const StepSpec& spec) {
    std::vector<std::optional<std::int64_t>> extents;
    for (const OutlineLoop& iterator : draw.stage().iterators) extents.push_back(iterator.extent);
    if (extents.empty()) return;
    Step step = make_step(draw.stage().name, spec.name);
    draw_index_map(draw, step, extents, !draw.odd());
    draw.add(std::move(step));
}

void draw_layout(Draw& draw, const StepSpec& spec) {
    auto step = draw.generic_step(spec);
    if (!step) return;
    const OutlineTensor& tensor = *draw.outline().find_tensor(step->word("tensor"));
    if (tensor.role != Role::Temp || tensor.shape.empty()) return;
    const bool exact = draw.random().percent(40);
    step->arg("value") = exact ? Arg() : Arg(std::get<std::int64_t>(draw_pad_value(draw.random())));
    draw_index_map(draw, *step, tensor.shape, exact);
    draw.add(*std::move(step));
}

void draw_reindex_cache(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    const bool is_result = spec.name.ends_with("write");
    if (!is_result && stage.reads.empty()) return;
    const std::string tensor = is_result ? stage.writes.front() : draw.random().pick(stage.reads);
    if (rank_of(draw, tensor) == 0) return;
    Step step = make_step(stage.name, spec.name);
    if (!is_result) step.arg("tensor") = tensor;
    step.arg("new") = draw.new_name(tensor + "x");
    if (draw.random().percent(70)) draw_index_map(draw, step, draw.outline().find_tensor(tensor)->shape, false);
    add_with_copy(draw, std::move(step), is_result);
}

void draw_reindex(Draw& draw, const StepSpec& spec) {
    auto step = draw.generic_step(spec);
    if (!step) return;
    const bool is_result = step->word("tensor") == draw.stage().writes.front();
    add_with_copy(draw, *std::move(step), is_result);
}

void draw_cache_inplace(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    const bool reads_own =
        stage.kind == StageKind::Update || stage.kind == StageKind::Fold || has_had(draw, stage, "decompose_reduction");
    if (!reads_own) return;
    const std::string& tensor = stage.writes.front();
    draw.add({stage.name, &spec, {tensor, draw.new_name(tensor + "c"), draw.new_name(tensor + "w")}});
}

void draw_pad_einsum(Draw& draw, const StepSpec& spec) {
    const std::string stage = draw.stage().name;
    common_draw(draw, spec);
    draw.follow_with(stage, "tvm.get_producers");
    draw.follow_with(stage, "tvm.get_consumers");
}

void draw_padded_copy(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    const bool is_result = spec.name.ends_with("consumers");
    if (!has_had(draw, stage, "pad_einsum") || (!is_result && stage.reads.empty())) return;
    Step step = make_step(stage.name, spec.name);
    if (!is_result) step.arg("tensor") = draw.random().pick(stage.reads);
    step.arg("new") = draw.new_name(stage.name + "p");
    add_with_copy(draw, std::move(step), is_result);
}

bool adds_to(const Expr& body, const std::string& tensor) {
    const auto is_it = [&](const Expr& term) { return term->op == Op::Read && term->name == tensor; };
    return body->op == Op::Add && std::ranges::any_of(body->args, is_it);
}

void draw_epilogue(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    for (const OutlineStage* consumer : draw.outline().consumers(stage)) {
        const bool adds =
            consumer->definition != nullptr && adds_to(consumer->definition->body(), stage.writes.front());
        if (consumer->kind != StageKind::Map || !adds || !draw.allows(is_reduction(stage.kind))) continue;
        draw.add({stage.name, &spec, {consumer->name}});
        return;
    }
}

// Whether neighbouring iterations are likely to read some of the same elements.
bool reads_windows_of(const OutlineStage* consumer, const std::string& tensor) {
    if (consumer->definition == nullptr) return false;
    int places = 0;
    for (const Expr& read : reads_of(*consumer->definition)) {
        if (read->name != tensor) continue;
        const auto is_window = [](const Expr& index) { return index->op == Op::Add && index[1]->op != Op::Const; };
        places += std::ranges::any_of(read->args, is_window) ? 2 : 1;
    }
    return places > 1;
}

void draw_rolling_buffer(Draw& draw, const StepSpec& spec) {
    const std::string name = draw.stage().name;
    const auto overlaps = [&](const OutlineStage* each) { return reads_windows_of(each, draw.stage().writes.front()); };
    if (!draw.allows(std::ranges::any_of(draw.outline().consumers(draw.stage()), overlaps))) return;
    if (draw.stage().at_stage.empty()) common_draw(draw, *find_step("compute_at"));
    const OutlineStage* stage = draw.outline().find_stage(name);
    if (stage != nullptr && draw.allows(!stage->at_stage.empty())) draw.add({name, &spec});
}

void draw_storage_align(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    const auto rank = static_cast<std::int64_t>(rank_of(draw, stage.writes.front()));
    if (!draw.allows(rank > 1 && !writes_output(draw.outline(), stage))) return;
    Random& random = draw.random();
    const std::int64_t factor = random.between(2, 8);
    draw.add({stage.name,
              &spec,
              {random.between(0, std::max<std::int64_t>(rank - 1, 0)), factor, random.between(0, factor - 1)}});
}

void draw_set_scope(Draw& draw, const StepSpec& spec) {
    if (draw.allows(!writes_output(draw.outline(), draw.stage()))) draw.add({draw.stage().name, &spec, {"local"}});
}

bool has_computed_index(const Stage& stage) {
    return std::ranges::any_of(reads_of(stage), [](const Expr& read) {
        return std::ranges::any_of(read->args, [](const Expr& index) { return !index->args.empty(); });
    });
}

void draw_cache_index(Draw& draw, const StepSpec& spec) {
    const Stage* definition = draw.stage().definition;
    if (!draw.allows(definition != nullptr && has_computed_index(*definition))) return;
    draw.add({draw.stage().name, &spec, {draw.random().percent(60) ? Arg() : Arg(draw.random().between(1, 3))}});
}

void draw_annotate(Draw& draw, const StepSpec& spec) {
    auto step = draw.generic_step(spec);
    if (!step) return;
    step->arg("value") = step->word("key") == "auto_unroll_max_step" ? draw.random().between(4, 32) : 1;
    draw.add(*std::move(step));
}

void draw_on_serial_loop(Draw& draw, const StepSpec& spec) {
    auto step = draw.generic_step(spec);
    if (step && draw.allows(draw.stage().find_loop(step->word("v"))->mark == LoopKind::Serial)) {
        draw.add(*std::move(step));
    }
}

void draw_iterator_order(Draw& draw, const StepSpec& spec) {
    if (draw.stage().iterators.size() > 1) add_generic(draw, spec);
}

const OutlineStage& outermost_host(const Outline& outline, const OutlineStage& stage) {
    const OutlineStage* current = &stage;
    for (std::size_t hops = 0; hops < outline.stages().size(); ++hops) {
        if (const OutlineStage* host = outline.find_stage(current->at_stage)) current = host;
    }
    return *current;
}

bool nest_is_parallel(const Outline& outline, const OutlineStage& stage) {
    return std::ranges::any_of(outline.stages(), [&](const OutlineStage& other) {
        return &outermost_host(outline, other) == &outermost_host(outline, stage) &&
               std::ranges::count(other.loops, LoopKind::Parallel, &OutlineLoop::mark) > 0;
    });
}

// Drops what TVM accepts as a step and then refuses to build, which would cost the whole case.
bool review(Draw& draw, Step& step) {
    const OutlineStage& stage = *draw.outline().find_stage(step.stage);
    if (step.name() == "parallel") return !nest_is_parallel(draw.outline(), stage);
    if (step.name() == "unroll" || step.name() == "vectorize")
        return stage.find_loop(step.word("v"))->extent.has_value();
    return true;
}

}  // namespace

TargetDraws tvm_draws() {
    TargetDraws draws{.steps = {{"pad_einsum", draw_pad_einsum},
                                {"tvm.split", draw_on_serial_loop},
                                {"tvm.annotate", draw_annotate},
                                {"tvm.reorder_block_iter_var", draw_iterator_order},
                                {"tvm.transform_block_layout", draw_block_layout},
                                {"tvm.transform_layout", draw_layout},
                                {"tvm.reindex", draw_reindex},
                                {"tvm.reindex_cache_read", draw_reindex_cache},
                                {"tvm.reindex_cache_write", draw_reindex_cache},
                                {"tvm.cache_inplace", draw_cache_inplace},
                                {"tvm.cache_index", draw_cache_index},
                                {"tvm.get_producers", draw_padded_copy},
                                {"tvm.get_consumers", draw_padded_copy},
                                {"tvm.fuse_reduction_epilogue", draw_epilogue},
                                {"tvm.rolling_buffer", draw_rolling_buffer},
                                {"tvm.storage_align", draw_storage_align},
                                {"tvm.set_scope", draw_set_scope}},
                      .review = review};
    // Most primitives refuse a block that has a scan axis, or that shares its tensor with another.
    draws.policy.program.fold = 5;
    draws.policy.program.update = 5;
    draws.policy.program.tuple = 3;
    SchedulePolicy& schedule = draws.policy.schedule;
    schedule.min_steps = 3;
    schedule.max_steps = 10;
    schedule.odd = 16;
    schedule.option = 40;
    schedule.default_weight = 6;
    schedule.tails = {{"guard", 90}, {"exact", 10}};
    for (const auto& [step, weight] : Weights{{"partition", 5},
                                              {"reverse_compute_at", 35},
                                              {"reverse_compute_inline", 20},
                                              {"tvm.fuse_reduction_epilogue", 40},
                                              {"tvm.rolling_buffer", 30},

                                              {"tvm.get_producers", 20},
                                              {"tvm.get_consumers", 20},
                                              {"tvm.blockize_blocks", 2},
                                              {"tvm.cache_index", 3}}) {
        schedule.steps[step] = weight;
    }
    return draws;
}

}  // namespace loopsmith
