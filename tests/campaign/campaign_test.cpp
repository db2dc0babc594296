#include <atomic>
#include <csignal>
#include <mutex>
#include <set>

#include "fuzz/campaign/merge.h"
#include "fuzz/campaign/triage.h"
#include "tests/campaign/support.h"

namespace loopsmith {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;
using Script = ScriptedTarget::Script;

Outcome sound(const Case& /*subject*/) { return {}; }

Outcome bad_vectorize(const Case& subject) {
    if (!has_step(subject, "vectorize")) return {};
    // One defect, under two verdicts.
    return {.verdict = subject.program.stages.size() > 1 ? Verdict::Uninitialized : Verdict::WrongValue};
}

Outcome three_defects(const Case& subject) {
    if (has_step(subject, "unroll")) return {.verdict = Verdict::Crash, .signature = "Unroll.cpp:12"};
    if (has_step(subject, "reverse") && has_step(subject, "parallel")) return {.verdict = Verdict::WrongValue};
    return bad_vectorize(subject);
}

std::vector<std::string> steps_of(const Record& record) {
    std::vector<std::string> steps;
    for (const Finding& finding : record.findings) {
        steps.emplace_back();
        for (const std::string& step : finding.example.traits.steps) steps.back() += step + " ";
        steps.back() += finding.known() ? "known" : "new";
    }
    return steps;
}

std::set<std::string> ids_of(const Record& record) {
    std::set<std::string> ids;
    for (const Finding& finding : record.findings) ids.insert(finding.id);
    return ids;
}

class Campaigns : public testing::Test {
protected:
    Record run(const Script& script) {
        hooks.open = [&](const std::string& name, const TargetSettings&) {
            auto target = std::make_unique<ScriptedTarget>(name, name == "old" ? baseline : script, version);
            target->batch = batch;
            return target;
        };
        return run_campaign(settings, hooks);
    }

    // The programs that a sound target is shown.
    std::multiset<std::string> programs_shown() {
        std::mutex mutex;
        std::multiset<std::string> programs;
        run([&](const Case& subject) {
            const std::scoped_lock lock(mutex);
            programs.insert(to_string(subject));
            return Outcome();
        });
        return programs;
    }

