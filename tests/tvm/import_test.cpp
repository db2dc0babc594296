#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <regex>

#include "fuzz/campaign/files.h"
#include "fuzz/campaign/known.h"
#include "ir/error.h"
#include "ir/parse.h"
#include "ir/print.h"
#include "oracles/import/reader.h"
#include "oracles/registry.h"
#include "oracles/replay.h"

namespace loopsmith {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

Imported imported(const std::string& report, int line = 0) {
    return ask_reader(adapter_launch("tvm"), {code_in(report), line}, require_valid);
}

std::vector<std::string> changes_of(const Imported& result) {
    std::vector<std::string> lines;
    for (const auto& [line, message] : result.changes) lines.push_back(fmt::format("{}: {}", line, message));
    return lines;
}

std::string error_of(const std::string& report) {
    try {
        return imported(report).text;
    } catch (const UserError& error) {
        return fmt::format("{}: {}", error.line(), error.what());
    }
}

std::string verdict_of(const Imported& result) {
    return std::string(to_string(open_target("tvm")->check_one(parse_case(result.text)).verdict));
}

std::string unindented(const std::string& text) { return std::regex_replace(text, std::regex("\n +"), "\n"); }

// Its schedule starts on line 7.
const std::string doubling = R"(@T.prim_func
def twice(A: T.Buffer((12, 8), "int32"), B: T.Buffer((12, 8), "int32")):
    for i, j in T.grid(12, 8):
        with T.block("B"):
            vi, vj = T.axis.remap("SS", [i, j])
            B[vi, vj] = A[vi, vj] * 2
sch = tir.Schedule(twice)
i, j = sch.get_loops(sch.get_block("B"))
)";

TEST(Report, CodeKeepsItsLines) {
    EXPECT_THAT(code_in("Hello\r\n> ~~~py\r\n> prim_func\r\n>   x\r\n> ~~~\r\n\r\n  ````\n  ```\n    y\n  ````"),
                ElementsAre(CodeBlock{3, "prim_func\n  x\n"}, CodeBlock{8, "```\n  y\n"}));
    EXPECT_THAT(code_in("\xEF\xBB\xBF"
                        "a\xC2\xA0prim_func"),
                ElementsAre(CodeBlock{1, "a prim_func\n"}));
    EXPECT_THROW(code_in(std::string("p\0r\0", 4)), UserError);
    EXPECT_THROW(language_of(code_in("int main() {}")), UserError);
}

TEST(TvmImport, MailWithNoIndentation) {
    const std::string mail = read_whole("tests/tvm/reports/mailed_pooling.txt");
    const Imported result = imported(mail);
    EXPECT_THAT(result.text, AllOf(HasSubstr("Z[i, j] = X[i, j] * 3\nY[i] = minof(j < 20) Z[i, j]\n"),
                                   HasSubstr("Y.pad_einsum([1, 8])\n  Y.split(j, j_0, j_1, 8)\n  Y.unroll(j_1)\n")));
    EXPECT_THAT(changes_of(result), Contains("11: f32 stands in for float16"));
    EXPECT_EQ(verdict_of(result), "wrong-value");
    EXPECT_EQ(imported("\xEF\xBB\xBF" + absl::StrReplaceAll(mail, {{"\n", " \r\n\r\n"}})).text, result.text);
}

TEST(TvmImport, SeveralReadingsAreAnError) {
    const std::string report = R"(@T.prim_func
def f(A: T.Buffer((4,), "int32"), B: T.Buffer((4,), "int32"), C: T.Buffer((4,), "int32")):
for i in range(4):
with T.block("B"):
vi = T.axis.spatial(4, i)
if vi > 1:
B[vi] = A[vi]
C[vi] = A[vi]
)";
    EXPECT_THAT(error_of(report), HasSubstr("8: the indentation is lost, and this line is valid at several depths"));
    EXPECT_THAT(error_of(unindented(doubling) + "for f in [2, 3]:\ni, _ = sch.split(i, [None, f])\nsch.unroll(i)\n"),
                HasSubstr("11: the indentation is lost"));
}

