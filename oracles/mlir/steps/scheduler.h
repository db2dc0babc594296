#pragma once

#include <fmt/format.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "oracles/mlir/api/module.h"
#include "oracles/mlir/steps/analysis_budget.h"
#include "oracles/mlir/steps/model.h"
#include "oracles/mlir/steps/transform_ops.h"
#include "oracles/protocol.h"

namespace loopsmith::mlir_target {

// An action, and the step that it is for. A pass of the lowering has none.
struct Entry : Action {
    std::string step;
};

// A payload, and everything that was done to it. A reproducer is this, written out.
struct Script {
    std::string payload;
    std::vector<Entry> actions;
    bool is_bufferized = false;
};

// Ends a step, which leaves no trace.
struct StepRefused {
    Refusal refusal;
};

// Ends the case.
struct CaseEnded {
    Verdict verdict;
    std::string action;  // its label
    std::string message;
};

[[noreturn]] void refuse_no_form(std::string message);

// Applies a schedule to a payload, one step at a time.
class Scheduler {
public:
    // Throws Unstatable.
    Scheduler(Context& context, const Request& request, const TargetInfo& info);

    // Returns the steps that were not applied. Throws CaseEnded.
    std::vector<Refusal> apply_steps();
    // Appends the action to the script, and applies it. Throws StepRefused or CaseEnded.
    void run(Action action);

    // If set, it is called with each action in the script, just before that is applied.
    std::function<void()> before_action;

    [[nodiscard]] const Module& module() const { return module_; }
    [[nodiscard]] const Script& script() const { return script_; }
    [[nodiscard]] const Case& subject() const { return request_.subject; }

    // The rest is for the steps.
    [[nodiscard]] const Outline& outline() const { return outline_; }
    [[nodiscard]] int step_index() const { return step_index_; }
    TransformOps ops() { return TransformOps(counter_); }
    void run(const TransformOps& ops) { run(ops.action()); }
    // Runs `work`, and undoes it if it throws StepRefused. References to stages do not survive that.
    std::optional<Refusal> attempt(FunctionRef<void()> work);
    // Refuses the step as the caller's fault, unless the rule is waived.
    void require(bool holds, std::string_view rule, std::string_view message) const;
    void require_tensors() const;
    void require_buffers() const;
    // Counts code growth, and refuses the step past the limit.
    void multiply_code(std::int64_t factor);

    // The stage, whether or not its op still exists.
    StageModel& stage(const std::string& name) { return state_.stages.at(name); }
    void add_stage(StageModel model);
    // Brings the model up to date with the op, and refuses the step if the op is gone.
    void refresh(StageModel& model) const;
    // The same after a step that changed the op's indexing, and the model to match.
    void adopt(StageModel& model) const;
    // Builds what is planned in every stage, for a step on the whole program.
    void settle_all();
    // Writes the payload again with this step in it, and repeats the actions so far.
    void write_out(const Step& step);
    void mark_bufferized() { script_.is_bufferized = true; }
    [[nodiscard]] bool has_changed_whole() const { return state_.changed_whole; }

private:
    // What a refused step must leave as it was, besides the module and the script.
    struct State {
        std::map<std::string, StageModel> stages;
        std::vector<Step> written;
        std::vector<Refusal> late_refusals;
        std::int64_t code_growth = 1;
        bool changed_whole = false;
    };

    void add_written_stage(const Stage& stage, StatedStage stated);

    const Request& request_;
    const TargetInfo& info_;
    Outline outline_;
    Module module_;
    AnalysisBudget budget_;
    Script script_;
    State state_;
    std::vector<std::optional<Module>> backups_;  // one per attempt under way, made when it first runs an action
    std::string step_;
    int step_index_ = 0;
    int counter_ = 0;
};

}  // namespace loopsmith::mlir_target
