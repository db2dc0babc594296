#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fuzz/policy.h"
#include "fuzz/random.h"
#include "ir/case.h"
#include "ir/function_ref.h"
#include "ir/outline.h"
#include "oracles/capabilities.h"

namespace loopsmith {

// What the draw for one step sees, and how it adds to the schedule.
//
// A seed must give the same case with every compiler, so never put two random draws among the arguments of one
// call, or on the two sides of one operator. The entries of a braced list do run in order.
class Draw {
public:
    virtual ~Draw() = default;

    [[nodiscard]] virtual Random& random() = 0;
    [[nodiscard]] virtual const Capabilities& capabilities() const = 0;
    [[nodiscard]] virtual const SchedulePolicy& policy() const = 0;
    // The program, the options, and the steps so far.
    [[nodiscard]] virtual const Case& subject() const = 0;
    // The stages and loops after those steps. `add` invalidates references into it.
    [[nodiscard]] virtual const Outline& outline() const = 0;
    // The stage to draw a step for. After `add`, that step's stage, or another if it is gone.
    [[nodiscard]] virtual const OutlineStage& stage() const = 0;
    // Whether this step should disregard legality.
    [[nodiscard]] virtual bool odd() const = 0;
    // Makes this step `odd` more often, if the stage offers a way to go wrong that few stages do.
    virtual void dare_if(bool rare_chance) = 0;
    // `legal or odd()`. Later steps seldom build on a step that got through here without being legal.
    virtual bool allows(bool legal) = 0;

    // A loop of `owner` that fits, or null. It favours those just made or used. If `odd`, any loop may do.
    virtual const OutlineLoop* loop(const OutlineStage& owner, FunctionRef<bool(const OutlineLoop&)> fits) = 0;
    // A positive factor that may divide the extent, not divide it, be 1 or exceed it.
    virtual std::int64_t factor(std::optional<std::int64_t> extent) = 0;
    // One of the target's tails, by weight.
    virtual std::string tail() = 0;
    // `wanted`, with a number after it if a loop or a stage has had that name. Each call gives another.
    virtual std::string new_name(std::string_view wanted) = 0;
    // A step of `stage()` with arguments drawn from the kinds of its parameters, if the names for them exist.
    virtual std::optional<Step> generic_step(const StepSpec& spec) = 0;

    // Appends the step, unless the target lacks it or its review turns it down.
    virtual bool add(Step step) = 0;
    // Sometimes runs the target's draw for this step on this stage, and then `loop` favours `wanted_loop`.
    virtual void follow_with(const std::string& stage, std::string_view step, const std::string& wanted_loop = {}) = 0;
};

// Adds any number of steps. If it adds none, the generator tries another stage or kind of step.
using StepDraw = void (*)(Draw& draw, const StepSpec& spec);

// How one compiler's schedules differ from the engine's. Every member is optional.
struct TargetDraws {
    Policy policy;
    // By step name. These replace the common draw, or for the compiler's own steps the generic one.
    std::map<std::string, StepDraw, std::less<>> steps;
    // Sees each step before it is added, and may change it. False drops it.
    bool (*review)(Draw& draw, Step& step) = nullptr;
    // Runs after the last step, and may add more.
    void (*finish)(Draw& draw) = nullptr;
};

// The draw that `engine` uses for this step, for a replacement to fall back on.
void common_draw(Draw& draw, const StepSpec& spec);

// Chosen by Capabilities::family. Each is called once.
TargetDraws halide_draws();
TargetDraws tvm_draws();
TargetDraws mlir_draws();

}  // namespace loopsmith
