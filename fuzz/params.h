#pragma once

#include <initializer_list>
#include <string>
#include <variant>
#include <vector>

#include "ir/names.h"
#include "ir/step.h"

// What the generator and the reducer can tell of any step from its parameters.
namespace loopsmith {

// `pack` gives the loop v an innermost v_in.
inline constexpr std::string_view packed_suffix = "_in";

// Whether a list of integers is a permutation, and not a list of sizes.
inline bool is_order(const Param& param) {
    return param.name.contains("order") || param.name.contains("perm") || param.name.contains("transpose");
}

// Calls `visitor` with each name, alone or in a list, that the step holds in a parameter of one of these kinds.
void visit_names(auto& step, std::initializer_list<ParamKind> kinds, const auto& visitor) {
    for (std::size_t place = 0; place < step.args.size(); ++place) {
        if (!has_item(kinds, step.spec->params[place].kind)) continue;
        if (auto* name = std::get_if<std::string>(&step.args[place])) visitor(*name);
        if (auto* names = std::get_if<std::vector<std::string>>(&step.args[place])) {
            for (auto& name : *names) visitor(name);
        }
    }
}

inline std::vector<std::string> names_in(const Step& step, std::initializer_list<ParamKind> kinds) {
    std::vector<std::string> names;
    visit_names(step, kinds, [&](const std::string& name) { names.push_back(name); });
    return names;
}

}  // namespace loopsmith
