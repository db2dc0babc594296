#include <algorithm>
#include <array>

#include "fuzz/draws/common.h"
#include "fuzz/draws/halide_fusion.h"
#include "fuzz/draws/halide_review.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

using namespace halide_review;

const OutlineLoop* draw_dimension(Draw& draw) {
    const auto& iterators = draw.stage().iterators;
    if (iterators.empty()) return nullptr;
    const OutlineLoop& picked = draw.random().pick(iterators);
    return is_spatial(picked) ? &picked : is_spatial(iterators.front()) ? &iterators.front() : nullptr;
}

bool is_temp(Draw& draw) { return draw.allows(!writes_output(draw.outline(), draw.stage())); }

void draw_for_temp(Draw& draw, const StepSpec& spec) {
    if (is_temp(draw)) common_draw(draw, spec);
}

// Each tail's formula is written for a whole loop, so the tails of a split's halves are worth as many draws.
void draw_split(Draw& draw, const StepSpec& spec) {
    const std::size_t place = draw.subject().steps.size();
    common_draw(draw, spec);
    if (draw.subject().steps.size() == place) return;
    const Step split = draw.subject().steps[place];
    if (!draw.random().percent(split.has("tail") ? 100 : 35)) return;
    const char* next = draw.random().percent(85) ? "split" : "fuse";
    draw.follow_with(split.stage, next, split.word(draw.random().percent(60) ? "outer" : "inner"));
}

// Halide also vectorizes outer loops, and loops in which other stages are computed.
void draw_vectorize(Draw& draw, const StepSpec& spec) {
    if (draw.random().percent(65)) return common_draw(draw, spec);
    const OutlineLoop* loop = draw.loop(draw.stage(), [](const OutlineLoop& each) {
        return is_spatial(each) && each.mark == LoopKind::Serial && each.extent && each.extent <= 8;
    });
    if (loop != nullptr) draw.add({draw.stage().name, &spec, {loop->name}});
}

void draw_compute_inline(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (stage.kind == StageKind::Map || stage.kind == StageKind::Update) return common_draw(draw, spec);
    if (draw.random().percent(40) && is_temp(draw)) draw.add({stage.name, &spec});
}

void draw_compute_at_outermost(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    const auto consumers = draw.outline().consumers(stage);
    if (consumers.empty() || !stage.at_stage.empty() || stage.kind == StageKind::Update || !is_temp(draw)) return;
    if (!draw.allows(consumers.size() == 1 && consumers.front()->writes != stage.writes)) return;
    const std::string name = stage.name;
    if (draw.add({name, &spec, {consumers.back()->name}})) draw.follow_with(name, "store_at");
}

void draw_storage_outermost(Draw& draw, const StepSpec& spec) {
    const OutlineStage* host = draw.outline().find_stage(draw.stage().at_stage);
    if (host == nullptr || !draw.allows(std::ranges::count(host->loops, LoopKind::Parallel, &OutlineLoop::mark) == 0))
        return;
    const std::string name = draw.stage().name;
    if (draw.add({name, &spec, {host->name}})) draw.follow_with(name, "halide.fold_storage");
}

void draw_store_at(Draw& draw, const StepSpec& spec) {
    const std::string name = draw.stage().name;
    common_draw(draw, spec);
    if (draw.random().percent(30)) draw.follow_with(name, "halide.fold_storage");
}

void draw_hoist_storage(Draw& draw, const StepSpec& spec) {
    const std::string name = draw.stage().name;
    if (draw.stage().at_stage.empty() && !draw.odd()) return;
    if (has_had(draw, draw.stage(), "store_at")) {
        draw.add({name, &spec, {"root", Arg()}});
    } else {
        find_common_draw("store_at")->draw(draw, spec);
    }
    draw.follow_with(name, "halide.ring_buffer");
}

void draw_ring_buffer(Draw& draw, const StepSpec& spec) {
    const std::string name = draw.stage().name;
    if (!draw.allows(has_had(draw, draw.stage(), "halide.hoist_storage"))) return;
    if (draw.add({name, &spec, {draw.random().between(1, 3)}})) draw.follow_with(name, "halide.async");
}

