#include "oracles/worker/worker_target.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "ir/error.h"
#include "ir/parse.h"
#include "oracles/compare.h"
#include "oracles/worker/client.h"
#include "oracles/worker/death.h"
#include "oracles/worker/declared.h"
#include "oracles/worker/signature.h"
#include "oracles/worker/steps.h"

namespace loopsmith {
namespace {

// A native run costs about a dozen lifted ones, so this share takes about a sixth of a campaign's time.
constexpr std::uint64_t native_one_in = 64;
constexpr std::size_t most_reduced_steps = 5;
constexpr double hang_patience = 10;
constexpr double most_unrolled_copies = 256;

// A case with what the reference makes of it.
struct Trial {
    explicit Trial(const Case& checked)
        : subject(checked), runs(runs_of(checked.program)), expected(evaluate(checked.program, runs)) {}

    const Case& subject;
    std::vector<Run> runs;
    std::vector<Expected> expected;
};

bool in_native_share(const Case& subject) {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    std::uint64_t hash = subject.steps.size();
    const auto mix = [&](std::uint64_t part) { hash = (std::rotl(hash, 29) ^ part) * golden_ratio; };
    for (const Stage& stage : subject.program.stages) mix(stage.body()->hash);
    for (const Tensor& tensor : subject.program.tensors) {
        for (const Expr& extent : tensor.shape) mix(extent->hash);
    }
    for (const Step& step : subject.steps) mix(step.name().size());
    return (hash >> 32) % native_one_in == 0;
}

// Had every step been applied.
double copies_asked_for(const Case& subject, Placement placement) {
    Outline outline(subject.program, placement);
    for (const Step& step : subject.steps) {
        if (!outline.missing_name(step)) outline.apply(step);
    }
    return unrolled_copies(outline);
}

bool ran(const Outcome& outcome) { return outcome.verdict <= Verdict::Refused; }
bool died(const Outcome& outcome) { return outcome.verdict >= Verdict::Hang; }

// Only the checked machine is sure to see these.
bool may_hide_natively(const Outcome& lifted) {
    return is_silent(lifted.verdict) && lifted.verdict != Verdict::WrongValue;
}

bool looks_reduced(const Case& subject, const Outcome& outcome) {
    return subject.steps.size() <= most_reduced_steps && std::cmp_equal(outcome.steps_applied, subject.steps.size());
}

Outcome undecided(Outcome outcome, std::string_view why) {
    outcome.detail = fmt::format("{}; it was {}{}{}", why, to_string(outcome.verdict),
                                 outcome.detail.empty() ? "" : ": ", outcome.detail);
    outcome.verdict = Verdict::Inconclusive;
    return outcome;
}

Outcome disagreement(Outcome lifted, std::string_view why) {
    lifted.lifter_disagrees = true;
    return undecided(std::move(lifted), why);
}

class CompilerTarget final : public Target {
public:
    CompilerTarget(std::unique_ptr<Compiler> compiler, TargetSettings settings)
        : compiler_(std::move(compiler)),
          client_(dynamic_cast<WorkerClient*>(compiler_.get())),
          info_(compiler_->describe()),
          settings_(std::move(settings)) {
        info_.capabilities.family = info_.family;
    }

    [[nodiscard]] const TargetInfo& info() const override { return info_; }

    std::vector<Outcome> check(std::span<const Case> cases) override {
        std::vector<Outcome> outcomes;
        for (const Case& subject : cases) outcomes.push_back(screen(subject, [](const Outcome&) { return false; }));
        return outcomes;
    }

    Outcome screen(const Case& subject, Familiar familiar) override {
        return within_limits(subject, [&](const Trial& trial) {
            std::optional<Outcome> lifted = lifts() ? attempt(trial, Task::Lift) : std::nullopt;
            if (lifted && is_finding(lifted->verdict) && settings_.mode != Mode::Both && familiar(*lifted)) {
                return *lifted;
            }
            if (lifted && died(*lifted)) lifted = repeated(trial, Task::Lift, *lifted);
            return confirmed(lifted, trial);
        });
    }

