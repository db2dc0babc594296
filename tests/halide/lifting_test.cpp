#include "fuzz/campaign/blame.h"
#include "fuzz/campaign/case_seed.h"
#include "fuzz/generator.h"
#include "ir/print.h"
#include "tests/halide/halide.h"

namespace loopsmith {
namespace {

using enum Verdict;

TEST(HalideLifting, ComputesAsTheLanguageDoes) {
    for (const std::string type : {"i8", "i16", "i32", "i64", "u8", "u16", "u32", "f32", "f64"}) {
        const Outcome outcome = halide().check_one(
            parse_case("input A: " + type + "[20]\noutput B: " + type +
                       "[19]\nB[i] = if A[i] < 2 or not i < 15 then (A[i] - A[i + 1]) / 2 + -A[i] % 4 "
                       "else clamp(abs(A[i] * A[i + 1]), 2, 20) - min(A[i], " +
                       type + "(i))\nschedule:\nB.split(i, io, ii, 8)\nB.vectorize(ii)"));
        EXPECT_EQ(outcome.verdict, Pass) << type << ": " << outcome.detail;
        EXPECT_TRUE(outcome.lifted && outcome.native) << type;
    }
}

TEST(HalideLifting, DivisionRoundsDownForANegativeDivisor) {
    const Outcome outcome =
        halide().check_one(parse_case("input A: i32[30]\ninput D: i32[30] in -5..-1\noutput B: i32[30]\n"
                                      "B[i] = 100 * (A[i] / D[i]) + A[i] % D[i]"));
    EXPECT_EQ(outcome.verdict, Pass) << outcome.detail;
}

TEST(HalideLifting, ALoadThatIsThrownAwayDoesNotRace) {
    for (const char* text :
         {"output P: i32[2]\nP[i] = sum(k < 3) 1\nschedule:\nP.rfactor(k, X)\nX.vectorize(k)\nX.parallel(i)",
          "temp P: i32[3, 2]\ntemp Q: i32[3, 2]\noutput R: i32[3, 2]\nP[i, j] = 1\nQ[i, j] = sum() P[i, j]\n"
          "R[i, j] = Q[i, j]\nschedule:\nQ.parallel(j)\nQ.vectorize(i)",
          "output P: i32[4]\nP[i] = sum() 1\nschedule:\nP.split(i, io, ii, 3)\nP.parallel(io)\n"
          "P.split(ii, a, b, 2, tail=halide.predicate_stores)"}) {
        const Outcome outcome = halide().check_one(parse_case(text));
        EXPECT_EQ(outcome.verdict, Pass) << outcome.detail;
        EXPECT_TRUE(outcome.lifted);
    }
}

TEST(HalideLifting, GarbageThatIsThrownAwayMayDecideAnAllocation) {
    const Outcome outcome = halide().check_one(parse_case(
        "temp P: i32[]\ntemp Q: i32[1]\noutput R: i32[]\nP[] = 1\nQ[i] = fold(k < 1) P[] where acc >= 1\nR[] = Q[0]\n"
        "schedule:\nQ.split(i, io, ii, 2, tail=round_up)\nP.compute_at(Q, ii)"));
    EXPECT_EQ(outcome.verdict, Pass) << outcome.detail;
    EXPECT_TRUE(outcome.lifted);
}

TEST(HalideLifting, AnUpdateUnderAMutexLiftsAndDoesNotRace) {
    const Outcome outcome =
        halide().check_one(parse_case("input A: i32[9]\noutput P: i32[2]\noutput Q: i32[2]\nP[i], Q[i] = 0, 0\n"
                                      "update U: P[k % 2], Q[k % 2] = P[k % 2] + A[k], Q[k % 2] + k for k < 9\n"
                                      "schedule:\nU.halide.atomic()\nU.parallel(k)"));
    EXPECT_EQ(outcome.verdict, Pass) << outcome.detail;
    EXPECT_TRUE(outcome.lifted);
}

TEST(HalideLifting, ACaseLowersTheSameWhateverCameBefore) {
    const auto lifting = open_target("halide@21", {.mode = Mode::Lift});
    const Case subject = load_case("corpus/halide/bounds_name_captured.case");
    const Outcome first = lifting->check_one(subject);
    EXPECT_EQ(first.verdict, OutOfBounds);
    EXPECT_EQ(lifting->check_one(subject).detail, first.detail);
}

TEST(HalideLifting, SeesARaceWithNoLuck) {
    EXPECT_EQ(halide().check_one(load_case("corpus/halide/hoist_storage_specialized.case")).verdict, Race);
}

// Halide has bugs, so some of these fail. None may fail through the adapter.
TEST(HalideLifting, AgreesWithNativeRunsOnGeneratedCases) {
    constexpr int count = 40;
    int lifted = 0;
    for (int index = 0; index < count; ++index) {
        Random random = random_for_case(1, index);
        const Case subject = generate_case(random, halide().info().capabilities);
        const Outcome outcome = halide().check_one(subject);
        EXPECT_FALSE(outcome.lifter_disagrees) << outcome.detail << '\n' << to_string(subject);
        EXPECT_FALSE(outcome.detail.contains("adapter")) << outcome.detail << '\n' << to_string(subject);
        EXPECT_NE(outcome.verdict, Unsupported) << outcome.detail << '\n' << to_string(subject);
        lifted += outcome.lifted ? 1 : 0;
    }
    EXPECT_GE(lifted, count * 4 / 5);
}

std::string blamed_pass(const std::string& name) {
    const Case subject = load_case("corpus/halide/" + name + ".case");
    return find_blame(halide(), subject, halide().check_one(subject)).pass;
}

TEST(HalideLifting, BlameNamesThePass) {
    EXPECT_EQ(blamed_pass("window_skipped_iteration"), "sliding window");
    EXPECT_EQ(blamed_pass("tuple_hidden_dependency"), "destructuring tuple-valued realizations");
    EXPECT_EQ(blamed_pass("trim_loop_carried"), "loop trimming");
    EXPECT_EQ(blamed_pass("output_load_alignment"), code_generator);
}

TEST(HalideLifting, SeesALoadInTheAddressOfAPrefetch) {
    const Case subject = load_case("corpus/halide/prefetch_index_load.case");
    EXPECT_EQ(open_target("halide@21", {.mode = Mode::Lift})->check_one(subject).verdict, OutOfBounds);
    EXPECT_EQ(blamed_pass("prefetch_index_load"), "injecting prefetches");
}

TEST(HalideLifting, SeesAnOverrunThatANativeRunHides) {
    const Outcome outcome = halide().check_one(load_case("corpus/halide/rfactor_overcomputed.case"));
    EXPECT_EQ(outcome.verdict, OutOfBounds);
    EXPECT_EQ(outcome.shows_natively, false);
}

}  // namespace
}  // namespace loopsmith
