#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/case.h"
#include "oracles/outcome.h"
#include "oracles/reference.h"
#include "oracles/target.h"
#include "transforms/engine.h"

// What `engine` and `openmp` share: both check the engine's statements.
namespace loopsmith {

// A case as the engine scheduled it, with what it must compute.
struct EngineTrial {
    std::vector<Run> runs;
    std::vector<Expected> expected;
    Scheduled scheduled;
    std::optional<Outcome> settled;  // if the engine failed or a limit was reached, so that nothing can run

    // Throws UserError if the reference rejects the program.
    EngineTrial(const Case& subject, const Waivers& waivers);

    // Adds what the engine applied and refused to the outcome of the runs.
    Outcome complete(Outcome outcome);
};

// A crash, since the engine is the compiler under test.
Outcome engine_failure(const std::string& message, const Case& subject);

class EngineBasedTarget : public Target {
public:
    EngineBasedTarget(TargetInfo info, const TargetSettings& settings);

    [[nodiscard]] const TargetInfo& info() const override { return info_; }
    std::vector<Checkpoint> trace(const Case& subject) override;
    std::optional<std::string> reproducer(const Case& subject) override;

protected:
    [[nodiscard]] const Waivers& waivers() const { return waivers_; }

private:
    TargetInfo info_;
    Waivers waivers_;
};

// Runs the trial on the checked machine.
Outcome judge_on_machine(const Case& subject, EngineTrial& trial);

}  // namespace loopsmith
