#include "cli/target_options.h"

#include <algorithm>

#include "ir/error.h"
#include "transforms/rules.h"

namespace loopsmith::cli {

Flags TargetOptions::flags(Flags others) {
    others.push_back(target_flag());
    others.push_back({"--mode",
                      &mode,
                      "Check a compiler's lowered loops, run its machine code, or do both",
                      {.value_name = "MODE", .choices = {"auto", "lift", "native", "both"}}});
    others.push_back(waive_flag());
    return others;
}

Flag TargetOptions::target_flag() {
    return {"--target",
            &targets,
            "engine, openmp, halide, tvm or mlir, the last three with an optional @RELEASE or @PATH; or exec:COMMAND",
            {.value_name = "A,B"}};
}

Flag TargetOptions::waive_flag() {
    return {"--waive", &waived, "Apply the steps that this rule would refuse", {.value_name = "RULE", .commas = true}};
}

std::vector<std::string> TargetOptions::names() const {
    if (targets.empty()) return available_targets();
    std::vector<std::string> names;
    for (std::string_view list : targets) {
        for (bool more = true; more;) {
            const std::size_t comma = list.starts_with("exec:") ? std::string_view::npos : list.find(',');
            const std::string name(list.substr(0, comma));
            if (name.empty()) throw UserError("--target has an empty name");
            if (std::ranges::count(names, name) == 0) names.push_back(name);
            more = comma != std::string_view::npos;
            list.remove_prefix(more ? comma + 1 : 0);
        }
    }
    return names;
}

TargetSettings TargetOptions::settings() const {
    const Waivers known_rules(waived);
    const Mode chosen = mode == "lift"     ? Mode::Lift
                        : mode == "native" ? Mode::Native
                        : mode == "both"   ? Mode::Both
                                           : Mode::Auto;
    return {chosen, waived};
}

TargetSettings TargetOptions::thorough_settings() const {
    TargetSettings thorough = settings();
    if (thorough.mode == Mode::Auto) thorough.mode = Mode::Both;
    return thorough;
}

}  // namespace loopsmith::cli