    Outcome probe(const Case& subject, const Outcome& original) override {
        const bool native_only = original.native && !original.shows_natively && is_finding(original.verdict);
        return within_limits(subject, [&](const Trial& trial) {
            std::optional<Outcome> outcome = lifts() && !native_only ? attempt(trial, Task::Lift) : std::nullopt;
            if (!outcome) outcome = attempt(trial, Task::Native);
            const bool only_slow = outcome->verdict == Verdict::Hang && original.verdict != Verdict::Hang;
            return only_slow ? undecided(*outcome, "the first limit was reached") : *outcome;
        });
    }

    std::vector<Checkpoint> trace(const Case& subject) override {
        const Trial trial(subject);
        std::vector<Checkpoint> checkpoints;
        for (Snapshot& snapshot : ask({Task::Trace, subject}).snapshots) {
            std::optional<Verdict> verdict;
            if (snapshot.kernel) verdict = judge(trial, *snapshot.kernel).verdict;
            if (verdict == Verdict::Inconclusive) verdict.reset();
            checkpoints.push_back({std::move(snapshot.pass), std::move(snapshot.text), verdict});
        }
        return checkpoints;
    }

    std::optional<std::string> reproducer(const Case& subject) override {
        Trial trial(subject);
        for (std::size_t run = 0; run < trial.runs.size(); ++run) trial.runs[run].outputs = trial.expected[run].outputs;
        Reply reply = ask({Task::Export, subject, std::move(trial.runs)});
        if (reply.source.empty()) return std::nullopt;
        return std::move(reply.source);
    }

private:
    [[nodiscard]] bool lifts() const { return info_.capabilities.lifts && settings_.mode != Mode::Native; }

    // A compiler that leaves u32 out of its types may still state it, but does not promise that it wraps.
    [[nodiscard]] bool is_undefined(const Trial& trial) const {
        return std::ranges::any_of(trial.expected, &Expected::wraps_u32) &&
               std::ranges::count(info_.capabilities.types, Scalar::U32) == 0;
    }

    Outcome within_limits(const Case& subject, FunctionRef<Outcome(const Trial&)> work) const {
        try {
            const Trial trial(subject);
            if (!is_undefined(trial)) return work(trial);
            return {.verdict = Verdict::Unsupported,
                    .detail = fmt::format("u32 arithmetic wraps, which {} leaves undefined", info_.family)};
        } catch (const LimitReached& limit) {
            return {.verdict = Verdict::Inconclusive, .detail = limit.what()};
        }
    }

    Reply ask(Request request, double patience = 1) {
        request.waived = settings_.waived;
        if (client_ == nullptr) return compiler_->answer(request);
        const auto send = [&](const Request& sent) { return client_->answer(sent, patience); };
        return info_.name.starts_with("exec:") ? ask_within_declared(request, info_, send) : send(request);
    }

    static Outcome judge(const Trial& trial, const Kernel& kernel) {
        try {
            return judge_kernel(trial.subject.program, kernel, trial.runs, trial.expected);
        } catch (const InternalError& error) {
            return {.verdict = Verdict::Inconclusive,
                    .detail = fmt::format("the lifted kernel is malformed: {}", error.what()),
                    .lifter_disagrees = true};
        } catch (const LimitReached& limit) {
            return {.verdict = Verdict::Inconclusive, .detail = limit.what()};
        }
    }

