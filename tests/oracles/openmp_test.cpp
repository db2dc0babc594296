#include <gmock/gmock.h>

#include <deque>

#include "ir/parse.h"
#include "oracles/openmp/batch.h"
#include "oracles/openmp/reproducer.h"
#include "tests/oracles/statements.h"

namespace loopsmith {
namespace {

using namespace shorthand;
using enum Verdict;
using testing::ElementsAre;
using testing::HasSubstr;

const Term i = "i";
const std::string copy = "input A: i32[4]\noutput B: i32[4]\nB[i] = A[i]";
const Statement copy_all = parallel("i", 4, {store("B", {i}, at("A", {i}))});

// Kernels that a test writes out, to be compiled together.
class Batch {
public:
    void add(const std::string& text, Body body) {
        const Case& subject = cases_.emplace_back(parse_case(text));
        pointers_.push_back(
            &jobs_.emplace_back("case" + std::to_string(jobs_.size()), subject, Kernel{std::move(body)}));
    }

    // The plain loop of a program whose one stage is a map over `i`.
    void add(const std::string& text) {
        const Stage stage = parse_case(text).program.stages.front();
        add(text,
            {serial("i", stage.spatial.front().extent, {store(stage.name, {i}, stage.body())}, LoopKind::Vectorized)});
    }

    std::vector<Verdict> run(Optimization level = Optimization::None, const ProcessLimits& limits = kernel_limits) {
        outcomes = run_batch(pointers_, level, limits);
        std::vector<Verdict> verdicts;
        for (const Outcome& outcome : outcomes) verdicts.push_back(outcome.verdict);
        return verdicts;
    }