TEST(TvmImport, ATunedTraceBecomesPlainSteps) {
    const Imported result = imported(read_whole("tests/tvm/reports/tuned_matmul.md"));
    EXPECT_THAT(result.text, AllOf(HasSubstr("C.split(i, i_0, i_0_rest, 128)\n  C.split(i_0_rest, i_1, i_1_rest, 32)"),
                                   HasSubstr("D.reverse_compute_at(C, j_1)"),
                                   HasSubstr("C.tvm.annotate(fused_1, auto_unroll_max_step, 16)"),
                                   HasSubstr("C.decompose_reduction(k_0, C_init)")));
    EXPECT_THAT(changes_of(result), AllOf(Contains("19: `abs(x) + 1` stands in for exp"),
                                          Contains("32: the annotation `meta_schedule.tiling_structure` is left out")));
}

TEST(TvmImport, PositionsAreThoseThatTvmHas) {
    // The block lists B before A, and `compute_at` drops the copy's loop of one trip.
    const Imported result = imported(R"(
@T.prim_func
def f(A: T.Buffer((4, 6)), B: T.Buffer((4, 6)), C: T.Buffer((4, 6))):
    for i, j in T.grid(4, 6):
        with T.block("sum"):
            vi, vj = T.axis.remap("SS", [i, j])
            T.reads(B[vi, vj], A[vi, vj])
            C[vi, vj] = A[vi, vj] - B[vi, vj]
sch = tir.Schedule(f)
sch.cache_read("sum", 0, "local")
sch.compute_at("B_local", sch.get_loops("sum")[0])
_, only = sch.get_loops("B_local")
sch.unroll(only)
)");
    EXPECT_THAT(result.text, AllOf(HasSubstr("C.cache_read(B, B_local)"), HasSubstr("B_local.unroll(i1)"),
                                   HasSubstr("option tvm.unit_loops = drop")));
    EXPECT_EQ(verdict_of(result), "pass");
}

TEST(TvmImport, LoopsThatAreAlreadyScheduledBecomeSteps) {
    const std::string report = R"(
@T.prim_func
def f(A: T.Buffer((10, 6), "int32"), C: T.Buffer((10,), "int32")):
    B = T.alloc_buffer((10, 6), "int32")
    for io in T.parallel(3):
        for f in range(24):
            with T.block("B"):
                T.where(io * 4 + f % 4 < 10)
                vi = T.axis.spatial(10, io * 4 + f % 4)
                vj = T.axis.spatial(6, f // 4)
                B[vi, vj] = A[vi, vj] + 1
        for k, ii in T.grid(6, 4):
            with T.block("C"):
                T.where(io * 4 + ii < 10)
                vi = T.axis.spatial(10, io * 4 + ii)
                vk = T.axis.reduce(6, k)
                with T.init():
                    C[vi] = 0
                C[vi] += B[vi, vk]
sch = tir.Schedule(f)
sch.unroll(sch.get_loops("C")[1])
)";
    const Imported result = imported(report);
    EXPECT_THAT(result.text, AllOf(HasSubstr("B.fuse(j, i_1, fused)"), HasSubstr("B.merge(i_0, C, i_0_1)"),
                                   HasSubstr("B.parallel(i_0)"), HasSubstr("C.unroll(k)")));
    EXPECT_EQ(verdict_of(result), "pass");
    EXPECT_EQ(imported(unindented(report)).text, result.text);
}

TEST(TvmImport, TensorExpressions) {
    const Imported result = imported(R"(
def build(rows):
    n = te.var("n")
    A = te.placeholder((rows, n), name="A")
    k = te.reduce_axis((0, n), name="k")
    return te.create_prim_func([A, te.compute((rows,), lambda i: te.max(A[i, k], axis=k), name="M")])

sch = tvm.tir.Schedule(tvm.IRModule({"main": build(4)}))
for loop in sch.get_loops("M"):
    sch.split(loop, factors=[None, 3])
)");
    EXPECT_THAT(result.text, AllOf(HasSubstr("M[i] = maxof(k < n) A[i, k]"), HasSubstr("M.split(k, k_0, k_1, 3)")));
    EXPECT_EQ(verdict_of(result), "pass");
}

TEST(TvmImport, ATensorThatOnlyAConditionReadsKeepsItsStage) {
    const Imported result = imported(R"(
A = te.placeholder((4,), name="A")
M = te.compute((4,), lambda i: A[i] + 1, name="M")
k = te.reduce_axis((0, 4), name="k")
S = te.compute((2,), lambda i: te.sum(A[k], axis=k, where=M[k] > 0), name="S")
sch = tvm.tir.Schedule(te.create_prim_func([A, S]))
)");
    EXPECT_THAT(result.text, HasSubstr("M[i] = A[i] + 1"));
}

