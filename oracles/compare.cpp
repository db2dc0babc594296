#include "oracles/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "ir/error.h"
#include "oracles/machine/machine.h"

namespace loopsmith {
namespace {

// Keeps the first of the runs with the highest verdict. Returns whether this is it.
bool raise(Outcome& outcome, Verdict verdict, const Run& run, std::string_view detail, std::string_view signature) {
    if (verdict <= outcome.verdict) return false;
    outcome.verdict = verdict;
    outcome.detail = fmt::format("{} ({})", detail, run.label);
    outcome.signature = signature;
    outcome.mismatch.reset();
    return true;
}

void add_run_time_refusal(Outcome& outcome, Refusal refusal) {
    if (std::ranges::find(outcome.refusals, refusal) == outcome.refusals.end()) {
        outcome.refusals.push_back(std::move(refusal));
    }
}

void compare_output(Outcome& outcome, const Run& run, const Buffer& expected, const std::vector<Cell>& actual,
                    bool exact) {
    if (actual == expected.cells) return;
    std::size_t first = 0;
    std::size_t wrong = 0;
    for (std::size_t i = actual.size(); i-- > 0;) {
        if (same_value(expected.type, actual[i], expected.cells[i])) continue;
        first = i;
        ++wrong;
    }
    if (wrong == 0) return;
    const std::string detail =
        fmt::format("{} is {}, and should be {}; {} of {} elements differ{}",
                    element_name(expected.name, expected.shape, static_cast<std::int64_t>(first)),
                    cell_text(expected.type, actual[first]), cell_text(expected.type, expected.cells[first]), wrong,
                    actual.size(), exact ? "" : ", but the program's floats are inexact");
    if (raise(outcome, exact ? Verdict::WrongValue : Verdict::Inconclusive, run, detail, "a wrong value")) {
        outcome.mismatch = Mismatch{run.label, expected, {expected.name, expected.type, expected.shape, actual}};
    }
}

void judge_runs(Outcome& outcome, Machine& machine, const std::vector<Run>& runs,
                const std::vector<Expected>& expected) {
    for (std::size_t i = 0; i < runs.size(); ++i) {
        if (const std::optional<Stop> stop = machine.run(runs[i])) {
            raise(outcome, stop->verdict, runs[i], stop->detail, stop->signature);
            if (stop->verdict == Verdict::Refused) {
                add_run_time_refusal(outcome, {stop->failed->step, stop->failed->rule, stop->failed->message});
            }
            if (stop->verdict == Verdict::Inconclusive && stop->failed == nullptr) return;  // the budget is spent
            continue;
        }
        for (std::size_t k = 0; k < expected[i].outputs.size(); ++k) {
            compare_output(outcome, runs[i], expected[i].outputs[k], machine.output(k), expected[i].exact);
        }
    }
}

}  // namespace

bool same_value(Scalar type, Cell a, Cell b) { return a == b || (is_float(type) && cell_float(a) == cell_float(b)); }

Outcome judge_kernel(const Program& program, const Kernel& kernel, const std::vector<Run>& runs,
                     const std::vector<Expected>& expected) {
    Outcome outcome;
    try {
        Machine machine(program, kernel);
        judge_runs(outcome, machine, runs, expected);
        outcome.statements_executed = machine.stores_executed();
    } catch (const LimitReached& limit) {
        outcome.verdict = Verdict::Inconclusive;
        outcome.detail = limit.what();
    }
    return outcome;
}

Outcome judge_native(const std::vector<NativeResult>& results, const std::vector<Run>& runs,
                     const std::vector<Expected>& expected) {
    Outcome outcome{.native = true};
    for (std::size_t i = 0; i < runs.size(); ++i) {
        if (i == results.size()) {
            // A process may not be fit to go on after a fault.
            if (outcome.verdict >= Verdict::Inconclusive) break;
            throw InternalError(fmt::format("{} results came back for {} runs", results.size(), runs.size()));
        }
        const NativeResult& result = results[i];
        if (result.verdict != Verdict::Pass) {
            raise(outcome, result.verdict, runs[i], result.message, result.rule.empty() ? result.message : result.rule);
            if (result.verdict == Verdict::Refused) {
                add_run_time_refusal(outcome, {.rule = result.rule, .message = result.message});
            }
            continue;
        }
        const auto cells = [](const Buffer& buffer) { return buffer.cells.size(); };
        if (!std::ranges::equal(result.outputs, expected[i].outputs, {}, cells, cells)) {
            throw InternalError("the outputs that came back differ from the program's in number or size");
        }
        for (std::size_t k = 0; k < result.outputs.size(); ++k) {
            compare_output(outcome, runs[i], expected[i].outputs[k], result.outputs[k].cells, expected[i].exact);
        }
    }
    return outcome;
}

void add_refusals(Outcome& outcome, std::vector<Refusal> refusals) {
    std::ranges::move(outcome.refusals, std::back_inserter(refusals));
    outcome.refusals = std::move(refusals);
    if (outcome.verdict == Verdict::Pass && !outcome.refusals.empty()) outcome.verdict = Verdict::Refused;
}

}  // namespace loopsmith
