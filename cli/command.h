#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

// A command is one file in this folder: a struct of options, a function, and a registration.
//
//     struct GenOptions { std::uint64_t seed = 0; std::string out; };
//     int gen(const GenOptions& options);
//     const Command command = make_command<GenOptions>("gen", "Write random cases", gen, [](GenOptions& options) {
//         return Flags{{"--seed", &options.seed, "The first case's seed"},
//                      {"-o,--out", &options.out, "Where to write", {.value_name = "DIR", .required = true}}};
//     });
//     const Registration registration(command);
//
// The function returns the exit status. A UserError that it throws is printed, and gives status 2.
namespace loopsmith::cli {

inline constexpr int exit_ok = 0;
inline constexpr int exit_unexpected = 1;
inline constexpr int exit_bad_usage = 2;

struct FlagStyle {
    std::string value_name;  // such as "DIR"
    bool required = false;
    bool commas = false;  // a list takes "a,b" too
    std::vector<std::string> choices;
};

struct Flag {
    std::string names;  // "--out", "-o,--out", or "FILE" for a positional one
    // A bool takes no value. A list may be given several times.
    std::variant<bool*, int*, std::int64_t*, std::uint64_t*, double*, std::string*, std::vector<std::string>*,
                 std::optional<std::int64_t>*, std::optional<std::uint64_t>*>
        value;
    std::string help;
    FlagStyle style;
};

using Flags = std::vector<Flag>;

struct Command {
    std::string name;
    std::string summary;
    Flags flags;
    std::function<int()> run;
};

template <typename Options>
Command make_command(std::string name, std::string summary, int (*run)(const Options&), auto flags_of) {
    auto options = std::make_shared<Options>();
    return {std::move(name), std::move(summary), flags_of(*options), [options, run] { return run(*options); }};
}

// Every registered command.
std::vector<const Command*>& commands();

struct Registration {
    explicit Registration(const Command& command) { commands().push_back(&command); }
};

}  // namespace loopsmith::cli
