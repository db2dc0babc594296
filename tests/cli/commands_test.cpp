#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <pugixml.hpp>

#include "fuzz/campaign/files.h"
#include "ir/parse.h"
#include "oracles/worker/process.h"

namespace loopsmith {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

const std::string toy = "exec:examples/toy_worker.py";
const std::string sum = "input A: i32[6] = [1, 2, 3, 4, 5, 6]\noutput S: i32[]\nS[] = sum(k < 6) A[k]\n";
const std::string toy_bug = sum + "schedule:\n  S.split(k, a, b, 3)\n  S.split(b, c, d, 2)\n";

class Commands : public testing::Test {
protected:
    ~Commands() override { remove_path(folder_); }

    std::string write(const std::string& name, const std::string& text) {
        write_atomically(folder_ + name, text);
        return folder_ + name;
    }

    static ProcessResult run(std::vector<std::string> arguments) {
        arguments.insert(arguments.begin(), LOOPSMITH_PROGRAM);
        return run_process({arguments}, "", {.cpu_seconds = 300});
    }

    ProcessResult replay(const std::string& text, const std::string& target, const std::string& flag = "--json") {
        return run({"replay", "--target", target, write("one.case", text), flag});
    }

    std::string folder_ = fmt::format("{}loopsmith-cli-{}/", testing::TempDir(), getpid());
};

TEST_F(Commands, BadUsageExitsWithTwo) {
    const std::string file = write("sum.case", sum);
    const std::vector<std::pair<std::vector<std::string>, std::string>> mistakes{
        {{}, "replay"},
        {{"repaly"}, "repaly"},
        {{"replay"}, "PATH"},
        {{"replay", folder_ + "absent.case"}, "absent.case"},
        {{"replay", "docs"}, "no .case file"},
        {{"replay", file, "--target", "engine,nope"}, "'nope' is not a target"},
        {{"replay", file, "--mode", "fast"}, "--mode"},
        {{"replay", file, "--waive", "no.such-rule"}, "no.such-rule"},
        {{"gen", "--count", "-1"}, "negative"},
        {{"export", file, "--to", "cobol"}, "cobol"},
    };
    for (const auto& [arguments, cause] : mistakes) {
        const ProcessResult result = run(arguments);
        EXPECT_EQ(result.summary(), "exited with status 2") << cause;
        EXPECT_THAT(result.error_tail, HasSubstr(cause));
    }
}

TEST_F(Commands, ReplayReportsRefusalsAndSkippedLines) {
    const ProcessResult result = replay(
        sum + "schedule:\n  S.unroll(x)\nexpect engine: refused skip.no-such-name\nexpect tvm: pass\n", "engine");
    EXPECT_TRUE(result.succeeded());
    const json document = json::parse(result.output);
    ASSERT_EQ(document["results"].size(), 1U);
    const json& only = document["results"][0];
    EXPECT_EQ(only["verdict"], "refused");
    EXPECT_EQ(only["expected"], true);
    EXPECT_EQ(only["refusals"][0]["step"], "S.unroll(x)");
    EXPECT_EQ(only["refusals"][0]["line"], 5);
    EXPECT_EQ(document["skipped"][0]["target"], "tvm");
}

TEST_F(Commands, ReplayFailsOnALineThatDoesNotHold) {
    EXPECT_EQ(replay(sum + "expect S = 21\n", "engine").code, 0);
    const ProcessResult value = replay(sum + "expect S = 22\n", "engine");
    EXPECT_EQ(value.code, 1);
    EXPECT_THAT(value.output, HasSubstr("the reference gives S = 21"));
    EXPECT_EQ(replay(sum + "expect engine: finding\n", "engine").code, 1);
    EXPECT_EQ(replay(sum + "schedule:\n  S.unroll(x)\nexpect engine: refused pad.no-bound\n", "engine").code, 1);
    EXPECT_EQ(replay(toy_bug, toy).code, 1);
    EXPECT_EQ(replay(toy_bug + "expect toy: finding\n", toy).code, 0);
}

TEST_F(Commands, ARecordedBugBindsOnItsVersionOnly) {
    const auto state = [&](const std::string& text) {
        const ProcessResult result = replay(text, toy);
        return fmt::format("{} {}", result.code, json::parse(result.output)["results"][0].value("bug", ""));
    };
    EXPECT_EQ(state(toy_bug + "expect toy 1: wrong-value\n"), "0 still open");
    EXPECT_EQ(state(sum + "expect toy 1.0: wrong-value\n"), "1 fixed");
    EXPECT_EQ(state(toy_bug + "expect toy 10: wrong-value\n"), "0 still open");
    EXPECT_EQ(state(sum + "expect toy 0.9: wrong-value\n"), "0 fixed");
}

TEST_F(Commands, ReplayGoesOnPastABadFile) {
    write("a.case", "input A: i32[2]\noutput B: i32[3]\nB[i] = A[i]\n");
    write("b <&\x01>.case", sum + "expect engine: refused\n");
    write("deeper/c.case", sum + "expect mlir: pass\n");
    const ProcessResult result = run({"replay", folder_, "--target", "engine", "--junit", folder_ + "junit.xml"});
    EXPECT_EQ(result.code, 2);
    EXPECT_THAT(result.error_tail, HasSubstr("a.case:3: "));
    pugi::xml_document report;
    ASSERT_TRUE(report.load_file((folder_ + "junit.xml").c_str()));
    for (const auto& [counter, count] : {std::pair{"tests", 4}, {"failures", 1}, {"errors", 1}, {"skipped", 1}}) {
        EXPECT_EQ(report.child("testsuites").attribute(counter).as_int(), count) << counter;
    }
    EXPECT_THAT(run({"replay", folder_ + "a.case", "--target", "engine"}).error_tail, HasSubstr("a.case:3: "));
}

TEST_F(Commands, BisectTellsGoodBadAndUntestable) {
    EXPECT_EQ(replay(sum + "expect toy 1: wrong-value\n", toy, "--bisect").code, 0);
    EXPECT_EQ(replay(toy_bug + "expect toy 1: wrong-value\n", toy, "--bisect").code, 1);
    EXPECT_EQ(replay(toy_bug + "expect toy 1: crash\n", toy, "--bisect").code, 125);
    EXPECT_EQ(replay(toy_bug, "exec:false", "--bisect").code, 125);
    EXPECT_EQ(replay("not a case", toy, "--bisect").code, 128);
}

TEST_F(Commands, GenRepeatsItselfAndKeepsToTheTarget) {
    EXPECT_EQ(run({"gen", "--seed", "3", "--count", "5"}).output, run({"gen", "--seed", "3", "--count", "5"}).output);
    EXPECT_NE(run({"gen", "--seed", "3"}).output, run({"gen", "--seed", "4"}).output);
    ASSERT_TRUE(run({"gen", "--count", "30", "--out", folder_, "--target", toy}).succeeded());
    const json results = json::parse(run({"replay", folder_, "--target", toy, "--json"}).output)["results"];
    EXPECT_EQ(results.size(), 30U);
    EXPECT_THAT(results.dump(), AllOf(Not(HasSubstr("unsupported")), Not(HasSubstr("skip.no-form"))));
}

TEST_F(Commands, ListingsHaveTheirKeys) {
    EXPECT_TRUE(json::parse(run({"rules", "--json"}).output).at("rules").at(0).at("waivable").is_boolean());
    EXPECT_EQ(json::parse(run({"steps", "--json", "--target", toy}).output).at("steps").size(), 3U);
    EXPECT_EQ(json::parse(run({"targets", "--json", "--target", "engine," + toy}).output)["targets"][1]["version"],
              "1.0");
    EXPECT_THAT(run({"export", write("sum.case", sum), "--to", "c"}).output, HasSubstr("int main("));
}

TEST_F(Commands, ConformSaysWhatIsWrong) {
    const ProcessResult good = run({"conform", "--target", toy});
    EXPECT_TRUE(good.succeeded()) << good.output;
    EXPECT_THAT(good.output, HasSubstr("ok    reorder(j, i)"));

    std::string source = read_whole("examples/toy_worker.py");
    source.replace(source.find("({} // {})"), 10, "int({} / {})");
    const ProcessResult bad = run({"conform", "--target", "exec:python3 " + write("truncates.py", source)});
    EXPECT_EQ(bad.code, 1);
    EXPECT_THAT(bad.output, HasSubstr("FAIL  division that rounds down"));
}

TEST_F(Commands, ACampaignFindsReducesAndReportsTheToysBug) {
    const ProcessResult result =
        run({"fuzz", "--target", toy, "--seed", "1", "--runs", "400", "--jobs", "1", "--out", folder_, "--json"});
    EXPECT_EQ(result.code, 1) << result.error_tail;
    const json findings = json::parse(result.output)["findings"];
    ASSERT_FALSE(findings.empty());
    for (const json& finding : findings) {
        EXPECT_EQ(finding["verdict"], "wrong-value");
        const Case reduced = load_case(finding["case"]);
        ASSERT_EQ(reduced.steps.size(), 2U);
        EXPECT_EQ(reduced.steps[1].word("v"), reduced.steps[0].word("inner"));
    }
    EXPECT_THAT(read_whole(folder_ + "report.html"), HasSubstr(findings[0]["id"].get<std::string>()));
}

}  // namespace
}  // namespace loopsmith
