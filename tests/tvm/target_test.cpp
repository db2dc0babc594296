#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <set>

#include "fuzz/campaign/blame.h"
#include "fuzz/campaign/files.h"
#include "fuzz/generator.h"
#include "ir/error.h"
#include "ir/parse.h"
#include "ir/print.h"
#include "oracles/target.h"
#include "oracles/worker/process.h"

namespace loopsmith {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

const std::string pipeline = R"(
input A: i32[8, 6]
input W: i32[6, 4]
input V: i32[8, 4]
temp P: i32[8, 6]
temp C: i32[8, 4]
temp D: i32[8, 4]
output E: i32[6, 4]
output F: i32[8, 4]
P[i, k] = if i >= 1 then A[i - 1, k] else 0
C[i, j] = sum(k < 6) P[i, k] * W[k, j]
D[i, j] = C[i, j] + V[i, j]
E[i, j] = D[i, j] - D[i + 2, j]
F[i, j] = V[(i * 4 + j) % 8, (i * 4 + j) / 8]
schedule:
)";

const std::string padded_maximum = R"(
input A: i32[2, 3] in -9..-1
output M: i32[2]
M[i] = maxof(k < 3) A[i, k]
schedule:
  M.unroll(i)
)";

class Tvm : public testing::Test {
protected:
    Outcome check(const std::string& text) { return target_->check_one(parse_case(text)); }

    Blame blame(const std::string& text) { return find_blame(*target_, parse_case(text), check(text)); }

    [[nodiscard]] std::string python() const {
        std::filesystem::path folder = target_->info().library;
        while (folder.has_relative_path() && !exists(folder / "bin/python")) folder = folder.parent_path();
        return folder / "bin/python";
    }

    ProcessResult run_exported(const std::string& text) {
        const std::string path = fmt::format("{}loopsmith-tvm-{}.py", testing::TempDir(), getpid());
        write_atomically(path, target_->reproducer(parse_case(text)).value());
        ProcessResult result = run_process({{python(), path}});
        remove_path(path);
        return result;
    }

    std::unique_ptr<Target> target_ = open_target("tvm", {.mode = Mode::Both});
};

TEST_F(Tvm, EachStepHasAUseThatIsRightBothWays) {
    // Every use of this one leaves a variable undefined: corpus/tvm has it.
    std::set<std::string> used{"tvm.cache_inplace"};
    for (const char* steps : {
             "C.split(i, io, ii, 3)\nC.reorder(io, j, ii)\nC.fuse(io, j, f)\nC.parallel(f)\nC.unroll(k)",
             "C.tvm.split(k, ko, ki, 2)\nC.rfactor(ki, R)\nR.decompose_reduction(ko, Z)\nD.vectorize(j)",
             "P.compute_at(C, i)\nD.reverse_compute_at(C, i)",
             "P.decompose_padding(i, Z)\nF.partition(i, [3])",
             "P.compute_inline()\nC.cache_read(W, X)\nF.cache_write(Y)\nY.reverse_compute_inline()",
             "C.pad_einsum([3, 1, 4])\nC.tvm.get_producers(W, X)\nC.tvm.get_consumers(Y)\nY.unroll(i1)",
             "C.merge(i, D, i)\nP.tvm.add_unit_loop(u)\nP.tvm.annotate(i, auto_unroll_max_step, 8)",
             "P.transform_layout(P, order=[1, 0], tiles=[4], value=0)\nD.tvm.transform_layout(D, map=fuse)",
             "C.tvm.reorder_block_iter_var([1, 0, 2])\nD.tvm.transform_block_layout(order=[1, 0], tiles=[2])",
             "C.tvm.reindex(W, X)\nC.tvm.reindex_cache_read(P, Y, order=[1, 0])\nD.tvm.reindex_cache_write(Z)",
             "C.tvm.fuse_reduction_epilogue(D)\nP.tvm.storage_align(0, 8, 1)\nP.tvm.set_scope(local)",
             "E.split(i, io, ii, 2)\nD.compute_at(E, io)\nD.tvm.rolling_buffer()",
             "F.tvm.cache_index()",
             "P.compute_at(C, i)\nC.tvm.software_pipeline(i, [0, 1])",
             "C.tvm.bind(j)\nC.tvm.read_at(i, W)\nD.tvm.write_at(i)",
             "C.tvm.blockize(j, X)\nX.unroll(i)",
             "E.tvm.blockize_blocks(F, X)",
         }) {
        const Outcome outcome = check(pipeline + steps);
        EXPECT_EQ(to_string(outcome.verdict), "pass")
            << steps << "\n"
            << outcome.detail << (outcome.refusals.empty() ? "" : outcome.refusals.front().message);
        EXPECT_TRUE(outcome.lifted && outcome.native) << steps;
        for (const Step& step : parse_case(pipeline + steps).steps) used.emplace(step.name());
    }
    EXPECT_THAT(used, testing::UnorderedElementsAreArray(target_->info().capabilities.steps));
}

