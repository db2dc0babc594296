#include "fuzz/campaign/defect_key.h"
#include "fuzz/campaign/diagnose.h"
#include "fuzz/campaign/quota.h"
#include "reports/campaign_junit.h"
#include "reports/html.h"
#include "reports/markdown.h"
#include "tests/campaign/support.h"

namespace loopsmith {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const Case& three_steps() {
    static const Case subject = parse_case(
        "input A: i32[4, 6]\noutput B: i32[4, 6]\nB[i, j] = A[3 - i, j / 2]\n"
        "schedule:\n  B.split(j, jo, ji, 4, tail=round_up)\n  B.unroll(ji)\n  B.parallel(i)\n");
    return subject;
}

Outcome bad_unroll(const Case& subject) {
    return {.verdict = has_step(subject, "unroll") ? Verdict::WrongValue : Verdict::Pass, .native = true};
}

Blame blame_with_verdicts(const std::vector<std::optional<Verdict>>& verdicts) {
    ScriptedTarget target("toy", bad_unroll);
    target.tracer = [&](const Case& subject) {
        std::vector<Checkpoint> trace;
        for (const std::optional<Verdict>& verdict : verdicts) {
            const std::string pass = trace.empty() ? "schedule" : "pass" + std::to_string(trace.size());
            trace.push_back({pass, pass + " of " + std::to_string(subject.steps.size()), verdict});
        }
        return trace;
    };
    return find_blame(target, three_steps(), target.check_one(three_steps()));
}

TEST(Blame, NamesTheStepWhoseResultIsAlreadyWrong) {
    const Blame blame = blame_with_verdicts({Verdict::WrongValue, Verdict::WrongValue});
    EXPECT_EQ(blame.summary(), "step 2, B.unroll(ji)");
    EXPECT_EQ(blame.before, "schedule of 1");
    EXPECT_EQ(blame.after, "schedule of 2");
}

TEST(Blame, NamesAnEarlierStepThatThePassesCoveredFor) {
    ScriptedTarget target("toy", bad_unroll);
    target.tracer = [](const Case& subject) {
        const Verdict verdict = subject.steps.empty() ? Verdict::Pass : Verdict::OutOfBounds;
        return std::vector<Checkpoint>{{"schedule", std::to_string(subject.steps.size()) + " steps", verdict}};
    };
    const Blame blame = find_blame(target, three_steps(), target.check_one(three_steps()));
    EXPECT_EQ(blame.step_number, 1);
    EXPECT_EQ(blame.before, "0 steps");
    EXPECT_EQ(blame.after, "1 steps");
}

TEST(Blame, NamesThePassThatBreaksARightSchedule) {
    const Blame blame = blame_with_verdicts({Verdict::Pass, Verdict::Pass, Verdict::Race, Verdict::Race});
    EXPECT_EQ(blame.pass, "pass2");
    EXPECT_EQ(blame.before, "pass1 of 2");
    EXPECT_EQ(blame.after, "pass2 of 2");
}

TEST(Blame, NamesEveryPassWhoseIrCannotBeChecked) {
    EXPECT_EQ(blame_with_verdicts({std::nullopt, std::nullopt, Verdict::WrongValue}).pass, "schedule to pass2");
}

TEST(Blame, IgnoresAFaultThatALaterPassPutsRight) {
    EXPECT_EQ(blame_with_verdicts({Verdict::OutOfBounds, Verdict::Refused, Verdict::Race}).pass, "pass2");
}

TEST(Blame, NamesTheCodeGeneratorOnlyIfTheLastIrIsRight) {
    EXPECT_EQ(blame_with_verdicts({Verdict::Pass, Verdict::Pass}).pass, code_generator);
    EXPECT_EQ(blame_with_verdicts({Verdict::Pass, std::nullopt}).pass, "");
}

TEST(Blame, NamesTheUnscheduledProgram) {
    ScriptedTarget target("toy", [](const Case&) { return Outcome{.verdict = Verdict::Crash}; });
    EXPECT_EQ(find_blame(target, three_steps(), {.verdict = Verdict::Crash}).summary(), "the unscheduled program");
}

TEST(Traits, HoldAppliedStepsAndFeaturesButNoNames) {
    const Traits traits = traits_of(three_steps(), {.verdict = Verdict::Race, .refusals = {{1, "no", ""}}});
    EXPECT_THAT(traits.steps, ElementsAre("parallel", "split:round_up"));
    EXPECT_THAT(traits.features, ElementsAre("divided index", "reversed index"));
}

TEST(Examiner, ARareDefectDoesNotShrinkIntoACommonOne) {
    ScriptedTarget target("toy", [](const Case& subject) {
        if (has_step(subject, "unroll") && has_step(subject, "parallel")) {
            return Outcome{.verdict = Verdict::OutOfBounds, .signature = "rare"};
        }
        return Outcome{.verdict = Verdict::OutOfBounds, .signature = "common"};
    });
    const Failure failure{three_steps(), target.check_one(three_steps())};
    Examiner examiner(target, build_of(target.info(), {}), [] { return false; });
    const Finding finding = examiner.diagnose(failure, examiner.isolate(failure));
    EXPECT_THAT(finding.example.traits.steps, ElementsAre("parallel", "unroll"));
}

TEST(Examiner, FindsASecondDefectBehindAKnownOne) {
    ScriptedTarget target("toy", [](const Case& subject) {
        return has_step(subject, "parallel") ? Outcome{.verdict = Verdict::Race} : bad_unroll(subject);
    });
    Examiner examiner(target, {}, [] { return false; });
    const auto rest = examiner.without({three_steps(), target.check_one(three_steps())}, {"parallel"});
    ASSERT_TRUE(rest);
    EXPECT_EQ(rest->outcome.verdict, Verdict::WrongValue);
    EXPECT_FALSE(examiner.without(*rest, {"unroll"}));
}

TEST(Examiner, AStepThatOnlyMovesTheSymptomGivesWayAndIsKeptAsAVariant) {
    ScriptedTarget target("toy", [](const Case& subject) {
        if (!has_step(subject, "unroll")) return Outcome();
        return Outcome{.verdict = has_step(subject, "parallel") ? Verdict::Race : Verdict::WrongValue};
    });
    const Failure failure{three_steps(), target.check_one(three_steps())};
    Examiner examiner(target, build_of(target.info(), {}), [] { return false; });
    const Finding finding = examiner.diagnose(failure, examiner.isolate(failure));
    EXPECT_EQ(finding.key, "silent: unroll");
    EXPECT_THAT(finding.aliases, ElementsAre("silent: parallel; parallel + unroll")) << "`parallel` keeps its own key";
    EXPECT_THAT(finding.variants, ElementsAre(AllOf(HasSubstr("parallel"), HasSubstr("race"))));
}

TEST(Examiner, ADefectInAnotherUseOfOneOfItsStepsDoesNotAbsorbAFinding) {
    ScriptedTarget target("toy", [](const Case& subject) {
        const auto on_reduction = [&](const Step& step) { return step.name() == "parallel" && step.word("v") == "k"; };
        const bool shares_window =
            has_step(subject, "compute_at") && has_step(subject, "store_at") && has_step(subject, "parallel");
        return Outcome{.verdict = shares_window || std::ranges::any_of(subject.steps, on_reduction) ? Verdict::Race
                                                                                                    : Verdict::Pass};
    });
    const Case subject = parse_case(
        "temp P: i32[4]\noutput Q: i32[4]\nP[i] = 1\nQ[i] = P[i]\nschedule:\n"
        "  P.compute_at(Q, i)\n  Q.parallel(i)\n  P.store_at(root)\n");
    const Failure failure{subject, target.check_one(subject)};
    EXPECT_EQ(Examiner(target, {}, [] { return false; }).diagnose(failure, failure).key,
              "silent: store_at outside a concurrent loop");
}

std::string key_of(const std::string& read, const std::string& steps, std::string_view pass = "") {
    const Case subject =
        parse_case("temp P: i32[4]\noutput Q: i32[4]\nP[i] = 1\nQ[i] = " + read + "\nschedule:\n" + steps);
    return defect_key({traits_of(subject, {.verdict = Verdict::WrongValue}), subject, pass}, "toy").text;
}

TEST(DefectKey, NamesTheChiefStepATellingFeatureAndThePass) {
    const std::string placed = "  P.compute_at(Q, i)\n";
    EXPECT_EQ(key_of("P[i]", placed), "silent: compute_at [wrong-value]");
    EXPECT_EQ(key_of("P[i] + i", "  P.split(i, io, ii, 2)\n" + placed), "silent: compute_at [wrong-value]");
    EXPECT_EQ(key_of("P[3 - i / 2]", placed), "silent: compute_at [divided index]");
    EXPECT_EQ(key_of("fold(k < 8) P[k / 2]", "  Q.reverse(k)\n"), "silent: reverse [ordered]");
    EXPECT_EQ(key_of("P[i]", placed + "  P.cache_write(W)\n"), "silent: compute_at, then cache_write [wrong-value]");
    EXPECT_EQ(key_of("P[i]", placed + "  P.store_at(root)\n  Q.parallel(i)\n", "bounds to sliding"),
              "silent: store_at, concurrent in sliding");
}

TEST(DefectKey, NamesAUseOfAStepThatNeedsItsOwnCheck) {
    EXPECT_EQ(key_of("sum(k < 4) P[k]", "  Q.parallel(i)\n"), "silent: parallel");
    EXPECT_EQ(key_of("sum(k < 4) P[k]", "  Q.parallel(k)\n"), "silent: parallel on a reduction loop");
    EXPECT_EQ(key_of("fold(k < 4) P[k]", "  Q.parallel(k)\n"), "silent: parallel on an ordered loop");
    EXPECT_EQ(key_of("P[i]", "  Q.compute_inline()\n"), "silent: compute_inline of an output");
    const std::string window = "  Q.split(i, io, ii, 2)\n  P.compute_at(Q, ii)\n  P.store_at(Q, io)\n";
    EXPECT_EQ(key_of("P[i]", window + "  Q.parallel(ii)\n"), "silent: store_at outside a concurrent loop");
    EXPECT_EQ(key_of("P[i]", window + "  Q.parallel(io)\n"), "silent: store_at, concurrent [wrong-value]");
}

TEST(Examiner, AReductionDoesNotTradeOneUseOfAStepForAnother) {
    const TargetSettings settings{.waived = {"parallel.ordered", "parallel.reduction"}};
    const std::unique_ptr<Target> engine = open_target("engine", settings);
    const Case subject =
        parse_case("input A: i32[5]\noutput P: i32[]\nP[] = fold(k < 5) acc * 2 + A[k]\nschedule:\n  P.parallel(k)\n");
    const Failure failure{subject, engine->check_one(subject)};
    Examiner examiner(*engine, build_of(engine->info(), settings), [] { return false; });
    EXPECT_EQ(examiner.diagnose(failure, failure).key, "silent: parallel on an ordered loop");
}

TEST(Quota, NeverAllowsMoreThanAQuarterOfTheWhole) {
    const Quota quota(2, 100);
    EXPECT_TRUE(quota.allows_urgent(30, 1));
    EXPECT_FALSE(quota.allows_routine(30, 1));
    for (const double elapsed : {1.0, 50.0, 99.9}) {
        EXPECT_FALSE(quota.allows_urgent(50, elapsed) || quota.allows_routine(50, elapsed));
    }
    EXPECT_TRUE(quota.exhausted(50));
}

Record hostile_record() {
    const Build build{.target = "exec:it's <b>", .family = "toy", .version = "1.2", .waived = {"a.rule"}};
    const Buffer expected{"B", Scalar::I32, {2, 2}, {1, 2, 3, 4}};
    const Buffer actual{"B", Scalar::I32, {2, 2}, {1, 2, 7, 4}};
    const Outcome outcome{.verdict = Verdict::WrongValue,
                          .detail = "<script>\n```\n\xff",
                          .mismatch = Mismatch{"mixed data", expected, actual}};
    Finding finding{.build = build, .example = example_of(three_steps(), outcome, build), .count = 3};
    finding.example.blame = Blame{2, "B.unroll(ji)", "Simplify", "a < b", "a > b"};
    finding.identify("key");
    return {.folder = "out", .seconds = 1, .targets = {{build}}, .findings = {finding}};
}

TEST(Reports, ThePageHasWhatAnIssueNeeds) {
    EXPECT_THAT(finding_page(hostile_record().findings.front(), "my out"),
                AllOf(HasSubstr("toy 1.2"), HasSubstr("expect toy 1: wrong-value"), HasSubstr("| `B[1, 0]` | 3 | 7 |"),
                      HasSubstr("step 2, B.unroll(ji), in the pass Simplify"), HasSubstr("````text\n<script>"),
                      HasSubstr(R"(replay 'my out/reduced.case' --target 'exec:it'\''s <b>' --waive a.rule)")));
}

TEST(Reports, ACompilersTextStaysTextInHtmlAndXml) {
    const auto harmless = AllOf(Not(HasSubstr("<script>")), Not(HasSubstr("<b>")), HasSubstr("&lt;script"));
    EXPECT_THAT(campaign_html(hostile_record()), AllOf(harmless, HasSubstr("B[1, 0]: expected 3, got 7")));
    EXPECT_THAT(campaign_junit(hostile_record()), AllOf(harmless, HasSubstr("<failure")));
}

TEST(Folder, AFindingComesBackAsItWasSaved) {
    const Scratch scratch;
    const Record record = hostile_record();
    const Finding& saved = record.findings.front();
    const Folder folder(scratch / "out", finding_page);
    folder.save(record);
    folder.save(saved);
    const Finding loaded = load_campaign(scratch / "out").findings.at(0);
    EXPECT_EQ(loaded.id, saved.id);
    EXPECT_EQ(loaded.example.traits, saved.example.traits);
    EXPECT_EQ(loaded.example.mismatch->actual, saved.example.mismatch->actual);
    EXPECT_EQ(loaded.example.blame->summary(), saved.example.blame->summary());
}

}  // namespace
}  // namespace loopsmith
