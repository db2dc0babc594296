#include "oracles/conformance.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ir/parse.h"

namespace loopsmith {
namespace {

using Status = ConformanceCheck::Status;

// In every program here, `$` stands for a type that the target declares.
struct Feature {
    std::string_view name;
    std::string_view program;
    bool Capabilities::* needs = nullptr;
};

constexpr std::string_view copy = "input A: $[5]\noutput B: $[5]\nB[i] = A[i]\n";
constexpr std::string_view chain =
    "input A: $[8, 6]\ntemp T: $[8, 6]\noutput B: $[8, 6]\nT[i, j] = A[i, j] * 2\nB[i, j] = T[i, j] + 1\n";
constexpr std::string_view siblings =
    "input A: $[8]\noutput B: $[8]\noutput C: $[8]\nB[i] = A[i] + 1\nC[i] = A[i] * 2\n";
constexpr std::string_view border = "input A: $[6]\noutput B: $[8]\nB[i] = if i >= 1 and i < 7 then A[i - 1] else 0\n";
constexpr std::string_view matmul =
    "input A: $[4, 6] in 0..3\ninput B: $[6, 8] in 0..3\noutput C: $[4, 8]\nC[i, j] = sum(k < 6) A[i, k] * B[k, j]\n";

constexpr std::array features = std::to_array<Feature>({
    {"row-major layout", "input A: $[2, 3]\noutput B: $[3, 2]\nB[i, j] = A[j, i]\n"},
    {"two outputs", siblings},
    {"a temp", chain},
    {"rank 0", "input A: $[]\noutput B: $[]\nB[] = A[] + 1\n"},
    {"min, max, abs and clamp",
     "input A: $[8]\noutput B: $[8]\nB[i] = min(A[i], 2) + max(abs(A[i]), 3) * clamp(A[i], 1, 4)\n"},
    {"division that rounds down", "input A: $[8]\noutput B: $[8]\nB[i] = A[(i - 5) / 2 + 3] + A[(i - 5) % 3]\n"},
    {"an iterator as a value", "output B: $[8]\nB[i] = $(i)\n"},
    {"an `if` that reads only its chosen arm", border},
    {"sum", matmul},
    {"prod", "input A: $[3] in 1..3\noutput B: $[]\nB[] = prod(k < 3) A[k]\n"},
    {"maxof and minof",
     "input A: $[4]\noutput B: $[]\noutput C: $[]\nB[] = maxof(k < 4) A[k]\nC[] = minof(k < 4) A[k]\n"},
    {"where and from", "input A: $[4]\noutput B: $[4]\nB[i] = sum(k < 4) A[k] where k < i from A[i]\n"},
    {"run_time_sizes", "size n = 3, 1, 6\ninput A: $[n]\noutput B: $[n]\nB[i] = A[i]\n", &Capabilities::run_time_sizes},
    {"empty_extents", "input A: $[0]\noutput B: $[2]\nB[i] = sum(k < 0) A[k] from 7\n", &Capabilities::empty_extents},
    {"folds", "input A: $[3]\noutput B: $[]\nB[] = fold(k < 3) acc * 2 + A[k] from 1\n", &Capabilities::folds},
    {"updates", "input A: $[3]\noutput B: $[4]\nB[i] = 1\nupdate U: B[k + 1] += A[k] for k < 3\n",
     &Capabilities::updates},
    {"tuples", "input A: $[3]\noutput B: $[3]\noutput C: $[3]\nB[i], C[i] = A[i], A[i] + 1\n", &Capabilities::tuples},
});

struct Use {
    std::string_view program;
    std::string_view schedule;
};

// The last step of each is the one under test.
constexpr std::array uses = std::to_array<Use>({
    {chain, "B.split(i, io, ii, 4)"},
    {chain, "B.split(i, io, ii, 3)"},
    {matmul, "C.split(k, ko, ki, 4)"},
    {chain, "B.split(i, io, ii, 4, tail=exact)"},
    {chain, "B.split(i, io, ii, 4, tail=round_up)"},
    {chain, "B.split(i, io, ii, 3, tail=shift_inwards)"},
    {chain, "B.fuse(i, j, f)"},
    {chain, "B.reorder(j, i)"},
    {chain, "B.reverse(i)"},
    {chain, "B.partition(i, [3])"},
    {siblings, "C.merge(i, B, i)"},
    {chain, "B.unroll(j)"},
    {chain, "B.vectorize(j)"},
    {chain, "B.parallel(i)"},
    {border, "B.trim_guards()"},
    {chain, "B.split(i, io, ii, 4)\n  T.compute_at(B, io)"},
    {chain, "T.split(i, io, ii, 4)\n  B.reverse_compute_at(T, io)"},
    {chain, "T.compute_at(B, i)\n  T.store_at(root)"},
    {chain, "T.compute_inline()"},
    {chain, "B.reverse_compute_inline()"},
    {chain, "T.cache_read(A, N)"},
    {chain, "T.cache_write(N)"},
    {matmul, "C.split(k, ko, ki, 2)\n  C.rfactor(ki, N)"},
    {matmul, "C.decompose_reduction(i, N)"},
    {border, "B.decompose_padding(i, N)"},
    {chain, "T.transform_layout(T, order=[1, 0])"},
    {matmul, "C.pad_einsum([1, 1, 4])"},
    {matmul, "C.pad([k], multiples=[4], values=[0, 0, 0])"},
    {matmul, "C.pack([2, 4, 3])"},
});

std::string source_of(std::string_view program, std::string_view schedule, Scalar type) {
    const std::string typed = absl::StrReplaceAll(std::string(program), {{"$", std::string(to_string(type))}});
    return schedule.empty() ? typed : fmt::format("{}schedule:\n  {}\n", typed, schedule);
}

std::string account_of(const Outcome& outcome) {
    std::string text(to_string(outcome.verdict));
    if (!outcome.detail.empty()) text += ": " + outcome.detail;
    for (const Refusal& refusal : outcome.refusals) text += fmt::format("\n{}: {}", refusal.rule, refusal.message);
    return text;
}

class Ladder {
public:
    Ladder(Target& target, FunctionRef<void(const ConformanceCheck&)> report) : target_(target), report_(report) {}

