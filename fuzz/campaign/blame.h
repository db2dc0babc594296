#pragma once

#include <optional>
#include <string>

#include "oracles/target.h"

namespace loopsmith {

inline constexpr std::string_view code_generator = "code generator";

// One silent fault shows as an overrun, garbage or a wrong value, depending on the steps that follow it.
constexpr bool alike(Verdict left, Verdict right) { return left == right || (is_silent(left) && is_silent(right)); }

// Where a case goes wrong.
struct Blame {
    int step_number = 0;  // of the first step after which it fails, from 1; 0 for the unscheduled program
    std::string step;
    // The pass that breaks it, or `code_generator`. Empty if the step's own result is wrong, or if no IR tells.
    std::string pass;
    // The IR on either side of the pass, or else of the step. Empty where the target cannot show it.
    std::string before;
    std::string after;

    // Such as "step 2, S.rfactor(k, Part), in the pass FlattenBuffer".
    [[nodiscard]] std::string summary() const;
};

// `failure` is what the target makes of the whole case.
Blame find_blame(Target& target, const Case& subject, const Outcome& failure);

// The case with only its first steps.
Case with_first_steps(Case subject, std::size_t count);

}  // namespace loopsmith
