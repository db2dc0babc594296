#include <fmt/format.h>

#include <algorithm>

#include "fuzz/generator.h"
#include "ir/print.h"
#include "ir/steps/mlir_rewrites.h"
#include "oracles/mlir/run_lines.h"
#include "tests/mlir/mlir.h"

namespace loopsmith {
namespace {

using testing::HasSubstr;

void expect_pass(const Case& subject, const std::string& in_script) {
    SCOPED_TRACE(to_string(subject));
    const Outcome outcome = mlir().check_one(subject);
    EXPECT_EQ(outcome.verdict, Verdict::Pass)
        << outcome.detail << (outcome.refusals.empty() ? "" : outcome.refusals[0].message);
    EXPECT_TRUE(outcome.lifted && outcome.native);
    EXPECT_THAT(mlir().reproducer(subject).value(), HasSubstr(in_script));
}

std::string first_rule(const Case& subject) {
    const Outcome outcome = mlir().check_one(subject);
    return outcome.verdict == Verdict::Refused ? outcome.refusals.at(0).rule : std::string(to_string(outcome.verdict));
}

ProcessResult run_lines(const Case& subject) {
    return mlir_target::run_lines(mlir().reproducer(subject).value(), MLIR_ROOT);
}

TEST(MlirSteps, EachBecomesItsTransformAndKeepsTheResult) {
    const std::string tiled = "C.split(i, io, ii, 2)\nC.split(k, ko, ki, 4)\nC.reorder(io, ko, ii, j, ki)\n";
    const std::string padded = tiled + "C.pad([ii, ki])\n";
    const std::string vectors = "C.split(k, ko, ki, 2)\nC.reorder(ko, i, j, ki)\nC.vectorize(i)\nC.mlir.bufferize()\n";
    const std::pair<std::string, const char*> schedules[] = {
        {tiled, "tile_sizes [2, 0, 4]"},
        {"C.reorder(k, j, i)", "iterator_interchange = [2, 1, 0]"},
        {"C.split(j, jo, ji, 3)\nC.parallel(jo)", "tile_using_forall"},
        {"C.partition(j, [2, 3])", "structured.split"},
        {tiled + "C.fuse(io, ko, f)", "loop.coalesce"},
        {tiled + "C.unroll(ko)", "{factor = 2}"},
        {tiled + "C.vectorize(ii)", "vector_sizes [2, 7, 4]"},
        {"D.split(i, io, ii, 2)\nC.compute_at(D, io)", "fuse_into_containing_op"},
        {"C.split(k, ko, ki, 2)\nC.rfactor(ko, R)", "split_reduction"},
        {"C.split(k, ko, ki, 4)\nC.rfactor(ki, R)", "tile_reduction_using_for"},
        {"C.split(i, io, ii, 2)\nC.parallel(io)\nC.decompose_reduction(ii, Z)", "fuse_into_containing_op"},
        {"C.pad_einsum([4, 1, 4])", "pad_to_multiple_of [4, 4]"},
        {"C.pack([2, 0, 4])", "packed_sizes = [2, 0, 4]"},
        {"C.pack([2, 0, 4], value=0, outer=[3, 7, 2])", "linalg.pack %A"},
        {"C.transform_layout(C, order=[1, 0], tiles=[0, 2], value=0)", "outer_dims_perm = [1, 0]"},
        {"C.mlir.tile_using_forall([2, 3, 0], num_threads=true)", "num_threads [2, 3, 0]"},
        {"D.mlir.fuse([2, 3])", "structured.fuse"},
        {"C.mlir.tile_reduction_using_forall([0, 0, 4])", "tile_reduction_using_forall"},
        {"C.mlir.split_reduction(3, inner_parallel=true)", "inner_parallel"},
        {"C.mlir.pad_tiling_interface([8, 0, 8])", "padding_sizes [8, 0, 8]"},
        {"C.mlir.vectorize([6, 7, 6])", "vector_sizes [6, 7, 6]"},
        {"C.mlir.specialize()\nC.mlir.transpose_matmul()\nC.mlir.generalize()", "transpose_matmul"},
        {padded + "C.mlir.hoist_pad(B, 2)", "by 2 loops"},
        {padded + "C.mlir.vectorize_operand(A)", "vector_sizes [2, 4]"},
        {padded + "C.mlir.rewrite_in_destination_passing_style(A)", "rewrite_in_destination_passing_style"},
        {padded + "C.mlir.bufferize_to_allocation(A)", "bufferize_to_allocation"},
        {"C.pack([2, 0, 4])\nC.mlir.pack_transpose(A, outer_perm=[1, 0])", "pack_transpose"},
        {"C.pack([2, 0, 4])\nC.mlir.tile_operand(A, [1, 1])", "tile_sizes [1, 1]"},
        {"C.pack([2, 0, 4])\nC.mlir.tile_operand(A, [1, 1], use_forall=true)", "tile_using_forall"},
        {"C.pack([2, 0, 4])\nC.mlir.lower_packs(always_reshape=true)", "lowerPadLikeWithInsertSlice = false"},
        {"C.mlir.pack_greedily([2, 3, 4], order=[1, 2, 0])", "matmul_inner_dims_order = [1, 2, 0]"},
        {"D.mlir.fuse([2, 3], interchange=[1, 0])", "interchange [1, 0]"},
        {"C.mlir.promote_tensor(1)", "promote_tensor"},
        {"C.split(j, jo, ji, 7)\nC.mlir.promote_if_one_iteration(jo)", "promote_if_one_iteration"},
        {"C.mlir.bufferize(top_down)\nC.mlir.convert_to_loops()", "analysis-heuristic=top-down"},
        {"D.mlir.apply_registered_pass(remove_dead_values)", "remove-dead-values"},
        {tiled + "C.mlir.peel(io)", "loop.peel"},
        {tiled + "C.mlir.insert_slice_to_copy()\nC.mlir.eliminate_empty_tensors()", "insert_slice_to_copy"},
        {tiled + "C.mlir.bufferize()\nC.mlir.promote()", "structured.promote"},
        {vectors + "C.mlir.hoist_redundant_vector_transfers()\nC.mlir.erase_dead_alloc_and_stores()",
         "hoist_redundant"},
        {vectors + "C.mlir.apply_patterns(transfer_to_scf, strategy=full_unroll)", "full_unroll = true"},
        {"C.mlir.bufferize()\nC.mlir.apply_registered_pass(convert_linalg_to_affine_loops)\n"
         "C.mlir.apply_registered_pass(affine_loop_tile, size=3, strategy=separate)",
         R"("tile-size" = 3, "separate" = true)"},
    };
    for (const auto& [schedule, in_script] : schedules) expect_pass(dense_layer(schedule), in_script);
}

TEST(MlirSteps, IndependentLoopsMerge) {
    expect_pass(parse_case("input A: i32[6]\noutput P: i32[6]\noutput Q: i32[6]\nP[i] = A[i] + 1\nQ[i] = A[i] * 2\n"
                           "schedule:\nP.split(i, a, b, 2)\nQ.split(i, c, d, 2)\nP.merge(a, Q, c)"),
                "fuse_sibling");
}

// The worker runs a pass from a pipeline, and the reproducer from a transform op. Each spells the options its own way.
TEST(MlirSteps, EveryRewriteAndStrategyIsSpelledAsMlirKnowsIt) {
    const auto target = open_target("mlir@22", {.mode = Mode::Lift});
    std::string all_passes;
    const auto check = [&](const std::string& step) {
        const Outcome outcome =
            target->check_one(parse_case("output P: i32[]\nP[] = 1\nschedule:\nP.mlir.bufferize()\n" + step));
        EXPECT_EQ(outcome.verdict, Verdict::Pass) << step << outcome.detail;
        if (step.contains("registered")) all_passes += step;
    };
    for (const auto& [kind, table] :
         {std::pair("patterns", mlir_pattern_sets()), std::pair("registered_pass", mlir_passes())}) {
        for (const MlirRewrite& rewrite : table) {
            // They count as unrolling.
            const char* size = rewrite.name.contains("loop_unroll") ? ", size=1" : "";
            check(fmt::format("P.mlir.apply_{}({}{})\n", kind, rewrite.name, size));
            for (const MlirStrategy& strategy : mlir_strategies()) {
                if (strategy.rewrite != rewrite.name) continue;
                check(fmt::format("P.mlir.apply_{}({}{}, strategy={})\n", kind, rewrite.name, size, strategy.name));
            }
        }
    }
    const ProcessResult result =
        run_lines(parse_case("output P: i32[]\nP[] = 1\nschedule:\nP.mlir.bufferize()\n" + all_passes));
    EXPECT_TRUE(result.succeeded()) << result.error_tail;
}

TEST(MlirOptions, NamedOpsTakeTransposedAndConcatenatedOperands) {
    expect_pass(parse_case("input A: i32[3, 2]\ninput B: i32[3, 4]\noutput C: i32[2, 4]\n"
                           "C[i, j] = sum(k < 3) A[k, i] * B[k, j]\noption mlir.ops = named"),
                "linalg.matmul indexing_maps");
    expect_pass(parse_case("input A: i32[2, 3]\ninput B: i32[2, 2]\noutput C: i32[2, 5]\n"
                           "C[i, j] = if j < 3 then A[i, j] else B[i, j - 3]\noption mlir.border = pad"),
                "tensor.concat dim(1)");
    const std::string convolution =
        "input A: i32[4, 5]\ninput W: i32[2, 2]\noutput C: i32[3, 4]\n"
        "C[i, j] = sum(k < 2, r < 2) A[i + k, j + r] * W[k, r]\noption mlir.ops = ";
    expect_pass(parse_case(convolution + "filters_first\nschedule:\nC.mlir.transpose_conv2d()"), "conv_2d_nhwc_fhwc");
    expect_pass(parse_case(convolution + "depthwise"), "depthwise_conv_2d_nhwc_hwcm");
}

TEST(MlirOptions, EachChangesThePayloadAndKeepsTheResult) {
    const auto window = [](const std::string& option) {
        return parse_case(
            "input A: i32[8]\ninput W: i32[3]\ntemp P: i32[9]\noutput C: i32[4]\noutput S: i32[3]\n"
            "P[i] = if i >= 1 then A[i - 1] else 0\nC[i] = sum(k < 3) P[2 * i + k] * W[k]\n"
            "S[i] = A[2 * i + 1]\noption mlir." +
            option);
    };
    expect_pass(window("reads = map"), "(d0 * 2 + 1)");
    expect_pass(window("reads = slice"), "%A[1] [3] [2]");
    expect_pass(window("reads = extract"), "tensor.extract %A");
    expect_pass(window("border = pad"), "tensor.pad");
    expect_pass(window("ops = channels"), "linalg.conv_1d_nwc_wcf");
    expect_pass(window("ops = channels_first"), "linalg.conv_1d_ncw_fcw");
    expect_pass(window("shapes = cast"), "tensor<8xi32> to tensor<?xi32>");
    expect_pass(dense_layer("", "option mlir.ops = named"), "linalg.matmul");
    expect_pass(dense_layer("D.vectorize(i)", "option mlir.vector_sizes = power_of_two"), "vector_sizes [8, 8]");
    expect_pass(dense_layer("C.vectorize(k)", "option mlir.multi_reduction = inner_reduction"), "=inner-reduction");
}

TEST(MlirRefusals, MlirItselfRefusesAPadWithNoBoundAndAnArtificialPack) {
    EXPECT_EQ(
        first_rule(parse_case("size n = 3\ninput A: i32[n]\noutput B: i32[n]\nB[i] = A[i]\nschedule:\nB.pad([i])")),
        "mlir.refused");
    EXPECT_EQ(first_rule(dense_layer("C.pack([0, 0, 4], value=0, outer=[5, 7, 3])")), "mlir.refused");
}

TEST(MlirRefusals, TheCallersDutiesAreNeverBroken) {
    EXPECT_EQ(first_rule(dense_layer("C.pad([k], multiples=[4], values=[1, 1, 0])")), "caller.pad.not-neutral");
    EXPECT_EQ(first_rule(dense_layer("C.pack([0, 0, 4], value=1)")), "caller.pad.not-neutral");
    EXPECT_EQ(first_rule(dense_layer("C.mlir.tile_using_forall([0, 0, 2])")), "caller.tile.not-spatial");
    EXPECT_EQ(first_rule(dense_layer("C.mlir.fuse([0, 0, 2])")), "caller.tile.not-spatial");
    EXPECT_EQ(first_rule(dense_layer("C.mlir.vectorize([4, 7, 6])")), "caller.vectorize.below-extent");
    EXPECT_EQ(first_rule(dense_layer("C.split(i, io, ii, 0)")), "caller.split.bad-factor");
    EXPECT_EQ(first_rule(dense_layer("C.merge(i, D, i)")), "caller.merge.dependent");
}

TEST(MlirRefusals, NoThreadGetsAnEmptyTileOfAWindow) {
    const std::string window = "input A: i32[5]\noutput P: i32[2]\nP[i] = sum(k < 3) A[2 * i + k]\nschedule:\n";
    EXPECT_EQ(first_rule(parse_case(window + "P.mlir.tile_reduction_using_forall([0, 4])")), "caller.tile.empty");
    EXPECT_EQ(first_rule(parse_case(window + "P.mlir.tile_using_forall([3, 0], num_threads=true)")),
              "caller.tile.empty");
    EXPECT_EQ(first_rule(parse_case(window + "P.mlir.tile_reduction_using_forall([0, 4], tile_sizes=[0, 1])")),
              "caller.tile.empty");
    EXPECT_EQ(first_rule(parse_case(window + "P.mlir.tile_reduction_using_forall([0, 3])")), "pass");
}

// The first tile lies wholly in the border, so the branch that would copy from A has an empty slice at the tile's end.
TEST(MlirRefusals, AnEmptyTileOfDynamicSizeMayStartAtTheEnd) {
    EXPECT_EQ(first_rule(parse_case(R"(
        size n = 1
        input A: i32[n + 7]
        output P: i32[n + 9]
        P[i] = if i >= 1 and i < n + 1 then A[i] else 0
        option mlir.border = pad_local_const
        schedule:
        P.mlir.apply_registered_pass(canonicalize)
        P.mlir.peel(i, peel_front=true)
        P.mlir.apply_registered_pass(canonicalize))")),
              "caller.tile.empty");
}

TEST(MlirRefusals, TileSizesBesideThreadsDoNotBoundATile) {
    const std::string tiled =
        "size n <= 8 = 8\ninput A: i32[n]\noutput P: i32[]\nP[] = sum(k < n) A[k]\nschedule:\n"
        "P.mlir.tile_reduction_using_forall([2], tile_sizes=[1])\n";
    EXPECT_EQ(first_rule(parse_case(tiled + "P.mlir.vectorize([1])")), "caller.vectorize.below-extent");
    EXPECT_EQ(first_rule(parse_case(tiled + "P.vectorize(k)")), "pass");
}

TEST(MlirRefusals, PassesThatCheckNoDependencesGetNone) {
    const std::string affine = "C.mlir.bufferize()\nC.mlir.apply_registered_pass(convert_linalg_to_affine_loops)\n";
    EXPECT_EQ(first_rule(dense_layer(affine + "C.mlir.apply_registered_pass(affine_loop_unroll_jam)")),
              "caller.unroll_jam.dependent");
    EXPECT_EQ(first_rule(
                  dense_layer("C.pad([j], multiples=[4])\n" + affine + "C.mlir.apply_registered_pass(affine_scalrep)")),
              "caller.affine.aliased-views");
    EXPECT_EQ(first_rule(dense_layer("C.split(k, ko, ki, 1)\nC.mlir.bufferize()\nC.mlir.pipeline(ko, 1)")),
              "caller.pipeline.buffers");
}

TEST(MlirLimits, SlowBufferizationIsNoHang) {
    const Outcome outcome = open_target("mlir@22", {.mode = Mode::Lift})->check_one(parse_case(R"(
        input A: i32[2]
        output P: i32[4, 5]
        P[i, j] = A[j % 2]
        option mlir.shapes = cast
        schedule:
        P.unroll(j)
        P.unroll(i)
        P.mlir.vectorize_children_and_apply_patterns()
        P.mlir.apply_registered_pass(convert_vector_to_scf))"));
    EXPECT_NE(outcome.verdict, Verdict::Hang);
}

TEST(MlirLimits, UnrollingLeavesNoLongChainOfSlices) {
    EXPECT_EQ(first_rule(parse_case("output P: i32[64]\noutput Q: i32[64]\nP[i], Q[i] = i, 1\nschedule:\nP.unroll(i)")),
              "skip.no-form");
}

TEST(MlirLimits, AKernelThatUsesUpItsStackIsNoFinding) {
    const Outcome outcome = open_target("mlir@22", {.mode = Mode::Native})->check_one(parse_case(R"(
        input A: i32[7, 7]
        temp P: i32[7, 7]
        temp Q: i32[7, 5]
        output R: i32[3, 2]
        P[i, j] = A[i, j] - 1
        Q[i, j] = P[i, j + 1] + P[i, 0]
        R[i, j] = sum(k < 3, r < 3) Q[0, j]
        option mlir.reads = extract
        schedule:
        Q.compute_at(R, r)
        P.parallel(j)
        P.compute_at(R, j)
        P.vectorize(j))"));
    EXPECT_FALSE(is_finding(outcome.verdict)) << outcome.detail;
}

TEST(MlirRefusals, ThePackOfAnInitIsNotTransposedWithoutItsUnpack) {
    const std::string fused = "D.pack([0, 1])\nD.mlir.fuse([2, 0, 0])\n";
    EXPECT_EQ(first_rule(dense_layer(fused + "D.mlir.pack_transpose(D, outer_perm=[1, 0])")), "skip.no-form");
}

// MLIR takes a constant for a value here, and writes into the attribute that every later case shares.
TEST(MlirWorker, ACaseThatCorruptsMlirDoesNotHarmTheNext) {
    const std::unique_ptr<Target> target = open_target("mlir@22", {.mode = Mode::Lift});
    const Case corrupts = parse_case(R"(
        input A: f64[16, 6]
        input B: f64[]
        input C: f64[7]
        temp P: f64[8, 6]
        output Q: f64[7, 6]
        P[i, j] = maxof() if B[] < 1 then C[j + 1] else A[i, j] from 2
        Q[i, j] = P[i + 1, j] + P[i, j]
        option mlir.reads = slice
        option mlir.shapes = cast
        schedule:
        Q.pad([j], multiples=[7], values=[0, 0, 0], mlir.copy_back_op=materialize)
        Q.mlir.vectorize_operand(Q)
        P.mlir.tile_using_forall([2, 0])
        Q.mlir.bufferize_to_allocation(P))");
    EXPECT_TRUE(is_finding(target->check_one(corrupts).verdict));
    EXPECT_EQ(target->check_one(dense_layer("C.split(j, jo, ji, 2)\nC.split(k, ko, ki, 2)")).verdict, Verdict::Pass);
}

TEST(MlirNative, AResultThatIsNotDenseIsReadWithItsStrides) {
    expect_pass(
        parse_case("size n = 1\noutput P: i32[2, n]\nP[i, j] = i\nschedule:\nP.mlir.pad_tiling_interface([0, 2])"),
        "pad_tiling_interface");
}

// Bufferization copies a tile to a buffer with the tile's offset, and MLIR does not say how large that is.
TEST(MlirLifter, AnAllocationWithAnOffsetIsNoOverrun) {
    const Outcome outcome = mlir().check_one(parse_case(R"(
        output P: i32[1]
        P[i] = 1
        schedule:
        P.pad([i], multiples=[3])
        P.unroll(i)
        P.mlir.apply_registered_pass(canonicalize)
        P.mlir.bufferize_to_allocation(P))"));
    EXPECT_EQ(outcome.verdict, Verdict::Unsupported) << outcome.detail;
}

TEST(MlirLifter, AgreesWithNativeRunsOnGeneratedCases) {
    int compiled = 0;
    int lifted = 0;
    for (std::uint64_t seed = 0; seed < 120; ++seed) {
        Random random(seed);
        const Case subject = generate_case(random, mlir().info().capabilities);
        const Outcome outcome = mlir().check_one(subject);
        EXPECT_FALSE(outcome.lifter_disagrees) << outcome.detail << '\n' << to_string(subject);
        EXPECT_THAT(outcome.detail, testing::Not(HasSubstr("a fault in the adapter"))) << to_string(subject);
        compiled += outcome.verdict <= Verdict::Refused && outcome.native;
        lifted += outcome.verdict <= Verdict::Refused && outcome.native && outcome.lifted;
    }
    EXPECT_GE(compiled, 90);
    EXPECT_GE(lifted * 100, compiled * 95);
}

TEST(MlirExport, ARightSchedulePassesItsRunLines) {
    const ProcessResult result =
        run_lines(dense_layer("C.split(i, io, ii, 2)\nC.vectorize(ii)\nD.pad([j], multiples=[4])"));
    EXPECT_TRUE(result.succeeded()) << result.error_tail;
}

TEST(MlirExport, BufferizingWithNoAnalysisPassesItsRunLines) {
    const ProcessResult result = run_lines(dense_layer("C.mlir.bufferize(analysis=none)"));
    EXPECT_TRUE(result.succeeded()) << result.error_tail;
}

TEST(MlirExport, AWrongValueFailsFileCheck) {
    const ProcessResult result = run_lines(load_case("corpus/mlir/pack_keeps_index.case"));
    EXPECT_FALSE(result.succeeded());
    EXPECT_THAT(result.error_tail, HasSubstr("wrong element of P"));
}

TEST(MlirExport, ACrashIsWrittenOutAllTheSame) {
    const ProcessResult result = run_lines(load_case("corpus/mlir/tile_empty_op.case"));
    EXPECT_THAT(result.error_tail, HasSubstr("Stack dump"));
}

TEST(MlirExport, NamesThatAreDirectivesStayNames) {
    const ProcessResult result = run_lines(parse_case("input CHECK: i32[2]\noutput RUN: i32[2]\nRUN[i] = CHECK[i]"));
    EXPECT_TRUE(result.succeeded()) << result.error_tail;
}

}  // namespace
}  // namespace loopsmith
