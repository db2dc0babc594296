#include "transforms/verify.h"

#include <gmock/gmock.h>

#include "ir/error.h"
#include "ir/parse.h"
#include "transforms/resolve/resolve.h"

namespace loopsmith::engine {
namespace {

using testing::HasSubstr;

// T's nest, as the engine builds it, for a test to break.
class Verifier : public testing::Test {
protected:
    [[nodiscard]] std::string fault() const {
        try {
            verify(code_.storage, code_.nest, program_, judge_.sizes);
            return "none";
        } catch (const InternalError& error) {
            return error.what();
        }
    }

    const Program program_ =
        parse_case("input A: i32[8]\ntemp T: i32[8]\noutput B: i32[8]\nT[i] = A[i]\nB[i] = T[i]\n").program;
    const Waivers waivers_;
    Judge judge_{waivers_, program_.sizes};
    const Plan plan_{program_};
    Resolved code_ = resolve(plan_, groups_of(plan_, judge_).front(), judge_);
    Loop& loop_ = *std::get<std::unique_ptr<Loop>>(code_.nest.front());
    BoundBlock& bound_ = *std::get<std::unique_ptr<BoundBlock>>(loop_.body.front());
};

TEST_F(Verifier, AcceptsAReversedBinding) {
    bound_.bindings = {number(7) - loop_.variable};
    EXPECT_EQ(fault(), "none");
}

TEST_F(Verifier, RejectsABindingThatMissesAnEnd) {
    bound_.bindings = {number(8) - loop_.variable};
    EXPECT_THAT(fault(), HasSubstr("does not cover"));
}

TEST_F(Verifier, RejectsABindingWithGaps) {
    loop_.extent = number(5);
    bound_.bindings = {loop_.variable * 2};
    EXPECT_THAT(fault(), HasSubstr("fewer points"));
}

TEST_F(Verifier, RejectsAVariableOutOfScope) {
    bound_.bindings = {variable("B.i")};
    EXPECT_THAT(fault(), HasSubstr("out of scope"));
}

TEST_F(Verifier, RejectsRegionsThatMissAnAccess) {
    Block block = *bound_.block;
    block.reads.front().index = {number(0)};
    bound_.block = std::make_shared<const Block>(std::move(block));
    EXPECT_THAT(fault(), HasSubstr("miss an access to `A`"));
}

TEST_F(Verifier, RejectsATempWithoutStorage) {
    code_.storage.clear();
    EXPECT_THAT(fault(), HasSubstr("no storage"));
}

}  // namespace
}  // namespace loopsmith::engine
