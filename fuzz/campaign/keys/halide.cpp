#include <array>

#include "fuzz/campaign/keys/parts.h"
#include "ir/names.h"

namespace loopsmith::keys {

Key halide_key(const Evidence& evidence) {
    // These passes know nothing of the schedule, so the steps that led to their input tell nothing.
    constexpr auto blind =
        std::to_array<std::string_view>({"destructuring tuple-valued realizations", "partitioning loops",
                                         "loop trimming", "hoisting loop invariant if statements"});
    const auto& [traits, subject, pass] = evidence;
    if (symptom_names_defect(traits) || !has_item(blind, pass)) return general_key(evidence);
    return {in_pass(verdict_class(traits), pass), true};
}

}  // namespace loopsmith::keys
