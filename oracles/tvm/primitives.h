#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/case.h"
#include "oracles/tvm/names.h"

// Each step as calls of `Schedule`'s methods.
namespace loopsmith::tvm {

// One step on its way to TVM.
struct Application {
    const Step& step;
    const Case& subject;
    const Outline& outline;  // before the step
    Schedule& schedule;
    Names& names;

    // The step's name without its prefix, which for most is the method's.
    [[nodiscard]] std::string_view method() const;
    [[nodiscard]] Argument block() const { return names.block(step.stage); }
    // The loop of the step's stage that this parameter names.
    [[nodiscard]] Argument loop(std::string_view param = "v") const { return names.loop(step.stage, step.word(param)); }
    [[nodiscard]] Argument unit_iterators() const {
        return Argument::flag("preserve_unit_iters", subject.option("tvm.unit_iters") == "keep", true);
    }
    // Calls the method, and gives the block that it returns to the stage that `new` names.
    void add_stage(std::string_view called, const std::vector<Argument>& arguments) const;
};

struct Primitive {
    std::string_view step;
    void (*apply)(const Application&);
};

// Steps on loops and blocks.
std::span<const Primitive> loop_primitives();
// Steps that add or change buffers.
std::span<const Primitive> buffer_primitives();

[[noreturn]] void skip_no_form(std::string message);
// Skips the step if the number is so large that the kernel would seem to hang.
Argument modest(std::int64_t number);
Argument modest(const std::vector<std::int64_t>& numbers);

}  // namespace loopsmith::tvm
