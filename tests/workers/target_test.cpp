#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <functional>

#include "ir/error.h"
#include "oracles/worker/client.h"
#include "oracles/worker/worker_target.h"
#include "tests/workers/copier.h"

namespace loopsmith {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Script = std::function<Reply(const Request&)>;

class Scripted final : public Compiler {
public:
    Scripted(Script lift, Script native) : lift_(std::move(lift)), native_(std::move(native)) {}

    TargetInfo describe() override { return copier::info(); }
    Reply answer(const Request& request) override { return (request.task == Task::Native ? native_ : lift_)(request); }

private:
    Script lift_;
    Script native_;
};

Reply right(const Request& request) { return copier::answer(request); }
Reply wrong(const Request& request) { return copier::answer(request, 1); }
Reply overruns(const Request& request) { return {.kernel = copier::kernel(request.subject.steps.empty() ? 4 : 5)}; }
Reply crashes(const Request& /*request*/) {
    return {.status = Verdict::Crash, .message = "Pass.cpp:7: no bounds for B"};
}
Script always(Reply reply) {
    return [reply](const Request& /*request*/) { return reply; };
}

std::unique_ptr<Target> scripted(Script lift, Script native, Mode mode = Mode::Lift) {
    return open_compiler(std::make_unique<Scripted>(std::move(lift), std::move(native)), {mode});
}

Case unrolled() { return copier::with_schedule("B.unroll(i)"); }

Outcome outcome_of(Script lift, Script native, Mode mode = Mode::Lift) {
    return scripted(std::move(lift), std::move(native), mode)->check_one(unrolled());
}

TEST(LiftThenConfirm, RunsNothingNativelyForACleanLift) {
    const Outcome outcome = outcome_of(right, wrong);
    EXPECT_EQ(outcome.verdict, Verdict::Pass);
    EXPECT_TRUE(outcome.lifted && !outcome.native);
    EXPECT_EQ(outcome.steps_applied, 1);
}

TEST(LiftThenConfirm, CountsAWrongValueOnlyIfTheNativeRunAgrees) {
    const Outcome agreed = outcome_of(wrong, wrong);
    EXPECT_EQ(agreed.verdict, Verdict::WrongValue);
    EXPECT_EQ(agreed.shows_natively, true);
    const Outcome disputed = outcome_of(wrong, right);
    EXPECT_EQ(disputed.verdict, Verdict::Inconclusive);
    EXPECT_TRUE(disputed.lifter_disagrees);
}

TEST(LiftThenConfirm, LeavesOnlyAFamiliarFailureUnconfirmed) {
    const auto familiar = [](const Outcome& failure) { return failure.verdict == Verdict::WrongValue; };
    const Outcome counted = scripted(wrong, right)->screen(unrolled(), familiar);
    EXPECT_EQ(counted.verdict, Verdict::WrongValue);
    EXPECT_FALSE(counted.native);
    EXPECT_TRUE(scripted(crashes, right)->screen(unrolled(), familiar).lifter_disagrees);
    EXPECT_TRUE(scripted(wrong, right, Mode::Both)->screen(unrolled(), familiar).lifter_disagrees);
}

TEST(LiftThenConfirm, SaysWhichNativeRunsOnlyConfirm) {
    const auto wrong_if_confirming = [](const Request& request) {
        return copier::answer(request, request.confirms ? 1 : 0);
    };
    EXPECT_EQ(outcome_of(wrong, wrong_if_confirming).verdict, Verdict::WrongValue);
    EXPECT_EQ(outcome_of(right, wrong_if_confirming, Mode::Both).verdict, Verdict::Pass);
}

TEST(LiftThenConfirm, CountsAHiddenOverrunOnlyIfTheUnscheduledProgramIsClean) {
    const Outcome hidden = outcome_of(overruns, right);
    EXPECT_EQ(hidden.verdict, Verdict::OutOfBounds);
    EXPECT_EQ(hidden.shows_natively, false);
    const Outcome ours = outcome_of(always({.kernel = copier::kernel(5)}), right);
    EXPECT_EQ(ours.verdict, Verdict::Inconclusive);
    EXPECT_TRUE(ours.lifter_disagrees);
}

TEST(LiftThenConfirm, SparesAnUnreducedOverrunItsNativeRun) {
    Case lengthy = unrolled();
    lengthy.steps.resize(9, Step(lengthy.steps.front()));
    const Outcome spared = scripted(overruns, crashes)->check_one(lengthy);
    EXPECT_EQ(spared.verdict, Verdict::OutOfBounds);
    EXPECT_FALSE(spared.native);
    EXPECT_EQ(scripted(overruns, crashes, Mode::Both)->check_one(lengthy).shows_natively, true);
    EXPECT_TRUE(scripted(always({.kernel = copier::kernel(5)}), right)->check_one(lengthy).lifter_disagrees);
}

TEST(LiftThenConfirm, BlamesTheLifterForItsOwnCrashesAndMalformedKernels) {
    EXPECT_EQ(outcome_of(crashes, crashes).signature, "Pass.cpp:7 bounds for");
    EXPECT_TRUE(outcome_of(crashes, right).lifter_disagrees);
    const Kernel malformed{{Store{"B", {variable("unbound")}, literal(1)}}};
    EXPECT_TRUE(outcome_of(always({.kernel = malformed}), right).lifter_disagrees);
}

TEST(LiftThenConfirm, RunsNativelyWhatDoesNotLift) {
    const Outcome outcome = outcome_of(always({.message = "async"}), wrong);
    EXPECT_EQ(outcome.verdict, Verdict::WrongValue);
    EXPECT_TRUE(outcome.native && !outcome.lifted);
}

TEST(LiftThenConfirm, RecordsARefusalOfTheWholeSchedule) {
    const Outcome outcome = outcome_of(always({.status = Verdict::Refused, .message = "no"}), wrong);
    EXPECT_EQ(outcome.verdict, Verdict::Refused);
    EXPECT_EQ(outcome.steps_applied, 0);
    ASSERT_EQ(outcome.refusals.size(), 1U);
    EXPECT_EQ(outcome.refusals[0].rule, "mock.refused");
}

TEST(LiftThenConfirm, ProbesInTheModeThatShowedTheFinding) {
    const Outcome from_codegen = outcome_of(right, wrong, Mode::Both);
    EXPECT_EQ(from_codegen.verdict, Verdict::WrongValue);
    EXPECT_EQ(scripted(right, wrong)->probe(unrolled(), from_codegen).verdict, Verdict::WrongValue);
    EXPECT_FALSE(scripted(wrong, wrong)->probe(unrolled(), outcome_of(wrong, wrong)).native);
}

TEST(LiftThenConfirm, RunsASmallFixedShareNatively) {
    const auto target = scripted(right, right, Mode::Auto);
    int native = 0;
    for (int number = 0; number < 1000; ++number) {
        const Case subject =
            parse_case(fmt::format("input A: i32[4]\noutput B: i32[4]\nB[i] = A[i] + 0 * {}\n", number));
        if (!target->check_one(subject).native) continue;
        ++native;
        EXPECT_TRUE(target->check_one(subject).native);
    }
    EXPECT_GT(native, 5);
    EXPECT_LT(native, 50);
}

TEST(LiftThenConfirm, JudgesEachSnapshotThatLifts) {
    const Reply reply{
        .snapshots = {{"schedule", "a", copier::kernel()}, {"flatten", "b"}, {"unroll", "c", copier::kernel(5)}}};
    const std::vector<Checkpoint> trace = scripted(always(reply), right)->trace(unrolled());
    ASSERT_EQ(trace.size(), 3U);
    EXPECT_EQ(trace[0].verdict, Verdict::Pass);
    EXPECT_EQ(trace[1].verdict, std::nullopt);
    EXPECT_EQ(trace[2].verdict, Verdict::OutOfBounds);
}

Case asking_for(const std::string& fault) { return copier::with_schedule(fmt::format("B.split(i, {}, ii, 2)", fault)); }

class MockWorker : public testing::TestWithParam<const char*> {
protected:
    ~MockWorker() override { unlink(marker_.c_str()); }

