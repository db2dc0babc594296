#include "oracles/mlir/compiler.h"

#include <sys/mman.h>

#include "ir/error.h"
#include "ir/parse.h"
#include "oracles/mlir/culprit.h"
#include "oracles/mlir/lift/lift.h"
#include "oracles/mlir/lowering.h"
#include "oracles/mlir/native.h"
#include "oracles/mlir/reproducer.h"
#include "oracles/mlir/steps/steps.h"
#include "oracles/worker/process.h"
#include "oracles/worker/signature.h"

namespace loopsmith::mlir_target {
namespace {

// A context never frees a type or an attribute.
constexpr int cases_per_context = 2000;
// How long a rehearsal may take before its last action counts as the one that hangs.
constexpr double rehearsal_cpu_seconds = 1;
// What it binds, builds and caches on its way, no fork has to do again.
constexpr std::string_view warming_case = R"(
    input A: i32[5, 3]
    temp P: i32[5]
    output Q: i32[5]
    P[i] = sum(k < 3) A[i, k]
    Q[i] = P[i] + 1
    schedule:
    P.pack([2, 0])
    Q.split(i, io, ii, 2)
    Q.pad([ii])
    Q.vectorize(ii)
    Q.mlir.apply_registered_pass(canonicalize))";

TargetInfo make_info() {
    TargetInfo info{"mlir", "mlir", Context::version(), Context::library()};
    Capabilities& can = info.capabilities;
    can.steps = step_names();
    can.tails = {"guard", "exact"};
    for (const OptionSpec& option : option_table()) {
        if (option.name.starts_with("mlir.")) can.options.emplace_back(option.name);
    }
    can.types.assign(tensor_types().begin(), tensor_types().end());
    can.tuples = true;
    can.lifts = true;
    return info;
}

// Runs `work`, and puts in the reply why it ended early, if it does.
void catch_end(Reply& reply, const Case& subject, FunctionRef<void()> work) {
    try {
        work();
    } catch (const StepRefused& refused) {
        reply.status = Verdict::Refused;
        reply.message = refused.refusal.message;
        reply.refusals.push_back(refused.refusal);
    } catch (const CaseEnded& ended) {
        reply.status = ended.verdict;
        reply.message = fmt::format("after {}: {}", ended.action, ended.message);
        reply.signature = fmt::format("in {}: {}", ended.action, signature_of(ended.message, subject));
    }
}

std::optional<Kernel> try_lift(const Module& module, const Program& program, Slices slices, std::string& obstacle) {
    try {
        return lift(module.tree(), program, slices);
    } catch (const NotLifted& unknown) {
        obstacle = fmt::format("the lifter does not know {}", unknown.what());
        return std::nullopt;
    }
}

void apply_everything(Scheduler& scheduler) {
    scheduler.apply_steps();
    lower_to_loops(scheduler);
    lower_to_llvm(scheduler);
}

// A trace or a reproducer must be written even where MLIR crashes or hangs. So a fork goes first, and this process
// then stops just before the action that the fork did not survive.
class Rehearsal {
public:
    explicit Rehearsal(Scheduler& scheduler) {
        void* shared = mmap(nullptr, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (shared == MAP_FAILED) throw LimitReached("no memory is left");
        int& begun = *static_cast<int*>(shared);
        const auto perform = [&] {
            scheduler.before_action = [&] { ++begun; };
            Reply unused;
            catch_end(unused, scheduler.subject(), [&] { apply_everything(scheduler); });
            return std::string();
        };
        if (!run_forked(perform, {.cpu_seconds = rehearsal_cpu_seconds}).succeeded()) fatal_ = begun;
        munmap(shared, sizeof(int));
    }

    // Call it before each action.
    void stop_if_fatal() {
        if (++begun_ == fatal_) throw CaseEnded{Verdict::Crash};
    }

private:
    int begun_ = 0;
    int fatal_ = 0;
};

// Completes the script, as far as MLIR survives it, and returns how that ended.
Verdict rehearse(Scheduler& scheduler) {
    Rehearsal rehearsal(scheduler);
    scheduler.before_action = [&] { rehearsal.stop_if_fatal(); };
    Reply ending;
    catch_end(ending, scheduler.subject(), [&] { apply_everything(scheduler); });
    scheduler.before_action = nullptr;
    return ending.status;
}

void answer_export(Scheduler& scheduler, const Request& request, Reply& reply) {
    const bool reaches_llvm = rehearse(scheduler) == Verdict::Pass;
    reply.source =
        write_reproducer(scheduler.script(), request.subject, reaches_llvm ? request.runs : std::vector<Run>());
}

Kernel kernel_that_ends(Verdict verdict) { return {{Assert{boolean(false), verdict}}}; }

// The lifter also reads tensors, so there is a snapshot after each transform, and not only after each pass. It
// checks slices, to blame the transform that makes a bad one and not a later one that reads it.
void answer_trace(Context& context, Scheduler& scheduler, Reply& reply) {
    const Verdict ending = rehearse(scheduler);
    const Script& script = scheduler.script();
    Module module(context);
    // A death on the way to the lifted loops is its own defect, even if the IR was wrong before.
    const bool dies_early = ending == Verdict::Crash && !has_left_loops(script);
    const auto take_snapshot = [&](const std::string& pass) {
        if (dies_early) return reply.snapshots.push_back({pass, module.text(), kernel_that_ends(Verdict::Refused)});
        std::string obstacle;
        Module liftable = module;
        if (has_affine_loops(module)) liftable.apply({Action::Kind::Passes, "", "lower-affine"});
        reply.snapshots.push_back(
            {pass, module.text(), try_lift(liftable, scheduler.subject().program, Slices::Checked, obstacle)});
    };
    const auto pass_name = [&](const Action& action) { return culprit_name(action.label, module.tree()); };
    module.load(script.payload);
    take_snapshot("schedule");
    for (const Action& action :
         std::span(script.actions).first(script.actions.size() - (ending == Verdict::Pass ? 0 : 1))) {
        // Nothing lifts from here on, so a wrong result is blamed on the code generator.
        if (ending == Verdict::Pass && action.label == pass_to_branches) return;
        const std::string pass = pass_name(action);
        module.apply(action);
        take_snapshot(pass);
    }
    if (!is_finding(ending)) return;
    // Invalid IR may crash the printer. It cannot run either, so its kernel just gives the verdict.
    const auto print_last = [&] {
        module.apply(script.actions.back());
        return module.text();
    };
    const std::string text = ending == Verdict::InvalidIr ? run_forked(print_last).output : "";
    reply.snapshots.push_back({pass_name(script.actions.back()), text, kernel_that_ends(ending)});
}

void answer_check(Scheduler& scheduler, const Request& request, Reply& reply) {
    reply.refusals = scheduler.apply_steps();
    lower_to_loops(scheduler);
    if (request.task == Task::Lift) {
        reply.kernel = try_lift(scheduler.module(), request.subject.program, Slices::Unchecked, reply.message);
        return;
    }
    lower_to_llvm(scheduler);
    if (auto results = run_natively(scheduler.module(), request)) {
        reply.results = std::move(*results);
    } else {
        reply.status = Verdict::Unsupported;
        reply.message = "the lowering passes leave an op that does not translate to LLVM IR";
    }
}

class MlirCompiler final : public Compiler {
public:
    TargetInfo describe() override { return info_; }

    Reply answer(const Request& request) override {
        if (++cases_ % cases_per_context == 0) context_ = std::make_unique<Context>();
        Reply reply;
        try {
            Scheduler scheduler(*context_, request, info_);
            switch (request.task) {
                case Task::Export: answer_export(scheduler, request, reply); break;
                case Task::Trace: answer_trace(*context_, scheduler, reply); break;
                default: catch_end(reply, request.subject, [&] { answer_check(scheduler, request, reply); });
            }
        } catch (const Unstatable& error) {
            return {.status = Verdict::Unsupported, .message = error.what()};
        }
        return reply;
    }

private:
    TargetInfo info_ = make_info();
    std::unique_ptr<Context> context_ = std::make_unique<Context>();
    int cases_ = 0;
};

}  // namespace

std::unique_ptr<Compiler> make_compiler() { return std::make_unique<MlirCompiler>(); }

std::unique_ptr<Compiler> make_warm_compiler() {
    auto compiler = make_compiler();
    compiler->answer({.task = Task::Native, .subject = parse_case(warming_case), .confirms = true});
    return compiler;
}

}  // namespace loopsmith::mlir_target
