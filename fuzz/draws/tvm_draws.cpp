#include <algorithm>
#include <array>

#include "fuzz/draws/common.h"
#include "fuzz/draws/tvm_review.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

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
        const auto maps =
            std::to_array<const char*>({"fuse", "fuse", "fuse", "fuse", "fuse", "reverse", "rotate", "rotate", "skew"});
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

// Whether `pad_einsum` has lengthened an iterator in this index, so that the tensor got a padded copy.
bool is_padded(const OutlineStage& stage, std::span<const Expr> index) {
    return std::ranges::any_of(index, [&](const Expr& position) {
        if (position->op != Op::Var) return false;
        const Iterator* stated = find_named(stage.definition->spatial, position->name);
        if (stated == nullptr) stated = find_named(stage.definition->reduce, position->name);
        const OutlineLoop* now = find_named(stage.iterators, position->name);
        return stated != nullptr && now != nullptr && now->extent != as_integer(stated->extent);
    });
}

void draw_padded_copy(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (stage.definition == nullptr) return;
    const bool is_result = spec.name.ends_with("consumers");
    Step step = make_step(stage.name, spec.name);
    if (is_result) {
        if (!is_padded(stage, stage.definition->index) || stage.writes != stage.definition->tensors) return;
    } else {
        std::vector<Expr> reads = reads_of(*stage.definition);
        std::erase_if(reads, [&](const Expr& read) {
            return !is_padded(stage, read->args) || !has_item(stage.reads, read->name);
        });
        if (reads.empty()) return;
        step.arg("tensor") = draw.random().pick(reads)->name;
    }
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

// Whether neighbouring iterations of the consumer's loop are likely to read some of the same elements.
bool reads_windows_along(const OutlineStage& consumer, const OutlineLoop& loop, const std::string& tensor) {
    if (consumer.definition == nullptr) return false;
    std::vector<Expr> places;
    for (const Expr& read : reads_of(*consumer.definition)) {
        if (read->name != tensor) continue;
        for (const Expr& index : read->args) {
            if (std::ranges::none_of(loop.drives, [&](const auto& name) { return uses_variable(index, name); }))
                continue;
            if (index->op == Op::Add && index[1]->op != Op::Const) return true;
            add_once(places, index);
        }
    }
    return places.size() > 1;
}

void draw_rolling_buffer(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    const std::string name = stage.name;
    const auto consumers = draw.outline().consumers(stage);
    if (consumers.empty() || writes_output(draw.outline(), stage) || has_had(draw, stage, spec.name)) return;
    const OutlineStage& consumer = *consumers.back();
    const auto overlaps = [&](const OutlineLoop& each) {
        return reads_windows_along(consumer, each, stage.writes.front());
    };
    if (std::ranges::none_of(consumer.loops, overlaps)) return;
    const OutlineLoop* loop = draw.loop(consumer, [&](const OutlineLoop& each) {
        const bool can_host = stage.at_stage.empty() || (stage.at_stage == consumer.name && stage.at_loop == each.name);
        return can_host && is_spatial(each) && overlaps(each);
    });
    if (loop == nullptr) return;
    if (!stage.at_stage.empty() || draw.add(make_step(name, "compute_at", {consumer.name, loop->name})))
        draw.add({name, &spec});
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

void draw_cache_index(Draw& draw, const StepSpec& spec) {
    const Stage* definition = draw.stage().definition;
    if (definition == nullptr) return;
    std::vector<Expr> computed;
    for (const Expr& read : reads_of(*definition)) {
        for (const Expr& index : read->args) {
            if (!index->args.empty()) add_once(computed, index);
        }
    }
    if (computed.empty() || !draw.allows(computed.size() > 1)) return;
    draw.add({draw.stage().name, &spec, {draw.random().percent(75) ? Arg() : Arg(draw.random().between(1, 3))}});
}

void draw_annotate(Draw& draw, const StepSpec& spec) {
    auto step = draw.generic_step(spec);
    if (!step) return;
    step->arg("value") = step->word("key") == "auto_unroll_max_step" ? draw.random().between(4, 32) : 1;
    draw.add(*std::move(step));
}

// Any stages that do not decrease keep each producer ahead of its consumers.
void draw_software_pipeline(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    const auto holds_several = [&](const OutlineLoop& each) {
        const auto stands_there = [&](const OutlineStage& other) {
            return other.at_stage == stage.name && other.at_loop == each.name;
        };
        return std::ranges::any_of(draw.outline().stages(), stands_there) ||
               (has_had(draw, stage, "merge") && is_anchor(draw, stage, each));
    };
    const OutlineLoop* loop = draw.loop(stage, holds_several);
    if (loop == nullptr || !holds_several(*loop) || loop->mark != LoopKind::Serial) return;
    if (has_had(draw, stage, spec.name)) return;
    Random& random = draw.random();
    std::vector<std::int64_t> stages{0};
    do {
        stages.push_back(stages.back() + random.pick(std::array{0, 1, 1, 1, 1, 2}));
    } while (stages.size() < 4 && random.percent(35));
    const bool reorders = stages[1] > 0 && random.percent(30);
    draw.add({stage.name, &spec, {loop->name, stages, reorders ? Arg(draw_permutation(random, 2)) : Arg()}});
}

void draw_bind(Draw& draw, const StepSpec& spec) {
    // Loops that share a thread must share its extent too.
    if (std::ranges::count(draw.subject().steps, &spec, &Step::spec) > 0) return;
    const OutlineLoop* loop = draw.loop(draw.stage(), is_spatial);
    constexpr std::int64_t most_threads = 16;
    if (loop != nullptr && loop->extent <= most_threads) draw.add({draw.stage().name, &spec, {loop->name}});
}

void draw_copy_at(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    const bool is_result = spec.name.ends_with("write_at");
    const OutlineLoop* loop = draw.loop(
        stage, [&](const OutlineLoop& each) { return !is_result || depth_of(stage, each) < spatial_depth(stage); });
    if (loop == nullptr || (!is_result && stage.reads.empty())) return;
    Step step = make_step(stage.name, spec.name, {loop->name});
    if (!is_result) step.arg("tensor") = draw.random().pick(stage.reads);
    draw.add(std::move(step));
}

void draw_iterator_order(Draw& draw, const StepSpec& spec) {
    if (draw.stage().iterators.size() > 1) common_draw(draw, spec);
}

}  // namespace

TargetDraws tvm_draws() {
    TargetDraws draws{.steps = {{"pad_einsum", draw_pad_einsum},
                                {"tvm.software_pipeline", draw_software_pipeline},
                                {"tvm.bind", draw_bind},
                                {"tvm.read_at", draw_copy_at},
                                {"tvm.write_at", draw_copy_at},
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
                      .review = review_for_tvm};
    // Most primitives refuse a block that has a scan axis, or that shares its tensor with another.
    draws.policy.program.fold = 5;
    draws.policy.program.update = 5;
    draws.policy.program.tuple = 3;
    SchedulePolicy& schedule = draws.policy.schedule;
    schedule.min_steps = 3;
    schedule.max_steps = 10;
    schedule.odd = 12;
    schedule.malformed = 8;
    schedule.option = 40;
    schedule.default_weight = 6;
    schedule.tails = {{"guard", 90}, {"exact", 10}};
    for (const auto& [step, weight] : Weights{{"partition", 5},
                                              {"reverse_compute_at", 35},
                                              {"reverse_compute_inline", 20},
                                              {"tvm.fuse_reduction_epilogue", 40},
                                              {"tvm.rolling_buffer", 45},
                                              {"tvm.software_pipeline", 35},
                                              {"tvm.transform_block_layout", 10},
                                              {"tvm.read_at", 4},
                                              {"tvm.write_at", 4},
                                              {"tvm.cache_inplace", 3},
                                              {"tvm.get_producers", 20},
                                              {"tvm.get_consumers", 20},
                                              {"tvm.blockize_blocks", 2},
                                              {"tvm.cache_index", 6}}) {
        schedule.steps[step] = weight;
    }
    return draws;
}

}  // namespace loopsmith