    // Whatever happens, the next case must be unharmed.
    Outcome outcome_of(const std::string& fault) {
        Outcome outcome = target_->check_one(asking_for(fault));
        EXPECT_EQ(target_->check_one(asking_for("nothing")).verdict, Verdict::Pass);
        return outcome;
    }

    std::string marker_ = fmt::format("{}loopsmith-marker-{}", testing::TempDir(), getpid());
    std::unique_ptr<Target> target_ = open_worker("mock", {{MOCK_WORKER, GetParam(), marker_}});
};

TEST_P(MockWorker, ReportsACrashWithItsPlace) {
    const Outcome fault = outcome_of("segv");
    EXPECT_EQ(fault.verdict, Verdict::Crash);
    EXPECT_THAT(fault.signature, HasSubstr("SIGSEGV in fault_in_a_pass"));
    EXPECT_THAT(outcome_of("deep_segv").signature, HasSubstr("SIGSEGV in fault_in_a_pass"));
    EXPECT_EQ(outcome_of("recurse").signature, "died of SIGSEGV deep in recurse_forever");
    EXPECT_EQ(outcome_of("abort").signature, "died of SIGABRT: Pass.cpp:42 the bounds are empty");
    EXPECT_EQ(outcome_of("throws").signature, "the simplifier gave");
}

TEST_P(MockWorker, FindsNothingInWhatIsNotTheCompilersFault) {
    for (const char* fault : {"killed", "no_memory", "adapter"}) {
        EXPECT_EQ(outcome_of(fault).verdict, Verdict::Inconclusive) << fault;
    }
}

TEST_P(MockWorker, MarksACrashThatDoesNotRepeat) {
    const Outcome outcome = outcome_of("once");
    EXPECT_EQ(outcome.verdict, Verdict::Inconclusive);
    EXPECT_TRUE(outcome.flaky);
}

TEST_P(MockWorker, DoesNotBlameACaseForWhatAnEarlierOneLeft) {
    EXPECT_EQ(outcome_of("taint").verdict, Verdict::Pass);
    EXPECT_FALSE(is_finding(outcome_of("if_tainted").verdict));
}

INSTANTIATE_TEST_SUITE_P(Isolation, MockWorker, testing::Values("fork", "standing", "plain"),
                         [](const auto& info) { return info.param; });

TEST(WorkerClient, KeepsAWorkerThatIsolates) {
    for (const std::string mode : {"standing", "plain"}) {
        WorkerClient client("mock", {{MOCK_WORKER, mode}});
        const Request request{Task::Lift, asking_for("nothing")};
        const std::string first_pid = client.answer(request).message;
        client.restart();
        EXPECT_EQ(client.answer(request).message == first_pid, mode == "standing");
    }
}

TEST(WorkerClient, ReplacesAWorkerThatGrows) {
    for (const std::string fault : {"nothing", "leak"}) {
        WorkerClient client("mock", {{MOCK_WORKER, "plain"}});
        const Request request{Task::Lift, asking_for(fault)};
        const std::string first_pid = client.answer(request).message;
        for (int count = 0; count < 40; ++count) client.answer(request);
        EXPECT_EQ(client.answer(request).message == first_pid, fault == "nothing");
    }
}

// A worker that refuses every unscheduled program, and runs `on_steps` for the others.
std::string shell_worker(const std::string& on_steps, const std::string& otherwise = R"(echo '{"status":"refused"}')") {
    return fmt::format(
        R"(exec:echo '{{"protocol":1,"name":"sh","types":["i32"],"steps":["unroll"],"seconds":0.05}}'
           while read -r line; do case $line in *unroll*) {} ;; *) {} ;; esac; done)",
        on_steps, otherwise);
}

