#include <gtest/gtest.h>

#include "fuzz/campaign/diagnose.h"
#include "ir/parse.h"
#include "oracles/target.h"

namespace loopsmith {
namespace {

const std::string copy = "input A: i32[2]\noutput P: i32[2]\nP[i] = A[i]\nschedule:\n";
const std::string shifted = "input A: i32[1]\noutput P: i32[2]\nP[i] = if i >= 1 then A[i - 1] else 0\nschedule:\n";
const std::string chain = "input A: i32[2]\ntemp P: i32[2]\noutput Q: i32[2]\nP[i] = A[i]\nQ[i] = P[i]\nschedule:\n";

class TvmKey : public testing::Test {
protected:
    std::string key_of(const std::string& text) {
        const Case subject = parse_case(text);
        const Outcome outcome = target_->check_one(subject);
        EXPECT_TRUE(is_finding(outcome.verdict)) << text;
        return Examiner(*target_, build_of(target_->info(), {}), [] { return false; }).describe({subject, outcome}).key;
    }

    std::unique_ptr<Target> target_ = open_target("tvm");
};

TEST_F(TvmKey, TwoFaultsOfOnePrimitiveDiffer) {
    EXPECT_NE(key_of(copy + "P.split(i, o, n, 3)\nP.tvm.reindex_cache_read(A, X)"),
              key_of(shifted + "P.tvm.reindex_cache_read(A, X)"));
}

TEST_F(TvmKey, TheStepsThatSetTheSceneDoNotMatter) {
    EXPECT_EQ(key_of(chain + "P.compute_at(Q, i)\nQ.pad_einsum([3])"),
              key_of(chain + "P.merge(i, Q, i)\nQ.pad_einsum([3])"));
}

TEST_F(TvmKey, PrimitivesThatShareTheirCodeShareTheirDefects) {
    EXPECT_EQ(key_of(copy + "P.split(i, o, n, 3)\nP.tvm.reindex_cache_read(A, X)"),
              key_of(copy + "P.tvm.split(i, o, n, 3)\nP.tvm.reindex_cache_write(X)"));
}

TEST_F(TvmKey, TheStepsAfterTheBlamedOneDoNotMatter) {
    const std::string lost_guard = copy + "P.split(i, o, n, 3)\nP.tvm.reindex_cache_write(X)\n";
    EXPECT_EQ(key_of(lost_guard), key_of(lost_guard + "P.compute_inline()"));
}

TEST_F(TvmKey, AStrideOfZeroIsOneDefectWhereverItIsMet) {
    const std::string stride = "input A: i32[1]\noutput P: i32[2]\nP[i] = A[i - i]\nschedule:\n";
    const std::string key = key_of(stride + "P.tvm.transform_block_layout()");
    EXPECT_EQ(key, key_of("temp P: i32[1]\noutput Q: i32[2]\nP[i] = 1\nQ[i] = P[i - i]"));
    EXPECT_NE(key, key_of("output P: i32[1, 0]\nP[i, j] = 1\nschedule:\nP.fuse(i, j, f)"));
}

TEST_F(TvmKey, ItDoesNotMatterWhatGaveAResultItsSecondWriter) {
    const std::string sum = "output P: i32[1]\nP[i] = sum(k < 1) 1\nschedule:\n";
    const std::string key = key_of("output P: i32[1]\nP[i] = fold(k < 1) acc\nschedule:\nP.tvm.write_at(i)");
    EXPECT_EQ(key, key_of(sum + "P.decompose_reduction(i, X)\nP.tvm.write_at(i)"));
    EXPECT_NE(key, key_of(copy + "P.split(i, o, n, 3)\nP.tvm.write_at(n)"));
}

TEST_F(TvmKey, AKernelThatTrapsIsAsWrongAsAWrongValue) {
    EXPECT_EQ(key_of("input A: i32[3, 7] in 1..3\noutput P: i32[3, 7]\nP[i, j] = 1 / A[i, j]\n"
                     "schedule:\nP.pad_einsum([1, 3])"),
              key_of("output P: i32[]\nP[] = sum(k < 1) 1\nschedule:\nP.pad_einsum([2])"));
}

TEST_F(TvmKey, TheArithmeticHasItsDefectsWhereverTheyAreMet) {
    const std::string folded = key_of("output P: u8[1]\nP[i] = u8(0 - i)\nschedule:\nP.unroll(i)\nP.pad_einsum([2])");
    EXPECT_EQ(folded,
              key_of("temp P: i32[1]\noutput Q: i32[1]\nP[i] = 1\nQ[j] = if j < 0 then P[i32(u8(j - 1))] else 0"));
    EXPECT_NE(folded, key_of("input A: i32[2]\noutput P: i32[2]\nP[i] = A[i32(u8(i - 1)) % 2]"));
}

}  // namespace
}  // namespace loopsmith
