#include <fmt/format.h>

#include "bench/sample.h"
#include "oracles/mlir/run_lines.h"

namespace loopsmith::bench {
namespace {

struct ToolsOptions {
    std::string root = "/usr/lib/llvm-22";
    Sample sample{.count = 200};
};

int mlir_tools(const ToolsOptions& options) {
    const auto target = open_target("mlir", {.mode = Mode::Lift});
    const Tally lift = check_sample(*target, options.sample);
    double seconds = 0;
    std::int64_t cases = 0;
    for (std::uint64_t index = 0; index < options.sample.count; ++index) {
        const auto reproducer = target->reproducer(options.sample.draw(index, target->info().capabilities));
        if (!reproducer) continue;
        seconds += cpu_seconds_of([&] { mlir_target::run_lines(*reproducer, options.root, {.cpu_seconds = 1}); });
        ++cases;
    }
    const double rate = static_cast<double>(cases) / seconds;
    lift.print("lift, with its findings confirmed natively");
    fmt::print("mlir-opt and mlir-runner: {:.1f} cases per CPU second ({} in {:.2f} s)\n", rate, cases, seconds);
    fmt::print("lift is {:.1f} times as fast\n", lift.rate() / rate);
    return cli::exit_ok;
}

const cli::Command command = cli::make_command<ToolsOptions>(
    "mlir-tools", "Lifting against one call of MLIR's own tools for each case", mlir_tools, [](ToolsOptions& options) {
        return options.sample.flags(
            {{"--root", &options.root, "Where the tools are (default /usr/lib/llvm-22)", {.value_name = "DIR"}}});
    });
const cli::Registration registration(command);

}  // namespace
}  // namespace loopsmith::bench
