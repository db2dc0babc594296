#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <utility>

#include "ir/error.h"
#include "ir/names.h"
#include "ir/steps/halide_steps.h"
#include "oracles/halide/culprit.h"
#include "oracles/halide/duties.h"
#include "oracles/halide/reproducer.h"
#include "oracles/halide/scheduler.h"
#include "oracles/worker/serve.h"
#include "oracles/worker/signature.h"

namespace loopsmith::halide {
namespace {

// The steps that Halide turned down while lowering, with its message.
using Withdrawn = std::map<int, std::string>;

enum class Fate : std::uint8_t { Fine, Refused, Running };

struct Rehearsal {
    Withdrawn withdrawn;
    int fatal_step = -1;
};

// One pass over the schedule.
struct Attempt {
    explicit Attempt(const Case& subject) : outline(subject.program), scheduler(subject, outline) {}

    Outline outline;
    Scheduler scheduler;
    std::vector<AppliedStep> applied;
    std::vector<Refusal> refusals;
};

// An assertion's place tells it from the others, unless it guards something that every pass uses.
std::string internal_error_signature(std::string_view message, const Case& subject) {
    constexpr std::array shared_files = {"IR.cpp:", "IROperator.cpp:", "Scope.h:", "Expr.cpp:"};
    const std::string words = signature_of(message, subject);
    const std::string place = words.substr(0, words.find(' '));
    if (!place.contains(':')) return words;
    const bool shared = message.contains("Symbol not found") || message.contains("Stuck in a loop") ||
                        std::ranges::any_of(shared_files, [&](const char* file) { return place.starts_with(file); });
    return shared ? place + " (many causes)" : place;
}

class HalideCompiler : public Compiler {
public:
    HalideCompiler() : library_(load_library()) {
        info_ = {.name = "halide", .family = "halide", .version = library_.version, .library = library_.path};
        Capabilities& can = info_.capabilities;
        list_steps(can);
        for (const OptionSpec& option : option_table()) {
            if (option.name.starts_with("halide.")) can.options.emplace_back(option.name);
        }
        can.types.assign(tensor_types().begin(), tensor_types().end());
        can.size_factors = can.updates = can.tuples = can.lifts = true;
    }

    TargetInfo describe() override { return info_; }

    Reply answer(const Request& request) override {
        if (request.task == Task::Export) return export_case(request);
        return settle(request, [](const Withdrawn&) {});
    }

private:
    void schedule(const Request& request, const Withdrawn& withdrawn, Attempt& attempt, int fatal_step = -1) const {
        Scheduler& scheduler = attempt.scheduler;
        scheduler.start();
        attempt.refusals = drive_steps(request, info_, attempt.outline, duties(), [&](const Step& step, int index) {
            if (const auto found = withdrawn.find(index); found != withdrawn.end()) {
                return std::optional(Refusal{.rule = std::string(rule_user_error), .message = found->second});
            }
            if (index == fatal_step) {
                scheduler.write_down(step);
                throw Broke("this step does not return");
            }
            if (!fates_.empty()) fates_[index] = Fate::Running;
            std::optional<Refusal> refusal = scheduler.apply(step);
            if (!fates_.empty()) fates_[index] = Fate::Fine;
            if (!refusal) attempt.applied.push_back(record(step, index, scheduler));
            return refusal;
        });
        scheduler.finish(library_.host);
    }

    static AppliedStep record(const Step& step, int index, Scheduler& scheduler) {
        const StageHandle& stage = scheduler.stage(step.stage);
        AppliedStep applied{index, plain_halide_step(step.name()), scheduler.session().func_name(stage.func)};
        const Param* loop = find_named(step.spec->params, "v");
        if (loop && loop->kind == ParamKind::Loop) applied.loop = stage.loops.at(step.word("v")).variable.name;
        return applied;
    }

    static void perform(const Request& request, Attempt& attempt, Reply& reply) {
        limit_code_size(attempt.outline);
        Session& session = attempt.scheduler.session();
        const Interface interface = attempt.scheduler.interface();
        if (request.task == Task::Native) {
            reply.results = session.execute(interface, request.runs);
        } else if (request.task == Task::Trace) {
            reply.snapshots = {{"schedule", to_source(attempt.scheduler.script())}};
            session.trace(interface, reply.snapshots);
        } else {
            Lifted lifted = session.lift(interface);
            reply.kernel = std::move(lifted.kernel);
            reply.message = std::move(lifted.unknown);
        }
    }

