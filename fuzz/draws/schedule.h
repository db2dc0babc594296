#pragma once

#include "fuzz/draws/common.h"
#include "fuzz/generator.h"

namespace loopsmith {

struct Repertoire;

// The weights and draws for this target.
const TargetDraws& draws_for(const Capabilities& capabilities);
std::vector<Option> draw_options(Random& random, const Capabilities& capabilities);

// Adds steps to a case. The case's program must stay as it is meanwhile.
class Schedule final : public Draw {
public:
    Schedule(Case& subject, Random& random, const Capabilities& capabilities, const Steering& steering);

    // Adds a whole schedule.
    void draw_all();
    // Adds about this many steps.
    void draw_steps(std::size_t count);
    // Tries to add a step of this kind, on this stage if it exists.
    void draw_like(const Step& model);
    // Appends the step as it is. False, and no change, if it names something that does not exist.
    bool keep(const Step& step);
    // Keeps new names apart from those that this step makes.
    void reserve_names(const Step& step);

    Random& random() override { return random_; }
    const Capabilities& capabilities() const override { return capabilities_; }
    const SchedulePolicy& policy() const override { return policy_; }
    const Case& subject() const override { return subject_; }
    const Outline& outline() const override { return outline_; }
    const OutlineStage& stage() const override { return outline_.stages()[focus_]; }
    bool odd() const override { return odd_; }
    void dare_if(bool rare_chance) override;
    bool allows(bool legal) override;
    const OutlineLoop* loop(const OutlineStage& owner, FunctionRef<bool(const OutlineLoop&)> fits) override;
    std::int64_t factor(std::optional<std::int64_t> extent) override;
    std::string tail() override;
    std::string new_name(std::string_view wanted) override;
    std::optional<Step> generic_step(const StepSpec& spec) override { return draw_by_kinds(*this, spec); }
    bool add(Step step) override;
    void follow_with(const std::string& stage, std::string_view step, const std::string& wanted_loop) override;

private:
    [[nodiscard]] int steered(std::string_view name) const;
    [[nodiscard]] std::size_t kind_of(const StepSpec& spec) const;
    bool focus_on(std::string_view name);
    // Whether the draw added a step.
    bool run(std::size_t kind);
    void run_somewhere(std::size_t kind);
    std::size_t draw_kind(std::optional<Phase> now);
    void move_focus();
    bool passes_steering(const Step& step);
    void append(Step step, bool applies);

    Case& subject_;
    Random& random_;
    const Capabilities& capabilities_;
    const Steering& steering_;
    const Repertoire& repertoire_;
    const SchedulePolicy& policy_;
    Outline outline_;
    std::vector<int> weights_;  // by place in the step table; -1 where the target lacks the step
    int total_weight_ = 0;
    std::vector<int> tail_weights_;  // by place in Capabilities::tails
    std::vector<std::string> taken_;
    std::vector<std::string> recent_loops_;
    std::string wanted_loop_;
    std::size_t focus_ = 0;
    int follow_ups_ = 0;
    bool odd_ = false;
    bool doubtful_ = false;
};

}  // namespace loopsmith
