#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/outline.h"
#include "transforms/resolve/resolve.h"

namespace loopsmith::engine {

struct Editor;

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
    struct Part {
        Group group;
        std::shared_ptr<const Resolved> code;
        std::uint64_t fingerprint;
    };

    Part resolved(const Plan& plan, Group group);
    // These return whether the code changed.
    bool edit_unit(const Step& step, void (*apply)(Editor&));
    bool edit_plan(const Step& step, void (*apply)(Editor&));

    bool verifies_;
    Judge judge_;
    Outline outline_;
    Plan plan_;
    std::vector<Part> parts_;
    int steps_changed_ = 0;
};

}  // namespace loopsmith::engine
