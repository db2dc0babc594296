#include "fuzz/draws/tvm_review.h"

#include <algorithm>

#include "fuzz/draws/common.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

bool is_plain_index(const Expr& index) { return index->op == Op::Var || index->op == Op::Const; }

// What TVM's preconditions ask of one stage, as far as the outline can tell.
class Block {
public:
    Block(const Draw& draw, const OutlineStage& stage) : draw_(draw), outline_(draw.outline()), stage_(stage) {}

    [[nodiscard]] bool is_complete() const { return is_dominant() && !has_iterator(IteratorKind::Reduce); }
    [[nodiscard]] bool is_reduction_block() const { return is_dominant() && has_iterator(IteratorKind::Reduce); }

    // The only writer of its result, with no scan axis. A fold, and a reduction that can be empty, start in another.
    [[nodiscard]] bool is_dominant() const {
        const auto is_empty = [](const OutlineLoop& loop) { return !is_spatial(loop) && loop.extent == 0; };
        return stage_.kind < StageKind::Fold && is_only_writer(outline_, stage_) &&
               std::ranges::none_of(stage_.iterators, is_empty);
    }

    [[nodiscard]] bool has_iterator(IteratorKind kind) const {
        return std::ranges::count(stage_.iterators, kind, &OutlineLoop::kind) > 0;
    }

    // No other block stands in its loops from this depth inwards.
    [[nodiscard]] bool is_alone_from(std::size_t depth) const {
        return std::ranges::none_of(std::span(stage_.loops).subspan(depth),
                                    [&](const OutlineLoop& loop) { return is_anchor(draw_, stage_, loop); });
    }

    [[nodiscard]] bool has_its_own_nest() const { return stage_.at_stage.empty() && is_alone_from(0); }

    [[nodiscard]] bool keeps_its_loops() const {
        return std::ranges::equal(stage_.loops, stage_.iterators, {}, &OutlineLoop::name, &OutlineLoop::name);
    }

    // Serial, and with no annotation.
    [[nodiscard]] bool is_bare(const std::string& loop) const {
        const auto marks = [&](const Step& step) {
            const bool is_mark = has_item(marking_steps, step.name());
            return is_mark && step.stage == stage_.name && step.word("v") == loop;
        };
        return stage_.find_loop(loop)->mark == LoopKind::Serial && std::ranges::none_of(draw_.subject().steps, marks);
    }

    [[nodiscard]] bool drives_only(const std::string& loop, IteratorKind kind) const {
        return std::ranges::all_of(stage_.find_loop(loop)->drives, [&](const std::string& name) {
            const OutlineLoop* iterator = find_named(stage_.iterators, name);
            return iterator == nullptr || iterator->kind == kind;
        });
    }

    // The different places at which it reads the tensor, or any tensor.
    [[nodiscard]] std::vector<Expr> reads(std::string_view tensor = {}) const {
        if (stage_.definition == nullptr) return {};
        std::vector<Expr> found = reads_of(*stage_.definition);
        std::erase_if(found, [&](const Expr& read) { return !tensor.empty() && read->name != tensor; });
        return found;
    }

    [[nodiscard]] bool is_einsum() const {
        return stage_.kind < StageKind::Fold && std::ranges::all_of(
                                                    reads(),
                                                    [&](const Expr& read) {
                                                        return reads(read->name).size() == 1 &&
                                                               std::ranges::all_of(read->args, is_plain_index);
                                                    });
    }

    // Its init and its update are those of a reducer that TVM knows.
    [[nodiscard]] bool has_known_reducer() const {
        const Stage* definition = stage_.definition;
        if (definition == nullptr) return true;
        return !definition->start && (!definition->where || draw_.subject().option("tvm.where") != "branch");
    }

    // Whether any loop in the nest that holds it has this mark.
    [[nodiscard]] bool nest_has(LoopKind mark) const {
        return std::ranges::any_of(outline_.stages(), [&](const OutlineStage& other) {
            return &outermost_host(other) == &outermost_host(stage_) &&
                   std::ranges::count(other.loops, mark, &OutlineLoop::mark) > 0;
        });
    }

private:
    static constexpr std::string_view marking_steps[] = {"tvm.annotate", "tvm.software_pipeline", "tvm.bind"};

    [[nodiscard]] const OutlineStage& outermost_host(const OutlineStage& stage) const {
        const OutlineStage* current = &stage;
        for (std::size_t hops = 0; hops < outline_.stages().size(); ++hops) {
            if (const OutlineStage* host = outline_.find_stage(current->at_stage)) current = host;
        }
        return *current;
    }

    const Draw& draw_;
    const Outline& outline_;
    const OutlineStage& stage_;
};

