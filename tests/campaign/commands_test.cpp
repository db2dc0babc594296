#include <fmt/format.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "oracles/worker/process.h"
#include "tests/campaign/support.h"

namespace loopsmith {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;

// On the engine, with one rule off.
const std::string buggy = "--target engine --waive parallel.reduction";

const std::string failing_case =
    "input A: i32[12, 9]\ninput Unused: f32[3]\ntemp T: i32[12, 9]\noutput S: i32[12]\n"
    "T[i, j] = A[i, j] * 2 + 1\nS[i] = sum(k < 9) T[i, k]\n"
    "schedule:\n  T.split(j, jo, ji, 4)\n  S.reverse(i)\n  S.parallel(k)\n  T.unroll(ji)\n";

class CampaignCommands : public testing::Test {
protected:
    // A shell script, in the scratch folder, in which $L is the program.
    [[nodiscard]] ProcessResult shell(const std::string& script) const {
        return run_process(
            {{"/bin/sh", "-c", fmt::format("cd '{}'; L='{}'; {}", scratch / "", LOOPSMITH_BINARY, script)}}, "",
            {.cpu_seconds = 300, .idle_seconds = 300});
    }

    Scratch scratch;
};

// Starts a long campaign as $pid, and waits until it has a finding.
const std::string start_and_wait = "$L fuzz " + buggy + " --jobs 1 --time 10m --json --out out & pid=$!; " +
                                   "while [ -z \"$(ls out/findings 2>/dev/null)\" ]; do sleep 0.05; done; ";

TEST_F(CampaignCommands, FuzzPrintsItsFindingsAsJsonAndTheyReplay) {
    const ProcessResult result = shell("$L fuzz " + buggy + " --runs 1500 --seed 1 --json --junit junit.xml");
    ASSERT_EQ(result.code, 1) << result.error_tail;
    const json document = json::parse(result.output);
    EXPECT_EQ(document["targets"]["engine"]["cases"], 1500);
    EXPECT_GT(document["targets"]["engine"]["verdicts"]["race"], 0);
    const json& finding = document["findings"].at(0);
    EXPECT_EQ(finding["status"], "new");
    const std::string folder = "loopsmith-out/findings/" + finding["id"].get<std::string>();
    EXPECT_EQ(finding["case"], folder + "/reduced.case");
    EXPECT_EQ(shell(fmt::format("$L replay {}/reduced.case {}", folder, buggy)).code, 0);
    EXPECT_THAT(read_whole(scratch / "junit.xml"), HasSubstr("<failure"));

    EXPECT_EQ(shell("$L report loopsmith-out -o page.html").code, 0);
    EXPECT_THAT(read_whole(scratch / "page.html"), HasSubstr(finding["id"].get<std::string>()));
    EXPECT_EQ(shell("$L fuzz " + buggy + " --runs 1500 --seed 2 --known loopsmith-out --out next").code, 0);
    EXPECT_EQ(shell("$L fuzz --target engine --runs 30").code, 0) << "with the rule on, the findings are fixed";
}

// The first release took a pack's two faults for one.
TEST_F(CampaignCommands, AFolderOfTheFirstReleaseOpensAndGetsTodaysKeys) {
    std::filesystem::copy("tests/campaign/stored/0.1.0", scratch / "old", std::filesystem::copy_options::recursive);
    const std::string fuzz =
        "$L fuzz --target engine --waive pack.artificial-padding --waive pack.too-few-tiles --waive reorder.ordered ";
    EXPECT_EQ(shell("$L report old").code, 0);
    EXPECT_THAT(read_whole(scratch / "old/report.html"), AllOf(HasSubstr("engine-6717d2b4"), HasSubstr("reorder")));
    EXPECT_EQ(shell(fuzz + "--runs 1500 --seed 2 --known old --out next").code, 0);

    const json findings = json::parse(shell(fuzz + "--runs 1 --out old --json").output)["findings"];
    std::vector<std::string> titles;
    for (const json& finding : findings) titles.push_back(finding["title"]);
    EXPECT_THAT(titles, testing::UnorderedElementsAre("wrong-value after reorder (ordered)", "out-of-bounds after pack",
                                                      "uninitialized after pack"));
    EXPECT_THAT(names_in(scratch / "old/findings"), AllOf(testing::SizeIs(3), testing::Contains("engine-891029de")));
}

TEST_F(CampaignCommands, BadFlagsExitWithTwo) {
    for (const auto& [arguments, cause] : std::vector<std::pair<std::string, std::string>>{
             {"fuzz --time soon", "--time soon"},
             {"fuzz --time 0", "above zero"},
             {"fuzz --runs 0", "at least 1"},
             {"fuzz --shard 2/2", "from 0"},
             {"fuzz --target engine --known absent", "absent"},
             {"fuzz --target engine --out /dev/null/out", "cannot make the folder"},
             {"report .", "no campaign.json"},
             {"merge all absent", "nothing to merge"},
         }) {
        const ProcessResult result = shell("$L " + arguments);
        EXPECT_EQ(result.code, 2) << arguments;
        EXPECT_THAT(result.error_tail, HasSubstr(cause));
    }
}

TEST_F(CampaignCommands, TerminationEndsWithTheSummary) {
    const ProcessResult result = shell(start_and_wait + "kill -TERM $pid; wait $pid");
    EXPECT_EQ(result.code, 1) << result.error_tail;
    EXPECT_THAT(json::parse(result.output)["findings"], testing::Not(IsEmpty()));
}

TEST_F(CampaignCommands, AKilledCampaignResumesWithItsFindings) {
    std::ignore = shell(start_and_wait + "kill -KILL $pid; wait $pid");
    const std::string id = load_campaign(scratch / "out").findings.at(0).id;
    const ProcessResult result = shell("$L fuzz " + buggy + " --runs 1 --out out");
    EXPECT_EQ(result.code, 1);
    EXPECT_THAT(result.output, HasSubstr(id));
}

TEST_F(CampaignCommands, ADiskThatTakesNoMoreIsAClearError) {
    const ProcessResult result = shell("ulimit -f 2; $L fuzz " + buggy + " --runs 1500 --seed 1");
    EXPECT_EQ(result.code, 2);
    EXPECT_THAT(result.error_tail, AllOf(HasSubstr("cannot write loopsmith-out/"), HasSubstr("File too large")));
}

TEST_F(CampaignCommands, ReduceAndBlameFindTheOneBadStep) {
    write_atomically(scratch / "big.case", failing_case);
    ASSERT_EQ(shell("$L reduce big.case -o small.case " + buggy).code, 0);
    const Case reduced = load_case(scratch / "small.case");
    EXPECT_EQ(step_kinds(reduced.steps), Tags{"parallel"});
    EXPECT_EQ(reduced.program.stages.size(), 1);

    const json blame = json::parse(shell("$L blame big.case --json " + buggy).output);
    EXPECT_EQ(blame["step"], "S.parallel(k)");
    EXPECT_NE(blame["before"], blame["after"]);
}

TEST_F(CampaignCommands, ReduceShrinksALargePipelineToAFewLines) {
    const std::string file = std::filesystem::absolute("tests/campaign/large_pipeline.case");
    ASSERT_EQ(
        shell(fmt::format("$L reduce '{}' -o small.case --target engine --waive plant.window-too-far", file)).code, 0);
    const Case reduced = load_case(scratch / "small.case");
    EXPECT_EQ(step_kinds(reduced.steps), (Tags{"compute_at", "store_at"}));
    EXPECT_EQ(reduced.program.stages.size(), 2);
}

TEST_F(CampaignCommands, ReduceSaysAtOnceIfTheInputDoesNotFail) {
    write_atomically(scratch / "big.case", failing_case);
    EXPECT_THAT(shell("$L reduce big.case -o small.case --target engine").error_tail, HasSubstr("does not fail"));
    EXPECT_THAT(shell("$L reduce big.case -o small.case --test false").error_tail, HasSubstr("must exit 0"));
    EXPECT_THAT(names_in(scratch / ""), testing::ElementsAre("big.case"));
}

TEST_F(CampaignCommands, ReduceTakesTheUsersOwnTest) {
    write_atomically(scratch / "big.case", failing_case);
    for (const std::string test : {"grep -q reverse", "cat {} | grep -q reverse"}) {
        ASSERT_EQ(shell(fmt::format("$L reduce big.case -o 'my small.case' --test '{}'", test)).code, 0);
        EXPECT_EQ(step_kinds(load_case(scratch / "my small.case").steps), Tags{"reverse"});
    }
}

TEST_F(CampaignCommands, ReduceTriesSmallerShapesOfACaseThatIsTooLargeToCheck) {
    write_atomically(scratch / "big.case",
                     "input A: f32[1024, 1024]\ninput B: f32[1024, 1024]\noutput C: f32[1024, 1024]\n"
                     "C[i, j] = sum(k < 1024) A[i, k] * B[k, j]\n"
                     "schedule:\n  C.split(k, ko, ki, 64)\n  C.parallel(ko)\n");
    const ProcessResult result = shell("$L reduce big.case -o small.case " + buggy);
    ASSERT_EQ(result.code, 0) << result.error_tail;
    EXPECT_TRUE(has_step(load_case(scratch / "small.case"), "parallel"));
}

}  // namespace
}  // namespace loopsmith