void draw_fold_storage(Draw& draw, const StepSpec& spec) {
    const OutlineLoop* dimension = draw_dimension(draw);
    if (dimension == nullptr || !draw.allows(!draw.stage().at_stage.empty())) return;
    Random& random = draw.random();
    const std::int64_t extent = random.percent(50) ? random.between(2, 8) : dimension->extent.value_or(16);
    draw.add({draw.stage().name, &spec, {dimension->name, extent, random.percent(10) ? Arg("backward") : Arg()}});
}

// `bound`, `bound_extent` and `bound_storage`: at least the declared range.
void draw_bound(Draw& draw, const StepSpec& spec) {
    const OutlineLoop* dimension = draw_dimension(draw);
    if (dimension == nullptr || !dimension->extent || !is_temp(draw)) return;
    const bool of_storage = spec.name == "halide.bound_storage";
    const bool may_grow = of_storage || may_widen(draw, draw.stage());
    if (spec.name == "halide.bound_extent" && !draw.allows(may_grow)) return;
    const std::int64_t before = may_grow ? draw.random().between(0, 2) : 0;
    const std::int64_t after = draw.odd() ? draw.random().between(-2, 0) : may_grow ? draw.random().between(0, 3) : 0;
    Step step = make_step(draw.stage().name, spec.name, {dimension->name});
    if (spec.name == "halide.bound") step.arg("min") = -before;
    step.arg("extent") = std::max<std::int64_t>(before + *dimension->extent + after, 1);
    draw.add(std::move(step));
}

void draw_alignment(Draw& draw, const StepSpec& spec) {
    const OutlineLoop* dimension = draw_dimension(draw);
    if (dimension == nullptr || !is_temp(draw)) return;
    if (spec.name != "halide.align_storage" && !draw.allows(may_widen(draw, draw.stage()))) return;
    const std::int64_t multiple = draw.factor(std::nullopt);
    Step step = make_step(draw.stage().name, spec.name, {dimension->name, multiple});
    if (spec.name == "halide.align_bounds" && draw.random().percent(40)) {
        step.arg("remainder") = draw.random().between(0, multiple - 1);
    }
    draw.add(std::move(step));
}

void draw_memoize(Draw& draw, const StepSpec& spec) {
    const auto is_input = [&](const std::string& name) {
        return draw.outline().find_tensor(name)->role == Role::Input;
    };
    const OutlineStage& stage = draw.stage();
    if (is_temp(draw) && draw.allows(!depends_on(draw.outline(), stage, is_input))) draw.add({stage.name, &spec});
}

// An update such as `H[i] += e`, whose visits Halide can regroup.
bool accumulates(const OutlineStage& stage) {
    if (is_reduction(stage.kind)) return true;
    if (stage.kind != StageKind::Update || stage.definition == nullptr) return false;
    const Expr& value = stage.definition->body();
    if (stage.writes.size() > 1) return !stage.definition->where;
    return has_item(std::array{Op::Add, Op::Mul, Op::Min, Op::Max}, value->op) && value[0]->op == Op::Read &&
           value[0]->name == stage.writes.front() && value[0]->args == stage.definition->index &&
           !reads_tensor(value[1], stage.writes.front());
}

const OutlineLoop* draw_reduction_loop(Draw& draw) {
    return draw.loop(draw.stage(), [&](const OutlineLoop& loop) {
        return !is_spatial(loop) && loop.mark == LoopKind::Serial && !is_anchor(draw, draw.stage(), loop);
    });
}

// On its own it changes nothing, so it comes with what it makes legal.
void draw_atomic(Draw& draw, const StepSpec& spec) {
    if (draw.stage().kind == StageKind::Map || !draw.allows(accumulates(draw.stage()))) return;
    const OutlineLoop* found = draw_reduction_loop(draw);
    if (found == nullptr) return;
    const std::string name = draw.stage().name;
    std::string loop = found->name;
    const bool in_parallel = draw.random().percent(25);
    if (!in_parallel && (!found->extent || found->extent > 16 || draw.random().percent(40))) {
        const std::string outer = draw.new_name(loop + "o");
        const std::string inner = draw.new_name(loop + "i");
        if (!draw.add(make_step(name, "split", {loop, outer, inner, draw.factor(found->extent)}))) return;
        loop = inner;
    }
    if (!has_had(draw, draw.stage(), spec.name) && !draw.add({name, &spec})) return;
    if (draw.add(make_step(name, in_parallel ? "parallel" : "vectorize", {loop}))) draw.follow_with(name, "vectorize");
}