    bool programs() {
        for (const Scalar type : can_.types) {
            if (!check(fmt::format("a copy of {}", to_string(type)), source_of(copy, "", type))) return false;
        }
        bool all_right = true;
        for (const Feature& feature : features) {
            if (feature.needs != nullptr && !(can_.*feature.needs)) continue;
            all_right = check(std::string(feature.name), source_of(feature.program, "", type_)) && all_right;
        }
        return all_right;
    }

    void steps() {
        std::vector<std::string> untried = can_.steps;
        for (const Use& use : uses) {
            const std::string source = source_of(use.program, use.schedule, type_);
            const std::vector<Step> steps = parse_case(source).steps;
            if (!std::ranges::all_of(steps, [&](const Step& step) { return declares(step); })) continue;
            std::erase(untried, steps.back().name());
            check(std::string(use.schedule.substr(use.schedule.find('.', use.schedule.rfind('\n') + 1) + 1)), source);
        }
        for (const std::string& name : untried) report_({name, Status::Skipped, "no example uses only declared steps"});
        if (std::ranges::count(can_.steps, "split") == 0) return;
        check("a step on a missing loop is refused", source_of(chain, "B.split(x, xo, xi, 2)", type_),
              Verdict::Refused);
        check("a factor of 0 is refused", source_of(chain, "B.split(i, io, ii, 0)", type_), Verdict::Refused);
    }

private:
    [[nodiscard]] bool declares(const Step& step) const {
        return std::ranges::count(can_.steps, step.name()) > 0 &&
               (step.name() != "split" || std::ranges::count(can_.tails, step.word("tail")) > 0);
    }

    bool check(std::string name, std::string source, Verdict wanted = Verdict::Pass) {
        const Outcome outcome = target_.check_one(parse_case(source));
        ConformanceCheck result{std::move(name), Status::Passed, "", std::move(source)};
        if (outcome.verdict != wanted) {
            result.status = Status::Failed;
            result.problem = fmt::format("expected {}, but it is {}", to_string(wanted), account_of(outcome));
        } else if (wanted == Verdict::Pass && can_.lifts && !outcome.lifted) {
            result.problem = "it did not lift, so it ran only natively";
        }
        report_(result);
        return result.status == Status::Passed;
    }

    Target& target_;
    FunctionRef<void(const ConformanceCheck&)> report_;
    const Capabilities& can_ = target_.info().capabilities;
    Scalar type_ = std::ranges::count(can_.types, Scalar::I32) > 0 ? Scalar::I32 : can_.types.front();
};

}  // namespace

void check_conformance(Target& target, FunctionRef<void(const ConformanceCheck&)> report) {
    Ladder ladder(target, report);
    if (ladder.programs()) {
        ladder.steps();
    } else {
        report({"the rest", Status::Skipped, "first make the programs above right"});
    }
}

}  // namespace loopsmith
