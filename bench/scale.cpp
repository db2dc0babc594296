#include <fmt/format.h>
#include <sys/resource.h>

#include <array>

#include "bench/sample.h"
#include "ir/parse.h"
#include "oracles/worker/process.h"

namespace loopsmith::bench {
namespace {

struct ScaleOptions {
    std::string target = "engine";
    int smallest = 9;
};

// A chain of stencils, each split and computed at the root.
std::string with_stages(int count) {
    std::string tensors = "input T0: i32[8, 8]\n";
    std::string stages;
    std::string steps;
    for (int n = 1; n <= count; ++n) {
        tensors += fmt::format("{} T{}: i32[8, 8]\n", n < count ? "temp" : "output", n);
        stages += fmt::format("T{0}[i, j] = max(T{1}[i, j], T{1}[i, 7 - j]) + 1\n", n, n - 1);
        steps += fmt::format("T{}.split(j, jo, ji, 3)\n", n);
    }
    return tensors + stages + "schedule:\n" + steps;
}

// One stage, whose loops are turned about again and again.
std::string with_steps(int count) {
    constexpr std::array steps{"C.split(j, jo, ji, 4)", "C.reorder(k, i)", "C.reverse(i)", "C.reorder(i, k)",
                               "C.fuse(jo, ji, j)"};
    std::string text =
        "input A: i32[6, 5]\ninput B: i32[5, 8]\noutput C: i32[6, 8]\nC[i, j] = sum(k < 5) A[i, k] * B[k, j]\n"
        "schedule:\n";
    for (int n = 0; n < count; ++n) text += fmt::format("{}\n", steps[n % steps.size()]);
    return text;
}

// A blur, with a thousand elements for each unit.
std::string with_elements(int count) {
    return fmt::format(
        "input A: i32[{1}, 102]\ntemp T: i32[{1}, 100]\noutput B: i32[{0}, 100]\n"
        "T[i, j] = sum(k < 3) A[i, j + k]\nB[i, j] = sum(k < 3) T[i + k, j]\n"
        "schedule:\nB.split(i, io, ii, 8)\nT.compute_at(B, io)\nB.parallel(io)\n",
        10 * count, 10 * count + 2);
}

// In a fork, so that the peak of its memory is its own.
std::string measure(const std::string& target_name, const std::string& text) {
    const ProcessResult result = run_forked([&] {
        const auto target = open_target(target_name);
        Outcome outcome;
        const double seconds = cpu_seconds_of([&] { outcome = target->check_one(parse_case(text)); });
        rusage usage{};
        getrusage(RUSAGE_SELF, &usage);
        return fmt::format("{:9.1f} ms {:7.1f} MiB  {}, {} steps applied", seconds * 1e3,
                           static_cast<double>(usage.ru_maxrss) / 1024, to_string(outcome.verdict),
                           outcome.steps_applied);
    });
    return result.succeeded() ? result.output : fmt::format("it {}\n{}", result.summary(), result.error_tail);
}

int scale(const ScaleOptions& options) {
    for (const auto& [unit, make] :
         {std::pair{"stages", &with_stages}, {"steps", &with_steps}, {"thousand elements", &with_elements}}) {
        for (const int times : {1, 10, 100}) {
            const int count = times * options.smallest;
            fmt::print("{:6} {:<18}{}\n", count, unit, measure(options.target, make(count)));
        }
    }
    return cli::exit_ok;
}

const cli::Command command = cli::make_command<ScaleOptions>(
    "scale", "CPU time and peak memory of one case, as it grows tenfold", scale, [](ScaleOptions& options) {
        return cli::Flags{{"--target", &options.target, "The target (default engine)", {.value_name = "TARGET"}},
                          {"--smallest", &options.smallest, "The first size (default 9)", {.value_name = "N"}}};
    });
const cli::Registration registration(command);

}  // namespace
}  // namespace loopsmith::bench