TEST_F(Tvm, NoOptionChangesAResult) {
    const std::string steps = "C.split(j, jo, ji, 3)\nC.vectorize(ji)\nP.compute_at(C, i)\nC.cache_read(W, X)\n";
    for (const std::string& name : target_->info().capabilities.options) {
        for (const std::string_view choice : std::span(find_option(name)->choices).subspan(1)) {
            const Outcome outcome = check(fmt::format("{}{}option {} = {}", pipeline, steps, name, choice));
            EXPECT_EQ(to_string(outcome.verdict), "pass") << name << " = " << choice << ": " << outcome.detail;
        }
    }
}

TEST_F(Tvm, GeneratedCasesLiftAndAgreeWithTheirNativeRuns) {
    int compiled = 0;
    int lifted = 0;
    std::int64_t tried = 0;
    std::int64_t applied = 0;
    for (std::uint64_t seed = 0; seed < 60; ++seed) {
        Random random(seed);
        const Case subject = generate_case(random, target_->info().capabilities);
        const Outcome outcome = target_->check_one(subject);
        EXPECT_FALSE(outcome.lifter_disagrees) << to_string(subject) << outcome.detail;
        EXPECT_THAT(outcome.detail, Not(HasSubstr("a fault in the adapter"))) << to_string(subject);
        compiled += outcome.native && outcome.verdict <= Verdict::OutOfBounds ? 1 : 0;
        lifted += outcome.lifted ? 1 : 0;
        tried += outcome.lifted ? std::ssize(subject.steps) : 0;
        applied += outcome.lifted ? outcome.steps_applied : 0;
    }
    EXPECT_GE(compiled, 40);
    EXPECT_GE(lifted * 100, compiled * 95);
    EXPECT_GE(applied * 100, tried * 75);
    EXPECT_LT(applied, tried);
}

TEST_F(Tvm, WhatIsNoBugIsRefused) {
    const std::string sized = "size n = 3, 8\ninput A: i32[n]\noutput B: i32[n]\nB[i] = A[i]\nschedule:\n";
    const std::string relu =
        "input A: i32[4]\ntemp S: i32[]\noutput B: i32[]\nS[] = sum(k < 4) A[k]\n"
        "B[] = max(S[], 0)\nschedule:\n";
    const std::pair<std::string, std::string> uses[] = {
        {pipeline + "F.parallel(i)\nF.parallel(j)", "tvm.nested-parallel"},
        {sized + "B.vectorize(i)", "tvm.unknown-extent"},
        {relu + "S.tvm.fuse_reduction_epilogue(B)", "caller.epilogue.not-bias"},
        {"temp P: i32[2]\noutput Q: i32[]\nP[i] = i\nQ[] = sum(k < 2) P[k]\n"
         "schedule:\nP.tvm.bind(i)\nQ.reverse_compute_at(P, i)",
         "tvm.reduction-over-threads"},
        {pipeline + "P.transform_layout(A, tiles=[3], value=0)", "skip.no-form"},
        {pipeline + "C.pad_einsum([19, 0, 0])", "tvm.schedule-error"},
    };
    for (const auto& [text, rule] : uses) {
        const Outcome outcome = check(text);
        ASSERT_EQ(to_string(outcome.verdict), "refused") << text << outcome.detail;
        EXPECT_EQ(outcome.refusals.back().rule, rule);
    }
}

