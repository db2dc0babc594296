#include "oracles/worker/process.h"
#include "tests/halide/halide.h"

namespace loopsmith {
namespace {

using testing::HasSubstr;

// Builds the exported program against Halide alone, and runs it.
ProcessResult reproduce(const Case& subject) {
    const std::string script = R"sh(d=$(mktemp -d) && trap 'rm -r "$d"' EXIT && cd "$d" && cat > case.cpp &&
        "$1" -std=c++17 case.cpp -I "$2" "$3" -Wl,-rpath,"$(dirname "$3")" && ./a.out)sh";
    return run_process({{"bash", "-c", script, "reproduce", CXX_COMPILER, HALIDE_HEADERS, halide().info().library}},
                       halide().reproducer(subject).value());
}

TEST(HalideExport, ARightScheduleSucceedsWithoutItsRefusedStep) {
    const ProcessResult result =
        reproduce(blur("X.compute_at(Y, y)\nX.store_at(root)\nX.split(x, xo, xi, 4)\nX.vectorize(xi)\nS.unroll(y)",
                       "option halide.origin = shifted"));
    EXPECT_TRUE(result.succeeded()) << result.error_tail;
    EXPECT_EQ(result.output, "Success!\n");
}

TEST(HalideExport, AWrongValueFails) {
    const ProcessResult result = reproduce(load_case("corpus/halide/blend_outer_split.case"));
    EXPECT_EQ(result.code, 1) << result.error_tail;
    EXPECT_THAT(result.output, HasSubstr("Element 6 of O is 206 instead of 106"));
}

TEST(HalideExport, AnOverrunOnTheStackFails) {
    const ProcessResult result = reproduce(load_case("corpus/halide/rfactor_overcomputed.case"));
    EXPECT_EQ(result.code, 1) << result.error_tail;
    EXPECT_THAT(result.output, HasSubstr("outside its buffer"));
}

}  // namespace
}  // namespace loopsmith
