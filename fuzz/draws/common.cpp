#include "fuzz/draws/common.h"

#include <algorithm>
#include <numeric>

#include "ir/names.h"

namespace loopsmith {

const CommonDraw* find_common_draw(std::string_view name) {
    for (const auto draws : {loop_draws(), stage_draws(), padding_draws()}) {
        if (const CommonDraw* found = find_named(draws, name)) return found;
    }
    return nullptr;
}

void common_draw(Draw& draw, const StepSpec& spec) {
    if (const CommonDraw* common = find_common_draw(spec.name)) return common->draw(draw, spec);
    if (std::optional<Step> step = draw.generic_step(spec)) draw.add(*std::move(step));
}

std::vector<std::int64_t> draw_permutation(Random& random, std::size_t count) {
    std::vector<std::int64_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    random.shuffle(order);
    if (std::ranges::is_sorted(order)) std::ranges::reverse(order);
    return order;
}

std::int64_t draw_divisor(Random& random, std::int64_t extent) {
    if (extent < 1) return 2;
    if (extent < 4 || random.percent(10)) return random.percent(70) ? extent : 1;
    std::int64_t divisor = random.between(2, std::min<std::int64_t>(extent / 2, 16));
    while (divisor > 1 && extent % divisor != 0) --divisor;
    return divisor > 1 ? divisor : extent;
}

Number draw_pad_value(Random& random) {
    return random.pick(std::to_array<std::int64_t>({0, 0, 0, 0, 1, 1, 1, -1, 9, -9, 100, -100}));
}

bool is_anchor(const Draw& draw, const OutlineStage& stage, const OutlineLoop& loop) {
    const auto is = [](const Arg& arg, const std::string& name) {
        const auto* held = std::get_if<std::string>(&arg);
        return held != nullptr && *held == name;
    };
    for (const Step& step : draw.subject().steps) {
        for (std::size_t place = 1; place < step.args.size(); ++place) {
            if (step.spec->params[place].kind != ParamKind::OtherLoop) continue;
            if (is(step.args[place], loop.name) && is(step.args[place - 1], stage.name)) return true;
            // A merge holds a loop on each side.
            if (step.spec->params[0].kind == ParamKind::Loop && step.stage == stage.name && is(step.args[0], loop.name))
                return true;
        }
    }
    return false;
}

bool has_had(const Draw& draw, const OutlineStage& stage, std::string_view step) {
    return std::ranges::any_of(draw.subject().steps,
                               [&](const Step& had) { return had.name() == step && had.stage == stage.name; });
}

bool writes_output(const Outline& outline, const OutlineStage& stage) {
    return std::ranges::any_of(stage.writes,
                               [&](const auto& name) { return outline.find_tensor(name)->role == Role::Output; });
}

bool is_only_writer(const Outline& outline, const OutlineStage& stage) {
    return std::ranges::count(outline.stages(), stage.writes, &OutlineStage::writes) == 1;
}

std::ptrdiff_t ordered_loops(const OutlineStage& stage) {
    return std::ranges::count(stage.loops, IteratorKind::Ordered, &OutlineLoop::kind);
}

std::size_t spatial_depth(const OutlineStage& stage) {
    return static_cast<std::size_t>(std::ranges::find_if_not(stage.loops, is_spatial) - stage.loops.begin());
}

}  // namespace loopsmith
