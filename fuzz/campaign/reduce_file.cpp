#include "fuzz/campaign/reduce_file.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "fuzz/campaign/files.h"
#include "fuzz/campaign/stopwatch.h"
#include "ir/error.h"
#include "ir/print.h"
#include "oracles/worker/process.h"

namespace loopsmith {
namespace {

constexpr double longest_shape_search_seconds = 45;

std::optional<Failure> smaller_failure(Target& target, const Case& large) {
    std::optional<Failure> found;
    const Stopwatch watch;
    const Predicate fails = [&](const Case& subject) {
        Outcome outcome = target.check_one(subject);
        if (!found && is_finding(outcome.verdict)) found = {subject, std::move(outcome)};
        return false;
    };
    reduce_case(large, {fails}, {.should_stop = [&] {
                    return found || processes_interrupted() || watch.seconds() > longest_shape_search_seconds;
                }});
    return found;
}

// Runs the user's command on a file of its own, beside the output.
class UserTest {
public:
    UserTest(const ReduceSettings& settings, int job)
        : script_(settings.test.contains("{}")
                      ? absl::StrReplaceAll(settings.test, {{"'{}'", argument}, {"\"{}\"", argument}, {"{}", argument}})
                      : settings.test + " " + argument),
          file_(fmt::format("{}.{}-{}.case", settings.out, getpid(), job)) {}
    UserTest(const UserTest&) = delete;
    UserTest& operator=(const UserTest&) = delete;
    ~UserTest() { unlink(file_.c_str()); }

    [[nodiscard]] ProcessResult run(const Case& subject, const ProcessLimits& limits) const {
        write_atomically(file_, to_string(subject));
        return run_process({{"/bin/sh", "-c", script_, "sh", file_}}, {}, limits);
    }

private:
    static constexpr const char* argument = "\"$1\"";

    std::string script_;
    std::string file_;
};

Reduction reduce_by_test(const Case& subject, const ReduceSettings& settings) {
    std::vector<std::unique_ptr<UserTest>> tests;
    for (int job = 0; job < settings.jobs; ++job) tests.push_back(std::make_unique<UserTest>(settings, job));
    constexpr double patient = 3600;
    ProcessLimits limits{patient, patient, patient, std::int64_t{16} << 30};
    const Stopwatch watch;
    if (const ProcessResult first = tests.front()->run(subject, limits); !first.succeeded()) {
        throw UserError(fmt::format("{}: there is nothing to reduce: --test must exit 0 for the input, and it {}\n{}",
                                    settings.file, first.summary(), first.error_tail));
    }
    // A smaller case should not take much longer than the input did.
    limits.wall_seconds = std::max(10.0, 10 * watch.seconds());

    std::vector<Predicate> predicates;
    for (const auto& test : tests) {
        predicates.emplace_back([&](const Case& candidate) { return test->run(candidate, limits).succeeded(); });
    }
    const auto save = [&](const Case& best) { write_atomically(settings.out, to_string(best)); };
    save(subject);
    Reduction result{reduce_case(subject, predicates, {save, settings.interrupted})};
    save(result.subject);
    return result;
}

Reduction reduce_by_target(const Case& subject, const ReduceSettings& settings) {
    auto [first, failure] = find_failing_target(subject, settings.file, settings.targets, settings.target_settings);
    const Build build = build_of(first->info(), settings.target_settings);
    const auto save = [&](const Case& best) {
        write_atomically(settings.out, case_text(best, build, failure.outcome.verdict));
    };
    save(failure.subject);

    std::vector<std::unique_ptr<Target>> targets;
    targets.push_back(std::move(first));
    while (std::ssize(targets) < settings.jobs) targets.push_back(open_target(build.target, settings.target_settings));
    Case reduced = failure.subject;
    for (const Rigour rigour : {Rigour::Probe, Rigour::FullCheck}) {
        std::vector<Predicate> predicates;
        for (const auto& target : targets) predicates.push_back(same_defect(*target, failure, rigour));
        reduced = reduce_case(failure.subject, predicates, {save, settings.interrupted});
        if (settings.interrupted() || is_finding(targets.front()->check_one(reduced).verdict)) break;
        reduced = failure.subject;
    }
    save(reduced);
    return {std::move(reduced), build.target, failure.outcome};
}

}  // namespace

FailingTarget find_failing_target(const Case& subject, const std::string& file, std::vector<std::string> targets,
                                  const TargetSettings& settings) {
    std::ranges::sort(targets, std::greater(), [&](const std::string& name) {
        return std::ranges::any_of(subject.expected_verdicts, [&](const VerdictExpectation& expected) {
            return name.starts_with(expected.target) && is_finding(expected.verdict.value_or(Verdict::Crash));
        });
    });
    std::vector<std::string> verdicts;
    std::vector<std::unique_ptr<Target>> undecided;
    for (const std::string& name : targets) {
        std::unique_ptr<Target> target = open_target(name, settings);
        Outcome outcome = target->check_one(subject);
        if (is_finding(outcome.verdict)) return {std::move(target), {subject, std::move(outcome)}};
        verdicts.push_back(fmt::format("{} on {}", to_string(outcome.verdict), name));
        if (outcome.verdict != Verdict::Inconclusive) continue;
        verdicts.back() += fmt::format(" ({}; no smaller case fails)", outcome.detail);
        undecided.push_back(std::move(target));
    }
    for (std::unique_ptr<Target>& target : undecided) {
        if (auto failure = smaller_failure(*target, subject)) return {std::move(target), std::move(*failure)};
    }
    throw UserError(fmt::format("{}: the case does not fail: it is {}", file, fmt::join(verdicts, ", ")));
}

Reduction reduce_file(const Case& subject, const ReduceSettings& settings) {
    return settings.test.empty() ? reduce_by_target(subject, settings) : reduce_by_test(subject, settings);
}

}  // namespace loopsmith
