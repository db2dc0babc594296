#include "oracles/reference.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <string>

#include "ir/error.h"
#include "ir/parse.h"

namespace loopsmith {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::HasSubstr;
using testing::Le;

std::vector<Run> runs(const std::string& text) { return runs_of(parse_case(text).program); }

Expected result(const std::string& text) {
    const Program program = parse_case(text).program;
    return evaluate(program, runs_of(program)).front();
}

std::vector<Cell> output(const std::string& text) { return result(text).outputs.front().cells; }

std::string rejection(const std::string& text) {
    try {
        result(text);
    } catch (const UserError& error) {
        return error.in_file("case").what();
    }
    return "accepted";
}

// A program whose one output element is `definition`, over the values of A.
std::string over(const std::string& type, const std::string& values, const std::string& definition) {
    const std::string count = std::to_string(std::ranges::count(values, ',') + 1);
    return "input A: " + type + "[" + count + "] = [" + values + "]\noutput O: " + type + "[]\nO[] = " + definition;
}

TEST(Data, EachColumnRunsOnMixedNegativeAndPositiveData) {
    const auto all = runs("size n = 40, 50\ninput A: i32[n]\noutput B: i32[n]\nB[i] = A[i]");
    ASSERT_EQ(all.size(), 6);
    EXPECT_EQ(all[4].label, "n = 50, negative data");
    EXPECT_LT(std::ranges::min(all[0].inputs[0].cells), 0);
    EXPECT_GT(std::ranges::max(all[0].inputs[0].cells), 0);
    EXPECT_THAT(all[1].inputs[0].cells, Each(AllOf(Ge(-9), Le(-1))));
    EXPECT_THAT(all[2].inputs[0].cells, Each(AllOf(Ge(1), Le(9))));
}

TEST(Data, AnElementSurvivesEditsElsewhere) {
    const auto small = runs("input A: i32[2, 3]\noutput B: i32[]\nB[] = 0")[0].inputs[0].cells;
    const auto large =
        runs("size n = 5\ninput Z: i8[4]\ninput A: i32[4, n]\noutput B: i32[]\nB[] = 1")[0].inputs[1].cells;
    EXPECT_THAT(small, ElementsAre(large[0], large[1], large[2], large[5], large[6], large[7]));
}

TEST(Data, ARunThatWouldRepeatAnotherIsLeftOut) {
    EXPECT_EQ(runs(over("i32", "1, 2", "A[0]")).size(), 1);
    EXPECT_EQ(runs("input A: u8[30]\noutput B: u8[]\nB[] = A[0]").size(), 2);
    EXPECT_EQ(runs("size n = 3, 4, 3\noutput B: i32[n]\nB[i] = i").size(), 2);
}

TEST(Data, TheWidestRangeWorks) {
    const auto cells =
        runs("input A: i64[64] in -9223372036854775807..9223372036854775807\noutput B: i64[]\nB[] = A[0]")[0]
            .inputs[0]
            .cells;
    EXPECT_LT(std::ranges::min(cells), -(Cell{1} << 60));
    EXPECT_GT(std::ranges::max(cells), Cell{1} << 60);
}

TEST(Reference, IntegersRoundDownAndUnsignedOnesWrap) {
    EXPECT_THAT(output("input A: i32[4] = [-7, -1, 0, 7]\noutput Q: i32[4]\nQ[i] = A[i] / 2"),
                ElementsAre(-4, -1, 0, 3));
    EXPECT_THAT(output(over("i32", "7, -3", "A[0] % A[1]")), ElementsAre(-2));
    EXPECT_THAT(output(over("u8", "3, 200", "A[0] - A[1]")), ElementsAre(59));
    EXPECT_THAT(output(over("u32", "4294967295", "A[0] * A[0]")), ElementsAre(1));
    EXPECT_THAT(output(over("i32", "200", "i32(i8(A[0]))")), ElementsAre(-56));
    EXPECT_THAT(output(over("i32", "-7", "i32(f32(A[0]) / 2)")), ElementsAre(-3));
}

TEST(Reference, EvaluatesOnlyWhatItNeeds) {
    EXPECT_THAT(
        output("input A: i32[2] = [5, 6]\noutput P: i32[3]\nP[i] = if i >= 1 and A[i - 1] > 5 then A[i - 1] else 9"),
        ElementsAre(9, 9, 6));
    EXPECT_THAT(output(over("i32", "0, 4", "sum(k < 3) 8 / A[k] where not (k == 2 or A[k] == 0) from 1")),
                ElementsAre(3));
}

TEST(Reference, ReducesAndFolds) {
    EXPECT_THAT(output(over("i32", "1, 0, 1, 1", "fold(k < 4) acc * 2 + A[k] from 0")), ElementsAre(11));
    EXPECT_THAT(output(over("i32", "1, 2, 3", "prod(k < 3, r < 2) A[k] + r")), ElementsAre(144));
    EXPECT_THAT(output(over("i8", "1", "maxof(k < 0) A[k]")), ElementsAre(-128));
    EXPECT_THAT(output(over("i32", "4", "sum() A[0] from 3")), ElementsAre(7));
}

TEST(Reference, RunsUpdatesInOrder) {
    EXPECT_THAT(output("input A: i32[5] = [1, 1, 0, 1, 1]\noutput H: i32[2]\nH[i] = 0\n"
                       "update Count: H[A[k]] += 1 for k < 5 where H[A[k]] < 3"),
                ElementsAre(1, 3));
    EXPECT_THAT(output("output S: i32[4]\nS[i] = i + 1\nupdate Scan: S[k + 1] += S[k] for k < 3"),
                ElementsAre(1, 3, 6, 10));
}

TEST(Reference, RejectsAnInvalidProgramWithItsLineAndPlace) {
    EXPECT_EQ(rejection("input A: i32[2, 3]\noutput B: i32[3]\nB[i] = A[0, i + 1]"),
              "case:3: `B` reads A[0, 3], out of bounds for the shape [2, 3], at i = 2 (mixed data)");
    EXPECT_THAT(rejection(over("i32", "0", "1 / A[0]")), HasSubstr("divides by zero"));
    EXPECT_THAT(rejection(over("f32", "0", "1 / A[0]")), HasSubstr("divides by zero"));
    EXPECT_THAT(rejection(over("i8", "100", "A[0] + A[0]")), HasSubstr("overflows i8"));
    EXPECT_THAT(rejection(over("i8", "-128", "abs(A[0])")), HasSubstr("overflows i8"));
    EXPECT_THAT(rejection(over("i64", "4294967296", "A[0] * A[0]")), HasSubstr("overflows i64"));
    EXPECT_THAT(rejection(over("f32", "256", "f32(u8(A[0]))")), HasSubstr("cannot hold it"));
    EXPECT_THAT(rejection(over("i32", "1", "clamp(0, A[0], 0)")), HasSubstr("low bound above"));
    EXPECT_THAT(rejection("output H: i32[2]\nH[i] = 0\nupdate U: H[k] = 1 for k < 3"), HasSubstr("writes H[2]"));
}

TEST(Reference, RejectsOverflowInAnyOrder) {
    EXPECT_THAT(rejection(over("i8", "100, -100, 100", "sum(k < 3) A[k]")), HasSubstr("in some order"));
    EXPECT_THAT(rejection(over("i8", "0, 20, 20", "prod(k < 3) A[k]")), HasSubstr("in some order"));
    EXPECT_THAT(rejection(over("i8", "-1, 2, 64", "prod(k < 3) A[k]")), HasSubstr("in some order"));
    EXPECT_THAT(rejection(over("i8", "100, -100, 100", "0\nupdate U: O[] += A[k] for k < 3")),
                HasSubstr("in some order"));
    EXPECT_THAT(output(over("i8", "-2, 64", "prod(k < 2) A[k]")), ElementsAre(-128));
    EXPECT_THAT(output(over("i8", "100, -100, 100", "fold(k < 3) acc + A[k] from 0")), ElementsAre(100));
}

TEST(Reference, KnowsWhenFloatsAreInexact) {
    EXPECT_TRUE(result(over("f32", "0.5, 3, -1024", "sum(k < 3) A[k] * A[k] / 4")).exact);
    EXPECT_TRUE(result(over("f32", "1024, 1024, 1024, 3", "prod(k < 4) A[k]")).exact);
    EXPECT_FALSE(result(over("f32", "1", "A[0] / 3")).exact);
    EXPECT_FALSE(result(over("f64", "1", "A[0] / 3")).exact);
    EXPECT_FALSE(result(over("f32", "16777216, -16777216, 1", "sum(k < 3) A[k]")).exact);
    EXPECT_FALSE(result(over("f32", "0, 4097, 4097", "prod(k < 3) A[k]")).exact);
    EXPECT_FALSE(result(over("i32", "16777217", "i32(f32(A[0]))")).exact);
}

TEST(Reference, RefusesTooMuchWorkBeforeItStarts) {
    EXPECT_THROW(result(over("u8", "1", "sum(a < 1000000, b < 1000000) A[0]")), LimitReached);
}

}  // namespace
}  // namespace loopsmith
