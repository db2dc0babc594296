#include <fmt/format.h>
#include <malloc.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "ir/error.h"
#include "oracles/import/reader.h"
#include "oracles/tvm/errors.h"
#include "oracles/tvm/export.h"
#include "oracles/tvm/expressions.h"
#include "oracles/tvm/lift.h"
#include "oracles/tvm/lowering.h"
#include "oracles/tvm/mirror.h"
#include "oracles/tvm/native.h"
#include "oracles/tvm/nodes.h"
#include "oracles/tvm/steps.h"
#include "oracles/worker/serve.h"

namespace loopsmith::tvm {
namespace {

constexpr const char* default_release = "0.27";
constexpr double most_unrolled_copies = 512;
constexpr double lift_seconds = 1;  // a slow case takes a quarter of that

TargetInfo info_of(const Installation& installation) {
    TargetInfo info{.name = "tvm", .family = "tvm", .version = installation.version, .library = installation.library};
    info.capabilities = {.steps = step_names(),
                         .tails = {"guard", "exact"},
                         .types = {tensor_types().begin(), tensor_types().end()},
                         .updates = true,
                         .tuples = true,
                         .lifts = true,
                         .placement = Placement::ResetsLoops};
    // Generated programs let unsigned types wrap. TVM does not promise that, and for this one tells LLVM otherwise.
    // A written case may still have it, as long as it does not wrap.
    std::erase(info.capabilities.types, Scalar::U32);
    for (const OptionSpec& option : option_table()) {
        // The verifier stops a case at any cached flag that is merely cautious, before its real faults can show.
        const bool is_drawn = option.name.starts_with("tvm.") && option.name != "tvm.verify";
        if (is_drawn) info.capabilities.options.emplace_back(option.name);
    }
    return info;
}

class Tvm final : public Compiler {
public:
    explicit Tvm(const std::string& which) : installation_(load_installation(which)), info_(info_of(installation_)) {}

    TargetInfo describe() override { return info_; }

    Reply answer(const Request& request) override {
        try {
            return work_on(request);
        } catch (const Unstatable& cause) {
            return {.status = Verdict::Unsupported, .message = cause.what()};
        }
    }

private:
    // How far the last case got. A finding is lifted, and then run twice.
    struct Work {
        Case subject;
        std::vector<std::string> waived;
        Function function;
        Reply scheduled;
        Value module;
        std::map<std::string, Value> machine_code;  // by choice of `tvm.llvm`
        std::optional<Reply> verified;
    };

    Reply work_on(const Request& request) {
        if (!last_ || last_->subject != request.subject || last_->waived != request.waived) {
            last_.reset();
            last_ = Work{request.subject, request.waived, build_function(request.subject)};
        }
        if (request.task == Task::Export) return {.source = export_script(request, info_, last_->function)};

        if (last_->module.is_none())
            last_->module = schedule(request, checks_for(request.subject), last_->scheduled = {});
        Reply reply = last_->scheduled;
        if (!last_->module.is_none()) lower(request, reply);
        if (reply.status != Verdict::Crash || request.task == Task::Trace) return reply;
        // A variable that a step leaves undefined fails wherever it is next met. All of those are one defect.
        if (!last_->verified) schedule(request, Schedule::Checks::Variables, last_->verified.emplace());
        return last_->verified->status == Verdict::InvalidIr ? *last_->verified : reply;
    }

    // The scheduled module, or None if TVM fails.
    Value schedule(const Request& request, Schedule::Checks checks, Reply& reply) const {
        Schedule schedule;
        try {
            schedule.start(last_->function.prim_func, checks);
            reply.refusals = apply_steps(request, info_, last_->function, schedule);
            return schedule.module();
        } catch (const Error& error) {
            report(error, schedule.last_method(), reply);
            return {};
        }
    }

    void lower(const Request& request, Reply& reply) {
        const Value& module = last_->module;
        if (unrolled_copies(main_of(module)["body"]) > most_unrolled_copies) {
            throw LimitReached(fmt::format("the schedule unrolls over {} copies", most_unrolled_copies));
        }
        // What lifting shows is there before LLVM, whose optimiser takes half of a native run.
        const std::string llvm(request.confirms ? "O0" : request.subject.option("tvm.llvm"));
        Lowering lowering(installation_, request.subject, llvm);
        try {
            if (request.task == Task::Native) {
                Value& machine_code = last_->machine_code[llvm];
                if (machine_code.is_none()) machine_code = lowering.to_machine_code(module);
                Reply ran = run_natively(machine_code, request);
                ran.refusals = std::move(reply.refusals);
                reply = std::move(ran);
            } else if (request.task == Task::Trace) {
                add_snapshot("schedule", module, request, reply);
                lowering.trace(module, [&](const std::string& pass, const Value& lowered) {
                    add_snapshot(pass, lowered, request, reply);
                });
            } else {
                reply.kernel = lift(main_of(lowering.to_loops(module)), request.subject.program);
            }
        } catch (const Unliftable& construct) {
            reply.message = construct.what();
        } catch (const Error& error) {
            report(error, lowering.current_pass(), reply);
            if (request.task != Task::Trace) return;
            // What stands after a pass that failed is its failure.
            const Assert failure{.condition = boolean(false), .verdict = reply.status, .message = reply.message};
            reply.snapshots.push_back({lowering.current_pass(), reply.message, Kernel{{failure}}});
        }
    }

    // Passes that change nothing get none.
    static void add_snapshot(const std::string& pass, const Value& module, const Request& request, Reply& reply) {
        const Value function = main_of(module);
        Snapshot snapshot{pass, script_of(function["body"])};
        if (!reply.snapshots.empty() && reply.snapshots.back().text == snapshot.text) return;
        try {
            snapshot.kernel = lift(function, request.subject.program);
        } catch (const Unliftable& construct) {
            snapshot.text += fmt::format("\n# Not checked: it has {}.", construct.what());
        }
        reply.snapshots.push_back(std::move(snapshot));
    }

    Installation installation_;
    TargetInfo info_;
    std::optional<Work> last_;
};

}  // namespace
}  // namespace loopsmith::tvm

int main(int count, char** arguments) {
    using namespace loopsmith;
    // TVM's idle threads spin, and the checked machine finds races without any.
    setenv("TVM_NUM_THREADS", "1", 1);
    // Each call of TVM's prover takes megabytes and frees them. Returning those to the system costs a tenth of the
    // time.
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    std::vector<std::string> words(arguments + 1, arguments + count);
    const std::string mode = !words.empty() && words.back().starts_with("--") ? words.back() : "";
    const std::string which = words.size() > (mode.empty() ? 0 : 1) ? words.front() : tvm::default_release;
    if (mode == import_flag) return tvm::become_reader(which);
    if (mode == tvm::mirror_flag) return tvm::serve_mirror([&] { return tvm::info_of(tvm::load_installation(which)); });
    // Only the kernel runs in a fork, so LLVM stays warm.
    return serve([&]() -> std::unique_ptr<Compiler> { return std::make_unique<tvm::Tvm>(which); }, Isolation::None,
                 tvm::lift_seconds);
}
