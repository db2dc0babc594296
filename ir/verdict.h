#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace loopsmith {

// Where runs of one case differ, the greatest stands.
enum class Verdict : std::uint8_t {
    Pass,
    Refused,
    Unsupported,
    Inconclusive,
    WrongValue,
    Uninitialized,
    Race,
    OutOfBounds,
    InvalidIr,
    Hang,
    Crash,
};

inline constexpr int verdict_count = static_cast<int>(Verdict::Crash) + 1;

constexpr bool is_finding(Verdict verdict) { return verdict >= Verdict::WrongValue; }
// The compiler gave no sign that anything was wrong.
constexpr bool is_silent(Verdict verdict) { return is_finding(verdict) && verdict <= Verdict::OutOfBounds; }
std::string_view to_string(Verdict verdict);
std::optional<Verdict> verdict_named(std::string_view name);

// A step that was not applied, or a run that a deliberate check stopped.
struct Refusal {
    static constexpr int whole_schedule = -1;

    int step = whole_schedule;  // index into the schedule
    std::string rule;
    std::string message;
    bool operator==(const Refusal&) const = default;
};

// Rules that every target shares. They mean that the compiler never saw the step.
inline constexpr std::string_view rule_no_such_name = "skip.no-such-name";
inline constexpr std::string_view rule_no_form = "skip.no-form";
inline constexpr std::string_view caller_rule_prefix = "caller.";

}  // namespace loopsmith
