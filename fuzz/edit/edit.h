#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/case.h"

// Small changes to a case. The reducer tries them in turn, and the mutator at random.
namespace loopsmith {

// How the remaining steps follow an edit. Each does what the ones before it do, too.
enum class Follow : std::uint8_t {
    Drop,     // a step goes if it names something that the edit removed
    Trim,     // but first, its lists lose the entries for such things
    Rescale,  // and its factors keep their relation to the extents that they cut
};

// Applies to a copy of the case that it was listed for. It removes a step by clearing the step's `spec`.
struct Edit {
    std::function<void(Case&)> apply;
    Follow follow = Follow::Trim;
};

using Edits = std::vector<Edit>;

// The case after the edit, less what the edit left unused. Absent if it is not well formed.
std::optional<Case> edited(const Case& subject, const Edit& edit);

enum class Validity : std::uint8_t { Invalid, Inexact, Exact };
// Asks the reference. A program that is too large for it counts as invalid.
Validity validity_of(const Program& program);
// The iterations of all stages, over all columns of sizes.
std::int64_t work_of(const Program& program);

// Each of these lists edits that make the case simpler, boldest first.
// step_edits.cpp
Edits drop_steps(const Case& subject, std::size_t at_once);
Edits bypass_steps(const Case& subject);
Edits simplify_arguments(const Case& subject);
Edits drop_options(const Case& subject);
// absorb_edits.cpp
Edits absorb_steps(const Case& subject);
// plainer_steps.cpp
Edits plainer_steps(const Case& subject);
bool has_plainer_step(std::string_view name);
// stage_edits.cpp
Edits drop_stages(const Case& subject);
Edits simplify_stages(const Case& subject);
// shape_edits.cpp
Edits shrink_large_shapes(const Case& subject);
Edits simplify_sizes(const Case& subject);
Edits drop_dimensions(const Case& subject);
Edits shrink_extents(const Case& subject);
// value_edits.cpp
Edits simplify_types(const Case& subject);
Edits simplify_inputs(const Case& subject);
Edits simplify_expressions(const Case& subject);

// The same case with short, usual names. An input's data depends on its name.
Case with_usual_names(const Case& subject, bool inputs_too);

}  // namespace loopsmith
