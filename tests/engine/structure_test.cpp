#include <gmock/gmock.h>

#include <map>
#include <nlohmann/json.hpp>

#include "fuzz/campaign/files.h"
#include "oracles/worker/process.h"
#include "reports/reference_page.h"

// What the steps build, seen through `explain` as a user would.
namespace loopsmith {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string basic(const std::string& name) { return read_whole("corpus/basics/" + name + ".case"); }

std::string explained(const std::string& text, std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {LOOPSMITH_PROGRAM, "explain", "/dev/stdin"});
    const ProcessResult result = run_process({flags}, text);
    EXPECT_TRUE(result.succeeded()) << result.error_tail;
    return result.output;
}

struct Shape {
    explicit Shape(const std::string& text) : document(json::parse(explained(text, {"--json"}))) {
        for (const json& buffer : document["buffers"]) buffers[buffer["name"]] = buffer["shape"];
    }

    [[nodiscard]] std::vector<json> extents(const std::string& stage) const {
        std::vector<json> found;
        for (const json& loop : document["loops"]) {
            if (loop["stage"] == stage) found.push_back(loop["extent"]);
        }
        return found;
    }

    [[nodiscard]] int conditions() const { return document["conditions"]; }

    json document;
    json buffers = json::object();
};

std::string without(std::string text, const std::string& part) { return text.erase(text.find(part), part.size()); }

TEST(Structure, PadEinsumPadsOnlyTheAxesThatItIsAskedTo) {
    const Shape shape(basic("pad_batch"));
    EXPECT_EQ(shape.buffers, R"({"A.pad": [19, 784], "C.pad": [19, 16]})"_json);
    EXPECT_THAT(shape.extents("C"), ElementsAre(19, 16, 784));
}

TEST(Structure, AZeroMultipleIsExplainedWithARemedy) {
    EXPECT_THAT(explained(basic("pad_batch_zero")),
                AllOf(HasSubstr("pad.bad-multiple"), HasSubstr("multiples"), HasSubstr("[19, 1, 1]")));
}

TEST(Structure, OnlyNofoldKeepsAPadOfWidthZero) {
    EXPECT_EQ(Shape(basic("pad_nofold_static")).buffers, R"({"A.tile": [24, 12], "B.tile": [12, 25]})"_json);
    EXPECT_EQ(Shape(without(basic("pad_nofold_static"), ", nofold=[1, 1, 0]")).buffers, json::object());
    EXPECT_EQ(Shape(basic("pad_nofold_dynamic")).buffers,
              R"({"A.tile": ["n", 12], "B.tile": [12, "m"], "C.tile": ["n", "m"]})"_json);
    EXPECT_EQ(Shape(without(basic("pad_nofold_dynamic"), ", nofold=[1, 1, 1]")).buffers, json::object());
}

TEST(Structure, ASplitSuppliesTheBoundThatPadNeeds) {
    EXPECT_EQ(Shape(basic("pad_tiles")).buffers, R"({"A.tile": [5, 7], "B.tile": [7, 4], "C.tile": [5, 4]})"_json);
}

TEST(Structure, PadFindsANeutralValue) {
    EXPECT_THAT(explained(basic("pad_picks_neutral")), HasSubstr("A.tile[2, 4], padded with -1"));
}

TEST(Structure, PackTilesTheStorageAndAddsInnerLoops) {
    const Shape shape(basic("pack_padded"));
    EXPECT_EQ(shape.buffers, R"({"A.packed": [2, 3, 3, 4], "S.packed": [2, 3]})"_json);
    EXPECT_EQ(shape.document["loops"][shape.document["loops"].size() - 2]["name"], "k_in");
}

TEST(Structure, PackLeavesToRunTimeWhatDependsOnASize) {
    EXPECT_EQ(Shape(basic("pack_runtime_artificial")).document["refusals"], json::array());
    EXPECT_THAT(explained(basic("pack_runtime_artificial")), HasSubstr("assert 3 <= (n + 3) / 4"));
}

TEST(Structure, ABorderDoesNotGrowItsProducer) {
    const Shape shape(basic("bounds_padded_consumer"));
    EXPECT_EQ(shape.buffers, R"({"P": [1, 256, 512]})"_json);
    EXPECT_THAT(shape.extents("P"), ElementsAre(1, 1, 1, 256, 512));
}

TEST(Structure, TrimmingLeavesNoConditionAndNoEmptyLoop) {
    const Shape trimmed(basic("bounds_padded_consumer"));
    EXPECT_EQ(trimmed.conditions(), 0);
    EXPECT_THAT(trimmed.extents("Y"), ElementsAre(2, 1, 514, 256, 1, 512, 1, 1, 514));
    EXPECT_EQ(Shape(without(basic("bounds_padded_consumer"), "Y.trim_guards()")).conditions(), 1);
}

TEST(Structure, TrimmingHandlesSizesTrianglesAndFusedLoops) {
    for (const std::string text : {
             "size n = 9, 0\noutput B: i32[n]\nB[i] = if i >= 2 then 1 else 0\nschedule:\nB.split(i, io, ii, 4)\n",
             "output B: i32[9]\nB[i] = sum(k < 9) k where k <= i and k != 2\nschedule:\n",
             "output B: i32[5, 7]\nB[i, j] = if j % 3 == 0 then i else 1\nschedule:\nB.fuse(i, j, f)\nB.split(f, a, b, "
             "4)\n",
         }) {
        EXPECT_GT(Shape(text).conditions(), 0);
        const Shape trimmed(text + "B.trim_guards()\n");
        EXPECT_EQ(trimmed.conditions(), 0) << text;
        EXPECT_THAT(trimmed.extents("B"), Not(Contains(0)));
    }
}

TEST(Structure, AWindowSlidesAndItsStorageFolds) {
    EXPECT_EQ(Shape(basic("blur")).buffers, R"({"X": [3, 21]})"_json);
    EXPECT_THAT(explained(basic("blur")), AllOf(HasSubstr("X slides"), HasSubstr("folds to 3")));
}

TEST(Structure, AnOverComputingTailGrowsItsStorage) {
    const std::string text =
        "temp T: i32[10]\noutput B: i32[10]\nT[i] = i\nB[i] = T[i]\nschedule:\nT.split(i, a, b, 4, tail=round_up)\n";
    EXPECT_EQ(Shape(text).buffers, R"({"T": [12]})"_json);
    EXPECT_THAT(explained(text), HasSubstr("grows from [0 .. 9] to [0 .. 11]"));
}

TEST(Structure, ReversingChangesOnlyTheBindings) {
    EXPECT_THAT(explained(basic("block_reversed")), HasSubstr("A[127 - S.i, 4 - S.k]"));
}

TEST(Docs, TheReferencePageIsWhatTheTablesGive) {
    EXPECT_EQ(read_whole("docs/steps.md"), reference_page()) << "run: ./run steps --markdown > docs/steps.md";
}

}  // namespace
}  // namespace loopsmith