TEST(ExecWorker, HangsOnlyIfItDoesAtTenTimesTheLimit) {
    EXPECT_EQ(open_target(shell_worker("while :; do :; done"))->check_one(unrolled()).verdict, Verdict::Hang);
    EXPECT_THAT(open_target(shell_worker("sleep 1000"))->check_one(unrolled()).signature, HasSubstr("stalled"));
    const std::string slow = shell_worker(R"(sleep 0.3; echo '{"status":"refused"}')");
    EXPECT_EQ(open_target(slow)->check_one(unrolled()).verdict, Verdict::Refused);
}

TEST(ExecWorker, DoesNotHangOnAHugeUnrolling) {
    const Case huge = parse_case("input A: i32[5000]\noutput B: i32[5000]\nB[i] = A[i]\nschedule:\nB.unroll(i)\n");
    EXPECT_EQ(open_target(shell_worker("sleep 1000"))->check_one(huge).verdict, Verdict::Inconclusive);
}

TEST(ExecWorker, MayLeaveAfterEachReply) {
    const auto target = open_target(shell_worker(R"(echo '{"status":"refused"}'; exit)"));
    for (int count = 0; count < 3; ++count) EXPECT_EQ(target->check_one(unrolled()).verdict, Verdict::Refused);
}

TEST(ExecWorker, IsBrokenOnlyIfAFreshOneSaysSo) {
    const std::string refuses = R"(echo '{"status":"refused"}')";
    const std::string breaks = R"(echo '{"error":"no linker"}')";
    const auto target =
        open_target(shell_worker(fmt::format("if [[ $used ]]; then {}; else {}; fi; used=1", breaks, refuses), breaks));
    for (int count = 0; count < 3; ++count) EXPECT_EQ(target->check_one(unrolled()).verdict, Verdict::Refused);
    EXPECT_THAT([&] { target->check_one(copier::with_schedule()); }, ThrowsMessage<UserError>(HasSubstr("no linker")));
}

