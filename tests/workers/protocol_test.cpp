#include <gmock/gmock.h>

#include <cmath>

#include "fuzz/generator.h"
#include "ir/error.h"
#include "ir/print.h"
#include "oracles/worker/codec.h"
#include "oracles/worker/duties.h"
#include "oracles/worker/signature.h"
#include "oracles/worker/steps.h"
#include "tests/workers/copier.h"
#include "transforms/engine.h"

namespace loopsmith {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Codec, CarriesGeneratedCasesAndTheirKernels) {
    Random random(1);
    for (int count = 0; count < 200; ++count) {
        Request request{Task::Lift, generate_case(random, engine_capabilities()), {}, {"pad.not-neutral"}};
        request.runs = runs_of(request.subject.program);
        const Request arrived = decode_request(encode_request(request));
        ASSERT_TRUE(arrived.subject == request.subject) << to_string(request.subject);
        ASSERT_TRUE(arrived.runs.back().inputs == request.runs.back().inputs);
        ASSERT_EQ(arrived.waived, request.waived);

        const Scheduled scheduled = schedule(request.subject);
        const Reply reply =
            decode_reply(encode_reply({.refusals = scheduled.refusals, .kernel = scheduled.kernel}), request);
        ASSERT_EQ(to_string(reply.kernel.value().body), to_string(scheduled.kernel.body));
        ASSERT_TRUE(reply.refusals == scheduled.refusals);
    }
}

TEST(Codec, CarriesVectorsAndAwkwardValues) {
    const Expr lanes = make_expr(Op::Ramp, {Scalar::I32, 4}, {literal(0), literal(1)});
    const std::vector<Expr> values{
        make_expr(Op::ReduceLanes, Scalar::I32, {lanes}, "", static_cast<Cell>(Op::Max)),
        make_expr(Op::Let, Scalar::I64, {literal(lowest(Scalar::I64), Scalar::I64), variable("\"x\n", Scalar::I64)},
                  "\"x\n"),
        constant(Scalar::F64, float_cell(-0.0)),
        constant(Scalar::F64, highest(Scalar::F64)),
        constant(Scalar::F32, float_cell(0.1F)),
        constant(Scalar::F32, float_cell(-INFINITY)),
        constant(Scalar::U64, -1),
        boolean(true)};
    for (const Expr& value : values) {
        const Reply reply = decode_reply(encode_reply({.kernel = Kernel{{Let{"v", value}}}}), {});
        EXPECT_TRUE(std::get<Let>(reply.kernel.value().body.at(0)).value == value) << to_string(value);
    }
    EXPECT_EQ(decode_reply(encode_reply({.message = "a\xff"}), {}).message, "a\uFFFD");
}

TEST(Codec, LeavesOutAKernelThatNestsTooDeeply) {
    Expr deep = literal(1);
    for (int depth = 0; depth < protocol_nesting; ++depth) deep = unary(Op::Abs, deep);
    const Reply reply = decode_reply(encode_reply({.kernel = Kernel{{Let{"v", deep}}}}), {});
    EXPECT_EQ(reply.status, Verdict::Pass);
    EXPECT_FALSE(reply.kernel);
    EXPECT_THAT(reply.message, HasSubstr("nests"));
}