TEST(TvmImport, ShapesThatNoCaseHoldsShrink) {
    const Imported result = imported(absl::StrReplaceAll(doubling, {{"12, 8", "65539, 4096"}}));
    EXPECT_THAT(result.text, HasSubstr("input A: i32[4099, 4096]"));
    EXPECT_THAT(changes_of(result), Contains(HasSubstr("2: 4099 stands in for the extent 65539")));
}

TEST(TvmImport, WhatACaseCannotStateIsAnErrorWithItsLine) {
    const std::pair<std::string, std::string> mistakes[] = {
        {doubling + "sch.bind(i, 'threadIdx.x')", "9: a case has no form for GPU threads"},
        {doubling + "sch.split(i, [None, int(input())])", "9: `input` is needed as a constant"},
        {doubling + "sch.split(i, [None, 5], disable_predication=True)", "9: `disable_predication` makes"},
        {doubling + "sch.sample_perfect_tile(i, 2)", "9: `sample_perfect_tile` needs the `decision`"},
        {doubling + "if random():\n    sch.unroll(i)", "9: only running the report would tell"},
        {doubling + "a, b, c = sch.get_loops('B')", "9: 3 names stand for 2 values"},
        {doubling + "sch.get_block('Z')", "9: the function has 0 blocks named `Z`"},
        {doubling + "sch.unroll(i", "9: this is not Python"},
        {doubling + "def f():\n    f()\nf()", "9: calls are nested more than"},
        {absl::StrReplaceAll(doubling, {{"* 2", "* T.popcount(vi)"}}), "6: `T.popcount` is needed as a value"},
        {absl::StrReplaceAll(doubling, {{"A[vi, vj]", "A[vi + 1, vj]"}}), "4: a case cannot state this"},
    };
    for (const auto& [report, cause] : mistakes) EXPECT_THAT(error_of(report), HasSubstr(cause));
}

TEST(TvmImport, AnEditedExportIsAnErrorWithItsLine) {
    const auto with = [](const char* data) { return fmt::format("'Written by Loopsmith'\n{}\n{}", data, doubling); };
    EXPECT_THAT(error_of(with("RUNS = [(1j, [])]")), HasSubstr("2: each of RUNS needs a list of sizes"));
    EXPECT_THAT(error_of(with("RUNS = [([], [])]")), HasSubstr("2: a run has no values for `A`"));
    EXPECT_THAT(error_of(with("RUNS = [([], [[1, 2]])]")), HasSubstr("2: the values of `A` are not 96 numbers"));
    EXPECT_THAT(error_of(with("RANGES = {'A': 1}\nRUNS = [([], [])]")), HasSubstr("3: each of the RANGES"));
}

TEST(TvmImport, ALinePicksAmongSchedules) {
    const std::string report =
        doubling + "sch.unroll(i)\nsch = tir.Schedule(twice)\nsch.parallel(sch.get_loops('B')[1])";
    EXPECT_THAT(error_of(report), HasSubstr("Pick one with --line: 7, 10"));
    EXPECT_THAT(imported(report, 10).text, testing::EndsWith("schedule:\n  B.parallel(j)\n"));
}

TEST(TvmImport, TheReportNeverRuns) {
    const std::string witness = fmt::format("{}loopsmith-import-{}", testing::TempDir(), getpid());
    const Imported result = imported(
        fmt::format("{}open('{}', 'w').write('ran')\nhuge = 10 ** 10 ** 10\nsch.unroll(j)", doubling, witness));
    EXPECT_THAT(result.text, HasSubstr("B.unroll(j)"));
    EXPECT_FALSE(path_exists(witness));
}

TEST(TvmImport, EachExportedDefectComesBackWithItsVerdict) {
    const auto target = open_target("tvm");
    for (const std::string& path : case_files(std::vector<std::string>{"corpus/tvm"})) {
        const Case subject = load_case(path);
        const Case back = parse_case(imported(target->reproducer(subject).value()).text);
        // The first probe may end in a hang. The second asks for a native run, for what only machine code shows.
        const Outcome found = target->probe(back, {.verdict = Verdict::Hang});
        const Verdict verdict = is_finding(found.verdict)
                                    ? found.verdict
                                    : target->probe(back, {.verdict = Verdict::Crash, .native = true}).verdict;
        EXPECT_TRUE(assess({.expected_verdicts = subject.expected_verdicts}, target->info(), {.verdict = verdict})
                        .failures.empty())
            << path << " is " << to_string(verdict) << " as\n"
            << to_string(back);
    }
}

}  // namespace
}  // namespace loopsmith