TEST(ExecWorker, MayPrintBlankLinesAndAByteOrderMark) {
    const auto target = open_target(shell_worker(R"(printf '\xEF\xBB\xBF{"status":"refused"}\r\n\r\n')"));
    for (int count = 0; count < 3; ++count) EXPECT_EQ(target->check_one(unrolled()).verdict, Verdict::Refused);
}

TEST(ExecWorker, SeesOnlyWhatItDeclared) {
    const auto target =
        open_target(shell_worker(R"(echo '{"status":"refused","refusals":[{"step":0,"rule":"mine"}]}')"));
    const std::vector<Refusal> refusals =
        target->check_one(copier::with_schedule("B.reverse(i)\nB.unroll(i)")).refusals;
    EXPECT_EQ(refusals.at(0).rule, "skip.no-form");
    EXPECT_EQ(refusals.at(1).step, 1);
    EXPECT_EQ(refusals.at(1).rule, "mine");
    EXPECT_EQ(target->check_one(parse_case("output B: f32[1]\nB[i] = 0\n")).verdict, Verdict::Unsupported);
}

TEST(ExecWorker, ThatNeverWorksIsASetUpError) {
    const std::vector<std::pair<std::string, std::string>> faults{
        {"exec:/no/such/worker", "exited with status 127 before its greeting"},
        {"exec:echo Welcome", "\"Welcome\" is not JSON"},
        {"exec:yes | tr -d '\\n'", "limit on output"},
        {"exec:" MOCK_WORKER " broken", "libmock.so is missing"},
        {"exec:yes ''", "is not JSON"},
        {shell_worker("echo '[NaN]'"), "as strings"},
        {shell_worker("echo compiling"), "reply is malformed"},
        {shell_worker("exit 1", "echo oops >&2; exit 1"), "plain copy: the compiler exited with status 1\noops"},
        {shell_worker(":", ":"), "plain copy: the compiler stalled"},
        {"halide@0.1", "not installed"},
        {"halide@/no/such/build", "cannot read"},
        {"gcc", "is not a target"},
    };
    for (const auto& [name, cause] : faults) {
        EXPECT_THAT([&] { open_target(name)->check_one(unrolled()); }, ThrowsMessage<UserError>(HasSubstr(cause)));
    }
}

}  // namespace
}  // namespace loopsmith
