#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/outline.h"
#include "oracles/capabilities.h"
#include "oracles/halide/definitions.h"
#include "oracles/halide/library.h"
#include "oracles/halide/padding.h"

namespace loopsmith::halide {

inline constexpr std::string_view rule_user_error = "halide.user-error";

// The steps and tails that this release can state.
void list_steps(Capabilities& capabilities);

// Turns steps into directives. Each runs at once, so that Halide judges it, and goes into the script if it is accepted.
class Scheduler {
public:
    // The outline must be the one before the step, whenever `apply` is called.
    Scheduler(const Case& subject, const Outline& outline)
        : subject_(subject), outline_(outline), program_(subject.program) {}

    // Throws Rejected if Halide cannot state the program.
    void start();
    std::optional<Refusal> apply(const Step& step);
    // Adds the step to the script, and runs nothing from here on.
    void write_down(const Step& step);
    void finish(const std::string& host);

    // Every line so far, and last the one that threw Broke, if any did.
    [[nodiscard]] Script script() const;
    [[nodiscard]] Session& session() { return *session_; }
    [[nodiscard]] Interface interface() const;
    [[nodiscard]] const StageHandle& stage(const std::string& name) const { return defined_.stages.at(name); }

private:
    friend void list_steps(Capabilities& capabilities);
    struct Form;
    static const std::vector<Form>& forms();

    void emit(Term value, std::string variable = {});
    void replay();

    StageHandle& own(const Step& step) { return defined_.stages.at(step.stage); }
    Loop loop(const std::string& stage, const std::string& name);
    // With no loop, the level outside them all.
    Term level(const std::string& stage, const std::string& loop_name);
    // The variable for a loop that takes the place of `old`.
    [[nodiscard]] Loop successor(const Loop& old, const std::string& name, bool reduction) const;
    Term dimension(const Step& step, const std::string& iterator);
    // Declares a wrapper, and makes it a stage with loops i0, i1 and so on.
    void add_copy(const std::string& name, Term wrapper, const std::vector<Term>& dimensions);
    std::vector<Term> dimensions_of(const std::string& tensor);
    void redirect_output(const Term& func, const Term& copy);

    // Each gets the name of the Halide method from its row of the table. It throws a Refusal or Rejected to decline,
    // so it changes the stages' handles only after the last `emit` that Halide might turn down.
    void split(const Step& step, const std::string& method);
    void fuse(const Step& step, const std::string& method);
    void reorder(const Step& step, const std::string& method);
    void rename(const Step& step, const std::string& method);
    void on_loop(const Step& step, const std::string& method);
    void on_stage(const Step& step, const std::string& method);
    void on_func(const Step& step, const std::string& method);
    void place(const Step& step, const std::string& method);
    void merge(const Step& step, const std::string& method);
    void merge_outermost(const Step& step, const std::string& method);
    void cache_read(const Step& step, const std::string& method);
    void cache_write(const Step& step, const std::string& method);
    void clone(const Step& step, const std::string& method);
    void rfactor(const Step& step, const std::string& method);
    void name_pure_definition(const Step& step, const std::string& method);
    void specialize(const Step& step, const std::string& method);
    void prefetch(const Step& step, const std::string& method);
    void transform_layout(const Step& step, const std::string& method);
    void pad(const Step& step, const std::string& method);

    void tile_packed_loops(StageHandle& handle, const OutlineStage& stage, const Padding& padding);

    const Case& subject_;
    const Outline& outline_;
    Program program_;  // with the padding so far
    std::set<std::string> padded_;
    Definitions defined_;
    Script directives_;
    bool running_ = true;
    std::unique_ptr<Session> session_;
};

}  // namespace loopsmith::halide