    // One request, judged. Absent if the case did not lift.
    std::optional<Outcome> attempt(const Trial& trial, Task task, double patience = 1, bool confirms = false) {
        const bool native = task == Task::Native;
        Reply reply = ask({task, trial.subject, native ? trial.runs : std::vector<Run>(), {}, confirms}, patience);
        Outcome outcome{.verdict = reply.status, .detail = reply.message, .signature = reply.signature};
        if (reply.status == Verdict::Pass) {
            if (!native && !reply.kernel) return std::nullopt;
            outcome = native ? judge_native(reply.results, trial.runs, trial.expected) : judge(trial, *reply.kernel);
            outcome.lifted = !native;
            std::set<int> skipped;
            for (const Refusal& refusal : reply.refusals) skipped.insert(refusal.step);
            skipped.erase(Refusal::whole_schedule);
            outcome.steps_applied = static_cast<int>(trial.subject.steps.size() - skipped.size());
        }
        outcome.native = native && (reply.status == Verdict::Pass || is_finding(reply.status));
        if (reply.status == Verdict::Refused &&
            std::ranges::count(reply.refusals, Refusal::whole_schedule, &Refusal::step) == 0) {
            reply.refusals.push_back({Refusal::whole_schedule, info_.family + ".refused", reply.message});
        }
        add_refusals(outcome, std::move(reply.refusals));
        if (is_finding(outcome.verdict) && outcome.signature.empty()) {
            outcome.signature = signature_of(outcome.detail, trial.subject);
        }
        if (outcome.verdict == Verdict::Crash && tells_of_exhaustion(outcome.detail)) {
            return undecided(outcome, "the machine ran short");
        }
        return outcome;
    }

    // A finding that could be chance must repeat: a death, or anything in a native run. A worker starts afresh for
    // that until the signature has repeated once, since a start can cost as much as a hundred cases.
    std::optional<Outcome> repeated(const Trial& trial, Task task, const Outcome& first) {
        if (client_ == nullptr || !is_finding(first.verdict)) return first;
        const bool hung = first.verdict == Verdict::Hang;
        if (hung && copies_asked_for(trial.subject, info_.capabilities.placement) > most_unrolled_copies) {
            return undecided(first, fmt::format("the schedule unrolls over {} copies", most_unrolled_copies));
        }
        if (hung && info_.family == "tvm" && trial.subject.option("tvm.passes") == "simplify_more") {
            return undecided(first, "TVM documents these simplifications as costly");
        }
        if (!client_->has_replied()) require_a_working_worker();
        if (!repeatable_.contains(first.signature)) client_->restart();
        std::optional<Outcome> second = attempt(trial, task, hung ? hang_patience : 1);
        if (second && is_finding(second->verdict) && (hung || second->verdict != Verdict::Hang)) {
            repeatable_.insert(second->signature);
            return second;
        }
        if (hung) return second;
        Outcome outcome = undecided(first, "it did not repeat");
        outcome.flaky = !processes_interrupted();
        return outcome;
    }

    Outcome run_natively(const Trial& trial) { return *repeated(trial, Task::Native, *attempt(trial, Task::Native)); }

    // A worker that dies of every request is a broken set-up, and not a finding in every case.
    void require_a_working_worker() {
        const Case copy = parse_case(fmt::format("input A: {0}[4]\noutput B: {0}[4]\nB[i] = A[i]\n",
                                                 to_string(info_.capabilities.types.front())));
        const Reply reply = ask({Task::Native, copy, runs_of(copy.program)}, hang_patience);
        if (client_->has_replied() || !is_finding(reply.status)) return;
        throw UserError(fmt::format("target {}: the worker gives no reply even to a plain copy: {}{}", info_.name,
                                    reply.message,
                                    reply.status == Verdict::Hang ? "\nEnd each reply with a newline, and flush" : ""));
    }

