#include "oracles/openmp/runner.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <mutex>
#include <unordered_map>

#include "ir/error.h"
#include "oracles/compare.h"
#include "oracles/native/fault.h"
#include "oracles/openmp/toolchain.h"
#include "oracles/worker/codec.h"
#include "oracles/worker/death.h"

namespace loopsmith {
namespace {

// An odd number, so that it divides few extents.
constexpr int several_threads = 3;
constexpr int no_check = -1;
constexpr long largest_temp = long{1} << 30;

constexpr std::string_view hook_pointers = R"(
void* (*ls_allocate)(long bytes);
void (*ls_release)(void* memory);
void (*ls_fail)(int check);
)";

// Every run on one thread. Then the first of each column again, on several and against the other guard page.
struct JobData {
    explicit JobData(const Program& program) : runs(runs_of(program)), expected(evaluate(program, runs)) {
        for (std::size_t i = 0; i < serial_runs; ++i) {
            if (i > 0 && runs[i].sizes == runs[i - 1].sizes) continue;
            runs.push_back(runs[i]);
            runs.back().label += fmt::format(", {} threads", several_threads);
            expected.push_back(expected[i]);
        }
    }

    std::vector<Run> runs;
    std::vector<Expected> expected;
    std::size_t serial_runs = runs.size();
};

// What a kernel's hooks see of the current run. Only the fork uses it.
struct Hooks {
    Flush flush = Flush::End;
    std::atomic<int> failed_check = no_check;
    std::atomic<bool> overrun = false;
    std::atomic<bool> out_of_memory = false;
    std::mutex mutex;
    std::unordered_map<void*, GuardedMemory> temps;
} hooks;

void* allocate_temp(long bytes) {
    try {
        if (bytes < 0 || bytes > largest_temp) throw LimitReached("too large");
        GuardedMemory memory(static_cast<std::size_t>(bytes), hooks.flush);
        const std::lock_guard lock(hooks.mutex);
        return hooks.temps.emplace(memory.data(), std::move(memory)).first->first;
    } catch (const LimitReached&) {
        hooks.out_of_memory = true;
    }
    __builtin_trap();
}

void release_temp(void* address) {
    const std::lock_guard lock(hooks.mutex);
    if (hooks.temps.extract(address).mapped().overrun()) hooks.overrun = true;
}

void record_failed_check(int check) {
    int none = no_check;
    hooks.failed_check.compare_exchange_strong(none, check);
}

// Runs jobs in the fork.
class Executor {
public:
    explicit Executor(std::string_view library) : library_(library) {
        *library_.find<void* (*)(long)>("ls_allocate") = allocate_temp;
        *library_.find<void (*)(void*)>("ls_release") = release_temp;
        *library_.find<void (*)(int)>("ls_fail") = record_failed_check;
    }

    // One line for each job: empty if it passed, and otherwise its results.
    std::string run(std::span<const NativeJob* const> jobs) {
        std::string lines;
        for (const NativeJob* job : jobs) {
            const JobData data(job->subject->program);
            Reply reply;
            for (std::size_t i = 0; i < data.runs.size(); ++i) {
                reply.results.push_back(faulted_ ? reply.results.back()
                                                 : run(*job, data.runs[i], i < data.serial_runs));
            }
            if (judge_native(reply.results, data.runs, data.expected).verdict != Verdict::Pass) {
                lines += encode_reply(reply);
            }
            lines += '\n';
            if (faulted_) break;
        }
        return lines;
    }

private:
    NativeResult run(const NativeJob& job, const Run& run, bool serial) {
        const std::vector<int> sizes(run.sizes.begin(), run.sizes.end());
        auto* kernel = library_.find<void(const int*, void* const*, void* const*)>(job.name);
        library_.use_threads(serial ? 1 : several_threads);
        hooks.flush = serial ? Flush::End : Flush::Start;
        hooks.failed_check = no_check;
        hooks.overrun = false;
        hooks.temps.clear();
        faulted_ = true;
        NativeResult result = run_guarded(run, hooks.flush, 1, [&](auto inputs, auto outputs) {
            kernel(sizes.data(), inputs.data(), outputs.data());
            faulted_ = false;
            return NativeResult{};
        });
        if (hooks.failed_check != no_check) {
            const Assert& check = job.function.checks[static_cast<std::size_t>(hooks.failed_check)];
            return {check.verdict, check.rule, check.message};
        }
        if (hooks.out_of_memory) return {.verdict = Verdict::Inconclusive, .message = "a temp does not fit in memory"};
        if (hooks.overrun) return {.verdict = Verdict::OutOfBounds, .message = "a store landed beside a temp"};
        return result;
    }

    LoadedLibrary library_;
    bool faulted_ = false;
};

Outcome judge_line(const NativeJob& job, std::string_view line) {
    if (line.empty()) return {.native = true};
    const JobData data(job.subject->program);
    const Reply reply = decode_reply(line, {Task::Native, *job.subject, data.runs});
    Outcome outcome = judge_native(reply.results, data.runs, data.expected);
    for (Refusal& refusal : outcome.refusals) {
        const auto check = std::ranges::find_if(job.function.checks, [&](const Assert& each) {
            return each.rule == refusal.rule && each.message == refusal.message;
        });
        if (check != job.function.checks.end()) refusal.step = check->step;
    }
    return outcome;
}

}  // namespace

std::string library_source(std::span<const NativeJob* const> jobs) {
    std::string source = std::string(c_prelude()).append(hook_pointers);
    for (const NativeJob* job : jobs) source += job->function.text;
    return source;
}

std::vector<Outcome> run_jobs(std::string_view library, std::span<const NativeJob* const> jobs,
                              const ProcessLimits& limits) {
    ProcessResult process = run_forked(
        [&] {
            try {
                return Executor(library).run(jobs);
            } catch (const UserError& error) {
                return encode_failure(fmt::format("target openmp: {}", error.what())) + '\n';
            } catch (const LimitReached&) {
                raise(SIGKILL);  // which counts as no finding
                throw;
            }
        },
        limits);
    if (!process.succeeded()) {
        if (jobs.size() > 1) return {};
        // Every loop of a kernel ends, so one that keeps a core busy is only slow.
        if (process.ending == Ending::OutOfCpu)
            return {{.verdict = Verdict::Inconclusive, .detail = "the kernel " + process.summary()}};
        const Reply death = reply_for_death(process, *jobs.front()->subject);
        return {{.verdict = death.status, .detail = death.message, .signature = death.signature, .native = true}};
    }
    std::vector<Outcome> outcomes;
    process.output.pop_back();
    for (const absl::string_view line : absl::StrSplit(process.output, '\n')) {
        outcomes.push_back(judge_line(*jobs[outcomes.size()], {line.data(), line.size()}));
    }
    return outcomes;
}

}  // namespace loopsmith
