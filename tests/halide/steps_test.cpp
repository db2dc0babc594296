#include <set>

#include "tests/halide/halide.h"

namespace loopsmith {
namespace {

using enum Verdict;
using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;

struct Example {
    std::string schedule;
    std::string lowered;  // something in the lowered code, or else in the script, that the last step brings about
};

const std::string window = "X.compute_at(Y, y)\nX.store_at(root)\n";
const std::string hoisted = "X.compute_at(Y, y)\nX.halide.hoist_storage(root)\n";

const std::vector<Example> examples = {
    {"X.split(x, xo, xi, 4)\nX.fuse(y, xo, f)\nX.parallel(f)", "parallel (f_X.s0.v_x.v_xo.v_f"},
    {"Y.reorder(k, y)\nY.unroll(k)", "unrolled (f_Y.s1.d_Y$x"},
    {"X.split(x, xo, xi, n)\nX.halide.rename(xo, z)\nX.parallel(z)\nX.halide.serial(z)", "f_X.serial(v_z)"},
    {"X.compute_inline()", "f_X.compute_inline()"},
    {window + "X.halide.fold_storage(y, 3)", "% 3"},
    {"X.compute_at(Y, x)\nX.halide.store_in(register)", "in Register"},
    {hoisted + "X.halide.ring_buffer(2)\nX.halide.async()", "fork {"},
    {"Y.cache_write(W)\nY.compute_at(W, i0)", "f_Y_global_wrapper"},
    {"Y.cache_read(X, C)", "f_X_in_f_Y"},
    {"X.halide.clone_in(Y, D)", "f_X_clone_in_f_Y"},
    {"Y.rfactor(k, R)\nR.vectorize(x)", "f_Y_intm"},
    {"Y.split(k, ko, ki, 2)\nY.halide.rfactor([ki, ko], R)\nR.unroll(ko)", "{{r_ki, v_ki_R}, {r_ko, v_ko_R}}"},
    {"Y.halide.compute_at_outermost(S)", "LoopLevel(f_S, Var::outermost())"},
    {"Y.compute_at(S, y)\nY.halide.store_at_outermost(S)", "store_at(LoopLevel(f_S, Var::outermost()))"},
    {"Y.compute_at(S, y)\nY.halide.hoist_storage_outermost(S)", "hoist_storage(LoopLevel(f_S, Var::outermost()))"},
    {"Y.decompose_reduction(y, Z)\nZ.unroll(x)", "unrolled (f_Y.s0.v_x"},
    {"Y.halide.atomic()\nY.vectorize(k)", "vector_reduce_add"},
    {"X.transform_layout(X, order=[1, 0])", "reorder_storage({v_y, v_x})"},
    {"Y.pad_einsum([1, 4, 2])", "f_0_Y"},
    {"Y.pad([k], multiples=[4])", "f_0_Y"},
    {"Y.pack([0, 4, 0], value=0)", "v_x_in"},
    {"X.halide.align_storage(x, 8)\nX.halide.bound_storage(y, 9)", "16 * 9"},
    {"X.halide.bound_extent(x, 11)\nX.halide.bound(x, 0, 11)", "f_X.bound(v_x, 0, 11)"},
    {"X.halide.align_extent(x, 11)\nX.halide.align_bounds(x, 11)", "f_X.align_bounds(v_x, 11, 0)"},
    {"S.halide.specialize(n, 2, T)\nT.unroll(x)", "p_n == 2"},
    {"Y.halide.prefetch(X, y, y, 1)", "prefetch("},
    {"X.halide.partition(x, never)", "Partition::Never"},
};

const std::string siblings =
    "temp P: i32[6]\ntemp Q: i32[7]\noutput R: i32[6]\n"
    "P[i] = i\nQ[j] = 2 * j\nR[i] = P[i] + Q[i + 1]\nschedule:\n";
const std::vector<Example> sibling_examples = {
    {"P.merge(i, Q, j)", "fused.v_j"},
    {"P.halide.compute_with(i, Q, j, align_end)", "fused.v_j"},
    {"P.halide.compute_with_outermost(Q)", "compute_with(f_Q, Var::outermost()"},
    {"P.halide.memoize()", "halide_memoization_cache_lookup"},
};

void expect_applied(const Case& subject, const std::string& sign, std::set<std::string>& steps) {
    const Outcome outcome = halide().check_one(subject);
    EXPECT_EQ(outcome.verdict, Pass) << outcome.detail
                                     << (outcome.refusals.empty() ? "" : outcome.refusals.front().message);
    EXPECT_TRUE(outcome.native);
    std::string text;
    for (const Checkpoint& checkpoint : halide().trace(subject)) {
        text += checkpoint.text;
        EXPECT_EQ(checkpoint.verdict.value_or(Pass), Pass) << "after " << checkpoint.pass;
    }
    EXPECT_TRUE(text.contains(sign)) << sign;
    for (const Step& step : subject.steps) steps.emplace(step.name());
}

TEST(HalideSteps, EachReachesHalideAndKeepsTheResult) {
    std::set<std::string> steps;
    for (const auto& [schedule, sign] : examples) {
        SCOPED_TRACE(schedule);
        expect_applied(blur(schedule), sign, steps);
    }
    for (const auto& [schedule, sign] : sibling_examples) {
        SCOPED_TRACE(schedule);
        expect_applied(parse_case(siblings + schedule), sign, steps);
    }
    EXPECT_THAT(steps, testing::UnorderedElementsAreArray(halide().info().capabilities.steps));
}

TEST(HalideSteps, EachTailVectorizesAProducer) {
    const std::vector<std::string>& tails = halide().info().capabilities.tails;
    EXPECT_EQ(tails.size(), 10);
    for (const std::string& tail : tails) {
        const std::string split = "X.split(x, xo, xi, " + std::string(tail == "exact" ? "11" : "4") + ", tail=" + tail;
        const Outcome outcome =
            halide().check_one(blur(split + ")\nX.vectorize(xi)", "option halide.inputs = repeat_edge"));
        EXPECT_EQ(outcome.verdict, Pass) << tail << ": " << outcome.detail;
        EXPECT_TRUE(outcome.lifted && outcome.native) << tail;
    }
}

TEST(HalideSteps, EachOptionChangesTheScriptAndKeepsTheResult) {
    const std::string schedule = window + "S.pad_einsum([1, 4])\nS.split(x, xo, xi, 4)\nS.vectorize(xi)";
    const std::string plain = halide().trace(blur(schedule)).front().text;
    for (const std::string& name : halide().info().capabilities.options) {
        for (const std::string_view choice : std::span(find_option(name)->choices).subspan(1)) {
            const Case subject = blur(schedule, "option " + name + " = " + std::string(choice));
            EXPECT_EQ(halide().check_one(subject).verdict, Pass) << name << choice;
            EXPECT_NE(halide().trace(subject).front().text, plain) << name << choice;
        }
    }
}

auto refusal(int step, const std::string& rule) {
    return AllOf(Field(&Refusal::step, step), Field(&Refusal::rule, rule));
}

TEST(HalideRefusals, AComplaintWhileLoweringCostsOnlyItsStep) {
    const Outcome outcome = halide().check_one(blur("X.unroll(x)\nS.unroll(y)\nY.parallel(y)\nY.compute_at(X, y)"));
    EXPECT_EQ(outcome.verdict, Refused);
    EXPECT_THAT(outcome.refusals, ElementsAre(refusal(1, "halide.user-error"), refusal(3, "halide.user-error")));
    EXPECT_EQ(outcome.steps_applied, 2);
}

TEST(HalideRefusals, ARunTimeCheckIsNoFinding) {
    const Outcome outcome = halide().check_one(blur("S.split(x, xo, xi, 4, tail=round_up)"));
    EXPECT_EQ(outcome.verdict, Refused);
    EXPECT_THAT(outcome.refusals, testing::Each(refusal(Refusal::whole_schedule, "halide.run-time-check")));
    EXPECT_FALSE(outcome.lifter_disagrees);
}

TEST(HalideRefusals, TheCallersDutiesNeverReachHalide) {
    const Outcome outcome = halide().check_one(
        blur("X.split(x, a, b, 2000000000)\nX.halide.align_storage(x, 0)\nX.split(x, a, b, 4, tail=exact)"));
    EXPECT_THAT(outcome.refusals,
                ElementsAre(refusal(0, "caller.halide.too-large"), refusal(1, "caller.halide.not-positive"),
                            refusal(2, "caller.split.not-exact")));
}

TEST(HalideRefusals, AWaivedPaddingRuleShows) {
    const Case subject =
        parse_case("input A: i32[3] in -9..-1\noutput M: i32[]\nM[] = maxof(k < 3) A[k]\nschedule:\nM.pad_einsum([4])");
    EXPECT_THAT(halide().check_one(subject).refusals, ElementsAre(refusal(0, "caller.pad.not-neutral")));
    EXPECT_EQ(open_target("halide@21", {.waived = {"pad.not-neutral"}})->check_one(subject).verdict, WrongValue);
}

TEST(HalideRefusals, MemoizingWhatReadsAnInputIsNoCrash) {
    EXPECT_THAT(halide().check_one(blur("X.halide.memoize()")).refusals, ElementsAre(refusal(0, "halide.user-error")));
}

TEST(HalideRefusals, HugeUnrollingIsInconclusive) {
    const Outcome outcome = halide().check_one(blur("X.split(x, xo, xi, 5000)\nX.unroll(xi)"));
    EXPECT_EQ(outcome.verdict, Inconclusive);
    EXPECT_THAT(outcome.detail, HasSubstr("1024 copies"));
}

}  // namespace
}  // namespace loopsmith
