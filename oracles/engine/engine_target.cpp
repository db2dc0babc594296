#include "oracles/engine/engine_target.h"

#include "oracles/engine/trial.h"

namespace loopsmith {
namespace {

class EngineTarget : public EngineBasedTarget {
public:
    explicit EngineTarget(const TargetSettings& settings)
        : EngineBasedTarget({"engine", "engine", LOOPSMITH_VERSION, "built in", engine_capabilities()}, settings) {}

    std::vector<Outcome> check(std::span<const Case> cases) override {
        std::vector<Outcome> outcomes;
        outcomes.reserve(cases.size());
        for (const Case& subject : cases) {
            EngineTrial trial(subject, waivers());
            outcomes.push_back(judge_on_machine(subject, trial));
        }
        return outcomes;
    }
};

}  // namespace

std::unique_ptr<Target> open_engine(const TargetSettings& settings) { return std::make_unique<EngineTarget>(settings); }

}  // namespace loopsmith
