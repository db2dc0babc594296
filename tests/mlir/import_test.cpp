#include <sstream>

#include "ir/error.h"
#include "ir/print.h"
#include "oracles/import/reader.h"
#include "oracles/registry.h"
#include "tests/mlir/mlir.h"

namespace loopsmith {
namespace {

using testing::HasSubstr;

Imported import(const std::string& text, int line = 0) {
    return ask_reader(adapter_launch("mlir@22"), {code_in(text), line}, validate);
}

// "LINE: cause"
std::string error_of(const std::string& text) {
    try {
        return "imported as " + import(text).text;
    } catch (const UserError& error) {
        return std::to_string(error.line()) + ": " + error.what();
    }
}

// Lines 1 to 7.
const std::string matmul =
    R"(func.func @f(%a: tensor<5x7xf16>, %b: tensor<7x?xf16>, %c: tensor<5x?xf16>) -> tensor<5x?xf16> {
  %zero = arith.constant 0.0 : f16
  %f = linalg.fill ins(%zero : f16) outs(%c : tensor<5x?xf16>) -> tensor<5x?xf16>
  %r = linalg.matmul ins(%a, %b : tensor<5x7xf16>, tensor<7x?xf16>) outs(%f : tensor<5x?xf16>) -> tensor<5x?xf16>
  return %r : tensor<5x?xf16>
}

)";

// `%op` is the matmul, and `ops` start on the fourth line.
std::string sequence(const std::string& ops) {
    return R"(module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %op = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
)" + ops + "\n    transform.yield\n  }\n}\n";
}

const std::string two = " : (!transform.any_op) -> (!transform.any_op, !transform.any_op)\n";
const std::string three = " : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)\n";
const std::string tiled =
    matmul + sequence("%t, %l:2 = transform.structured.tile_using_for %op tile_sizes [2, 4] interchange = [1, 0]" +
                      three + "transform.structured.vectorize %t vector_sizes [2, 4, 7] : !transform.any_op");

TEST(MlirImport, TilesAndVectorsBecomePlainStepsAndEachChangeHasItsLine) {
    const Imported imported = import(tiled);
    EXPECT_THAT(imported.text, HasSubstr("E[i, j] = sum(k < 7) A[i, k] * B[k, j]\n"));
    EXPECT_THAT(
        imported.text,
        HasSubstr(
            "  E.split(j, jo, ji, 4)\n  E.split(i, io, ii, 2)\n  E.reorder(jo, io, ii, ji, k)\n  E.vectorize(ii)\n"));
    EXPECT_THAT(imported.changes, testing::Contains(testing::FieldsAre(4, "f32 stands in for f16")));
    EXPECT_EQ(mlir().check_one(parse_case(imported.text)).verdict, Verdict::Pass);
}

TEST(MlirImport, ProseFencesAndLostIndentationChangeNothing) {
    std::string flat;
    std::istringstream lines(tiled);
    for (std::string line; std::getline(lines >> std::ws, line);) flat += line + "\r\n";
    EXPECT_EQ(import("It crashes:\n```mlir\n" + flat + "```\nwith\n```\nSegmentation fault\n```\n").text,
              import(tiled).text);
    EXPECT_EQ(import("Hello,\n\n" + flat + "\nThanks\n").text, import(tiled).text);
}

TEST(MlirImport, PaddingFollowsTheOperands) {
    const std::string text =
        import(
            matmul +
            sequence(
                "%t, %l = transform.structured.tile_using_for %op [2]" + two +
                "%p, %pads, %copy = transform.structured.pad %t {padding_dimensions = [0], pack_paddings = [0, 1, 0]}" +
                three +
                "%pad = transform.get_producer_of_operand %p[1] : (!transform.any_op) -> !transform.any_op\n"
                "transform.structured.hoist_pad %pad by 1 loops : (!transform.any_op) -> !transform.any_op"))
            .text;
    EXPECT_THAT(text, HasSubstr("E.pad([ii], values=[0, 0, 0], nofold=[0, 1, 0])\n  E.mlir.hoist_pad(B, 1)\n"));
}

TEST(MlirImport, ThePassesOfARunLineAreSteps) {
    EXPECT_THAT(import("// RUN: mlir-opt %s -linalg-generalize-named-ops -cse | FileCheck %s\n" + matmul).text,
                HasSubstr("(linalg_generalize_named_ops)\n  E.mlir.apply_registered_pass(cse)\n"));
}

TEST(MlirImport, WhatCannotBeStatedIsAnErrorWithItsLine) {
    EXPECT_THAT(error_of(matmul + sequence("%w = transform.structured.winograd_conv2d %op {fmr = 0 : i32} : "
                                           "(!transform.any_op) -> !transform.any_op")),
                testing::StartsWith("11: transform.structured.winograd_conv2d: no step"));
    EXPECT_THAT(error_of(matmul + sequence("transform.nonsense")), testing::StartsWith("11: MLIR 22"));
    EXPECT_THAT(error_of("func.func @f() {\n  return\n}\n"), HasSubstr("no function has a linalg op"));
}

TEST(MlirImport, OfSeveralTestsTheLinePicksOne) {
    const std::string both = tiled + "// -----\n" + matmul + sequence("");
    EXPECT_THAT(error_of(both), HasSubstr("on lines 1, 17"));
    EXPECT_THAT(import(both, 1).text, HasSubstr("split"));
    EXPECT_THAT(import(both, 17).text, testing::Not(HasSubstr("split")));
}

TEST(MlirImport, AReproducerComesBackAsItsCase) {
    for (const char* name : {"pack_keeps_index", "tile_empty_op", "tile_pad_local_constant"}) {
        Case subject = load_case(std::string("corpus/mlir/") + name + ".case");
        subject.expected_verdicts.clear();
        EXPECT_EQ(import(mlir().reproducer(subject).value()).text, to_string(subject));
    }
}

TEST(MlirImport, AnEditedReproducerIsReadFromItsIr) {
    std::string text =
        mlir().reproducer(dense_layer("C.split(i, io, ii, 2)\nC.pad([ii])\nD.mlir.bufferize()\nD.parallel(j)")).value();
    text.replace(text.find("tile_sizes [2"), 13, "tile_sizes [3");
    const Imported imported = import(text);
    EXPECT_THAT(imported.text, HasSubstr("split(i, io, ii, 3)"));
    EXPECT_THAT(imported.text, HasSubstr("mlir.bufferize()"));
    EXPECT_EQ(mlir().check_one(parse_case(imported.text)).verdict, Verdict::Pass);
}

}  // namespace
}  // namespace loopsmith
