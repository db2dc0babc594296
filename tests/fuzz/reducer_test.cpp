#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <set>

#include "fuzz/edit/edit.h"
#include "fuzz/generator.h"
#include "fuzz/reduce.h"
#include "ir/parse.h"
#include "ir/print.h"

namespace loopsmith {
namespace {

using StepTest = std::function<bool(const Outline&, const Step&)>;

// A made-up defect: some step whose names exist passes the test.
Predicate has_step(StepTest test) {
    return [test](const Case& subject) {
        Outline outline(subject.program);
        for (const Step& step : subject.steps) {
            if (outline.missing_name(step)) continue;
            if (test(outline, step)) return true;
            outline.apply(step);
        }
        return false;
    };
}

Predicate has_step(std::string_view name) {
    return has_step([name](const Outline& /*outline*/, const Step& step) { return step.name() == name; });
}

// Of a split into several tiles, what is left over. Otherwise -1.
std::int64_t leftover(const Outline& outline, const Step& step) {
    if (step.name() != "split") return -1;
    const std::int64_t extent = outline.find_stage(step.stage)->find_loop(step.word("v"))->extent.value_or(0);
    const std::int64_t factor = step.integer("factor");
    return factor > 1 && factor < extent ? extent % factor : -1;
}

void expect_reduced(std::string_view from, const Predicate& predicate, std::string_view to) {
    EXPECT_EQ(to_string(reduce_case(parse_case(from), {predicate})), to_string(parse_case(to)));
}

constexpr std::string_view pipeline = R"(
    size rows = 6, 3
    input Image: f32[rows, 23]
    input Weights: f32[3]
    temp Blur: f32[rows, 21]
    temp Scaled: f32[rows, 21]
    output Total: f32[rows]
    output Copy: f32[21, rows]
    Blur[y, x] = sum(t < 3) Image[y, x + t] * Weights[t]
    Scaled[y, x] = if x > 2 then Blur[y, x] * 2 else 0
    Total[y] = maxof(x < 21) Scaled[y, x] from 1
    Copy[x, y] = Scaled[y, x]
    option tvm.index = i64
    schedule:
      Blur.split(x, tile, lane, 8, tail=round_up)
      Blur.reorder(tile, y, lane)
      Blur.vectorize(lane)
      Total.split(x, big, small, 7)
      Total.rfactor(small, Partial)
      Partial.reverse(big)
      Copy.parallel(x)
    expect engine: pass
)";

TEST(Reducer, DropsASplitAndRenamesTheLoopsOfLaterSteps) {
    expect_reduced(pipeline, has_step("vectorize"), R"(
        output P: i32[1]
        P[i] = 1
        schedule:
          P.vectorize(i)
    )");
}

TEST(Reducer, MovesAStepOffAStageThatAnotherStepMade) {
    const Case reduced = reduce_case(parse_case(pipeline), {has_step("reverse")});
    EXPECT_EQ(reduced.steps.size(), 1);
    EXPECT_EQ(reduced.program.stages.size(), 1);
}

TEST(Reducer, FreesAStepOfEveryStepThatMadeItsLoop) {
    const Predicate shows = has_step("vectorize");
    for (std::uint64_t seed = 0; seed < 1500; ++seed) {
        Random random(seed);
        const Case subject = generate_case(random, engine_capabilities());
        if (!shows(subject)) continue;
        const Case reduced = reduce_case(subject, {shows});
        EXPECT_EQ(reduced.steps.size(), 1) << to_string(reduced);
    }
}

TEST(Reducer, StatesACopyInTheProgramIfAnotherStepOnlyNeedsAProducer) {
    for (const std::string steps : {"S.cache_read(A, N)\n N.compute_at(S, i)", "S.cache_write(N)\n S.compute_at(N, i0)",
                                    "S.rfactor(k, N)\n N.compute_at(S, i)"}) {
        const Case failing =
            parse_case("input A: i32[4, 3]\noutput S: i32[4]\nS[i] = sum(k < 3) A[i, k]\nschedule:\n " + steps);
        const Case reduced = reduce_case(failing, {has_step([](const Outline& outline, const Step& step) {
                                             return step.name() == "compute_at" &&
                                                    !outline.consumers(*outline.find_stage(step.stage)).empty();
                                         })});
        EXPECT_EQ(reduced.steps.size(), 1) << to_string(reduced);
    }
}

constexpr std::string_view large = R"(
    input A: i32[1024, 1024]
    input B: i32[1024, 1024]
    output C: i32[1024, 1024]
    C[i, j] = sum(k < 1024) A[i, k] * B[k, j]
    schedule:
      C.split(i, io, ii, 32)
      C.split(k, ko, ki, 100)
)";