TEST(Codec, SaysWhatIsWrongWithAReply) {
    Request request{Task::Native, copier::with_schedule("B.unroll(i)")};
    request.runs = {runs_of(request.subject.program).front()};
    const auto let = [](const std::string& value) {
        return R"({"kernel":{"body":[{"let":"v","value":)" + value + "}]}}";
    };
    const std::vector<std::pair<std::string, std::string>> faults{
        {"Segmentation fault", "is not JSON"},
        {std::string(100'000, '[') + std::string(100'000, ']'), "is not JSON"},
        {"[]", "expected an object"},
        {"{}", "the key \"results\""},
        {R"({"status":"fine"})", "a verdict"},
        {R"({"status":"wrong-value"})", "in \"status\""},
        {R"({"refusals":[{"step":1}]})", "from -1 to 0"},
        {R"({"results":[]})", "each of the 1 runs"},
        {R"({"results":[{"outputs":[[1,2,3]]}]})", "the 4 elements of B"},
        {R"({"results":[{"outputs":[[1,2,3,4.5]]}]})", "expected an integer, found 4.5"},
        {let(R"(["add","i32",1])"), "operands for add"},
        {let(R"(["read","i32"])"), "an expression"},
        {let(R"(["neg","i32x0",1])"), "a type"},
    };
    for (const auto& [line, cause] : faults) {
        EXPECT_THAT([&] { decode_reply(line, request); }, ThrowsMessage<ProtocolError>(HasSubstr(cause)));
    }
}

TEST(Codec, TakesTheSmallestGreetingAndNoOtherVersion) {
    const Capabilities can =
        decode_greeting(R"({"protocol":1,"name":"x","types":["f32"],"steps":[]})").info.capabilities;
    EXPECT_FALSE(can.lifts || can.folds || can.run_time_sizes);
    EXPECT_THAT(can.tails, ElementsAre("guard"));
    EXPECT_THAT([] { decode_greeting(R"({"protocol":2})"); }, ThrowsMessage<UserError>(HasSubstr("version 2")));
    EXPECT_THAT([] { decode_greeting(R"({"protocol":1,"name":"x","types":["f32"],"steps":["tile"]})"); },
                ThrowsMessage<ProtocolError>(HasSubstr("tile")));
}

TEST(Signature, KeepsThePlaceAndTheWordsOnly) {
    const Case subject = copier::with_schedule("B.split(i, outer, inner, 2)");
    EXPECT_EQ(signature_of("[12:01:02] /a/b/Bounds.cpp:123: Check failed: B.s0.outer has no bounds at 0x7f01 in (i*4)",
                           subject),
              "Bounds.cpp:123 Check failed has bounds");
    EXPECT_EQ(signature_of("cannot vectorize \"some loop\" of B_global", subject),
              signature_of("cannot vectorize inner of A", subject));
    EXPECT_NE(signature_of("cannot vectorize i", subject), signature_of("cannot unroll i", subject));
}

// The rule that stops each step, or "" if it reached a compiler that refuses only a factor of 7.
std::vector<std::string> rules_for(const std::string& source, std::vector<std::string> waived = {},
                                   std::vector<Step>* seen = nullptr) {
    const Request request{.subject = parse_case(source), .waived = std::move(waived)};
    const TargetInfo info{.family = "mock",
                          .capabilities = {.steps = {"split", "reorder", "reverse", "parallel", "pad", "pad_einsum"},
                                           .tails = {"guard"}}};
    const std::vector<Duty> duties{duty::positive_sizes, duty::neutral_pad, duty::neutral_pad_einsum, duty::keep_order,
                                   duty::spatial_parallel};
    Outline outline(request.subject.program);
    std::vector<std::string> rules(request.subject.steps.size());
    const auto apply = [&](const Step& step, int /*index*/) -> std::optional<Refusal> {
        if (seen != nullptr) seen->push_back(step);
        if (step.name() == "split" && step.integer("factor") == 7) return Refusal{.rule = "mock.seven"};
        return std::nullopt;
    };
    for (const Refusal& refusal : drive_steps(request, info, outline, duties, apply))
        rules.at(refusal.step) = refusal.rule;
    return rules;
}

const std::string greatest = "input A: i32[3, 5]\noutput M: i32[3]\nM[i] = maxof(k < 5) A[i, k]\nschedule:\n";

TEST(StepDriver, SkipsWhatHasNoFormOrNoName) {
    EXPECT_THAT(
        rules_for(greatest + "M.unroll(i)\nM.split(i, a, b, 2, tail=exact)\nM.split(i, a, b, 2, tail=halide.auto)\n"
                             "M.split(i, a, b, 7)\nM.reverse(a)\nM.split(i, a, b, 2)\nM.reverse(a)\n"),
        ElementsAre("skip.no-form", "skip.no-form", "skip.no-form", "mock.seven", "skip.no-such-name", "", ""));
}

TEST(StepDriver, KeepsTheCallersDutiesUnlessWaived) {
    const std::string steps =
        "M.pad([k], multiples=[4], values=[0, 0])\nM.pad_einsum([1, 4])\nM.parallel(k)\n"
        "M.pad_einsum([0, 1])\nM.pad_einsum([2, 5])\n";
    using testing::StartsWith;
    EXPECT_THAT(rules_for(greatest + steps),
                ElementsAre("caller.pad.not-neutral", "caller.pad.not-neutral", StartsWith("caller.parallel."),
                            "caller.pad.bad-multiple", ""));
    EXPECT_EQ(rules_for(greatest + steps, {"pad.not-neutral"}).front(), "");
}

TEST(StepDriver, KeepsTheOrderOfAFold) {
    EXPECT_THAT(
        rules_for(
            "input A: i32[3, 4]\noutput F: i32[3]\nF[i] = fold(k < 4) acc * 2 + A[i, k] from 0\nschedule:\n"
            "F.split(k, a, b, 2)\nF.reorder(b, a)\nF.reorder(b, i)\nF.reorder(a, i)\nF.reverse(b)\nF.reverse(i)\n"),
        ElementsAre("", "caller.reorder.ordered", "caller.reorder.ordered", "", "caller.reverse.ordered", ""));
}

TEST(StepDriver, FillsInNeutralValues) {
    std::vector<Step> seen;
    EXPECT_THAT(rules_for(greatest + "M.pad([k], multiples=[4])\n", {}, &seen), ElementsAre(""));
    EXPECT_EQ(number_as(seen.at(0).numbers("values").at(0), Scalar::I32), lowest(Scalar::I32));
}

}  // namespace
}  // namespace loopsmith