TEST_F(Tvm, StorageThatIsReusedForAnotherTypeKeepsItsBytes) {
    // Q takes over the eight bytes of the cached conditions.
    const Outcome outcome = check(
        "input A: i32[]\ntemp P: i32[4, 2]\ntemp Q: i32[2]\noutput R: i32[]\n"
        "P[i, j] = (if j < 1 and i != 1 then A[] else 0) + i * 2\nQ[i] = P[i, 0]\nR[] = Q[0]\n"
        "schedule:\nP.tvm.cache_index()");
    EXPECT_EQ(to_string(outcome.verdict), "pass") << outcome.detail;
    EXPECT_TRUE(outcome.lifted);
}

TEST_F(Tvm, NoGeneratedProgramReliesOnAWrapThatTvmDoesNotPromise) {
    for (std::uint64_t seed = 0; seed < 500; ++seed) {
        Random random(seed);
        const std::string text = to_string(generate_case(random, target_->info().capabilities));
        ASSERT_THAT(text, Not(HasSubstr("u32")));
    }
}

TEST_F(Tvm, AWrittenCaseThatWrapsU32IsNoFinding) {
    const std::string start = "input A: u32[2] in 1..3\noutput P: u32[2]\nP[i] = ";
    for (const char* wraps : {"fold() 1 - acc from 1 + u32(i)", "-A[i] / 2", "(A[i] + 4294967295) / 2",
                              "A[i] * 4000000000", "sum(k < 2) 4000000000", "prod(k < 3) 70000"}) {
        EXPECT_EQ(to_string(check(start + wraps).verdict), "unsupported") << wraps;
    }
    for (const char* fits : {"sum(k < 2) A[k] - 1", "u32(i - 1)", "u32(u8(A[i]) - 9)"}) {
        EXPECT_EQ(to_string(check(start + fits).verdict), "pass") << fits;
    }
}

TEST_F(Tvm, AScheduleThatCannotBeCopiedIsTheFaultOfTheStepThatLeftIt) {
    const std::string text =
        "temp P: i32[2, 1]\noutput Q: i32[2]\nP[i, j] = 1\nQ[i] = P[0, 0] - P[i, 0]\n"
        "schedule:\nP.compute_at(Q, i)\nP.tvm.write_at(j)\nQ.split(i, io, ii, 1)\nQ.unroll(ii)";
    EXPECT_EQ(check(text).signature, "a check fails in Schedule::Copy after split");
    EXPECT_EQ(blame(text).step_number, 3);
    EXPECT_THAT(run_exported(text).error_tail, HasSubstr("unordered_map::at"));
}

TEST_F(Tvm, CallsThatLlvmRejectsDifferByTheirIntrinsic) {
    const auto signature = [&](const char* path) {
        return target_->probe(load_case(path), {.verdict = Verdict::Crash, .native = true}).signature;
    };
    EXPECT_THAT(signature("corpus/tvm/vectorize_strided_mask.case"), EndsWith("on @llvm.masked.store"));
    EXPECT_THAT(signature("corpus/tvm/lane_mask_int64.case"), EndsWith("on @llvm.get.active.lane.mask"));
}

TEST_F(Tvm, TheBuffersOfCacheIndexLiftBeforeAnyPass) {
    const auto trace = target_->trace(parse_case(
        "input A: i32[3, 3]\noutput P: i32[2, 2]\nP[i, j] = A[i + j, 2 * i]\nschedule:\nP.tvm.cache_index()"));
    ASSERT_FALSE(trace.empty());
    EXPECT_THAT(trace.front().text, HasSubstr("index_var"));
    EXPECT_EQ(trace.front().verdict, Verdict::Pass);
}

