#include <fmt/format.h>

#include "cli/target_options.h"
#include "fuzz/campaign/case_seed.h"
#include "fuzz/campaign/files.h"
#include "fuzz/generator.h"
#include "ir/error.h"
#include "ir/print.h"

namespace loopsmith::cli {
namespace {

struct GenOptions {
    std::uint64_t seed = 0;
    std::uint64_t count = 1;
    std::string out;
    std::string target = "engine";
};

int gen(const GenOptions& options) {
    const Capabilities capabilities = open_target(options.target)->info().capabilities;
    if (!options.out.empty()) make_folder(options.out);
    for (std::uint64_t index = 0; index < options.count; ++index) {
        Random random = random_for_case(options.seed, index);
        const std::string text = to_string(generate_case(random, capabilities));
        if (options.out.empty()) {
            fmt::print("{}{}", index > 0 ? "\n# ---\n" : "", text);
        } else {
            write_atomically(fmt::format("{}/{}-{:06}.case", options.out, options.seed, index), text);
        }
    }
    return exit_ok;
}

const Command command = make_command<GenOptions>("gen", "Write random cases", gen, [](GenOptions& options) {
    return Flags{
        {"--seed",
         &options.seed,
         "The same seed gives the same cases on every machine (default 0)",
         {.value_name = "S"}},
        {"--count", &options.count, "How many (default 1)", {.value_name = "N"}},
        {"-o,--out", &options.out, "The folder to write to, in place of standard output", {.value_name = "DIR"}},
        {"--target", &options.target, "Keep to what this target can state (default engine)", {.value_name = "TARGET"}}};
});
const Registration registration(command);

}  // namespace
}  // namespace loopsmith::cli