    // Has the status Refused if Halide turns down the whole.
    Reply try_without(const Request& request, const Withdrawn& withdrawn, std::vector<AppliedStep>& applied) const {
        Attempt attempt(request.subject);
        Reply reply;
        try {
            schedule(request, withdrawn, attempt);
            perform(request, attempt, reply);
        } catch (const Rejected& error) {
            reply.status = Verdict::Refused;
            reply.message = error.what();
        } catch (const Broke& error) {
            reply.status = Verdict::Crash;
            reply.message = error.what();
            reply.signature = internal_error_signature(reply.message, request.subject);
        }
        reply.refusals = std::move(attempt.refusals);
        applied = std::move(attempt.applied);
        return reply;
    }

    // Withdraws steps until Halide accepts the rest: the one that its message points at, or else any one that helps.
    // Most complaints come early in lowering, so the failed attempts are cheap.
    Reply settle(const Request& request, FunctionRef<void(const Withdrawn&)> before_attempt) const {
        constexpr int most_attempts = 24;
        int attempts = 0;
        std::vector<AppliedStep> applied;
        const auto attempt = [&](const Withdrawn& without) {
            ++attempts;
            before_attempt(without);
            return try_without(request, without, applied);
        };
        Withdrawn withdrawn;
        Reply reply = attempt(withdrawn);
        while (reply.status == Verdict::Refused && attempts < most_attempts) {
            const std::optional<int> culprit = culprit_of(reply.message, applied);
            if (!culprit) break;
            withdrawn[*culprit] = reply.message;
            reply = attempt(withdrawn);
        }
        if (reply.status != Verdict::Refused) return reply;
        if (applied.empty()) reply.status = Verdict::Unsupported;
        for (std::vector<AppliedStep> left = applied; !left.empty() && attempts < most_attempts; left.pop_back()) {
            Withdrawn trial = withdrawn;
            trial[left.back().index] = reply.message;
            if (Reply other = attempt(trial); other.status != Verdict::Refused) return other;
        }
        before_attempt(withdrawn);
        return reply;
    }

    // Halide may crash or hang, so a child finds out which steps it is left with, and which one kills it, if any does.
    Rehearsal rehearse(const Request& request) {
        constexpr unsigned patience_seconds = 5;
        const std::size_t count = request.subject.steps.size();
        void* shared = mmap(nullptr, count + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        const pid_t child = shared == MAP_FAILED ? -1 : fork();
        if (child < 0) throw LimitReached("no process or memory is left for an export");
        const std::span<Fate> fates(static_cast<Fate*>(shared), count);
        if (child == 0) {
            for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
            alarm(patience_seconds);
            fates_ = fates;
            try {
                settle(request, [&](const Withdrawn& withdrawn) {
                    for (std::size_t index = 0; index < count; ++index)
                        fates[index] = withdrawn.contains(static_cast<int>(index)) ? Fate::Refused : Fate::Fine;
                });
            } catch (...) {
                _exit(1);
            }
            _exit(0);
        }
        waitpid(child, nullptr, 0);
        Rehearsal rehearsal;
        for (int index = 0; std::cmp_less(index, count); ++index) {
            if (fates[index] == Fate::Refused) rehearsal.withdrawn[index] = "refused while lowering";
            if (fates[index] == Fate::Running) rehearsal.fatal_step = index;
        }
        munmap(shared, count + 1);
        return rehearsal;
    }

    Reply export_case(const Request& request) {
        Attempt attempt(request.subject);
        try {
            const Rehearsal rehearsal = rehearse(request);
            schedule(request, rehearsal.withdrawn, attempt, rehearsal.fatal_step);
        } catch (const Rejected& error) {
            return {.status = Verdict::Unsupported, .message = error.what()};
        } catch (const Broke&) {
            // The script ends with the line that broke, which is all that a reproducer needs.
        }
        return {
            .refusals = std::move(attempt.refusals),
            .source = reproducer(request, attempt.scheduler.script(), attempt.scheduler.interface(), library_.version)};
    }

    std::span<Fate> fates_;  // in a rehearsal, where the parent can see them
    Library library_;
    TargetInfo info_;
};

}  // namespace
}  // namespace loopsmith::halide

int main() {
    using namespace loopsmith;
    return serve([] { return std::make_unique<halide::HalideCompiler>(); }, Isolation::Standing, {},
                 halide::build_runtime);
}