TEST_F(Tvm, TheCostlySimplifierIsNoHang) {
    const Outcome outcome = check(
        "temp P: i32[4, 4, 4, 4]\noutput Q: i32[]\nP[i, j, x, y] = 1\nQ[] = P[3, 3, 3, 3]\n"
        "option tvm.passes = simplify_more\nschedule:\nP.transform_layout(P, tiles=[3, 3, 3, 3], value=9)");
    EXPECT_THAT(outcome.detail, HasSubstr("costly"));
    EXPECT_EQ(to_string(outcome.verdict), "inconclusive");
}

TEST_F(Tvm, BlameFindsTheStepThatAPassCoveredFor) {
    // The copy overruns P, but until the last step a pass gives P room for that.
    const Blame found = blame(
        "temp P: i32[1, 3, 1]\noutput Q: i32[2, 1, 1, 1]\nP[i, j, x] = 1\nQ[i, j, x, y] = P[j + x, 2 * i + y, 0]\n"
        "schedule:\nQ.split(y, yo, yi, 2)\nP.compute_at(Q, i)\nP.tvm.write_at(x)\nQ.tvm.cache_index()");
    EXPECT_EQ(found.step, "P.tvm.write_at(x)");
}

TEST_F(Tvm, BlameTellsAPrimitiveFromAPass) {
    const Blame primitive = blame(padded_maximum + "M.pad_einsum([1, 4])\nM.unroll(k)");
    EXPECT_EQ(primitive.step, "M.pad_einsum([1, 4])");
    EXPECT_EQ(primitive.pass, "");
    EXPECT_THAT(primitive.after, HasSubstr("A_pad"));

    const Blame pass =
        blame("temp P: i32[2]\noutput Q: i32[2]\nP[i] = i\nQ[i] = P[i]\nschedule:\nP.compute_at(Q, i)\nQ.vectorize(i)");
    EXPECT_EQ(pass.pass, "VectorizeLoop");
}

TEST_F(Tvm, ACrashCostsOneCase) {
    const Outcome crash = check(
        "temp P: i32[]\noutput Q: i32[2]\nP[] = 1\nQ[i] = sum(k < 1) P[]\n"
        "schedule:\nP.compute_at(Q, k)\nQ.partition(i, [1])");
    EXPECT_EQ(to_string(crash.verdict), "crash");
    EXPECT_THAT(crash.signature, HasSubstr("SIGSEGV"));
    EXPECT_EQ(to_string(check(padded_maximum).verdict), "pass");
}

TEST_F(Tvm, AnExportedScriptFailsOnlyForTheBug) {
    // These names are Python's or the script's own.
    const ProcessResult right = run_exported(
        "size n = 5, 0\ninput T: f32[n, 3]\noutput lambda: f32[n]\nlambda[sch] = sum(np < 3) T[sch, np]\n"
        "schedule:\nlambda.split(sch, in, main, 2)");
    EXPECT_TRUE(right.succeeded()) << right.error_tail;

    const ProcessResult wrong = run_exported(padded_maximum + "M.pad_einsum([1, 4])");
    EXPECT_THAT(wrong.error_tail, HasSubstr("Arrays are not equal"));
}

TEST_F(Tvm, APathServesAsARelease) {
    const auto own = open_target("tvm@" + python());
    EXPECT_EQ(own->info().version, target_->info().version);
    EXPECT_EQ(to_string(own->check_one(parse_case(padded_maximum)).verdict), "pass");
}

TEST_F(Tvm, ABrokenInstallIsNoFinding) {
    for (const char* name : {"tvm@/bin/false", "tvm@/", "tvm@0.1"}) EXPECT_THROW(open_target(name), UserError) << name;
}

}  // namespace
}  // namespace loopsmith
