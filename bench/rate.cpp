#include "bench/sample.h"
#include "cli/target_options.h"

namespace loopsmith::bench {
namespace {

struct RateOptions {
    cli::TargetOptions target;
    Sample sample{.count = 2000};
};

int rate(const RateOptions& options) {
    for (const std::string& name : options.target.names()) {
        check_sample(*open_target(name, options.target.settings()), options.sample).print(name);
    }
    return cli::exit_ok;
}

const cli::Command command =
    cli::make_command<RateOptions>("rate", "Cases generated and checked per CPU second", rate,
                                   [](RateOptions& options) { return options.sample.flags(options.target.flags()); });
const cli::Registration registration(command);

}  // namespace
}  // namespace loopsmith::bench