    std::vector<Outcome> outcomes;

private:
    std::deque<Case> cases_;
    std::deque<NativeJob> jobs_;
    std::vector<const NativeJob*> pointers_;
};

// Builds and runs the reproducer as its first lines say.
ProcessResult reproduce(Body body) {
    const Case subject = parse_case(copy);
    const std::vector<Run> runs = runs_of(subject.program);
    const std::string source = c_reproducer(subject, {std::move(body)}, runs, evaluate(subject.program, runs));
    const std::string script =
        R"(d=$(mktemp -d) && trap 'rm -r "$d"' EXIT && cd "$d" && cat > case.c &&
           clang-19 -O2 -fopenmp -fwrapv -ffp-contract=off case.c -lm && OMP_WAIT_POLICY=passive ./a.out)";
    return run_process({{"bash", "-c", script}}, source);
}

TEST(OpenMp, ComputesAsTheLanguageDoes) {
    Batch batch;
    for (const std::string type : {"i8", "i16", "i32", "i64", "u8", "u16", "u32", "f32", "f64"}) {
        batch.add("input A: " + type + "[40]\noutput B: " + type +
                  "[39]\nB[i] = if A[i] - 3 < 2 or not i < 30 then (A[i] - A[i + 1]) / 2 + -A[i] % 4 "
                  "else clamp(abs(A[i] * A[i + 1]), 2, 20) - min(A[i], " +
                  type + "(i))");
    }
    batch.add(
        "input A: i32[40]\noutput B: i32[40]\nB[i] = A[i] / -2 + A[i] % -3 + max(A[i], -2147483648) + i32(u8(A[i]))");
    batch.add(
        "size int = 3, 0\ninput _for: i64[int]\noutput sizes: i64[int]\nsizes[i] = max(_for[i], -9223372036854775808)");
    EXPECT_THAT(batch.run(Optimization::None), testing::Each(Pass));
    EXPECT_THAT(batch.run(Optimization::Full), testing::Each(Pass));
}

TEST(OpenMp, KeepsTheMeaningOfWhatItShortens) {
    const Term twice = (i * 3 + 1) / 2;
    const Statement copy_one = store("B", {i + twice - twice}, at("A", {i + twice - (twice + 0)}));
    Batch batch;
    // The same arithmetic on another `i`, in a loop of one trip that hides the outer one.
    batch.add(copy, {serial("i", 4, {serial("i", 1, {copy_one}), copy_one})});
    batch.add("input A: i32[9]\noutput B: i32[9]\nB[i] = A[i] - (i - (3 - A[i])) * (0 - -(-i)) - (i + 2) * -2");
    batch.add("input A: i32[9]\noutput B: i32[9]\nB[i] = if i != 2 then (i + 9) / (i - 2) + (i + 9) / (i - 2) else 0");
    batch.add("input A: i32[9]\noutput B: i32[9]\nB[i] = if (i < 2 or i > 6) and not (i == 1 or i == 8) then 1 else 2");
    EXPECT_THAT(batch.run(), testing::Each(Pass));
}

TEST(OpenMp, AFailureCostsOnlyItsOwnCase) {
    Batch batch;
    batch.add(copy, {serial("i", 4, {store("B", {i}, at("A", {i + 1}))})});
    batch.add(copy, {copy_all});
    batch.add(copy, {parallel("i", 4, {store("B", {i}, at("A", {3}) + at("A", {i - 1}))})});
    batch.add(copy, {parallel("i", 4, {allocate("T", {i}), store("T", {i}, 0)}), copy_all});
    batch.add(copy, {allocate("T", {4}), serial("i", 4, {store("B", {i}, at("T", {i}))}, LoopKind::Unrolled)});
    batch.add(copy, {serial("i", 4, {store("B", {i}, Term(1) / (at("A", {i}) * 0))})});
    batch.add(copy, {allocate("T", {2000000000}), copy_all});
    batch.add(copy, {store("B", {0}, make_expr(Op::BitAnd, Scalar::I32, {literal(1, Scalar::F32), literal(1)}))});
    batch.add(copy, {copy_all});
    EXPECT_THAT(batch.run(), ElementsAre(OutOfBounds, Pass, OutOfBounds, OutOfBounds, WrongValue, Crash, Inconclusive,
                                         InvalidIr, Pass));
}

TEST(OpenMp, AnOverrunOnEveryThreadIsNoCrash) {
    const Term j = "j";
    Batch batch;
    for (int count = 0; count < 20; ++count) {
        batch.add(copy,
                  {parallel("i", 3,
                            {serial("j", 2000, {store("B", {i}, at("A", {Term(0) - j / (Term(1999) - i * 900)}))})})});
    }
    EXPECT_THAT(batch.run(), testing::Each(OutOfBounds));
}

TEST(OpenMp, ASlowKernelCostsOnlyItsOwnCase) {
    Batch batch;
    batch.add(copy, {copy_all});
    batch.add(copy, {serial("i", 2000000000, {serial("j", 2000000000, {store("B", {0}, i)})})});
    batch.add(copy, {copy_all});
    EXPECT_THAT(batch.run(Optimization::None, {.cpu_seconds = 0.1}), ElementsAre(Pass, Inconclusive, Pass));
}

TEST(OpenMp, AFailedCheckIsARefusalEvenInAParallelLoop) {
    const Assert fails{i < 2, Refused, "pack.artificial-padding", "too many tiles", 3};
    Batch batch;
    batch.add(copy, {parallel("i", 4, {fails}), copy_all});
    batch.add(copy, {serial("i", 4, {fails}), store("B", {4}, 0)});
    batch.add(copy, {copy_all});
    EXPECT_THAT(batch.run(), ElementsAre(Refused, Refused, Pass));
    EXPECT_THAT(batch.outcomes[0].refusals, ElementsAre(Refusal{3, "pack.artificial-padding", "too many tiles"}));
}

TEST(OpenMp, TheReproducerChecksItself) {
    const ProcessResult right = reproduce({allocate("T", {0}), copy_all});
    EXPECT_TRUE(right.succeeded()) << right.error_tail;
    EXPECT_EQ(right.output, "PASS\n");

    const ProcessResult wrong = reproduce({copy_all, store("B", {2}, 77)});
    EXPECT_EQ(wrong.code, 1);
    EXPECT_THAT(wrong.output, HasSubstr("mixed data: element 2 of B is 77, and should be"));

    const ProcessResult overrun = reproduce({parallel("i", 5, {store("B", {i}, at("A", {i}))})});
    EXPECT_EQ(overrun.code, 1);
    EXPECT_THAT(overrun.output, HasSubstr("out of bounds"));
}

}  // namespace
}  // namespace loopsmith
