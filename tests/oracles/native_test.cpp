#include <gmock/gmock.h>

#include <cstdint>
#include <cstdlib>
#include <thread>

#include "oracles/native/fault.h"

namespace loopsmith {
namespace {

const Run four_elements{.inputs = {{"A", Scalar::I16, {4}, {1, -2, 3, -4}}},
                        .outputs = {{"B", Scalar::F32, {4}, std::vector<Cell>(4, float_cell(9))}}};

// Copies A[from + i] to B[to + i].
NativeResult copy(Flush flush, int from, int to) {
    return run_guarded(four_elements, flush, 1, [&](auto inputs, auto outputs) {
        for (int i = 0; i < 4; ++i)
            static_cast<float*>(outputs[0])[to + i] = static_cast<std::int16_t*>(inputs[0])[from + i];
        return NativeResult{};
    });
}

TEST(Native, BuffersGoToTheirRealTypeAndBack) {
    EXPECT_THAT(copy(Flush::End, 0, 0).outputs.front().cells,
                testing::ElementsAre(float_cell(1), float_cell(-2), float_cell(3), float_cell(-4)));
    const GuardedMemory aligned(3, Flush::End, 64);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(aligned.data()) % 64, 0);
}

TEST(Native, AnOverrunIsOutOfBounds) {
    EXPECT_EQ(copy(Flush::End, 1, 0).message, "an access hit the guard page after a buffer");
    EXPECT_EQ(copy(Flush::Start, -1, 0).message, "an access hit the guard page before a buffer");
    EXPECT_EQ(copy(Flush::Start, 0, 1).message, "a store landed beside an output");
    const NativeResult changed = run_guarded(four_elements, Flush::End, 1, [](auto inputs, auto /*outputs*/) {
        *static_cast<std::int16_t*>(inputs[0]) = 0;
        return NativeResult{};
    });
    EXPECT_EQ(changed.verdict, Verdict::OutOfBounds);
}

TEST(Native, AnyOtherFaultIsACrash) {
    const NativeResult result = catch_fault([] { __builtin_trap(); });
    EXPECT_EQ(result.verdict, Verdict::Crash);
    EXPECT_THAT(result.message, testing::StartsWith("the kernel raised SIG"));
}

TEST(NativeDeathTest, AFaultOnAnotherThreadReachesTheCaller) {
    const auto overrun_on_a_thread = [] {
        const GuardedMemory memory(8, Flush::End);
        const NativeResult result =
            catch_fault([&] { std::thread([&] { static_cast<volatile char*>(memory.data())[8] = 0; }).join(); });
        std::_Exit(result.verdict == Verdict::OutOfBounds ? 0 : 1);
    };
    EXPECT_EXIT(overrun_on_a_thread(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace loopsmith
