#include "fuzz/generator.h"

#include "fuzz/draws/schedule.h"
#include "fuzz/generate/draft.h"

namespace loopsmith {

std::vector<Option> draw_options(Random& random, const Capabilities& capabilities) {
    std::vector<Option> options;
    for (const std::string& name : capabilities.options) {
        const OptionSpec* spec = find_option(name);
        if (spec == nullptr || !random.percent(draws_for(capabilities).policy.schedule.option)) continue;
        const std::string_view choice = random.pick(spec->choices);
        if (choice != spec->choices.front()) options.push_back({name, std::string(choice)});
    }
    return options;
}

Case generate_case(Random& random, const Capabilities& capabilities, const Steering& steering) {
    ProgramPolicy policy = draws_for(capabilities).policy.program;
    if (!steering.subsets) policy.left_out = 0;
    Case subject{generate_program(random, capabilities, policy), draw_options(random, capabilities)};
    Schedule(subject, random, capabilities, steering).draw_all();
    return subject;
}

}  // namespace loopsmith
