#include "fuzz/draws/halide_fusion.h"

#include <algorithm>
#include <array>

#include "fuzz/draws/common.h"
#include "fuzz/draws/halide_review.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

using namespace halide_review;
using Pair = std::array<std::string, 2>;

// The number of outer loops that Halide could share between them. It matches loops by the names of all their ancestors,
// so a loop of the parent that a step made needs a twin with the same history.
std::size_t alike_depth(const OutlineStage& child, const OutlineStage& parent) {
    const auto alike = [&](const OutlineLoop& ours, const OutlineLoop& theirs) {
        const bool matches = ours.name == theirs.name || find_named(parent.iterators, theirs.name) != nullptr;
        return matches && ours.mark == theirs.mark && is_spatial(ours) == is_spatial(theirs);
    };
    return static_cast<std::size_t>(std::ranges::mismatch(child.loops, parent.loops, alike).in1 - child.loops.begin());
}

bool needs(const Outline& outline, const OutlineStage& one, const OutlineStage& other) {
    return depends_on(outline, one, [&](const std::string& tensor) { return has_item(other.writes, tensor); });
}

// Another Func at the same level, or one that can move there, where neither needs the other.
std::string find_peer(Draw& draw, const OutlineStage& stage) {
    const Outline& outline = draw.outline();
    std::vector<std::string> peers;
    for (const OutlineStage& other : outline.stages()) {
        if (other.writes == stage.writes || alike_depth(stage, other) == 0) continue;
        // A third member often needs one of the others, or is needed by it.
        if (is_merged(draw, other) && draw.random().percent(70)) continue;
        const bool same_level = other.at_stage == stage.at_stage && other.at_loop == stage.at_loop;
        const bool can_move =
            other.at_stage.empty() && !stage.at_loop.empty() && outline.consumers(other) == outline.consumers(stage);
        if ((same_level || can_move) && !needs(outline, stage, other) && !needs(outline, other, stage))
            peers.push_back(other.name);
    }
    return peers.empty() ? "" : draw.random().pick(peers);
}

// A copy of something else that a consumer reads does not need this stage either, unless it descends from it.
void make_peer(Draw& draw, const OutlineStage& stage) {
    const auto consumers = draw.outline().consumers(stage);
    if (consumers.empty()) return;
    const OutlineStage& consumer = *draw.random().pick(consumers);
    const std::string& tensor = draw.random().pick(consumer.reads);
    if (has_item(stage.writes, tensor) || has_item(consumer.writes, tensor)) return;
    draw.add(make_step(consumer.name, "cache_read", {tensor, draw.new_name(tensor + "c")}));
}

const OutlineLoop& loop_at(const Draw& draw, const std::string& stage, std::size_t depth) {
    return draw.outline().find_stage(stage)->loops[depth];
}

void split_both(Draw& draw, const Pair& pair, std::size_t depth) {
    const OutlineLoop ours = loop_at(draw, pair[0], depth);
    const OutlineLoop theirs = loop_at(draw, pair[1], depth);
    const OutlineStage& child = *draw.outline().find_stage(pair[0]);
    if (is_anchor(draw, child, ours) || is_anchor(draw, *draw.outline().find_stage(pair[1]), theirs)) return;
    if (ours.name != theirs.name) {
        if (!is_spatial(ours) || child.find_loop(theirs.name) != nullptr) return;
        if (!draw.add(make_step(pair[0], "halide.rename", {ours.name, theirs.name}))) return;
    }
    const std::string outer = draw.new_name(theirs.name + "o");
    const std::string inner = draw.new_name(theirs.name + "i");
    const std::int64_t usual = draw.factor(theirs.extent);
    for (const std::string& stage : pair) {
        const std::int64_t factor = draw.random().percent(80) ? usual : draw.factor(ours.extent);
        const std::string tail = draw.tail();
        draw.add(
            make_step(stage, "split",
                      {theirs.name, outer, inner, factor, tail == "guard" || tail == "exact" ? Arg() : Arg(tail)}));
    }
}

void mark_both(Draw& draw, const Pair& pair, std::size_t depth) {
    const std::string_view mark = draw.random().pick(std::array{"parallel", "vectorize", "unroll"});
    for (const std::string& stage : pair) {
        const OutlineLoop& loop = loop_at(draw, stage, depth);
        if (!is_spatial(loop) || !draw.add(make_step(stage, mark, {loop.name}))) return;
    }
}

}  // namespace

void draw_halide_fusion(Draw& draw, const StepSpec& spec) {
    if (draw.odd() && draw.random().percent(50) && draw.allows(false)) return common_draw(draw, spec);
    Random& random = draw.random();
    const std::string name = draw.stage().name;
    const auto stage = [&](const std::string& called) -> auto& { return *draw.outline().find_stage(called); };
    if (stage(name).loops.empty() || is_merged(draw, stage(name))) return;
    std::string peer = find_peer(draw, stage(name));
    if (peer.empty() && random.percent(60)) {
        make_peer(draw, stage(name));
        peer = find_peer(draw, stage(name));
    }
    if (peer.empty()) return;
    if (stage(peer).at_stage != stage(name).at_stage &&
        !draw.add(make_step(peer, "compute_at", {stage(name).at_stage, stage(name).at_loop}))) {
        return;
    }
    if (spec.name == "halide.compute_with_outermost") {
        draw.add({name, &spec, {peer}});
        return;
    }

    const Pair pair = {name, peer};
    const auto shared = [&] { return alike_depth(stage(name), stage(peer)); };
    if (random.percent(40)) split_both(draw, pair, random.below(shared()));
    if (shared() > 0 && random.percent(25)) mark_both(draw, pair, random.below(shared()));
    if (shared() == 0) return;
    const std::size_t depth = random.below(shared());
    Step step = make_step(pair[0], spec.name,
                          {loop_at(draw, pair[0], depth).name, pair[1], loop_at(draw, pair[1], depth).name});
    if (spec.name != "merge") step.arg("align") = std::string(random.pick(spec.params.back().choices));
    if (!draw.add(std::move(step))) return;
    const auto producers = draw.outline().producers(stage(random.pick(pair)));
    if (!producers.empty()) draw.follow_with(std::string(random.pick(producers)->name), "compute_at");
}

}  // namespace loopsmith
