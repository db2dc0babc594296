#include "oracles/openmp/batch.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "ir/error.h"
#include "oracles/worker/death.h"
#include "oracles/worker/signature.h"

namespace loopsmith {
namespace {

using Jobs = std::span<const NativeJob* const>;

// A race may need a few runs to show again.
constexpr int repeats = 5;

std::vector<Outcome> interrupted(Jobs jobs) {
    return {jobs.size(), {.verdict = Verdict::Inconclusive, .detail = "interrupted"}};
}

// A fault in the toolchain itself must not pass for a finding.
void require_working_toolchain(Optimization level) {
    const ProcessResult build = build_library(library_source({}), level);
    if (build.ending == Ending::Exited && !build.succeeded()) {
        throw UserError(
            fmt::format("target openmp: {} cannot build an empty library: {}", c_compiler, build.error_tail));
    }
}

Outcome build_failure(const NativeJob& job, const ProcessResult& build, Optimization level) {
    const bool at_fault = build.ending == Ending::Exited || build.ending == Ending::Signalled;
    if (!at_fault || tells_of_exhaustion(build.error_tail)) {
        return {.verdict = Verdict::Inconclusive, .detail = "the C compiler " + build.summary()};
    }
    require_working_toolchain(level);
    const std::size_t error = build.error_tail.find("error: ");
    const std::string cause = build.error_tail.substr(error == std::string::npos ? 0 : error);
    const bool crashed = build.ending == Ending::Signalled || build.error_tail.contains("PLEASE submit a bug report");
    return {.verdict = crashed ? Verdict::Crash : Verdict::InvalidIr,
            .detail = fmt::format("the C compiler {}: {}", build.summary(), cause),
            .signature = signature_of(cause.substr(0, cause.find('\n')), *job.subject),
            .native = true};
}

Outcome confirm(std::string_view library, const NativeJob* job, Outcome first, ProcessLimits limits) {
    const bool hung = first.verdict == Verdict::Hang;
    if (hung) limits.idle_seconds *= 10;
    for (int attempt = 0; attempt < (hung ? 1 : repeats); ++attempt) {
        Outcome again = run_jobs(library, {&job, 1}, limits).front();
        if (hung || is_finding(again.verdict) || again.verdict == Verdict::Inconclusive) return again;
    }
    // Guard pages keep kernels apart, so a silent fault was this one's, even if it needs luck with threads.
    if (!is_silent(first.verdict)) first.verdict = Verdict::Inconclusive;
    first.flaky = true;
    return first;
}

std::vector<Outcome> run_library(std::string_view library, Jobs jobs, const ProcessLimits& limits) {
    std::vector<Outcome> outcomes;
    bool one_by_one = false;
    while (outcomes.size() < jobs.size()) {
        if (processes_interrupted()) return interrupted(jobs);
        const Jobs rest = jobs.subspan(outcomes.size());
        std::vector<Outcome> some = run_jobs(library, one_by_one ? rest.first(1) : rest, limits);
        // After a death, until the job that caused it is found.
        one_by_one = some.empty() || (one_by_one && some.back().verdict < Verdict::Hang &&
                                      some.back().verdict != Verdict::Inconclusive);
        std::ranges::move(some, std::back_inserter(outcomes));
    }
    for (std::size_t i = 0; i < jobs.size(); ++i) {
        if (is_finding(outcomes[i].verdict)) outcomes[i] = confirm(library, jobs[i], std::move(outcomes[i]), limits);
    }
    return outcomes;
}

}  // namespace

std::vector<Outcome> run_batch(Jobs jobs, Optimization level, const ProcessLimits& limits) {
    if (jobs.empty()) return {};
    const ProcessResult build = build_library(library_source(jobs), level);
    if (processes_interrupted()) return interrupted(jobs);
    if (build.succeeded()) return run_library(build.output, jobs, limits);
    if (jobs.size() == 1) return {build_failure(*jobs.front(), build, level)};
    std::vector<Outcome> outcomes = run_batch(jobs.first(jobs.size() / 2), level, limits);
    std::ranges::move(run_batch(jobs.subspan(jobs.size() / 2), level, limits), std::back_inserter(outcomes));
    return outcomes;
}

}  // namespace loopsmith