    Scratch scratch;
    CampaignSettings settings{.out = scratch / "out", .targets = {"toy"}, .runs = 400, .seed = 1};
    CampaignHooks hooks;
    Script baseline = sound;
    std::string version = "1.0";
    std::size_t batch = 1;
};

TEST_F(Campaigns, ChecksExactlyTheRunsOfEachTarget) {
    settings.targets = {"toy", "other"};
    settings.jobs = 3;
    batch = 7;
    const Record record = run(sound);
    EXPECT_EQ(record.exit_status(), 0);
    for (const TargetRecord& target : record.targets) EXPECT_EQ(target.tally.cases, 400);
}

TEST_F(Campaigns, ShardsJobsAndResumedRunsDivideOneStreamOfCases) {
    settings.runs = 120;
    const std::multiset<std::string> whole = programs_shown();

    std::multiset<std::string> parts;
    settings.runs = 20;
    settings.jobs = 2;
    settings.shard_count = 3;
    for (settings.shard = 0; settings.shard < 3; ++settings.shard) {
        settings.out = scratch / std::to_string(settings.shard);
        parts.merge(programs_shown());
        parts.merge(programs_shown());
    }
    EXPECT_EQ(parts, whole);
    EXPECT_EQ(load_campaign(settings.out).targets.front().tally.cases, 40);
}

TEST_F(Campaigns, ReportsEachDefectOnceAndCountsEveryFailure) {
    settings.runs = 1500;
    const Record record = run(three_defects);
    EXPECT_THAT(steps_of(record), UnorderedElementsAre("unroll new", "vectorize new", "parallel reverse new"));
    EXPECT_EQ(record.exit_status(), 1);
    const Tally& tally = record.targets.front().tally;
    std::int64_t counted = 0;
    for (const Finding& finding : record.findings) {
        counted += finding.count;
        const Case reduced = load_case(record.finding_folder(finding) + "/reduced.case");
        EXPECT_EQ(three_defects(reduced).verdict, finding.verdict());
        EXPECT_THAT(reduced.expected_verdicts, ElementsAre(VerdictExpectation{"toy", "1", finding.verdict()}));
    }
    EXPECT_EQ(counted, tally.cases - tally.count(Verdict::Pass));
    EXPECT_LT(record.targets.front().reductions, counted / 4);
}

TEST_F(Campaigns, IdsDoNotDependOnTheSeed) {
    const Record first = run(bad_vectorize);
    settings.out = scratch / "second";
    settings.seed = 2;
    EXPECT_EQ(ids_of(run(bad_vectorize)), ids_of(first));
    EXPECT_EQ(first.findings.size(), 1);
}

TEST_F(Campaigns, KnownFindingsAreCountedAndDoNotHideOthers) {
    run(bad_vectorize);
    settings.known = {std::exchange(settings.out, scratch / "second")};
    settings.seed = 2;
    const Record same = run(bad_vectorize);
    EXPECT_THAT(steps_of(same), ElementsAre("vectorize known"));
    EXPECT_EQ(same.exit_status(), 0);

    settings.out = scratch / "third";
    version = "2.0";
    const Record more = run(three_defects);
    EXPECT_THAT(steps_of(more), testing::IsSupersetOf({"vectorize known", "unroll new"}));
    EXPECT_EQ(more.exit_status(), 1);
}

TEST_F(Campaigns, AKnownCaseNeedNotBeReduced) {
    write_atomically(scratch / "known/report.case",
                     "input A: f32[8, 6]\noutput B: f32[8]\nB[i] = maxof(k < 6) A[7 - i, k]\nschedule:\n"
                     "  B.split(i, io, ii, 3)\n  B.reorder(k, ii)\n  B.unroll(k)\n  B.vectorize(io)\n");
    settings.known = {scratch / "known"};
    EXPECT_THAT(steps_of(run(bad_vectorize)), ElementsAre("vectorize known"));
}

TEST_F(Campaigns, OnlyWhatTheBaselineGetsRightIsNew) {
    settings.baseline = "old";
    baseline = bad_vectorize;
    EXPECT_EQ(run(bad_vectorize).exit_status(), 0);
    EXPECT_THAT(steps_of(run(three_defects)), testing::IsSupersetOf({"vectorize known", "unroll new"}));
}

TEST_F(Campaigns, ARegressionIsNewEvenWithTheStepsOfASharedDefect) {
    settings.baseline = "old";
    baseline = [](const Case& subject) {
        return has_tag(features_of(subject), "ordered") ? Outcome() : bad_vectorize(subject);
    };
    EXPECT_EQ(run(bad_vectorize).exit_status(), 1);
}

TEST_F(Campaigns, AResumedCampaignKeepsOpenFindingsAndDropsFixedOnes) {
    const Record first = run(bad_vectorize);
    const Record second = run(bad_vectorize);
    ASSERT_EQ(ids_of(second), ids_of(first)) << second.findings.back().example.text;
    EXPECT_GT(second.findings.front().count, first.findings.front().count);
    EXPECT_EQ(run(sound).exit_status(), 0);
    EXPECT_EQ(ids_of(run(bad_vectorize)), ids_of(first));
}

TEST_F(Campaigns, AVariantThatOutlivesTheFixIsStillReported) {
    const auto on_producer = [](const Case& subject) {
        return has_step(subject, "compute_at") && has_step(subject, "reverse");
    };
    const Script rare = [&](const Case& subject) {
        return Outcome{.verdict = on_producer(subject) ? Verdict::Race : Verdict::Pass};
    };
    const Script both = [&](const Case& subject) {
        if (on_producer(subject)) return rare(subject);
        return Outcome{.verdict = has_step(subject, "compute_at") ? Verdict::WrongValue : Verdict::Pass};
    };
    const Record first = run(both);
    ASSERT_EQ(first.findings.size(), 1);
    EXPECT_THAT(first.findings.front().variants, Contains(HasSubstr("reverse")));

    settings.runs = 1;
    settings.source.skip = {"compute_at"};
    EXPECT_THAT(steps_of(run(rare)), ElementsAre("compute_at reverse new"));
}

TEST_F(Campaigns, AFailureThatWasNotReducedInTimeIsReportedAndResumed) {
    std::atomic<int> failures = 0;
    hooks.interrupted = [&] { return failures >= 2; };
    const Record first = run([&](const Case& subject) {
        Outcome outcome = bad_vectorize(subject);
        failures += is_finding(outcome.verdict) ? 1 : 0;
        return outcome;
    });
    ASSERT_THAT(first.findings, testing::Not(IsEmpty()));
    EXPECT_FALSE(first.findings.front().reduced);
    EXPECT_EQ(first.exit_status(), 1);

    failures = 0;
    settings.runs = 1;
    settings.source.skip = {"vectorize"};
    EXPECT_THAT(steps_of(run(bad_vectorize)), ElementsAre("vectorize new"));
    EXPECT_EQ(names_in(scratch / "out/findings").size(), 1);
    EXPECT_THAT(names_in(scratch / "out/pending/toy"), IsEmpty());
}

TEST(Triage, AWaitingFailureIsAFindingOnlyIfItResemblesNone) {
    const Scratch scratch;
    Folder folder(scratch / "out", CampaignHooks().page);
    ScriptedTarget target("toy", [](const Case& subject) {
        if (subject.steps.empty()) return Outcome();
        return Outcome{.verdict = Verdict::InvalidIr, .signature = has_step(subject, "reverse") ? "rare" : "common"};
    });
    const Tools tools{target, nullptr, [] { return false; }};
    Triage triage(build_of(target.info(), {}), folder, [](const Finding&) {});
    const auto submit = [&](const std::string& step) {
        const Case subject = parse_case("output P: i32[4]\nP[i] = 1\nschedule:\n  P." + step + "(i)\n");
        triage.submit({{subject, target.check_one(subject)}}, tools);
    };
    submit("unroll");
    triage.work(tools);
    submit("parallel");
    submit("reverse");
    std::vector<std::string> titles;
    for (const Finding& finding : triage.finish()) titles.push_back(finding.title());
    EXPECT_THAT(titles, UnorderedElementsAre("invalid-ir after unroll: common", "invalid-ir, not reduced: rare"));
    EXPECT_EQ(names_in(scratch / "out/pending/toy").size(), 2) << "the next run examines both";
}

TEST(Triage, AFamiliarFailureIsConfirmedBeforeItIsReduced) {
    const Scratch scratch;
    Folder folder(scratch / "out", CampaignHooks().page);
    Script script = bad_vectorize;
    ScriptedTarget target("toy", [&](const Case& subject) { return script(subject); });
    const Tools tools{target, nullptr, [] { return false; }};
    Triage triage(build_of(target.info(), {}), folder, [](const Finding&) {});
    const Case subject = parse_case("output P: i32[4]\nP[i] = 1\nschedule:\n  P.vectorize(i)\n");
    const Outcome failure = target.check_one(subject);
    EXPECT_FALSE(triage.is_familiar(subject, failure, tools));
    triage.submit({{subject, failure}}, tools);
    triage.work(tools);
    EXPECT_TRUE(triage.is_familiar(subject, failure, tools));
    EXPECT_FALSE(triage.is_familiar(subject, {.verdict = Verdict::Crash}, tools));

    const Script crashes = [](const Case& other) {
        return Outcome{.verdict = has_step(other, "vectorize") ? Verdict::Crash : Verdict::Pass};
    };
    for (const Script& in_full : {crashes, Script(sound)}) {
        script = in_full;
        for (int times = 0; times < 2; ++times) triage.submit({{subject, failure}}, tools);
        while (triage.waiting() != Urgency::None) triage.work(tools);
    }
    std::vector<Verdict> verdicts;
    for (const Finding& finding : triage.finish()) verdicts.push_back(finding.verdict());
    EXPECT_THAT(verdicts, UnorderedElementsAre(Verdict::WrongValue, Verdict::Crash));
    EXPECT_EQ(names_in(scratch / "out/flaky/toy").size(), 1);
}

TEST(Triage, AFailureThatDoesNotRepeatTakesItsKeyOnlyIfThatIsFiled) {
    ScriptedTarget target("toy", sound);
    Examiner examiner(target, build_of(target.info(), {}), [] { return false; });
    const Failure failure{parse_case("output P: i32[4]\nP[i] = 1\nschedule:\n  P.unroll(i)\n"),
                          {.verdict = Verdict::InvalidIr, .signature = "a bad operand"}};
    const auto key_if = [&](bool is_filed) {
        return examiner.diagnose(failure, failure, [=](const std::string&) { return is_filed; }).key;
    };
    EXPECT_EQ(key_if(false), "flaky invalid-ir: a bad operand");
    EXPECT_EQ(key_if(true), examiner.key_of(failure));
}

TEST(Triage, APatternKeepsItsFeaturesIfTheReducedCaseHasOnlyOthers) {
    const Traits failure{.features = {"float", "iterator as a value"}};
    EXPECT_THAT(features_for_pattern(failure, {.features = {"condition", "float"}}), ElementsAre("float"));
    EXPECT_THAT(features_for_pattern(failure, {}), IsEmpty());
    EXPECT_EQ(features_for_pattern(failure, {.features = {"condition"}}), failure.features);
}

TEST(Buckets, ARareCaseWithTheStepsOfACommonOneAndMoreMayBeItsForm) {
    const auto finding_of = [](const std::string& steps, std::int64_t count) {
        const Case subject = parse_case("output P: i32[]\nP[] = sum(k < 4) k\nschedule:\n" + steps);
        const Build build{.target = "toy", .family = "toy"};
        Finding finding{.build = build, .example = example_of(subject, {Verdict::WrongValue}, build), .count = count};
        finding.identify(steps);
        return finding;
    };
    Buckets buckets;
    const Bucket* common = buckets.add(finding_of("P.reverse(k)\n", 500)).bucket;
    buckets.add(finding_of("P.unroll(k)\n", 5));
    EXPECT_EQ(buckets.common_form_of(finding_of("P.reverse(k)\nP.rfactor(k, X)\n", 1)), &common->finding);
    EXPECT_EQ(buckets.common_form_of(finding_of("P.unroll(k)\nP.rfactor(k, X)\n", 1)), nullptr);
    EXPECT_EQ(buckets.common_form_of(finding_of("P.reverse(k)\nP.parallel(k)\n", 1)), nullptr) << "a use of its own";
}

TEST_F(Campaigns, AFailureThatDoesNotRepeatIsMarkedFlaky) {
    int checks = 0;
    const Record record =
        run([&](const Case&) { return Outcome{.verdict = ++checks == 5 ? Verdict::WrongValue : Verdict::Pass}; });
    ASSERT_EQ(record.findings.size(), 1);
    EXPECT_TRUE(record.findings.front().flaky);
}

TEST_F(Campaigns, SteersAwayFromAKnownDefectWithoutShuttingItOut) {
    settings.runs = 3000;
    const std::int64_t plain = run(bad_vectorize).findings.front().count;
    settings.out = scratch / "steered";
    settings.seconds = 600;
    const std::int64_t steered = run(bad_vectorize).findings.front().count;
    EXPECT_LT(steered, plain / 2);
    EXPECT_GT(steered, plain / 50);
}

TEST_F(Campaigns, IsNotGreenIfNothingWasTested) {
    for (const Verdict verdict : {Verdict::Unsupported, Verdict::Inconclusive, Verdict::Refused}) {
        const Record record = run([&](const Case&) { return Outcome{.verdict = verdict}; });
        EXPECT_EQ(record.exit_status(), 2) << to_string(verdict);
    }
}

TEST_F(Campaigns, OurOwnFaultsAreSavedAndAreNoFindings) {
    batch = 4;
    const Record record = run([](const Case& subject) {
        if (has_step(subject, "fuse")) throw InternalError("two\nlines");
        return Outcome{.lifter_disagrees = has_step(subject, "unroll")};
    });
    EXPECT_THAT(record.findings, IsEmpty());
    const Tally& tally = record.targets.front().tally;
    EXPECT_EQ(tally.cases + tally.internal_errors, 400);
    for (const std::string folder : {"out/internal-errors/toy/", "out/disagreements/toy/"}) {
        EXPECT_NO_THROW(load_case(scratch / (folder + names_in(scratch / folder).at(0))));
    }
}

TEST_F(Campaigns, TheCaseThatKillsLoopsmithItselfIsSaved) {
    const Script fatal = [](const Case& subject) {
        if (has_step(subject, "fuse")) raise(SIGSEGV);
        return Outcome();
    };
    EXPECT_EXIT(run(fatal), testing::KilledBySignal(SIGSEGV), "out/internal-errors/toy/fatal-");
    const std::string folder = scratch / "out/internal-errors/toy/";
    EXPECT_TRUE(has_step(load_case(folder + names_in(folder).at(0)), "fuse"));
}

TEST_F(Campaigns, ABrokenSetUpEndsItWithTheCause) {
    const Record record = run([](const Case&) -> Outcome { throw UserError("the worker is gone"); });
    EXPECT_EQ(record.error, "the worker is gone");
    EXPECT_EQ(record.exit_status(), 2);
}

TEST_F(Campaigns, RefusesAFolderInUseOrOfAnotherFormat) {
    {
        const Folder holder(settings.out, hooks.page);
        EXPECT_THAT(user_error_of([&] { run(sound); }), HasSubstr("another campaign is using"));
    }
    write_atomically(settings.out + "/campaign.json", R"({"format": 2})");
    EXPECT_THAT(user_error_of([&] { run(sound); }), HasSubstr("campaign.json: it has format 2"));
}

TEST_F(Campaigns, FocusAndSkipSteerTheSteps) {
    settings.source = {.focus = {"unroll"}, .skip = {"fuse", "split:round_up"}};
    const Tally tally = run(sound).targets.front().tally;
    EXPECT_GE(tally.steps.at("unroll").tried, 390);
    EXPECT_FALSE(tally.steps.contains("fuse") || tally.steps.contains("split:round_up"));
    EXPECT_TRUE(tally.steps.contains("split"));
    settings.source.skip = {"spilt"};
    EXPECT_THAT(user_error_of([&] { run(sound); }), HasSubstr("--skip spilt: there is no such step"));
}

TEST_F(Campaigns, AroundChecksTheCaseAndItsNeighbours) {
    settings.source.around = parse_case("input Odd: i32[9]\noutput Rare: i32[9]\nRare[i] = Odd[i]\n");
    const std::multiset<std::string> shown = programs_shown();
    EXPECT_TRUE(shown.contains(to_string(*settings.source.around)));
    EXPECT_GT(std::ranges::count_if(shown, [](const std::string& text) { return text.contains("Rare"); }), 300);
    EXPECT_GT(std::set(shown.begin(), shown.end()).size(), 200);
}

TEST_F(Campaigns, ACorpusIsReplayedAndPrunedOfOurOwnFilesOnly) {
    settings.corpus = scratch / "corpus";
    const std::string plain = "input Mine: i32[9]\noutput B: i32[9]\nB[i] = Mine[i]\n";
    write_atomically(scratch / "corpus/0a1b2c", plain);
    write_atomically(scratch / "corpus/3d4e5f", "\xff not a case");
    write_atomically(scratch / "corpus/loopsmith-useless.case", plain);
    EXPECT_THAT(programs_shown(), Contains(to_string(parse_case(plain))));
    const std::vector<std::string> names = names_in(settings.corpus);
    EXPECT_THAT(names, testing::IsSupersetOf({"0a1b2c", "3d4e5f"}));
    EXPECT_THAT(names, testing::Not(Contains("loopsmith-useless.case")));
    EXPECT_GT(names.size(), 50);

    write_atomically(scratch / "corpus/mine.case", plain + "schedule:\n  B.spilt(i)\n");
    EXPECT_THAT(user_error_of([&] { run(sound); }), HasSubstr("mine.case:5: "));
}

TEST_F(Campaigns, MergeAddsUpShardsAndNamesTheMissingOnes) {
    settings.shard_count = 4;
    std::int64_t failures = 0;
    for (const int shard : {0, 2}) {
        settings.shard = shard;
        settings.out = scratch / std::to_string(shard);
        failures += run(bad_vectorize).findings.at(0).count;
    }
    const auto merge = [&](const std::string& other) {
        return merge_campaigns(scratch / "all", {scratch / "0", scratch / other}, hooks.page);
    };
    merge("2");
    merge("2");
    const Record merged = load_campaign(scratch / "all");
    ASSERT_EQ(merged.findings.size(), 1);
    EXPECT_EQ(merged.findings.front().count, failures);
    EXPECT_EQ(merged.targets.front().tally.cases, 800);
    EXPECT_THAT(merged.problems, ElementsAre("missing shards 1, 3 of 4"));

    EXPECT_THAT(user_error_of([&] { merge("0"); }), HasSubstr("would count twice"));
    EXPECT_THAT(user_error_of([&] { merge_campaigns(scratch / "0", {scratch / "2"}, hooks.page); }),
                HasSubstr("holds a campaign of its own"));
    version = "1.1";
    settings.shard = 1;
    settings.out = scratch / "1";
    run(sound);
    EXPECT_THAT(user_error_of([&] { merge("1"); }), HasSubstr("cannot merge different builds"));
}

}  // namespace
}  // namespace loopsmith
