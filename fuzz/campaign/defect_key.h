#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fuzz/campaign/traits.h"

// What makes two failures one defect. docs/campaigns.md gives the reasons.
namespace loopsmith {

// Whether the symptom names a place in the compiler, so that no more is needed to tell the defect.
bool symptom_names_defect(const Traits& traits);
// The same if the target says what a pass stumbles on, as in "tiling, on an irregular indexing map".
bool pass_names_defect(std::string_view pass);

// Equal for two reduced cases that show one defect. `pass` is the one that is blamed, if any.
std::string defect_key(const Traits& traits, const std::vector<Step>& steps, std::string_view pass,
                       std::string_view compiler = {});

// Whether a case near a reduced one, with `fewer` steps, can show the same defect.
bool keeps_culprit(const std::vector<Step>& steps, const std::vector<Step>& fewer, std::string_view compiler);

// The key together with every kind of step. If the chief step proves innocent, only this becomes an alias: the key
// itself must stay free for a real defect of that step.
std::string narrow_key(const std::string& key, const Traits& traits);

// The step kind that is most to blame among these, or empty if there is none.
std::string chief_step(const Tags& steps);

// The steps and features that can have a part in a key.
Traits telling_part(const Traits& traits);

}  // namespace loopsmith
