#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "fuzz/campaign/traits.h"

// What makes two failures one defect. docs/campaigns.md gives the reasons.
// A change to any key needs a new version in CMakeLists.txt: that is what makes stored findings get their keys again.
namespace loopsmith {

struct Blame;

// Whether the symptom names a place in the compiler, so that no more is needed to tell the defect.
bool symptom_names_defect(const Traits& traits);

// A reduced case, how it fails, and the pass that is blamed, if any.
struct Evidence {
    const Traits& traits;
    const Case& subject;
    std::string_view pass;
};

// The text is equal for two reduced cases that show one defect.
struct Key {
    std::string text;
    bool is_final = false;       // no plainer case near this one would have another key
    bool names_verdict = false;  // which any step or feature may have changed
};

// Without `blame`, the last step is taken for the one after which the case goes wrong.
Key defect_key(Evidence evidence, std::string_view compiler, const Blame* blame = nullptr);

// The uses of steps that a key would name, such as "parallel on an ordered loop". A smaller case that trades one for
// another shows another defect.
Tags special_uses(const Case& subject, Verdict verdict, std::string_view compiler);

// Whether a rare reduced case has all the steps of a common one. What else it has may only expose the same defect.
bool may_show(const Evidence& rare, const Evidence& common, std::string_view compiler);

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
