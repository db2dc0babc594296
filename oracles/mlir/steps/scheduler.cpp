#include "oracles/mlir/steps/scheduler.h"

#include <algorithm>

#include "ir/error.h"
#include "ir/names.h"
#include "ir/print.h"
#include "ir/steps/mlir_families.h"
#include "oracles/mlir/steps/steps.h"
#include "oracles/worker/duties.h"
#include "oracles/worker/steps.h"

namespace loopsmith::mlir_target {
namespace {

constexpr std::string_view rule_refused = "mlir.refused";
// How many copies of a loop's body unrolling may make.
constexpr std::int64_t most_code_growth = 64;

// Whether it is a slice that starts at or past the end of a dimension, and may have no elements.
bool may_be_empty_past_end(const Tree& tree, const Node& node) {
    if (!node.name.ends_with("_slice") && node.name != "memref.subview") return false;
    const Integers offsets = node.integers("static_offsets");
    const Integers sizes = node.integers("static_sizes");
    const Integers& extents = tree.type(node.operands[node.name.ends_with("insert_slice") ? 1 : 0]).shape;
    for (std::size_t dimension = 0; dimension < std::min({offsets.size(), sizes.size(), extents.size()}); ++dimension) {
        const bool is_past = extents[dimension] != dynamic && offsets[dimension] >= extents[dimension];
        if (is_past && (sizes[dimension] == dynamic || has_item(sizes, 0))) return true;
    }
    return false;
}

// The verifier rejects a slice of size 0 that starts at or past the end, which tiling may rightly make.
bool is_empty_tile(const Status& status, const Module& module) {
    if (!status.message.contains("is out-of-bounds")) return false;
    if (status.message.ends_with(">= 0")) return true;
    const Tree tree = module.tree();
    return std::ranges::any_of(nodes_in(tree.top),
                               [&](const Node* node) { return may_be_empty_past_end(tree, *node); });
}

std::optional<Refusal> ordered_reorder(const Outline& outline, const Step& step) {
    // MLIR itself must notice a fold that it is asked to vectorize or to split into partial results.
    return step.name() == "reorder" ? duty::keep_order(outline, step) : std::nullopt;
}

}  // namespace

void refuse_no_form(std::string message) { throw StepRefused{no_form(std::move(message))}; }

StageModel model_of(const std::string& name, std::shared_ptr<const Meaning> meaning, const Program& program) {
    StageModel model{.name = name, .tag = meaning->op.tag, .is_fold = meaning->definition.kind == StageKind::Fold};
    const std::vector<Iterator> iterators = iterators_of(meaning->definition);
    const auto& dimensions = meaning->op.dimensions;
    for (const Dimension& dimension : dimensions) model.axes.push_back({dimension.name, dimension.name});
    for (const Iterator& iterator : iterators) {
        const std::size_t axis = find_named(dimensions, iterator.name) - dimensions.data();
        model.axes[axis].bound = std::ranges::max(column_values(iterator.extent, program));
        model.loops.push_back({iterator.name, Loop::State::Inner, axis});
    }
    for (const Dimension& dimension : dimensions) {
        if (dimension.tile == 0) continue;
        model.axes[dimension.inner].origin = dimension.name;
        model.loops.push_back({dimensions[dimension.inner].name, Loop::State::Inner, dimension.inner});
    }
    model.meaning = std::move(meaning);
    return model;
}

Scheduler::Scheduler(Context& context, const Request& request, const TargetInfo& info)
    : request_(request), info_(info), outline_(request.subject.program), module_(context) {
    Payload payload = write_payload(subject());
    script_.payload = std::move(payload.text);
    if (const Status status = module_.load(script_.payload); !status.ok()) {
        throw InternalError(fmt::format("MLIR rejects line {} of the payload: {}", status.line, status.message));
    }
    for (const Stage& stage : subject().program.stages) add_written_stage(stage, std::move(payload.stages[stage.name]));
}

void Scheduler::add_written_stage(const Stage& stage, StatedStage stated) {
    StageModel model = model_of(stage.name, std::make_shared<Meaning>(stage, std::move(stated.op)), subject().program);
    model.init_tag = stated.init.tag;
    if (!model.init_tag.empty()) model.init = std::make_shared<Meaning>(start_of(stage), std::move(stated.init));
    add_stage(std::move(model));
}

void Scheduler::add_stage(StageModel model) {
    adopt(model);
    state_.stages[model.name] = std::move(model);
}

std::vector<Refusal> Scheduler::apply_steps() {
    const Duty duties[] = {duty::positive_sizes, duty::spatial_parallel, ordered_reorder};
    std::vector<Refusal> refusals = drive_steps(request_, info_, outline_, duties, [&](const Step& step, int index) {
        step_index_ = index;
        step_ = to_string(subject().steps[index]);
        return attempt([&] {
            step_function(step.name())(*this, step);
            stage(step.stage).is_fresh = false;
        });
    });
    step_index_ = static_cast<int>(subject().steps.size());
    step_ = "the tiling that is left";
    settle_all();
    step_.clear();
    refusals.insert(refusals.end(), state_.late_refusals.begin(), state_.late_refusals.end());
    std::ranges::sort(refusals, {}, &Refusal::step);
    return refusals;
}

std::optional<Refusal> Scheduler::attempt(FunctionRef<void()> work) {
    State before = state_;
    const std::size_t action_count = script_.actions.size();
    backups_.emplace_back();
    std::optional<Refusal> refusal;
    try {
        work();
    } catch (StepRefused& refused) {
        refusal = std::move(refused.refusal);
        state_ = std::move(before);
        script_.actions.resize(action_count);
        if (backups_.back()) module_ = std::move(*backups_.back());
    }
    backups_.pop_back();
    return refusal;
}

void Scheduler::run(Action action) {
    for (std::optional<Module>& backup : backups_) {
        if (!backup) backup = module_;
    }
    action.label = std::string(mlir_family_of(action.label));
    const Action& added = script_.actions.emplace_back(std::move(action), step_);
    if (before_action) before_action();
    const Status status = budget_.apply(module_, added);
    switch (status.kind) {
        case Status::Kind::Done: return;
        case Status::Kind::Malformed: throw InternalError(fmt::format("{} in\n{}", status.message, added.text));
        case Status::Kind::Failed:
            throw StepRefused{{.rule = std::string(rule_refused),
                               .message = status.message.empty() ? added.label + " failed" : status.message}};
        case Status::Kind::Invalid:
            require(!is_empty_tile(status, module_), "tile.empty", "an empty tile starts past the end");
            throw CaseEnded{Verdict::InvalidIr, added.label, status.message};
    }
}

void Scheduler::require(bool holds, std::string_view rule, std::string_view message) const {
    if (holds || has_item(request_.waived, rule)) return;
    throw StepRefused{{.rule = fmt::format("{}{}", caller_rule_prefix, rule), .message = std::string(message)}};
}

void Scheduler::require_tensors() const {
    if (script_.is_bufferized) refuse_no_form("the step works on tensors, and the program is already bufferized");
}

void Scheduler::require_buffers() const {
    if (!script_.is_bufferized) refuse_no_form("the step works on buffers, so `mlir.bufferize` must come first");
}

void Scheduler::multiply_code(std::int64_t factor) {
    if (factor > most_code_growth / state_.code_growth) {
        refuse_no_form(fmt::format("unrolling would make more than {} copies of a body", most_code_growth));
    }
    state_.code_growth *= factor;
}

void Scheduler::adopt(StageModel& model) const {
    const std::vector<TaggedOp> found = module_.tagged(model.tag);
    if (!found.empty()) model.indexing = found.front().indexing;
    refresh(model);
}

void Scheduler::refresh(StageModel& model) const {
    // Peeling and unrolling leave several ops with one tag.
    const std::vector<TaggedOp> found = module_.tagged(model.tag);
    const auto differs = [&](const TaggedOp& op) {
        return op.indexing != found.front().indexing || op.reductions != found.front().reductions;
    };
    if (found.empty() || std::ranges::any_of(found, differs)) {
        refuse_no_form(fmt::format("an earlier step replaced the op of {}", model.name));
    }
    const TaggedOp& first = found.front();
    if (first.indexing != model.indexing || first.extents.size() != model.axes.size()) {
        forget_axes(model);
        model.axes.resize(first.extents.size());
        model.indexing = first.indexing;
    }
    model.op_name = first.name;
    for (std::size_t position = 0; position < model.axes.size(); ++position) {
        Axis& axis = model.axes[position];
        const IteratorKind reduction = model.is_fold ? IteratorKind::Ordered : IteratorKind::Reduce;
        axis.kind = first.reductions[position] ? reduction : IteratorKind::Spatial;
        const auto extent_of = [&](const TaggedOp& op) { return op.extents[position]; };
        const auto [least, greatest] = std::ranges::minmax(found, {}, extent_of);
        axis.is_fixed = extent_of(least) != dynamic && extent_of(least) == extent_of(greatest);
        if (extent_of(least) != dynamic || (axis.bound && axis.bound < extent_of(greatest))) {
            axis.bound = extent_of(greatest);
        }
    }
}

void Scheduler::settle_all() {
    for (const OutlineStage& outlined : outline_.stages()) {
        if (stage(outlined.name).planned_steps.empty()) continue;
        const auto refusal = attempt([&] { settle(*this, stage(outlined.name)); });
        if (!refusal) continue;
        StageModel& model = stage(outlined.name);
        for (const int step : std::exchange(model.planned_steps, {})) {
            state_.late_refusals.push_back({step, refusal->rule, refusal->message});
        }
        forget_axes(model);
    }
    state_.changed_whole = true;
}

void Scheduler::write_out(const Step& step) {
    if (state_.changed_whole) refuse_no_form("a pack is written out only before the first step on the whole program");
    const auto repeats = [&](const Step& other) {
        return other.spec == step.spec &&
               (step.name() == "pack" ? other.stage == step.stage : other.args[0] == step.args[0]);
    };
    if (std::ranges::any_of(state_.written, repeats)) refuse_no_form("an earlier step wrote this pack out");
    state_.written.push_back(step);
    Payload payload;
    try {
        payload = write_payload(subject(), state_.written);
    } catch (const Unstatable& error) {
        refuse_no_form(error.what());
    }
    Module rewritten = module_;
    const Status status = rewritten.load(payload.text);
    if (status.kind == Status::Kind::Malformed) throw InternalError("MLIR rejects a written pack: " + status.message);
    if (!status.ok()) throw StepRefused{{.rule = std::string(rule_refused), .message = status.message}};
    for (const Action& action : script_.actions) {
        if (!rewritten.apply(action).ok()) refuse_no_form("an earlier step does not apply to the packed program");
    }
    module_ = std::move(rewritten);
    script_.payload = std::move(payload.text);
    if (step.name() == "pack") {
        add_written_stage(*subject().program.find_stage(step.stage), std::move(payload.stages[step.stage]));
    }
}

}  // namespace loopsmith::mlir_target
