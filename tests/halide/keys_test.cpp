#include <csignal>

#include "fuzz/campaign/blame.h"
#include "fuzz/campaign/defect_key.h"
#include "oracles/worker/death.h"
#include "tests/halide/halide.h"

namespace loopsmith {
namespace {

std::string key_of(const std::string& steps, std::string_view pass, const std::string& read = "P[i + k]",
                   const Outcome& outcome = {.verdict = Verdict::OutOfBounds}) {
    const Case subject = parse_case("size n = 2\ntemp P: i32[9]\noutput Q: i32[4]\nP[i] = 1\nQ[i] = sum(k < 2) " +
                                    read + "\nschedule:\n" + steps);
    return defect_key({traits_of(subject, outcome), subject, pass}, "halide").text;
}

std::string crash_key(const std::string& steps, const std::string& signature) {
    return key_of(steps, "", "P[i + k]", {.verdict = Verdict::Crash, .signature = signature});
}

std::string segfault_in(const std::string& frame) {
    const ProcessResult death{.ending = Ending::Signalled,
                              .code = SIGSEGV,
                              .error_tail = "\nStack, innermost first:\n/lib/" + frame + "[0x1]\n"};
    return reply_for_death(death, {}).signature;
}

TEST(HalideKeys, OneMechanismIsOneKeyWhicheverStepCallsForIt) {
    EXPECT_EQ(key_of("Q.rfactor(k, X)\nX.halide.align_bounds(k, 4)", "allocation bounds inference"),
              key_of("Q.halide.rfactor([k], X)\nX.split(k, a, b, 4, tail=halide.round_up_and_blend)\nX.unroll(b)",
                     "schedule to computation bounds inference", "P[2 * i + k]"));
    EXPECT_EQ(key_of("P.compute_at(Q, k)\nP.store_at(root)", "sliding window"),
              key_of("P.compute_at(Q, k)\nP.halide.store_at_outermost(Q)\nQ.cache_write(W)", "sliding window"));
}

TEST(HalideKeys, ASecondMechanismOrAnotherKindOfIndexIsAnotherKey) {
    const std::string tail = "Q.split(i, io, ii, 3, tail=halide.predicate_stores)\n";
    EXPECT_NE(key_of(tail + "P.compute_at(Q, ii)", "computation bounds inference"),
              key_of(tail + "Q.split(io, a, b, 3, tail=halide.round_up_and_blend)", "computation bounds inference"));
    const std::string window = "P.compute_at(Q, k)\nP.store_at(root)";
    EXPECT_NE(key_of(window, "sliding window"), key_of(window, "sliding window", "P[(i + k) / 2]"));
}

TEST(HalideKeys, OuterStorageCountsOnlyOnceAWindowSlides) {
    const std::string placed = "Q.split(i, io, ii, 3, tail=halide.predicate_stores)\nP.compute_at(Q, ii)\n";
    const std::string stored = placed + "P.store_at(root)";
    EXPECT_EQ(key_of(placed, "allocation bounds inference"), key_of(stored, "allocation bounds inference"));
    EXPECT_NE(key_of(placed, "sliding window"), key_of(stored, "sliding window"));
}

TEST(HalideKeys, ARuleOfArithmeticIsOneKeyWhicheverStepShowsIt) {
    const auto key = [](const std::string& steps, const std::string& read) {
        return key_of(steps, "first simplification", read);
    };
    EXPECT_EQ(key("Q.vectorize(i)", "i32(u8(P[i]))"), key("P.compute_at(Q, i)", "i32(u8(P[i]))"));
    EXPECT_NE(key("Q.vectorize(i)", "i32(u8(P[i]))"), key("Q.vectorize(i)", "P[i] / -2"));
    EXPECT_NE(key("Q.vectorize(i)", "P[i]"), key("P.compute_at(Q, i)", "P[i]"));
}

TEST(HalideKeys, AStrayVectorAccessIsOneKeyAlsoIfTheCaseDoesNotLift) {
    EXPECT_EQ(key_of("Q.vectorize(i)", code_generator), key_of("Q.vectorize(i)\nP.halide.async()", ""));
    EXPECT_NE(key_of("Q.vectorize(i)", code_generator), key_of("P.halide.async()", ""));
}

TEST(HalideKeys, ARaceOnOuterStorageIsOneKeyHoweverThatWasPlaced) {
    const std::string steps = "Q.halide.specialize(n, 2, X)\nX.parallel(i)\nP.compute_at(Q, i)\n";
    const Outcome race{.verdict = Verdict::Race};
    EXPECT_EQ(key_of(steps + "P.store_at(root)", "computation bounds inference", "P[i]", race),
              key_of(steps + "P.halide.hoist_storage(root)", "storage flattening", "P[2 * i]", race));
}

TEST(HalideKeys, AnUnboundNameGoesByItsMechanismsAndNotByWhereItIsMissed) {
    const std::string symbol = "CodeGen_LLVM.cpp:1322 (many causes)";
    const std::string cloned = "P.halide.clone_in(Q, Y)\nQ.rfactor(k, X)";
    EXPECT_EQ(crash_key(cloned, symbol), crash_key(cloned, "Scope.h:134 (many causes)"));
    EXPECT_NE(crash_key(cloned, symbol), crash_key("Q.rfactor(k, X)\nX.vectorize(k)", symbol));
}

TEST(HalideKeys, AStrayPointerGoesByItsMechanismAndNotByWhereTheCompilerDies) {
    const std::string in_allocator = segfault_in("libmimalloc.so.2(+0x10ac3)");
    EXPECT_EQ(in_allocator, segfault_in("libmimalloc.so.2(_Znam+0x1f)"));
    const std::string elsewhere = segfault_in("libHalide.so(+0xe27e6b)");
    EXPECT_NE(in_allocator, elsewhere);
    EXPECT_EQ(crash_key("P.merge(i, Q, i)", in_allocator), crash_key("P.merge(i, Q, i)", elsewhere));
    EXPECT_NE(crash_key("P.merge(i, Q, i)", elsewhere), crash_key("Q.rfactor(k, X)", elsewhere));
}

}  // namespace
}  // namespace loopsmith
