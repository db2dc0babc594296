#include "fuzz/campaign/blame.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/print.h"

namespace loopsmith {
namespace {

constexpr std::size_t longest_scanned_schedule = 64;
// The first checkpoint of a compiler whose steps rewrite its IR at once.
constexpr std::string_view scheduled_ir = "schedule";

std::size_t shortest_failing_prefix(Target& target, const Case& subject, const Outcome& failure) {
    std::size_t low = 0;
    std::size_t high = subject.steps.size();
    while (low < high) {
        // A later step can hide a fault, so only a scan is sure to find the first. Bisection finds one of them.
        const std::size_t count = high - low > longest_scanned_schedule ? (low + high) / 2 : low;
        if (alike(target.probe(with_first_steps(subject, count), failure).verdict, failure.verdict)) {
            high = count;
        } else {
            low = count + 1;
        }
    }
    return high;
}

bool is_right(const Checkpoint& checkpoint) { return checkpoint.verdict && *checkpoint.verdict <= Verdict::Refused; }
bool is_wrong(const Checkpoint& checkpoint) { return checkpoint.verdict && is_finding(*checkpoint.verdict); }

// The passes may have covered for an earlier step until a later one came. `scheduled` is the IR after `count` steps. If
// it looks wrong even with none, that tells nothing of any.
std::optional<Blame> covered_step(Target& target, const Case& subject, std::size_t count, Checkpoint scheduled) {
    if (scheduled.pass != scheduled_ir || !is_wrong(scheduled)) return std::nullopt;
    for (; count > 0; --count) {
        std::vector<Checkpoint> earlier = target.trace(with_first_steps(subject, count - 1));
        if (earlier.empty()) break;
        if (!is_wrong(earlier.front())) {
            return Blame{.step_number = static_cast<int>(count),
                         .step = to_string(subject.steps[count - 1]),
                         .before = std::move(earlier.front().text),
                         .after = std::move(scheduled.text)};
        }
        scheduled = std::move(earlier.front());
    }
    return std::nullopt;
}

}  // namespace

std::string Blame::summary() const {
    const std::string place =
        step_number == 0 ? "the unscheduled program" : fmt::format("step {}, {}", step_number, step);
    if (pass.empty()) return place;
    return fmt::format("{}, in the {}{}", place, pass == code_generator ? "" : "pass ", pass);
}

Case with_first_steps(Case subject, std::size_t count) {
    subject.steps.resize(count);
    return subject;
}

Blame find_blame(Target& target, const Case& subject, const Outcome& failure) {
    const std::size_t count = shortest_failing_prefix(target, subject, failure);
    Blame blame{.step_number = static_cast<int>(count)};
    if (count > 0) blame.step = to_string(subject.steps[count - 1]);

    std::vector<Checkpoint> trace = target.trace(with_first_steps(subject, count));
    // A late pass may run parallel loops in order, which hides a race and does not mend it.
    if (const auto last = std::ranges::find(trace.rbegin(), trace.rend(), Verdict::Race, &Checkpoint::verdict);
        failure.verdict == Verdict::Race && last != trace.rend()) {
        trace.erase(last.base(), trace.end());
    }
    // Early IR can look wrong until a pass adds the run-time check that refuses it, so the last right one counts.
    const auto right = std::find_if(trace.rbegin(), trace.rend(), is_right);
    const auto wrong = std::find_if(right.base(), trace.end(), is_wrong);
    if (wrong != trace.end() && wrong != trace.begin()) {
        blame.pass = wrong->pass;
        // The passes in between left IR that cannot be checked.
        if (right.base() != wrong) blame.pass = fmt::format("{} to {}", right.base()->pass, wrong->pass);
        blame.before = (right != trace.rend() ? *right : trace.front()).text;
        blame.after = wrong->text;
    } else if (wrong == trace.end() && !trace.empty() && is_right(trace.back()) && failure.native) {
        blame.pass = code_generator;
        blame.before = trace.back().text;
    } else {
        if (!trace.empty()) blame.after = trace.front().text;
        if (count == 0) return blame;
        const std::vector<Checkpoint> earlier = target.trace(with_first_steps(subject, count - 1));
        if (earlier.empty()) return blame;
        blame.before = earlier.front().text;
        if (is_silent(failure.verdict))
            return covered_step(target, subject, count - 1, earlier.front()).value_or(blame);
    }
    return blame;
}

}  // namespace loopsmith
