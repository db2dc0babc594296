#include "fuzz/draws/halide_review.h"

#include <algorithm>
#include <ranges>

#include "fuzz/draws/common.h"
#include "ir/names.h"
#include "ir/steps/halide_steps.h"

namespace loopsmith::halide_review {
namespace {

using Names = std::initializer_list<std::string_view>;

// Of a stage's body. LLVM's time grows quickly past this.
constexpr std::int64_t max_copies = 64;

bool is_among(std::string_view name, Names names) { return has_item(names, name); }

bool same_func(const Draw& draw, const std::string& name, const OutlineStage& stage) {
    const OutlineStage* other = draw.outline().find_stage(name);
    return other != nullptr && other->writes == stage.writes;
}

// Whether any stage of the Func has had one of these steps.
bool func_has_had(const Draw& draw, const OutlineStage& stage, Names steps) {
    return std::ranges::any_of(draw.subject().steps, [&](const Step& step) {
        return is_among(plain_halide_step(step.name()), steps) && same_func(draw, step.stage, stage);
    });
}

bool is_inside(const Outline& outline, const OutlineStage& inner, const OutlineStage& host) {
    const OutlineStage* stage = &inner;
    for (std::size_t hops = 0; stage != nullptr && hops < outline.stages().size(); ++hops) {
        stage = outline.find_stage(stage->at_stage);
        if (stage == &host) return true;
    }
    return false;
}

bool any_inside(const Draw& draw, const OutlineStage& host, FunctionRef<bool(const OutlineStage&)> test) {
    return std::ranges::any_of(draw.outline().stages(), [&](const OutlineStage& inner) {
        return is_inside(draw.outline(), inner, host) && test(inner);
    });
}

bool hosts_any(const Draw& draw, const OutlineStage& host) {
    return any_inside(draw, host, [](const OutlineStage&) { return true; });
}

bool hosts_outer_storage(const Draw& draw, const OutlineStage& host) {
    return any_inside(draw, host, [&](const OutlineStage& inner) {
        return func_has_had(draw, inner, {"store_at", "halide.hoist_storage"});
    });
}

// A read past this tensor's shape stops the run.
bool is_tight(const Draw& draw, const std::string& tensor) {
    const Role role = draw.outline().find_tensor(tensor)->role;
    return role == Role::Output || (role == Role::Input && draw.subject().option("halide.inputs") == "exact");
}

bool reads_tight(const Draw& draw, const OutlineStage& stage) {
    return std::ranges::any_of(stage.reads, [&](const std::string& tensor) { return is_tight(draw, tensor); });
}

// The split that the loop is an inner half of, or descends from one of.
const Step* inner_split_of(const Draw& draw, std::string loop) {
    for (const Step& step : std::views::reverse(draw.subject().steps)) {
        if (step.name() == "split" && step.word("inner") == loop) return &step;
        if (step.name() == "split" && step.word("outer") == loop) loop = step.word("v");
        if (step.name() == "fuse" && step.word("new") == loop) {
            if (const Step* split = inner_split_of(draw, step.word("outer") == loop ? "" : step.word("outer")))
                return split;
            loop = step.word("inner");
        }
    }
    return nullptr;
}

// Whether an earlier split keeps the loop's iterator in range, however far the loop itself runs.
bool is_fenced(const Draw& draw, std::string loop) {
    for (const Step& step : std::views::reverse(draw.subject().steps)) {
        if (step.name() != "split" || (step.word("outer") != loop && step.word("inner") != loop)) continue;
        const std::string tail = step.word("tail");
        if (is_among(tail, {"guard", "halide.predicate"})) return true;
        if (tail.contains("shift_inwards") && step.word("outer") == loop) return true;
        loop = step.word("v");
    }
    return false;
}

bool has_blend(const Draw& draw, const OutlineStage& stage) {
    return std::ranges::any_of(draw.subject().steps, [&](const Step& step) {
        return step.name() == "split" && step.word("tail").ends_with("blend") && same_func(draw, step.stage, stage);
    });
}

bool tail_suits(const Draw& draw, const OutlineStage& stage, const OutlineLoop& loop, const Step& split,
                std::string tail) {
    const bool is_update = stage.kind != StageKind::Map;
    const bool nested = inner_split_of(draw, loop.name) != nullptr;
    if (is_among(tail, {"guard", "halide.predicate"})) return true;
    if (!is_spatial(loop)) return is_among(tail, {"halide.auto", "exact"});
    if (tail == "halide.auto") tail = !is_update ? "shift_inwards" : nested ? "guard" : "round_up";
    if (is_update && (tail == "shift_inwards" || (nested && is_among(tail, {"round_up", "exact"})))) return false;
    if (nested && tail == "halide.predicate_loads") return false;
    if (tail.ends_with("blend") && std::ranges::count(stage.loops, LoopKind::Parallel, &OutlineLoop::mark) > 0)
        return false;

    if (!tail.contains("shift_inwards") && is_fenced(draw, loop.name)) return true;

    const auto* factor = std::get_if<std::int64_t>(&split.arg("factor"));
    const bool known = factor != nullptr && *factor > 0 && loop.extent && stage.at_stage.empty();
    if (tail == "guard" ||
        (known && (tail.contains("shift_inwards") ? *factor <= *loop.extent : *loop.extent % *factor == 0))) {
        return true;
    }
    const bool reads_past =
        tail != "halide.predicate_loads" &&
        (reads_tight(draw, stage) || any_inside(draw, stage, [&](auto& inner) { return reads_tight(draw, inner); }));
    const bool writes_past = tail != "halide.predicate_stores" && (writes_output(draw.outline(), stage) ||
                                                                   func_has_had(draw, stage, {"halide.bound_storage"}));
    return !reads_past && !writes_past;
}

bool review_split(Draw& draw, const OutlineStage& stage, Step& step) {
    const OutlineLoop& loop = *stage.find_loop(step.word("v"));
    const Step* parent = inner_split_of(draw, loop.name);
    if (parent != nullptr && parent->word("tail").starts_with("halide.predicate_")) return false;
    for (int tries = 0; !tail_suits(draw, stage, loop, step, step.word("tail")); ++tries) {
        const std::string tail = tries < 2 ? draw.tail() : "guard";
        step.arg("tail") = tail == "guard" || tail == "exact" ? Arg() : Arg(tail);
    }
    return true;
}

// Halide must find a constant bound on the extent, which it infers for itself.
bool has_constant_extent(const Draw& draw, const OutlineStage& stage, const OutlineLoop& loop) {
    const Step* split = inner_split_of(draw, loop.name);
    if (!loop.extent) return false;
    if (!is_spatial(loop) || (split != nullptr && split->word("inner") == loop.name)) return true;
    return draw.subject().option("halide.shapes") != "open" &&
           (draw.subject().program.sizes.empty() || writes_output(draw.outline(), stage));
}

bool stays_small(const Draw& draw, const OutlineStage& stage, const OutlineLoop& added) {
    std::int64_t copies = added.extent.value_or(1);
    for (const OutlineStage& other : draw.outline().stages()) {
        if (&other != &stage && !is_inside(draw.outline(), other, stage) && !is_inside(draw.outline(), stage, other))
            continue;
        for (const OutlineLoop& loop : other.loops) {
            const bool expands = loop.mark == LoopKind::Unrolled || loop.mark == LoopKind::Vectorized;
            if (expands && copies <= max_copies) copies *= loop.extent.value_or(1);
        }
    }
    return copies <= max_copies;
}

bool can_mark(const Draw& draw, const OutlineStage& stage, const Step& step) {
    const OutlineLoop& loop = *stage.find_loop(step.word("v"));
    if (step.name() != "parallel" && !has_constant_extent(draw, stage, loop)) return false;
    if (step.name() == "parallel" && has_blend(draw, stage)) return false;
    return step.name() == "unroll" || !hosts_outer_storage(draw, stage);
}

// Inside a consumer, a stage's extents are no longer the declared ones that its tails were drawn for.
bool can_place(const Draw& draw, const OutlineStage& stage, const Step& placement) {
    if (func_has_had(draw, stage, {"store_at", "halide.hoist_storage", "halide.prefetch"})) return false;
    return std::ranges::none_of(draw.subject().steps, [&](const Step& step) {
        if (step.name() == "halide.prefetch") return has_item(stage.writes, step.word("tensor"));
        if (step.name() != "split" || is_among(step.word("tail"), {"guard", "halide.predicate"})) return false;
        const bool widens = same_func(draw, step.stage, stage) || step.stage == placement.word("stage");
        return widens && reads_tight(draw, stage);
    });
}

bool review_layout(Step& step) {
    step.arg("tiles") = step.arg("value") = Arg();
    return step.has("order");
}

bool is_legal(Draw& draw, const OutlineStage& stage, Step& step) {
    const std::string_view name = plain_halide_step(step.name());
    const bool reshapes =
        is_among(name, {"split", "fuse", "reorder", "rfactor", "pack", "halide.rename", "halide.serial"});
    const bool marks = is_among(name, {"unroll", "vectorize", "parallel"});
    if ((reshapes || marks || is_among(name, {"compute_at", "compute_inline", "halide.specialize"})) &&
        is_merged(draw, stage)) {
        // Only the loops inside the shared ones are free to change.
        if (!marks && name != "split") return false;
        if (step.word("v") != stage.loops.back().name || is_anchor(draw, stage, stage.loops.back())) return false;
    }
    if (name == "split") return review_split(draw, stage, step);
    if (marks) return can_mark(draw, stage, step);
    if (name == "transform_layout") return review_layout(step);
    if (name == "reorder") return !hosts_outer_storage(draw, stage);
    if (name == "compute_at") return can_place(draw, stage, step);
    if (name == "store_at") return !func_has_had(draw, stage, {"halide.hoist_storage", "halide.memoize"});
    if (name == "compute_inline") {
        return std::ranges::none_of(draw.subject().steps,
                                    [&](const Step& earlier) { return earlier.stage == stage.name; });
    }
    // Halide wraps only what the definition calls directly, and these steps change that.
    if (name == "cache_read" && func_has_had(draw, stage, {"rfactor", "pad", "pad_einsum", "pack"})) return false;
    if (name == "rfactor" && func_has_had(draw, stage, {"cache_read"})) return false;
    // These put a new stage at root between this one and its producers or consumers.
    if (is_among(name, {"cache_read", "rfactor", "halide.clone_in", "halide.rename"})) return !hosts_any(draw, stage);
    if (name == "cache_write") return stage.at_stage.empty();
    if (is_among(name, {"pad", "pad_einsum", "pack"})) {
        return stage.definition != nullptr && !hosts_any(draw, stage) && !func_has_had(draw, stage, {"cache_read"});
    }
    return true;
}

}  // namespace

bool depends_on(const Outline& outline, const OutlineStage& stage, FunctionRef<bool(const std::string&)> wanted) {
    std::vector<std::string> tensors = stage.writes;
    for (std::size_t next = 0; next < tensors.size(); ++next) {
        for (const OutlineStage& writer : outline.stages()) {
            if (!has_item(writer.writes, tensors[next])) continue;
            for (const std::string& tensor : writer.reads) add_once(tensors, tensor);
        }
    }
    return std::any_of(tensors.begin() + std::ssize(stage.writes), tensors.end(), wanted);
}

bool may_widen(const Draw& draw, const OutlineStage& stage) {
    return !depends_on(draw.outline(), stage, [&](const std::string& tensor) { return is_tight(draw, tensor); });
}

bool is_merged(const Draw& draw, const OutlineStage& stage) {
    return std::ranges::any_of(draw.subject().steps, [&](const Step& step) {
        return plain_halide_step(step.name()) == "merge" &&
               (same_func(draw, step.stage, stage) || same_func(draw, step.word("stage"), stage));
    });
}

bool review(Draw& draw, Step& step) {
    const OutlineStage& stage = *draw.outline().find_stage(step.stage);
    if (is_among(step.name(), {"unroll", "vectorize"}) && !stays_small(draw, stage, *stage.find_loop(step.word("v"))))
        return false;
    return draw.odd() || is_legal(draw, stage, step);
}

}  // namespace loopsmith::halide_review