void draw_rfactor(Draw& draw, const StepSpec& spec) {
    if (draw.stage().kind != StageKind::Update) return common_draw(draw, spec);
    const OutlineLoop* loop = draw.allows(accumulates(draw.stage())) ? draw_reduction_loop(draw) : nullptr;
    if (loop != nullptr) draw.add({draw.stage().name, &spec, {loop->name, draw.new_name(draw.stage().name + "r")}});
}

void draw_rfactor_loops(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (stage.kind == StageKind::Map || !draw.allows(accumulates(stage))) return;
    std::vector<std::string> loops;
    for (const OutlineLoop& loop : stage.loops) {
        if (!is_spatial(loop) && draw.random().percent(80)) loops.push_back(loop.name);
    }
    if (loops.size() < 2 && draw.random().percent(loops.empty() ? 85 : 100)) return;
    draw.random().shuffle(loops);
    const std::string partial = draw.new_name(stage.name + "r");
    if (draw.add({stage.name, &spec, {std::move(loops), partial}}))
        draw.follow_with(partial, draw.random().pick(std::array{"compute_at", "vectorize", "split"}));
}

void draw_pure_definition(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (stage.kind == StageKind::Map || stage.kind == StageKind::Update || has_had(draw, stage, spec.name)) return;
    if (std::ranges::none_of(stage.loops, is_spatial)) return;
    const std::string pure = draw.new_name(stage.name + "z");
    if (draw.add({stage.name, &spec, {stage.loops.front().name, pure}})) draw.follow_with(pure, "split");
}

void draw_clone_in(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    const auto consumers = draw.outline().consumers(stage);
    if (consumers.empty() || stage.kind == StageKind::Update || !stage.at_stage.empty()) return;
    const OutlineStage& consumer = *draw.random().pick(consumers);
    if (!draw.allows(consumer.writes != stage.writes) || (consumers.size() == 1 && draw.random().percent(60))) return;
    const std::string clone = draw.new_name(stage.name + "d");
    if (draw.add({stage.name, &spec, {consumer.name, clone}})) draw.follow_with(clone, "compute_at");
}

void draw_specialize(Draw& draw, const StepSpec& spec) {
    const std::vector<Size>& sizes = draw.subject().program.sizes;
    if (sizes.empty()) return;
    Random& random = draw.random();
    const Size& size = random.pick(sizes);
    const std::string when(random.pick(spec.params.back().choices));
    const std::int64_t value = when == "multiple" ? random.between(2, 4) : random.pick(size.values);
    const std::string special = draw.new_name(draw.stage().name + "s");
    if (draw.add({draw.stage().name, &spec, {size.name, value, special, when}})) draw.follow_with(special, "split");
}

void draw_prefetch(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (stage.reads.empty() || stage.loops.empty()) return;
    Random& random = draw.random();
    const std::string& tensor = random.pick(stage.reads);
    const auto is_placed = [&](const OutlineStage& writer) {
        return has_item(writer.writes, tensor) && !writer.at_stage.empty();
    };
    if (!draw.allows(std::ranges::none_of(draw.outline().stages(), is_placed))) return;
    const std::size_t at = random.below(stage.loops.size());
    const std::size_t from = random.below(at + 1);
    const std::int64_t offset = random.between(1, 4);
    const std::string strategy(random.pick(spec.params.back().choices));
    draw.add({stage.name, &spec, {tensor, stage.loops[at].name, stage.loops[from].name, offset, strategy}});
}

// Halide refuses `always` where it finds nothing to cut.
void draw_partition(Draw& draw, const StepSpec& spec) {
    const OutlineLoop* loop =
        draw.loop(draw.stage(), [](const OutlineLoop& each) { return each.mark == LoopKind::Serial; });
    if (loop != nullptr)
        draw.add({draw.stage().name, &spec, {loop->name, draw.random().percent(15) ? "always" : "never"}});
}

// Real schedules leave few stages at root, and many bugs need two stages that are placed in one nest.
void place_the_rest(Draw& draw) {
    if (!draw.random().percent(25)) return;
    for (std::size_t place = draw.outline().stages().size(); place-- > 0;) {
        const std::string name = draw.outline().stages()[place].name;
        for (int tries = 0; tries < 4; ++tries) {
            const OutlineStage* stage = draw.outline().find_stage(name);
            if (stage != nullptr && stage->at_stage.empty()) draw.follow_with(name, "compute_at");
        }
    }
}

