#include "transforms/rules.h"

#include "ir/error.h"
#include "ir/names.h"
#include "transforms/rule_table.h"

namespace loopsmith {

using engine::all_rules;

std::span<const RuleInfo> rule_table() { return all_rules; }

Waivers::Waivers(std::span<const std::string> names) {
    static_assert(all_rules.size() <= decltype(waived_)().size());
    for (const std::string& name : names) {
        const RuleInfo* rule = find_named(all_rules, name);
        if (rule == nullptr) throw UserError("there is no rule `" + name + "`; `loopsmith rules` lists them");
        if (!rule->waivable) throw UserError("`" + name + "` cannot be waived: a step that breaks it has no meaning");
        waived_.set(rule - all_rules.data());
    }
}

bool Waivers::contains(std::string_view name) const {
    const RuleInfo* rule = find_named(all_rules, name);
    return rule != nullptr && waived_[rule - all_rules.data()];
}

}  // namespace loopsmith
