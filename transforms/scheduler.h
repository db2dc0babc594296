#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/outline.h"
#include "transforms/plan.h"

namespace loopsmith::engine {

// Takes a program through its steps. A step that is refused leaves no trace.
class Scheduler {
public:
    // With `notes`, each call adds to them what it inferred.
    Scheduler(const Program& program, const Waivers& waivers, std::vector<std::string>* notes = nullptr);

    // `position` is the step's place in the schedule.
    std::optional<Refusal> apply(const Step& step, int position);
    [[nodiscard]] int steps_changed() const { return steps_changed_; }
    Kernel kernel();

private:
    void try_step(const Step& step);

    bool verifies_;
    Judge judge_;
    Outline outline_;
    Plan plan_;
    Nest nest_;
    std::uint64_t fingerprint_ = 0;
    int steps_changed_ = 0;
};

}  // namespace loopsmith::engine
