#include "ir/parse.h"

#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include "ir/error.h"
#include "ir/limits.h"
#include "ir/print.h"

namespace loopsmith {
namespace {

using testing::HasSubstr;

const std::string program = "input A: i32[4]\noutput B: i32[4]\n";
const std::string copy = program + "B[i] = A[i]\n";

void expect_error(const std::string& text, int line, const std::string& cause) {
    try {
        parse_case(text);
        ADD_FAILURE() << "accepted: " << text.substr(0, 200);
    } catch (const UserError& error) {
        EXPECT_THAT(error.what(), HasSubstr(cause)) << text.substr(0, 200);
        EXPECT_EQ(error.line(), line) << error.what();
    }
}

std::string repeated(const std::string& text, int times) {
    std::string all;
    while (times-- > 0) all += text;
    return all;
}

TEST(Parse, NamesTheLineAndTheCause) {
    expect_error(program + "B[i] = C[i]\n", 3, "`C` is not declared");
    expect_error(program + "B[i] = A[i, i]\n", 3, "dimensions");
    expect_error(program + "B[i] = A[j]\n", 3, "`j`");
    expect_error(program + "B[i] = f32(A[i])\n", 3, "f32");
    expect_error(program + "B[i] = acc\n", 3, "only a fold");
    expect_error(program + "B[i] = (A[i]\n\nschedule:\n", 3, "still open");
    expect_error(program, 2, "`B`");
    expect_error(program + "input A: i32[2]\n", 3, "declared twice");
    expect_error("input A: i8[2] = [1, 300]\n", 1, "does not fit i8");
    expect_error(copy + "B.unroll(i)\n", 4, "`schedule:`");
    expect_error(copy + "schedule:\n  B.unrol(i)\n", 5, "there is no step `unrol`");
    expect_error(copy + "schedule:\n  B.split(i, a, b)\n", 5, "split(v, outer, inner, factor");
    expect_error(copy + "schedule:\n  B.unroll(i, i)\n", 5, "too many arguments");
    expect_error(copy + "schedule:\n  B.split(i, a, b, 2, tail=round)\n", 5, "must be one of guard");
    expect_error(copy + "expect engine: fine\n", 4, "not a verdict");
    expect_error(copy + "expect B = [1, 2]\n", 4, "shape");
    expect_error(copy + "option tvm.index = i16\n", 4, "must be one of");
    expect_error(std::string("\xFF\xFEi\0n\0", 6), 1, "UTF-16");
}

TEST(Parse, RefusesWhatIsPastALimit) {
    const auto nested = [](int depth) {
        return program + "B[i] = " + repeated("(", depth) + "1" + repeated(")", depth) + "\n";
    };
    EXPECT_EQ(parse_case(nested(limits::nesting - 2)).program.stages.size(), 1U);
    expect_error(nested(100'000), 3, "nested more than 256");
    expect_error(program + "B[i] = " + repeated("- ", 100'000) + "1\n", 3, "more than");
    expect_error(program + "B[i] = " + repeated("1 + ", 100'000) + "1\n", 3, "operators deep");

    const auto steps = [](int count) { return copy + "schedule:\n" + repeated("B.unroll(i)\n", count); };
    EXPECT_EQ(std::ssize(parse_case(steps(limits::steps)).steps), limits::steps);
    expect_error(steps(limits::steps + 1), limits::steps + 5, "at most 10000 steps");
    expect_error("output B: i32[100000, 100000]\nB[i, j] = 0\n", 1, "elements");
}

TEST(Parse, ReadsFilesAsPeopleSaveThem) {
    const std::string clean = copy + "schedule:\n  B.split(i, io, ii, 3)\nexpect engine: pass\n";
    const Case expected = parse_case(clean);
    EXPECT_EQ(parse_case("\xEF\xBB\xBF" + clean), expected);
    EXPECT_EQ(parse_case(absl::StrReplaceAll(clean, {{"\n", "\r\n"}})), expected);
    EXPECT_EQ(parse_case(absl::StrReplaceAll(clean, {{" ", "\t"}})), expected);
    EXPECT_EQ(parse_case(absl::StrReplaceAll(clean, {{"\n", "  # caf\xC3\xA9\n\n"}})), expected);
    EXPECT_EQ(parse_case(clean.substr(0, clean.size() - 1)), expected);
}

TEST(Print, KeepsOnlyTheBracketsThatMatter) {
    const auto printed = [](const std::string& value) {
        return to_string(parse_case(program + "B[i] = " + value + "\n").program.stages.front().body());
    };
    EXPECT_EQ(printed("((i - 1) - (2 - i))"), "i - 1 - (2 - i)");
    EXPECT_EQ(printed("(i * 2) + (i / (3 * 4))"), "i * 2 + i / (3 * 4)");
    EXPECT_EQ(printed("(if (i < 1) or ((i > 2) and (i != 3)) then 1 else 2) + 3"),
              "(if i < 1 or i > 2 and i != 3 then 1 else 2) + 3");
}

}  // namespace
}  // namespace loopsmith
