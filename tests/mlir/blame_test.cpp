#include "fuzz/campaign/blame.h"

#include "fuzz/campaign/defect_key.h"
#include "ir/print.h"
#include "tests/mlir/mlir.h"

namespace loopsmith {
namespace {

TEST(MlirBlame, NamesTheTransformAndWhatWasSpecialInItsInput) {
    const auto blamed = [](const std::string& name) {
        const Case subject = load_case("corpus/mlir/" + name + ".case");
        return find_blame(mlir(), subject, mlir().check_one(subject)).pass;
    };
    EXPECT_EQ(blamed("pack_keeps_index"), "structured.pack, on linalg.index");
    EXPECT_EQ(blamed("tile_pad_local_constant"), "tiling, on tensor.pad");
    EXPECT_EQ(blamed("super_vectorize_strided"), "affine-super-vectorize, on plain ops");
}

TEST(MlirBlame, ABadSliceIsTheFaultOfTheTilingThatMadeIt) {
    const Case subject = parse_case(
        "input A: i32[2]\noutput P: i32[2]\nP[i] = A[1 - i]\nschedule:\n"
        "P.mlir.unroll(i, 1)\nP.mlir.bufferize()\nP.mlir.promote()");
    EXPECT_EQ(find_blame(mlir(), subject, mlir().check_one(subject)).pass, "tiling, given an irregular indexing map");
}

TEST(MlirBlame, ACrashIsNotPutDownToAnEarlierWrongValue) {
    const Case subject = parse_case(
        "output P: i32[2]\noutput Q: i32[1, 0]\nP[i] = i\nQ[i, j] = 1\nschedule:\nP.pack([2])\nQ.split(i, a, b, 1)");
    EXPECT_THAT(find_blame(mlir(), subject, mlir().check_one(subject)).pass, testing::StartsWith("tiling"));
}

std::string key_of(const std::string& text) {
    const Case subject = parse_case(text);
    const Outcome outcome = mlir().check_one(subject);
    EXPECT_TRUE(is_finding(outcome.verdict)) << text;
    const Blame blame = find_blame(mlir(), subject, outcome);
    return defect_key({traits_of(subject, outcome), subject, blame.pass}, "mlir", &blame).text;
}

std::string key_in_corpus(const std::string& name) {
    return key_of(to_string(load_case("corpus/mlir/" + name + ".case")));
}

TEST(MlirKeys, AWrongShapeIsOneDefectWhetherOrNotTheVerifierSeesIt) {
    const std::string window = "input A: i32[2]\noutput P: i32[1]\nP[i] = sum(k < 2) A[i + k]\noption mlir.shapes = ";
    const std::string schedule = "\nschedule:\nP.pad([i], multiples=[2])";
    EXPECT_EQ(key_of(window + "static" + schedule), key_of(window + "cast" + schedule));
}

TEST(MlirKeys, TwoComplaintsAboutOnePassAreTwoDefects) {
    EXPECT_NE(key_in_corpus("flatten_dynamic_allocation"), key_in_corpus("flatten_wide_transfer"));
    EXPECT_NE(key_in_corpus("super_vectorize_invariant_store"), key_in_corpus("super_vectorize_outer_bound"));
    EXPECT_NE(key_in_corpus("specialize_transposed_matmul"), key_in_corpus("specialize_dilated_convolution"));
}

TEST(MlirKeys, TwoPathsThroughOnePassAreTwoDefects) {
    EXPECT_NE(key_in_corpus("super_vectorize_strided"), key_in_corpus("super_vectorize_stepped_loop"));
    EXPECT_NE(key_in_corpus("super_vectorize_strided"), key_in_corpus("super_vectorize_division"));
    EXPECT_NE(key_in_corpus("affine_fusion_plain_load"), key_in_corpus("affine_fusion_repeats_init"));
    EXPECT_NE(key_in_corpus("affine_copy_guarded_region"), key_in_corpus("affine_copy_empty_loop"));
    EXPECT_NE(key_in_corpus("forward_copy_loses_fill"), key_in_corpus("vectorize_constant_reduction"));
}

TEST(MlirKeys, AKernelThatTrapsIsWrongCode) {
    EXPECT_EQ(key_of("input A: i32[1] in 1..9\noutput P: i32[1]\nP[i] = 1 / A[i]\nschedule:\nP.pack([2])"),
              key_in_corpus("pack_pads_with_zero"));
}

TEST(MlirKeys, AParallelLoopDoesNotMakeAWrongValueAnotherDefect) {
    Case subject = load_case("corpus/mlir/fuse_elementwise_broadcast_init.case");
    subject.steps.push_back(make_step("P", "mlir.bufferize"));
    subject.steps.push_back(make_step("P", "mlir.apply_registered_pass", {"convert_linalg_to_parallel_loops"}));
    EXPECT_EQ(mlir().check_one(subject).verdict, Verdict::Race);
    EXPECT_EQ(key_of(to_string(subject)), key_in_corpus("fuse_elementwise_broadcast_init"));
}

TEST(MlirKeys, AValueOfTheWrongTypeIsOneDefectWhateverUsesIt) {
    EXPECT_EQ(key_of("input A: i32[1]\noutput P: i32[2]\nP[i] = if i < 1 then A[i] else 1\noption mlir.border = pad\n"
                     "schedule:\nP.split(i, io, ii, 3)\nP.split(ii, a, b, 1)\nP.mlir.peel(io)"),
              key_in_corpus("tile_pad_folded_shape"));
}

TEST(MlirKeys, ACrashThatNoTraceRepeatsGoesByItsStep) {
    const Case subject = load_case("corpus/mlir/range_of_affine_loop.case");
    Traits traits = traits_of(subject);
    traits.verdict = Verdict::Crash;
    traits.signature = "died of SIGSEGV in one place or another";
    EXPECT_EQ(defect_key({traits, subject, ""}, "mlir").text, "crash in integer range analysis");
}

// The tiles write equal values to the result, so they first race once they share a buffer.
TEST(MlirBlame, ARaceIsNotPutDownToTheCodeGenerator) {
    const Case subject = load_case("corpus/mlir/also/fuse_producer_overlapping_tiles.case");
    EXPECT_THAT(find_blame(mlir(), subject, mlir().check_one(subject)).pass, testing::StartsWith("one-shot-bufferize"));
}

TEST(MlirBlame, ACastToAnotherSizeIsTheFaultOfThePassThatMadeIt) {
    const Case subject = parse_case(R"(
        input A: i32[1, 2]
        output P: i32[1, 2]
        P[i, j] = sum(k < 1) A[i + k, j]
        option mlir.ops = filters_first
        option mlir.shapes = cast
        schedule:
        P.mlir.tile_reduction_using_forall([0, 0, 1])
        P.mlir.apply_registered_pass(linalg_fold_unit_extent_dims)
        P.mlir.apply_registered_pass(canonicalize))");
    EXPECT_EQ(find_blame(mlir(), subject, mlir().check_one(subject)).pass, "canonicalize, given a rank-reducing slice");
}

}  // namespace
}  // namespace loopsmith
