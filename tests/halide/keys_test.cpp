#include "fuzz/campaign/defect_key.h"
#include "tests/halide/halide.h"

namespace loopsmith {
namespace {

std::string key_of(const std::string& steps, std::string_view pass, const std::string& read = "P[i + k]") {
    const Case subject =
        parse_case("temp P: i32[9]\noutput Q: i32[4]\nP[i] = 1\nQ[i] = sum(k < 2) " + read + "\nschedule:\n" + steps);
    return defect_key({traits_of(subject, {.verdict = Verdict::OutOfBounds}), subject, pass}, "halide").text;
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

}  // namespace
}  // namespace loopsmith