Policy halide_policy() {
    Policy policy;
    policy.program.branch = 32;
    policy.program.extra_output = 14;
    policy.program.update = 18;
    policy.program.tuple = 8;
    policy.program.empty_extent = 1;
    policy.program.run_time_sizes = 22;
    policy.program.stages = {{1, 12}, {2, 34}, {3, 34}, {4, 16}, {5, 4}};
    policy.schedule.odd = 2;
    policy.schedule.min_steps = 3;
    policy.schedule.max_steps = 11;
    policy.schedule.option = 80;
    policy.schedule.steps = {
        {"split", 90},
        {"fuse", 18},
        {"reorder", 24},
        {"merge", 16},
        {"unroll", 14},
        {"vectorize", 34},
        {"parallel", 12},
        {"compute_at", 70},
        {"store_at", 50},
        {"compute_inline", 8},
        {"cache_read", 10},
        {"cache_write", 12},
        {"rfactor", 24},
        {"decompose_reduction", 12},
        {"transform_layout", 6},
        {"pad_einsum", 2},
        {"pad", 2},
        {"pack", 2},
        {"halide.hoist_storage", 20},
        {"halide.compute_at_outermost", 5},
        {"halide.compute_with_outermost", 4},
        {"halide.store_at_outermost", 6},
        {"halide.hoist_storage_outermost", 3},
        {"halide.rfactor", 14},
        {"halide.store_in", 3},
        {"halide.fold_storage", 8},
        {"halide.bound_storage", 2},
        {"halide.align_storage", 3},
        {"halide.bound", 3},
        {"halide.bound_extent", 3},
        {"halide.align_bounds", 6},
        {"halide.align_extent", 4},
        // These two do not lift, so each costs a native run.
        {"halide.async", 1},
        {"halide.memoize", 3},
        {"halide.ring_buffer", 6},
        {"halide.atomic", 18},
        {"halide.clone_in", 6},
        {"halide.specialize", 16},
        {"halide.compute_with", 16},
        {"halide.prefetch", 3},
        {"halide.partition", 2},
        {"halide.serial", 1},
        {"halide.rename", 1},
    };
    policy.schedule.tails = {
        {"guard", 30},
        {"exact", 3},
        {"round_up", 16},
        {"shift_inwards", 18},
        {"halide.auto", 6},
        {"halide.predicate", 10},
        {"halide.predicate_loads", 8},
        {"halide.predicate_stores", 8},
        {"halide.shift_inwards_and_blend", 8},
        {"halide.round_up_and_blend", 8},
    };
    return policy;
}

}  // namespace

TargetDraws halide_draws() {
    return {.policy = halide_policy(),
            .steps = {{"split", draw_split},
                      {"vectorize", draw_vectorize},
                      {"compute_inline", draw_compute_inline},
                      {"store_at", draw_store_at},
                      {"rfactor", draw_rfactor},
                      {"decompose_reduction", draw_pure_definition},
                      {"merge", draw_halide_fusion},
                      {"halide.compute_with", draw_halide_fusion},
                      {"halide.compute_with_outermost", draw_halide_fusion},
                      {"halide.compute_at_outermost", draw_compute_at_outermost},
                      {"halide.store_at_outermost", draw_storage_outermost},
                      {"halide.hoist_storage_outermost", draw_storage_outermost},
                      {"halide.rfactor", draw_rfactor_loops},
                      {"halide.hoist_storage", draw_hoist_storage},
                      {"halide.ring_buffer", draw_ring_buffer},
                      {"halide.fold_storage", draw_fold_storage},
                      {"halide.store_in", draw_for_temp},
                      {"halide.async", draw_for_temp},
                      {"halide.memoize", draw_memoize},
                      {"halide.bound", draw_bound},
                      {"halide.bound_extent", draw_bound},
                      {"halide.bound_storage", draw_bound},
                      {"halide.align_storage", draw_alignment},
                      {"halide.align_bounds", draw_alignment},
                      {"halide.align_extent", draw_alignment},
                      {"halide.atomic", draw_atomic},
                      {"halide.clone_in", draw_clone_in},
                      {"halide.specialize", draw_specialize},
                      {"halide.prefetch", draw_prefetch},
                      {"halide.partition", draw_partition}},
            .review = review,
            .finish = place_the_rest};
}

}  // namespace loopsmith
