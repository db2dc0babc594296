// The steps on built loops, and those that move an op into one.
#include <algorithm>

#include "ir/names.h"
#include "oracles/mlir/steps/steps.h"

namespace loopsmith::mlir_target {
namespace {

// The time of bufferization grows with the cube of a chain of slices.
constexpr int most_inserted_slices = 64;

// A handle to the step's loop, which must be an `scf.for`.
std::string match_serial(Scheduler& scheduler, TransformOps& ops, const Loop& loop) {
    if (scheduler.module().tagged(loop.tag).front().name != "scf.for") {
        refuse_no_form(fmt::format("`{}` is not a serial loop", loop.name));
    }
    return ops.match(loop.tag);
}

// The same, as a handle of that op's type.
std::string match_typed(Scheduler& scheduler, TransformOps& ops, const Loop& loop) {
    return ops.typed(
        fmt::format("cast {} : !transform.any_op to !transform.op<\"scf.for\">", match_serial(scheduler, ops, loop)));
}

void unroll(Scheduler& scheduler, const Loop& loop, std::int64_t factor) {
    scheduler.multiply_code(factor);
    TransformOps ops = scheduler.ops();
    ops.effect(fmt::format("loop.unroll {} {{factor = {}}}", match_serial(scheduler, ops, loop), factor));
    scheduler.run(ops);
    if (scheduler.module().count("tensor.insert_slice") > most_inserted_slices) {
        refuse_no_form(fmt::format("unrolling would leave more than {} inserted slices", most_inserted_slices));
    }
}

void apply_unroll(Scheduler& scheduler, const Step& step) {
    const Loop& loop = built_loop(scheduler, step.stage, step.word("v"));
    if (!loop.trips) refuse_no_form("the loop's extent has no known bound");
    unroll(scheduler, loop, std::max<std::int64_t>(*loop.trips, 1));
}

void apply_unroll_by(Scheduler& scheduler, const Step& step) {
    if (step.integer("factor") < 1) refuse_no_form("a factor must be at least 1");
    unroll(scheduler, built_loop(scheduler, step.stage, step.word("v")), step.integer("factor"));
}

void apply_peel(Scheduler& scheduler, const Step& step) {
    const Loop& loop = built_loop(scheduler, step.stage, step.word("v"));
    scheduler.multiply_code(2);
    TransformOps ops = scheduler.ops();
    const std::string serial = match_typed(scheduler, ops, loop);
    ops.call(fmt::format("loop.peel {} {{peel_front = {}}}", serial, step.word("peel_front")), 2, {"scf.for"});
    scheduler.run(ops);
}

void apply_pipeline(Scheduler& scheduler, const Step& step) {
    const std::int64_t latency = step.integer("read_latency");
    if (latency < 1 || !fits(Scalar::I8, latency)) refuse_no_form("the latency must lie between 1 and 127");
    const Loop& loop = built_loop(scheduler, step.stage, step.word("v"));
    scheduler.require(!scheduler.script().is_bufferized && !scheduler.module().holds("memref."), "pipeline.buffers",
                      "pipelining moves reads past the writes of earlier iterations");
    scheduler.multiply_code(latency + 1);
    TransformOps ops = scheduler.ops();
    const std::string serial = match_typed(scheduler, ops, loop);
    ops.call(fmt::format("loop.pipeline {} {{read_latency = {}}}", serial, latency), 1, {"scf.for"});
    scheduler.run(ops);
}

void coalesce(Scheduler& scheduler, Loop& loop) {
    TransformOps ops = scheduler.ops();
    ops.call("loop.coalesce " + match_serial(scheduler, ops, loop), 1);
    scheduler.run(ops);
    loop.trips.reset();
}

void apply_coalesce(Scheduler& scheduler, const Step& step) {
    // The nest is perfect only if its loops are built together.
    if (!scheduler.stage(step.stage).planned_steps.empty()) settled_stage(scheduler, step);
    coalesce(scheduler, built_loop(scheduler, step.stage, step.word("v")));
}

void apply_fuse(Scheduler& scheduler, const Step& step) {
    StageModel& model = scheduler.stage(step.stage);
    const Loop& inner = built_loop(scheduler, step.stage, step.word("inner"));
    Loop& outer = loop_named(model, step.word("outer"));
    if (&outer + 1 != &inner) refuse_no_form("the loops are not directly nested");
    coalesce(scheduler, built_loop(scheduler, step.stage, outer.name));
    outer.name = step.word("new");
    outer.axis.reset();
    model.loops.erase(model.loops.begin() + (&inner - model.loops.data()));
}

// For a transform that has the step's name, and takes nothing but the loop.
void apply_on_loop(Scheduler& scheduler, const Step& step) {
    const Loop& loop = built_loop(scheduler, step.stage, step.word("v"));
    TransformOps ops = scheduler.ops();
    ops.effect(fmt::format("loop.{} {}", transform_name(step), match_serial(scheduler, ops, loop)));
    scheduler.run(ops);
}

bool depends_on(const Outline& outline, const OutlineStage& stage, const std::string& other) {
    std::vector<const OutlineStage*> reached = {&stage};
    for (std::size_t next = 0; next < reached.size(); ++next) {
        if (reached[next]->name == other) return true;
        for (const OutlineStage* producer : outline.producers(*reached[next])) add_once(reached, producer);
    }
    return false;
}

void apply_merge(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    const Outline& outline = scheduler.outline();
    const std::string other = step.word("stage");
    scheduler.require(!depends_on(outline, *outline.find_stage(step.stage), other) &&
                          !depends_on(outline, *outline.find_stage(other), step.stage),
                      "merge.dependent", "one stage needs the other's result");
    Loop& own = built_loop(scheduler, step.stage, step.word("v"));
    Loop& partner = built_loop(scheduler, other, step.word("w"));
    if (own.tag == partner.tag) refuse_no_form("the loops are already one");
    TransformOps ops = scheduler.ops();
    ops.label_as("loop.fuse_sibling");
    // Equal bounds count as such only if they are the same values.
    ops.effect("apply_cse to " + ops.match(kernel_tag));
    const std::string target = ops.match(own.tag);
    const auto fused =
        ops.call(fmt::format("loop.fuse_sibling {} into {}", target, ops.match(partner.tag)), 1, {"", ""});
    own.tag = partner.tag = ops.tag(fused[0], "loop." + own.name);
    scheduler.run(ops);
}

void apply_compute_at(Scheduler& scheduler, const Step& step) {
    scheduler.require_tensors();
    const std::string consumer = step.word("stage");
    if (scheduler.stage(step.stage).is_tiled || consumer == step.stage) {
        refuse_no_form("MLIR moves an op, and not the loops that an earlier step built around it");
    }
    const std::string loop_tag = built_loop(scheduler, consumer, step.word("v")).tag;
    scheduler.refresh(scheduler.stage(step.stage));
    const auto move = [&](std::string StageModel::* tag) {
        std::string moved = fuse_into(scheduler, scheduler.stage(step.stage).*tag, loop_tag);
        scheduler.stage(step.stage).*tag = std::move(moved);
    };
    if (scheduler.attempt([&] { move(&StageModel::tag); })) {
        // MLIR looks only for a direct use, and the loop may slice a slice of this stage.
        TransformOps ops = scheduler.ops();
        ops.effect(fmt::format("apply_patterns to {} {{ transform.apply_patterns.tensor.{} }}", ops.match(kernel_tag),
                               "merge_consecutive_insert_extract_slice"));
        scheduler.run(ops);
        move(&StageModel::tag);
    }
    // The stage is right without its init beside it, so a refusal of that changes nothing.
    if (!scheduler.stage(step.stage).init_tag.empty()) scheduler.attempt([&] { move(&StageModel::init_tag); });
}

}  // namespace

std::string fuse_into(Scheduler& scheduler, std::string tag, const std::string& loop_tag) {
    const auto sole = [&](const std::string& wanted) {
        std::vector<TaggedOp> found = scheduler.module().tagged(wanted);
        if (found.empty()) refuse_no_form("an earlier step replaced the op or the loop");
        return std::move(found.front());
    };
    std::vector<std::string> path = {loop_tag};
    for (const std::string_view outer : sole(loop_tag).enclosing_tags) {
        if (outer.starts_with("loop.")) path.emplace(path.begin(), outer);
    }
    const std::string stem = tag.substr(0, tag.find('.', tag.find('.') + 1));
    for (const std::string& level : path) {
        if (has_item(sole(tag).enclosing_tags, level)) continue;
        TransformOps ops = scheduler.ops();
        const std::string op = ops.match(tag);
        const auto made =
            ops.call(fmt::format("structured.fuse_into_containing_op {} into {}", op, ops.match(level)), 2, {"", ""});
        tag = ops.tag(made[0], stem);
        ops.effect(fmt::format("annotate {} \"{}\"", made[1], level));
        ops.effect("apply_dce to " + ops.match(kernel_tag));
        scheduler.run(ops);
    }
    return tag;
}

std::vector<StepEntry> loop_steps() {
    return {
        {"unroll", apply_unroll},
        {"fuse", apply_fuse},
        {"merge", apply_merge},
        {"compute_at", apply_compute_at},
        {"mlir.unroll", apply_unroll_by},
        {"mlir.peel", apply_peel},
        {"mlir.coalesce", apply_coalesce},
        {"mlir.hoist_loop_invariant_subsets", apply_on_loop},
        {"mlir.promote_if_one_iteration", apply_on_loop},
        {"mlir.pipeline", apply_pipeline},
    };
}

}  // namespace loopsmith::mlir_target