TEST(Reducer, ShrinksLargeShapesFirstAndKeepsDivisibility) {
    for (const bool divides : {true, false}) {
        const Predicate shows = has_step([&](const Outline& outline, const Step& step) {
            return divides ? leftover(outline, step) == 0 : leftover(outline, step) > 0;
        });
        std::int64_t most_work = 0;
        const Case reduced = reduce_case(parse_case(large), {[&](const Case& subject) {
                                             most_work = std::max(most_work, work_of(subject.program));
                                             return shows(subject);
                                         }});
        EXPECT_LT(most_work, 1000);
        EXPECT_EQ(work_of(reduced.program), divides ? 4 : 3) << to_string(reduced);
    }
}

TEST(Reducer, KeepsListsInLineWithTheIteratorsThatRemain) {
    const Predicate pads_reduction = has_step([](const Outline& outline, const Step& step) {
        const auto& iterators = outline.find_stage(step.stage)->iterators;
        const auto& multiples = step.integers("multiples");
        return multiples.size() == iterators.size() && !multiples.empty() &&
               iterators.back().kind == IteratorKind::Reduce && multiples.back() > 1;
    });
    expect_reduced(R"(
        input A: i32[2, 2, 3] = [[[1, 2, 3], [4, 5, 6]], [[1, 2, 3], [4, 5, 6]]]
        output M: i32[2, 2]
        M[i, j] = maxof(k < 3) A[i, j, k]
        schedule:
          M.pad_einsum([1, 5, 4])
    )",
                   pads_reduction, R"(
        output P: i32[]
        P[] = sum(k < 1) 1
        schedule:
          P.pad_einsum([2])
    )");
}

TEST(Reducer, ReportsProgressAndStopsWhenAsked) {
    std::vector<Case> seen;
    const ReduceHooks hooks{[&](const Case& smaller) { seen.push_back(smaller); }, [&] { return seen.size() == 2; }};
    const Case reduced = reduce_case(parse_case(pipeline), {has_step("vectorize")}, hooks);
    ASSERT_EQ(seen.size(), 2);
    EXPECT_TRUE(reduced == seen.back());
}

TEST(Reducer, PassesOnWhatAPredicateThrows) {
    const Predicate broken = [](const Case& /*subject*/) -> bool { throw std::runtime_error("no worker"); };
    EXPECT_THROW(reduce_case(parse_case(pipeline), {has_step("none"), broken}), std::runtime_error);
}

// A defect in the last kind of step, which shows only while the program has as many reads as one of its stages had.
std::pair<Case, Predicate> generated_failure(std::uint64_t seed) {
    Random random(seed);
    Case subject = generate_case(random, engine_capabilities());
    RC_PRE(!subject.steps.empty());
    const std::size_t reads = reads_of(subject.program.stages.back()).size();
    const Predicate shows = [reads, step = has_step(subject.steps.back().name())](const Case& candidate) {
        return step(candidate) && std::ranges::any_of(candidate.program.stages, [&](const Stage& stage) {
                   return reads_of(stage).size() >= reads;
               });
    };
    RC_PRE(shows(subject));
    return {std::move(subject), shows};
}

RC_GTEST_PROP(Reducer, TestsEachCandidateOnceAndOnlyValidOnes, (std::uint64_t seed)) {
    const auto [subject, shows] = generated_failure(seed);
    std::set<std::string> tested = {to_string(subject)};
    const Case reduced = reduce_case(subject, {[&](const Case& candidate) {
                                         const std::string text = to_string(candidate);
                                         RC_ASSERT(tested.insert(text).second);
                                         RC_ASSERT(parse_case(text) == candidate);
                                         RC_ASSERT(validity_of(candidate.program) != Validity::Invalid);
                                         return shows(candidate);
                                     }});
    RC_ASSERT(shows(reduced));
    for (std::size_t place = 0; place < reduced.steps.size(); ++place) {
        Case shorter = reduced;
        shorter.steps.erase(shorter.steps.begin() + static_cast<std::ptrdiff_t>(place));
        RC_ASSERT_FALSE(shows(shorter));
    }
}

RC_GTEST_PROP(Reducer, GivesOneResultOnAnyNumberOfThreads, (std::uint64_t seed)) {
    const auto [subject, shows] = generated_failure(seed);
    RC_ASSERT(to_string(reduce_case(subject, {shows})) == to_string(reduce_case(subject, {shows, shows, shows})));
}

}  // namespace
}  // namespace loopsmith
