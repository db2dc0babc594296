#include <algorithm>

#include "fuzz/draws/common.h"

namespace loopsmith {
namespace {

constexpr std::size_t max_loops = 9;
// Of a stage's body, by unrolled and vector loops together.
constexpr std::int64_t max_copies = 128;

bool is_serial(const OutlineLoop& loop) { return loop.mark == LoopKind::Serial; }

// Nothing depends on the loop staying as it is.
bool is_free(const Draw& draw, const OutlineStage& stage, const OutlineLoop& loop) {
    return is_serial(loop) && !is_anchor(draw, stage, loop);
}

bool divides(const Arg& factor, const OutlineLoop& loop) {
    const auto* constant = std::get_if<std::int64_t>(&factor);
    return constant != nullptr && loop.extent && *loop.extent % *constant == 0;
}

Arg draw_split_factor(Draw& draw, const OutlineLoop& loop) {
    const auto& sizes = draw.subject().program.sizes;
    if (draw.capabilities().size_factors && !sizes.empty() && draw.random().percent(draw.policy().size_factor)) {
        const Size& size = draw.random().pick(sizes);
        if (draw.allows(std::ranges::min(size.values) > 0)) return size.name;
    }
    return draw.factor(loop.extent);
}

// Changes the factor or the tail so that they suit the loop.
void settle_tail(Draw& draw, const OutlineStage& stage, const OutlineLoop& loop, Arg& factor, std::string& tail) {
    if (divides(factor, loop)) return;
    bool suits = true;
    if (tail == "exact") suits = false;
    if (tail == "round_up") suits = is_spatial(loop) && !writes_output(draw.outline(), stage);
    if (tail == "shift_inwards")
        suits = stage.kind != StageKind::Update && depth_of(stage, loop) < spatial_depth(stage);
    if (!draw.allows(suits)) {
        if (tail == "exact" && loop.extent) {
            factor = draw_divisor(draw.random(), *loop.extent);
        } else {
            tail = "guard";
        }
    }
    auto* constant = std::get_if<std::int64_t>(&factor);
    if (tail == "shift_inwards" && constant != nullptr && loop.extent > 1 && !draw.allows(*constant <= *loop.extent)) {
        *constant = *loop.extent - 1;
    }
}

struct Halves {
    std::string outer;
    std::string inner;
};

std::optional<Halves> split_one(Draw& draw, const StepSpec& spec, std::string_view except) {
    const OutlineStage& stage = draw.stage();
    if (stage.loops.size() >= max_loops) return std::nullopt;
    const bool unit_too = draw.random().percent(25);
    const OutlineLoop* loop = draw.loop(stage, [&](const OutlineLoop& each) {
        return (unit_too || each.extent != 1) && (except.empty() || !each.name.starts_with(except)) &&
               is_free(draw, stage, each);
    });
    if (loop == nullptr) return std::nullopt;
    Arg factor = draw_split_factor(draw, *loop);
    std::string tail = draw.tail();
    settle_tail(draw, stage, *loop, factor, tail);
    Halves halves{draw.new_name(loop->name + "o"), draw.new_name(loop->name + "i")};
    if (!draw.add(
            {stage.name, &spec, {loop->name, halves.outer, halves.inner, factor, tail == "guard" ? Arg() : Arg(tail)}}))
        return std::nullopt;
    return halves;
}

// Splits another loop too, and moves both inner halves inwards.
void tile(Draw& draw, const StepSpec& spec, const Halves& first) {
    const auto second = split_one(draw, spec, std::string_view(first.outer).substr(0, 1));
    const OutlineStage& stage = draw.stage();
    if (!second) return;
    const OutlineLoop* one = stage.find_loop(first.inner);
    const OutlineLoop* other = stage.find_loop(second->inner);
    if (one == nullptr || other == nullptr ||
        !draw.allows(one->kind != IteratorKind::Ordered || other->kind != IteratorKind::Ordered))
        return;
    const bool in_order = one < other;
    const Halves& above = in_order ? first : *second;
    const Halves& below = in_order ? *second : first;
    draw.add(make_step(stage.name, "reorder", {std::vector{above.outer, below.outer, above.inner, below.inner}}));
}

void draw_split(Draw& draw, const StepSpec& spec) {
    const std::string stage = draw.stage().name;
    const auto halves = split_one(draw, spec, {});
    if (!halves) return;
    switch (draw.random().below(5)) {
        case 0:
        case 1: return draw.follow_with(stage, "vectorize", halves->inner);
        case 2: return draw.follow_with(stage, "unroll", halves->inner);
        case 3: return draw.follow_with(stage, draw.random().percent(50) ? "parallel" : "rfactor", halves->outer);
        default:
            if (draw.stage().loops.size() > 2 && draw.random().percent(2 * draw.policy().follow_up))
                tile(draw, spec, *halves);
    }
}

void draw_fuse(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (stage.loops.size() < 2) return;
    const bool any_kinds = draw.random().percent(20);
    const OutlineLoop* outer = draw.loop(stage, [&](const OutlineLoop& loop) {
        if (&loop == &stage.loops.back()) return false;
        const OutlineLoop& next = *(&loop + 1);
        return (any_kinds || loop.kind == next.kind) && is_free(draw, stage, loop) && is_free(draw, stage, next);
    });
    if (outer == nullptr) return;
    const std::size_t distance = draw.odd() ? 1 + draw.random().below(stage.loops.size() - 1) : 1;
    const OutlineLoop& inner = stage.loops[(depth_of(stage, *outer) + distance) % stage.loops.size()];
    draw.allows(&inner == outer + 1);
    const std::string name = stage.name;
    const std::string fused = draw.new_name("f");
    if (draw.add({name, &spec, {outer->name, inner.name, fused}})) draw.follow_with(name, "split", fused);
}

void draw_reorder(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (stage.loops.size() < 2) return;
    Random& random = draw.random();
    // Two in a row do no more than one.
    const auto& steps = draw.subject().steps;
    if (!steps.empty() && steps.back().spec == &spec && steps.back().stage == stage.name && random.percent(85)) return;
    draw.dare_if(ordered_loops(stage) > 1);
    std::vector<const OutlineLoop*> loops;
    for (const std::int64_t place : draw_permutation(random, stage.loops.size())) loops.push_back(&stage.loops[place]);
    if (random.percent(55)) loops.resize(2 + random.below(loops.size() - 1));
    if (std::ranges::is_sorted(loops)) std::ranges::reverse(loops);

    const auto is_ordered = [](const OutlineLoop* loop) { return loop->kind == IteratorKind::Ordered; };
    if (!draw.allows(std::ranges::count_if(loops, is_ordered) < 2)) {
        // With one ordered loop on the move, it may still pass another, but mostly does not.
        const OutlineLoop* kept = *std::ranges::find_if(loops, is_ordered);
        std::erase_if(loops, [&](const OutlineLoop* loop) { return loop != kept && is_ordered(loop); });
        if (std::ranges::is_sorted(loops)) return;
    }
    std::vector<std::string> names;
    for (const OutlineLoop* loop : loops) names.push_back(loop->name);
    draw.add({stage.name, &spec, {std::move(names)}});
}

// Adds a step whose one argument is a loop that fits.
void on_loop(Draw& draw, const StepSpec& spec, FunctionRef<bool(const OutlineLoop&)> fits) {
    const OutlineStage& stage = draw.stage();
    if (const OutlineLoop* loop = draw.loop(stage, fits)) draw.add({stage.name, &spec, {loop->name}});
}

void draw_reverse(Draw& draw, const StepSpec& spec) {
    draw.dare_if(ordered_loops(draw.stage()) > 0);
    on_loop(draw, spec, [&](const OutlineLoop& loop) {
        return loop.kind != IteratorKind::Ordered && is_free(draw, draw.stage(), loop);
    });
}

// Adds a step that copies the body once per iteration. Even an odd one keeps the code small.
void expand_loop(Draw& draw, const StepSpec& spec, FunctionRef<bool(const OutlineLoop&)> fits) {
    const OutlineStage& stage = draw.stage();
    std::int64_t room = max_copies;
    for (const OutlineLoop& loop : stage.loops) {
        if (loop.mark == LoopKind::Unrolled || loop.mark == LoopKind::Vectorized)
            room /= std::max<std::int64_t>(loop.extent.value_or(1), 1);
    }
    const OutlineLoop* loop = draw.loop(stage, [&](const OutlineLoop& each) {
        return is_serial(each) && each.extent && each.extent <= room && fits(each);
    });
    if (loop != nullptr && loop->extent <= room) draw.add({stage.name, &spec, {loop->name}});
}

void draw_unroll(Draw& draw, const StepSpec& spec) {
    expand_loop(draw, spec, [](const OutlineLoop& loop) { return loop.extent <= 16; });
}

void draw_vectorize(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    const std::size_t inner_loops = draw.random().percent(60) ? 1 : max_loops;
    expand_loop(draw, spec, [&](const OutlineLoop& loop) {
        const auto inwards = std::span(stage.loops).subspan(depth_of(stage, loop));
        return is_spatial(loop) && inwards.size() <= inner_loops + 1 &&
               std::ranges::none_of(inwards, [&](const OutlineLoop& each) {
                   return each.mark == LoopKind::Parallel || is_anchor(draw, stage, each);
               });
    });
}

void draw_parallel(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    draw.dare_if(ordered_loops(stage) > 0);
    on_loop(draw, spec, [&](const OutlineLoop& loop) {
        const auto outwards = std::span(stage.loops).first(depth_of(stage, loop));
        return is_spatial(loop) && is_serial(loop) &&
               std::ranges::count(outwards, LoopKind::Vectorized, &OutlineLoop::mark) == 0;
    });
}

void draw_partition(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    const OutlineLoop* loop = draw.loop(
        stage, [&](const OutlineLoop& each) { return each.extent.value_or(2) >= 2 && is_free(draw, stage, each); });
    if (loop == nullptr) return;
    std::int64_t left = loop->extent.value_or(4) + (draw.odd() ? 3 : 0);
    std::vector<std::int64_t> lengths;
    do {
        lengths.push_back(draw.random().between(1, left - 1));
        left -= lengths.back();
    } while (left >= 2 && draw.random().percent(30));
    draw.add({stage.name, &spec, {loop->name, std::move(lengths)}});
}

// The number of outer loops in which the two stages agree.
std::size_t matching_depth(const OutlineStage& left, const OutlineStage& right) {
    if (left.at_stage != right.at_stage || left.at_loop != right.at_loop) return 0;
    const auto alike = [](const OutlineLoop& one, const OutlineLoop& other) {
        return one.extent == other.extent && one.mark == other.mark;
    };
    return static_cast<std::size_t>(std::ranges::mismatch(left.loops, right.loops, alike).in1 - left.loops.begin());
}

void draw_merge(Draw& draw, const StepSpec& spec) {
    Random& random = draw.random();
    const OutlineStage& stage = draw.stage();
    const auto& stages = draw.outline().stages();
    const std::size_t place = static_cast<std::size_t>(&stage - stages.data());
    const std::size_t neighbour = random.percent(20)   ? random.below(stages.size())
                                  : random.percent(70) ? place + 1
                                                       : place - 1;
    if (neighbour >= stages.size() || neighbour == place || has_had(draw, stage, "merge")) return;
    const OutlineStage& other = stages[neighbour];
    if (!draw.allows(stage.writes != other.writes)) return;
    std::size_t depth = matching_depth(stage, other);
    if (depth == 0 && draw.allows(false)) depth = std::min(stage.loops.size(), other.loops.size());
    if (depth == 0) return;
    const std::size_t level = random.percent(70) ? 0 : random.below(depth);
    draw.add({stage.name, &spec, {stage.loops[level].name, other.name, other.loops[level].name}});
}

void draw_trim_guards(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    bool has_condition = stage.definition != nullptr && stage.definition->where;
    if (stage.definition != nullptr)
        visit(stage.definition->body(), [&](const Expr& node) { has_condition |= node->op == Op::If; });
    if ((has_condition || has_had(draw, stage, "split") || draw.odd()) && !has_had(draw, stage, spec.name))
        draw.add({stage.name, &spec});
}

constexpr auto draws = std::to_array<CommonDraw>({
    {"split", Phase::Any, draw_split},
    {"fuse", Phase::Middle, draw_fuse},
    {"reorder", Phase::Middle, draw_reorder},
    {"reverse", Phase::Any, draw_reverse},
    {"partition", Phase::Late, draw_partition},
    {"merge", Phase::Any, draw_merge},
    {"unroll", Phase::Late, draw_unroll},
    {"vectorize", Phase::Late, draw_vectorize},
    {"parallel", Phase::Late, draw_parallel},
    {"trim_guards", Phase::Late, draw_trim_guards},
});

}  // namespace

std::span<const CommonDraw> loop_draws() { return draws; }

}  // namespace loopsmith
