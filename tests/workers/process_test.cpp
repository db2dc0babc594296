#include "oracles/worker/process.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "ir/error.h"

namespace loopsmith {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

Launch shell(std::string script) { return {{"bash", "-c", std::move(script)}}; }

bool ends_soon(const std::string& pid) {
    for (int tries = 0; tries < 3000; ++tries) {
        std::string stat;
        std::getline(std::ifstream("/proc/" + pid + "/stat"), stat);
        if (stat.empty() || stat.contains(") Z")) return true;
        usleep(20'000);
    }
    return false;
}

TEST(Process, ReturnsOutputErrorsAndStatus) {
    const ProcessResult result =
        run_process({{"bash", "-c", "cat /dev/stdin; echo $WORD >&2; exit 3"}, {"WORD=oh"}}, "in");
    EXPECT_EQ(result.output, "in");
    EXPECT_EQ(result.error_tail, "oh\n");
    EXPECT_EQ(result.summary(), "exited with status 3");
}

TEST(Process, MovesMoreThanAPipeHoldsBothWays) {
    const std::string input(3 << 20, 'x');
    EXPECT_TRUE(run_process({{"cat"}}, input).output == input);
    EXPECT_TRUE(run_process({{"true"}}, input).succeeded());
}

TEST(Process, KeepsOnlyTheTailOfErrors) {
    const ProcessResult result = run_process(shell("seq 100000 >&2"));
    EXPECT_THAT(result.error_tail, EndsWith("\n100000\n"));
    EXPECT_LE(result.error_tail.size(), 16U << 10);
}

TEST(Process, ExchangesLines) {
    Process cat(Launch{{"cat"}});
    EXPECT_EQ(cat.exchange("a\nb\n"), "a");
    EXPECT_EQ(cat.exchange(""), "b");
    EXPECT_TRUE(cat.finish().succeeded());
    EXPECT_EQ(cat.exchange("c\n"), std::nullopt);
}

TEST(Process, SendsAllOfItsInputEvenIfALineIsWaiting) {
    Process counter({{"bash", "-c", "printf 'a\\nb\\n'; head -n 1 | wc -c"}});
    EXPECT_EQ(counter.exchange({}), "a");
    EXPECT_EQ(counter.exchange(std::string(999'999, 'x') + '\n'), "b");
    EXPECT_EQ(counter.exchange({}), "1000000");
}

TEST(Process, NamesAMissingCommand) { EXPECT_THROW(run_process({{"/no/such/compiler"}}), UserError); }

TEST(Process, TellsAFaultFromAKill) {
    EXPECT_EQ(run_process(shell("ulimit -c 0; kill -SEGV $$")).summary(), "died of SIGSEGV");
    EXPECT_EQ(run_process(shell("kill -KILL $$")).ending, Ending::Killed);
    EXPECT_EQ(run_process(shell("kill -TERM $$")).ending, Ending::Killed);
}

TEST(Process, HoldsDescendantsToTheLimits) {
    EXPECT_EQ(run_process(shell("(while :; do :; done); :"), "", {.cpu_seconds = 0.1}).ending, Ending::OutOfCpu);
    EXPECT_EQ(run_process(shell("sleep 100; :"), "", {.idle_seconds = 0.2}).ending, Ending::Stalled);
    EXPECT_EQ(run_process(shell("sleep 100; :"), "", {.memory_bytes = 4096}).ending, Ending::OutOfMemory);
    EXPECT_EQ(run_process(shell("yes; :"), "", {.output_bytes = 1000}).ending, Ending::TooMuchOutput);
}

TEST(Process, DoesNotCallAProcessThatCannotRunStalled) {
    const ProcessLimits limits{.cpu_seconds = 0.2, .idle_seconds = 0.2, .wall_seconds = 1};
    EXPECT_EQ(run_process(shell("kill -STOP $$"), "", limits).ending, Ending::OutOfTime);
}

TEST(Process, EndsWithItsChildAndTakesTheRestAlong) {
    const ProcessResult result = run_process(shell("sleep 1000 & echo -n $!"));
    EXPECT_TRUE(result.succeeded());
    EXPECT_TRUE(ends_soon(result.output));
}

TEST(Process, OutlivesTheThreadThatStartedIt) {
    std::optional<Process> cat;
    std::thread([&] { cat.emplace(Launch{{"cat"}}); }).join();
    EXPECT_EQ(cat->exchange("alive\n"), "alive");
}

TEST(Process, DiesWithAParentThatIsKilled) {
    const ProcessResult parent = run_forked([]() -> std::string {
        Process child(shell("sleep 1000 & echo $!; wait"));
        write_all(STDERR_FILENO, child.exchange("").value());
        raise(SIGKILL);
        return {};
    });
    ASSERT_EQ(parent.ending, Ending::Killed);
    ASSERT_NE(parent.error_tail, "");
    EXPECT_TRUE(ends_soon(parent.error_tail));
}

TEST(Process, KeepsAForksPrintsOutOfItsOutput) {
    const ProcessResult result = run_forked([] {
        std::puts("noise");
        return std::string(1 << 20, 'x');
    });
    EXPECT_EQ(result.output.size(), 1U << 20);
    EXPECT_THAT(result.error_tail, HasSubstr("noise"));
}

TEST(Process, CanBeInterrupted) {
    interrupt_processes();
    const Ending ending = run_process({{"sleep", "1000"}}).ending;
    interrupt_processes(false);
    EXPECT_EQ(ending, Ending::Killed);
}

}  // namespace
}  // namespace loopsmith