    Outcome confirmed(const std::optional<Outcome>& lifted, const Trial& trial) {
        if (lifted && !needs_native_run(*lifted, trial.subject)) return *lifted;
        // The native run would only tell whether it shows there, which matters for the case in a report.
        if (lifted && may_hide_natively(*lifted) && settings_.mode != Mode::Both &&
            !looks_reduced(trial.subject, *lifted) && unscheduled_lifts_cleanly(trial)) {
            return *lifted;
        }
        Outcome native =
            lifted && is_silent(lifted->verdict) ? confirmation(trial, lifted->verdict) : run_natively(trial);
        if (!lifted) {
            if (native.verdict != Verdict::Hang || lifts() || !info_.capabilities.lifts) return native;
            return with_native(attempt(trial, Task::Lift).value_or(Outcome{}), native, trial);
        }
        return with_native(*lifted, std::move(native), trial);
    }

    // A lifted finding is no chance, so one native run will do, unless that run's verdict is to stand in its place.
    Outcome confirmation(const Trial& trial, Verdict lifted) {
        Outcome native = *attempt(trial, Task::Native, 1, true);
        const bool replaces = lifted == Verdict::WrongValue && is_finding(native.verdict) && native.verdict != lifted;
        return replaces || died(native) ? run_natively(trial) : native;
    }

    [[nodiscard]] bool needs_native_run(const Outcome& lifted, const Case& subject) const {
        // A crash may be our lifter's. The first of its kind shows whose it is.
        if (!lifted.lifted) return lifted.verdict == Verdict::Crash && !crashes_natively_.contains(lifted.signature);
        return !ran(lifted) || settings_.mode == Mode::Both ||
               (settings_.mode == Mode::Auto && in_native_share(subject));
    }

    Outcome with_native(Outcome lifted, Outcome native, const Trial& trial) {
        lifted.native = native.native;
        native.lifted = lifted.lifted;
        if (lifted.verdict == Verdict::Inconclusive) {
            if (native.verdict == Verdict::Hang) return undecided(native, "the schedule asks for too much work");
            return lifted.lifter_disagrees && !is_finding(native.verdict) ? lifted : native;
        }
        if (ran(lifted)) {
            if (lifted.verdict == Verdict::Refused && native.verdict == Verdict::Pass) {
                return disagreement(lifted, "only the lifted run is refused");
            }
            native.statements_executed = lifted.statements_executed;
            return native.verdict == Verdict::Unsupported ? lifted : native;
        }
        lifted.shows_natively = is_finding(native.verdict);
        if (may_hide_natively(lifted)) {
            if (*lifted.shows_natively || unscheduled_lifts_cleanly(trial)) return lifted;
            return disagreement(lifted, "the unscheduled program does not lift cleanly");
        }
        if (native.verdict == lifted.verdict) {
            if (lifted.verdict == Verdict::Crash) crashes_natively_.insert(lifted.signature);
            return lifted;
        }
        if (is_finding(native.verdict)) return native;
        // A native run that was refused, or reached a limit, says nothing against the lifter.
        const bool contradicts = ran(native) && native.native;
        return contradicts ? disagreement(lifted, "the native run is right")
                           : undecided(lifted, fmt::format("the native run is {}", to_string(native.verdict)));
    }

    bool unscheduled_lifts_cleanly(const Trial& trial) {
        const Reply reply = ask({Task::Lift, {.program = trial.subject.program, .options = trial.subject.options}});
        return reply.status == Verdict::Pass && reply.kernel && ran(judge(trial, *reply.kernel));
    }

    std::unique_ptr<Compiler> compiler_;
    WorkerClient* client_;  // the same object, if it is in another process
    TargetInfo info_;
    TargetSettings settings_;
    std::set<std::string> repeatable_;
    std::set<std::string> crashes_natively_;
};

}  // namespace

std::unique_ptr<Target> open_worker(const std::string& name, const Launch& launch, const TargetSettings& settings) {
    return open_compiler(std::make_unique<WorkerClient>(name, launch), settings);
}

std::unique_ptr<Target> open_compiler(std::unique_ptr<Compiler> compiler, const TargetSettings& settings) {
    return std::make_unique<CompilerTarget>(std::move(compiler), settings);
}

}  // namespace loopsmith
