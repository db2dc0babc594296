#include <fmt/format.h>

#include <algorithm>

#include "fuzz/campaign/keys/parts.h"
#include "ir/outline.h"

// One step can have several defects: each use of it that needs a legality check of its own can lack that check.
namespace loopsmith::keys {
namespace {

bool is_concurrent(const OutlineLoop& loop) { return loop.mark >= LoopKind::Vectorized; }

std::string use_of_tail(const Step& split, const OutlineStage& stage, Verdict verdict, bool regions_vary) {
    const OutlineLoop& loop = *stage.find_loop(split.word("v"));
    const auto* factor = std::get_if<std::int64_t>(&split.arg("factor"));
    if (loop.extent && factor != nullptr && *factor > 0 && *loop.extent % *factor == 0 && !regions_vary) return {};
    if (split.word("tail") == "exact") return "an exact tail that may not divide";
    if (part_of(step_kind(split)) != Part::OverComputes) return {};
    const bool may_repeat = stage.kind == StageKind::MaxOf || stage.kind == StageKind::MinOf;
    if (may_repeat && split.word("tail") == "shift_inwards") return {};
    if (loop.kind != IteratorKind::Spatial) return "an over-computing tail on a reduction loop";
    const bool repeats = stage.kind != StageKind::Map && (verdict == Verdict::WrongValue || verdict == Verdict::Race);
    return repeats ? "an over-computing tail in a stage that accumulates" : "";
}

// `marked` runs the iterations of `driven`: it is that loop, or one that joins it.
std::string use_of_mark(const OutlineLoop* marked, const OutlineLoop* driven) {
    if (marked == nullptr || driven == nullptr || !is_concurrent(*marked) || driven->kind == IteratorKind::Spatial)
        return {};
    return fmt::format("{} on {} loop", marked->mark == LoopKind::Parallel ? "parallel" : "vectorize",
                       driven->kind == IteratorKind::Reduce ? "a reduction" : "an ordered");
}

std::string use_of(const Step& step, const Outline& outline, Verdict verdict, bool regions_vary) {
    const std::string_view name = step.name();
    const OutlineStage& stage = *outline.find_stage(step.stage);
    const auto is_callers = [&](const std::string& tensor) {
        const OutlineTensor* found = outline.find_tensor(tensor);
        return found != nullptr && found->role != Role::Temp;
    };
    if (name == "split") return use_of_tail(step, stage, verdict, regions_vary);
    if (name == "fuse") return use_of_mark(stage.find_loop(step.word("outer")), stage.find_loop(step.word("inner")));
    const bool moves = name == "compute_inline" || (name == "compute_at" && !outline.consumers(stage).empty());
    if (moves && std::ranges::any_of(stage.writes, is_callers)) {
        return fmt::format("{} of an output", name);
    }
    if (name == "transform_layout" && is_callers(step.word("tensor"))) return "transform_layout of an input or output";
    if (name == "pack" && step.has("outer")) return "pack with counts of tiles";
    return {};
}

// Whether a parallel or vectorized loop stands between the stage's storage and its computation.
bool shares_storage(const Step& store_at, const Outline& outline) {
    const OutlineStage* stage = outline.find_stage(store_at.stage);
    for (std::size_t depth = 0; stage != nullptr && depth < outline.stages().size(); ++depth) {
        const OutlineStage* host = outline.find_stage(stage->at_stage);
        if (host == nullptr) break;
        const auto innermost =
            std::ranges::find(host->loops.rbegin(), host->loops.rend(), stage->at_loop, &OutlineLoop::name);
        for (const OutlineLoop& loop : std::ranges::subrange(innermost, host->loops.rend())) {
            if (host->name == store_at.word("stage") && loop.name == store_at.word("v")) return false;
            if (is_concurrent(loop)) return true;
        }
        stage = host;
    }
    return false;
}

}  // namespace

Tags special_uses(const Case& subject, Verdict verdict) {
    if (!is_silent(verdict)) return {};
    std::vector<std::string> uses;
    Outline outline(subject.program);
    // A placement or a padding, before or after a split, changes the extent that it cuts.
    const bool regions_vary = std::ranges::any_of(
        subject.steps, [](const Step& step) { return step.name().ends_with("compute_at") || rounds_up(step.name()); });
    for (const Step& step : subject.steps) {
        if (outline.missing_name(step)) continue;
        uses.push_back(use_of(step, outline, verdict, regions_vary));
        outline.apply(step);
    }
    // A mark can come before or after the steps that decide what its loop does.
    for (const OutlineStage& stage : outline.stages()) {
        for (const OutlineLoop& loop : stage.loops) uses.push_back(use_of_mark(&loop, &loop));
    }
    const auto loop_in = [&](const std::string& stage, const std::string& loop) {
        return outline.find_stage(stage) == nullptr ? nullptr : outline.find_stage(stage)->find_loop(loop);
    };
    for (const Step& step : subject.steps) {
        if (step.name() == "store_at" && shares_storage(step, outline))
            uses.emplace_back("store_at outside a concurrent loop");
        if (step.name() != "merge") continue;
        const OutlineLoop* own = loop_in(step.stage, step.word("v"));
        const OutlineLoop* other = loop_in(step.word("stage"), step.word("w"));
        uses.insert(uses.end(), {use_of_mark(own, other), use_of_mark(other, own)});
    }
    std::erase(uses, "");
    return to_tags(std::move(uses));
}

}  // namespace loopsmith::keys