bool can_reorder(const Draw& draw, const OutlineStage& stage, const Step& step) {
    const Block block(draw, stage);
    std::size_t first = stage.loops.size();
    std::size_t last = 0;
    for (const std::string& name : step.words("loops")) {
        first = std::min(first, depth_of(stage, *stage.find_loop(name)));
        last = std::max(last, depth_of(stage, *stage.find_loop(name)));
    }
    for (std::size_t depth = first; depth < last; ++depth) {
        if (is_anchor(draw, stage, stage.loops[depth])) return false;
    }
    return !block.has_iterator(IteratorKind::Ordered);
}

bool loop_step_suits(const Draw& draw, const OutlineStage& stage, const Step& step) {
    const Block block(draw, stage);
    const std::string_view name = step.name();
    const std::string loop = step.word("v");
    const std::size_t depth = depth_of(stage, *stage.find_loop(loop));
    if (name == "split" || name == "tvm.split" || name == "merge") return block.is_bare(loop);
    if (name == "partition") return block.is_bare(loop) && stage.loops[depth].extent && block.is_alone_from(depth);
    if (name == "parallel" || name == "vectorize" || name == "tvm.bind") {
        return block.is_dominant() && block.is_bare(loop) && block.drives_only(loop, IteratorKind::Spatial) &&
               (name != "vectorize" || !block.nest_has(LoopKind::Vectorized));
    }
    if (name == "rfactor") {
        return block.is_reduction_block() && block.has_known_reducer() && block.is_alone_from(0) &&
               block.drives_only(loop, IteratorKind::Reduce);
    }
    if (name == "decompose_reduction") return block.is_reduction_block();
    if (name == "decompose_padding") return block.is_complete();
    return name != "tvm.blockize" || block.is_alone_from(depth);
}

// Whether the step meets the preconditions that TVM states and checks.
bool suits(const Draw& draw, const OutlineStage& stage, const Step& step) {
    const Block block(draw, stage);
    const std::string_view name = step.name();
    const bool is_temp = !writes_output(draw.outline(), stage);
    if (name == "compute_at") return block.is_dominant() && is_temp && stage.at_stage.empty();
    if (name == "reverse_compute_at") return block.is_dominant();
    if (name == "compute_inline") return block.is_complete() && is_temp && stage.writes.size() == 1;
    if (name == "reverse_compute_inline") {
        const auto producers = draw.outline().producers(stage);
        return block.is_complete() && producers.size() == 1 &&
               block.reads(producers.front()->writes.front()).size() < 2;
    }
    if (name == "fuse") return block.is_bare(step.word("outer")) && block.is_bare(step.word("inner"));
    if (name == "reorder") return can_reorder(draw, stage, step);
    if (name == "pad_einsum") return block.is_einsum();
    if (name == "cache_write" || name == "tvm.reindex_cache_write") return block.is_dominant();
    if (name == "tvm.reindex_cache_read") return block.reads(step.word("tensor")).size() < 2;
    if (name == "tvm.reindex") return block.has_its_own_nest() && block.reads(step.word("tensor")).size() < 2;
    if (name == "tvm.transform_block_layout") return block.has_its_own_nest() && block.keeps_its_loops();
    if (name == "tvm.fuse_reduction_epilogue") return block.is_reduction_block();
    if (name == "tvm.rolling_buffer" || name == "tvm.set_scope" || name == "tvm.storage_align") return is_temp;
    const bool is_on_loop = !step.args.empty() && step.spec->params.front().name == "v";
    return !is_on_loop || loop_step_suits(draw, stage, step);
}

// TVM accepts these as steps and then refuses to build, which would cost the whole case. Or they never reach it.
bool is_futile(const Draw& draw, const OutlineStage& stage, const Step& step) {
    const std::string_view name = step.name();
    if (name == "parallel") return Block(draw, stage).nest_has(LoopKind::Parallel);
    if (name == "unroll" || name == "vectorize" || name == "tvm.bind") return !stage.find_loop(step.word("v"))->extent;
    return name.ends_with("transform_layout") && draw.outline().find_tensor(step.word("tensor"))->role != Role::Temp;
}

}  // namespace

bool review_for_tvm(Draw& draw, Step& step) {
    const OutlineStage& stage = *draw.outline().find_stage(step.stage);
    if (draw.outline().missing_name(step) || is_futile(draw, stage, step)) return false;
    // A placed stage's loops are shorter than the outline knows.
    if (step.name() == "split" && !stage.at_stage.empty() && !draw.odd()) step.arg("tail") = Arg();
    // Those checks have gaps too, so half of the odd steps go on.
    return suits(draw, stage, step) || (draw.random().percent(50) && draw.allows(false));
}

}  // namespace loopsmith
