#include "oracles/machine/machine.h"

#include <gmock/gmock.h>

#include "ir/error.h"
#include "ir/parse.h"
#include "oracles/compare.h"
#include "tests/oracles/statements.h"

namespace loopsmith {
namespace {

using namespace shorthand;
using enum Verdict;
using testing::HasSubstr;

const Term i = "i";
const Term j = "j";
const std::string copy = "input A: i32[4]\noutput B: i32[4]\nB[i] = A[i]";
const std::string total = "input A: i32[4]\noutput B: i32[]\nB[] = sum(k < 4) A[k]";
const std::string grid = "input A: i32[2, 3]\noutput B: i32[2, 3]\nB[i, j] = A[i, j]";
const Statement copy_all = serial("i", 4, {store("B", {i}, at("A", {i}))});

Outcome judge(const std::string& text, Body body, int undefined_overflow_bits = 0) {
    const Program program = parse_case(text).program;
    const std::vector<Run> runs = runs_of(program);
    return judge_kernel(program, {std::move(body), undefined_overflow_bits}, runs, evaluate(program, runs));
}

Verdict verdict(const std::string& text, Body body) { return judge(text, std::move(body)).verdict; }

// The verdict when every element of a copy is `value`, beside a temp T that nothing writes.
Verdict copying(const Term& value, int undefined_overflow_bits = 0) {
    return judge(copy, {allocate("T", {4}), serial("i", 4, {store("B", {i}, value)})}, undefined_overflow_bits).verdict;
}

// The verdict when these statements run before a right copy.
Verdict before_copy(Body body) {
    body.insert(body.begin(), allocate("T", {4}));
    body.push_back(copy_all);
    return verdict(copy, std::move(body));
}

Cell value_of(const Expr& expr) {
    const Program program = parse_case("output B: i64[]\nB[] = 0").program;
    const Kernel kernel{{store("B", {}, make_expr(Op::Cast, Scalar::I64, {expr}))}};
    Machine machine(program, kernel);
    EXPECT_FALSE(machine.run(runs_of(program).front()));
    return machine.output(0).front();
}

Cell value_of(Op op, Cell a, Cell b, Scalar type = Scalar::I32) {
    return value_of(binary(op, constant(type, a), constant(type, b)));
}

Term select(const Term& condition, const Term& a, const Term& b) {
    return make_expr(Op::Select, a->type, {condition, a, b});
}

TEST(Machine, PassesARightKernelAndShowsAWrongValue) {
    const Outcome right = judge(copy, {copy_all});
    EXPECT_EQ(right.verdict, Pass);
    EXPECT_EQ(right.statements_executed, 12);

    const Outcome wrong = judge("output B: i32[2, 2]\nB[i, j] = i", {serial("i", 4, {store("B", {i}, i / 3)})});
    EXPECT_EQ(wrong.verdict, WrongValue);
    EXPECT_EQ(wrong.detail, "B[1, 0] is 0, and should be 1; 1 of 4 elements differ (mixed data)");
    EXPECT_THAT(wrong.mismatch->actual.cells, testing::ElementsAre(0, 0, 0, 1));
}

TEST(Machine, AnInexactValueThatDiffersIsInconclusive) {
    EXPECT_EQ(
        verdict("output B: f32[2]\nB[i] = f32(i) / 3", {serial("i", 2, {store("B", {i}, literal(0, Scalar::F32))})}),
        Inconclusive);
}

TEST(Machine, ComputesEveryKindOfOperation) {
    EXPECT_EQ(value_of(Op::Div, -7, 2), -4);
    EXPECT_EQ(value_of(Op::Mod, -7, 2), 1);
    EXPECT_EQ(value_of(Op::Div, 7, -2), -4);
    EXPECT_EQ(value_of(Op::Mod, 7, -2), -1);
    EXPECT_EQ(value_of(Op::DivTrunc, -7, 2), -3);
    EXPECT_EQ(value_of(Op::ModTrunc, -7, 2), -1);
    EXPECT_EQ(value_of(Op::DivEuclid, -7, -2), 4);
    EXPECT_EQ(value_of(Op::ModEuclid, -7, -2), 1);
    EXPECT_EQ(value_of(Op::DivEuclid, 7, 0), 0);
    EXPECT_EQ(value_of(Op::Add, 127, 1, Scalar::I8), -128);
    EXPECT_EQ(value_of(Op::Sub, 0, 1, Scalar::U16), 65535);
    EXPECT_EQ(value_of(Op::Lt, -1, 1, Scalar::U64), 0);
    EXPECT_EQ(value_of(Op::Div, -2, 2, Scalar::U64), highest(Scalar::I64));
    EXPECT_EQ(value_of(Op::ShiftRight, -8, 1), -4);
    EXPECT_EQ(value_of(Op::ShiftLeft, 3, 7, Scalar::U8), 128);
    EXPECT_EQ(value_of(Op::BitXor, 6, 3), 5);
    EXPECT_EQ(value_of(Op::Add, float_cell(0x1p24), float_cell(1), Scalar::F32), 1 << 24);
    EXPECT_EQ(value_of(unary(Op::Floor, constant(Scalar::F64, float_cell(-1.5)))), -2);
    EXPECT_EQ(value_of(make_expr(Op::Reinterpret, Scalar::U32, {literal(1, Scalar::F32)})), 0x3f800000);
    EXPECT_EQ(value_of(make_expr(Op::ReduceLanes, Scalar::I32, {ramp(2, 1, 3)}, {}, static_cast<Cell>(Op::Mul))), 24);
    EXPECT_EQ(value_of(make_expr(Op::Shuffle, Scalar::I32,
                                 {ramp(0, 1, 2), ramp(ramp(10, 1, 2), broadcast(5, 2), 4), literal(5)})),
              16);
}

TEST(Machine, ANameHidesAnOuterOneUntilItsBodyEnds) {
    const Term inner = make_expr(Op::Let, Scalar::I32, {i - 1, i}, "i");
    EXPECT_EQ(verdict(copy, {serial("i", 4,
                                    {IfThen{boolean(true), {Let{"i", literal(9)}, allocate("A", {1})}, {}},
                                     Let{"i", i + 1}, store("B", {inner}, at("A", {i - 1}))})}),
              Pass);
}

TEST(Bounds, EachDimensionIsChecked) {
    const Outcome outcome = judge(grid, {serial("i", 2, {serial("j", 4, {store("B", {i, j}, at("A", {0, 0}))})})});
    EXPECT_EQ(outcome.verdict, OutOfBounds);
    EXPECT_EQ(outcome.detail, "writes B[0, 3], outside the shape [2, 3], at i = 0, j = 3 (mixed data)");
    EXPECT_EQ(outcome.signature, "write outside an output");
    EXPECT_EQ(verdict(grid, {store("B", {0, 0}, at("A", {2, 0}))}), OutOfBounds);
    EXPECT_EQ(verdict(grid, {store("B", {0, 0}, at("A", {-1, 2}))}), OutOfBounds);
    EXPECT_EQ(verdict(grid, {store("B", {0, 0}, at("A", {1, -1}))}), OutOfBounds);
}

TEST(Bounds, AFlatAccessMayCrossRows) {
    EXPECT_EQ(verdict(grid, {serial("i", 6, {store("B", {i}, at("A", {i}))})}), Pass);
    EXPECT_EQ(verdict(grid, {serial("i", 7, {store("B", {i}, at("A", {i}))})}), OutOfBounds);
}

TEST(Bounds, AnInputIsReadOnly) {
    EXPECT_EQ(judge(copy, {store("A", {0}, at("A", {0})), copy_all}).signature, "write to an input");
    EXPECT_EQ(before_copy({serial("i", 0, {store("A", {0}, 1)})}), Pass);
}

TEST(Bounds, OnlyASelectEvaluatesTheOtherArm) {
    EXPECT_EQ(copying(if_then_else(i < 4, at("A", {i}), at("A", {9}))), Pass);
    EXPECT_EQ(copying(select(i < 4, at("A", {i}), at("A", {9}))), OutOfBounds);
    EXPECT_EQ(copying(select(binary(Op::Or, i < 4, at("A", {9}) < 0), at("A", {i}), 0)), Pass);
}

TEST(Bounds, ALaneThatIsMaskedOffIsNoAccess) {
    const Term lanes = ramp(0, 1, 6);
    const Term inside = lanes < broadcast(4, 6);
    const auto masked = [&](const Term& mask) { return make_expr(Op::MaskedRead, lanes->type, {lanes, mask}, "A"); };
    EXPECT_EQ(verdict(copy, {store("B", {lanes}, masked(inside), inside)}), Pass);
    EXPECT_EQ(verdict(copy, {store("B", {lanes}, if_then_else(inside, at("A", {lanes}), lanes), inside)}), Pass);
    EXPECT_EQ(verdict(copy, {store("B", {lanes}, masked(inside))}), OutOfBounds);
    EXPECT_EQ(verdict(copy, {store("B", {lanes}, at("A", {lanes}), inside)}), OutOfBounds);
    EXPECT_EQ(verdict(copy, {store("B", {lanes}, masked(lanes < broadcast(3, 6)), inside)}), Uninitialized);
}

TEST(Garbage, IsCaughtInAnOutputAndTracedToItsSource) {
    const Outcome outcome = judge(copy, {allocate("T", {2, 2}), copy_all, store("B", {3}, at("T", {1, 0}) * 2)});
    EXPECT_EQ(outcome.verdict, Uninitialized);
    EXPECT_EQ(outcome.detail, "garbage from T[1, 0] (read before any store) reaches B[3] (mixed data)");
    EXPECT_EQ(judge(copy, {serial("i", 3, {store("B", {i}, at("A", {i}))})}).signature, "an output is not written");
}

TEST(Garbage, MayBeThrownAway) {
    const Term garbage = at("T", {i});
    EXPECT_EQ(copying(select(i < 4, at("A", {i}), garbage)), Pass);
    EXPECT_EQ(copying(select(binary(Op::BitAnd, garbage < 0, i < 0), 0, at("A", {i}))), Pass);
    EXPECT_EQ(before_copy({store("B", {0}, at("T", {0}) / 2)}), Pass);
    EXPECT_EQ(before_copy({store("T", {0}, at("A", {clamp(at("T", {1}), literal(0), literal(3))}))}), Pass);
    EXPECT_EQ(before_copy({store("T", {0}, binary(Op::DivEuclid, literal(1), at("T", {1})))}), Pass);
    EXPECT_EQ(before_copy({IfThen{at("T", {1}) < 0, {store("T", {0}, 1)}, {}}}), Pass);
}

TEST(Garbage, FlowsThroughConditionsAndAddresses) {
    const Term garbage = at("T", {i});
    const Term right = at("A", {i});
    EXPECT_EQ(copying(select(garbage < 0, right, right)), Uninitialized);
    EXPECT_EQ(copying(if_then_else(garbage < 0, right, right)), Uninitialized);
    EXPECT_EQ(copying(at("A", {clamp(garbage, i, i)})), Uninitialized);
    EXPECT_EQ(verdict(copy, {allocate("T", {4}), copy_all,
                             serial("i", 4, {IfThen{garbage < 0, {store("B", {i}, right)}, {}}})}),
              Uninitialized);
}

TEST(Garbage, IsCaughtWhereItCouldTrapOrHang) {
    const Term garbage = at("T", {0});
    EXPECT_EQ(before_copy({serial("i", garbage, {})}), Uninitialized);
    EXPECT_EQ(before_copy({allocate("U", {garbage})}), Uninitialized);
    EXPECT_EQ(before_copy({store("T", {1}, Term(1) / garbage)}), Uninitialized);
    EXPECT_EQ(before_copy({store("T", {1}, at("A", {garbage}))}), Uninitialized);
    EXPECT_EQ(before_copy({store("T", {1}, Term(1) / 0)}), Crash);
}

TEST(Garbage, FillsAnAllocationAfreshEachTime) {
    const Body body = {IfThen{i < 1, {serial("j", 4, {store("T", {j}, at("A", {j}))})}, {}},
                       store("B", {i}, at("T", {i}))};
    EXPECT_EQ(verdict(copy, {allocate("T", {4}), serial("i", 4, body)}), Pass);
    EXPECT_EQ(verdict(copy, {serial("i", 4, {allocate("T", {4}), body[0], body[1]})}), Uninitialized);
}

TEST(Garbage, ComesFromOverflowOnlyWhereThatIsUndefined) {
    const Term there_and_back = at("A", {i}) + 2147483647 - 2147483647;
    EXPECT_EQ(copying(there_and_back, 0), Pass);
    EXPECT_EQ(copying(there_and_back, 64), Pass);
    EXPECT_EQ(copying(there_and_back, 32), Uninitialized);
    EXPECT_EQ(copying(binary(Op::ShiftLeft, i, literal(32))), Uninitialized);
    EXPECT_EQ(copying(make_expr(Op::Cast, Scalar::I32, {constant(Scalar::F32, float_cell(0x1p31))})), Uninitialized);
}

TEST(Races, AParallelReductionRacesUnlessItIsAtomic) {
    const Term next = at("B", {}) + at("A", {i});
    const Outcome outcome = judge(total, {store("B", {}, 0), parallel("i", 4, {store("B", {}, next)})});
    EXPECT_EQ(outcome.verdict, Race);
    EXPECT_THAT(outcome.detail, HasSubstr("parallel loop i share B[]"));
    EXPECT_EQ(verdict(total, {store("B", {}, 0), serial("i", 4, {store("B", {}, next)}, LoopKind::Vectorized)}), Race);
    EXPECT_EQ(verdict(total, {store("B", {}, 0), parallel("i", 4, {atomic_store("B", {}, next)})}), Pass);
    EXPECT_EQ(verdict(total, {parallel("i", 4, {IfThen{i < 1, {store("B", {}, 0)}, {}}, atomic_store("B", {}, next)})}),
              Race);
}

TEST(Races, StoresOfOneValueAreLegalIfEachReadFollowsItsOwn) {
    const Statement use = store("B", {i}, at("T", {0}));
    EXPECT_EQ(before_copy({parallel("i", 4, {store("T", {0}, 7), use})}), Pass);
    EXPECT_EQ(before_copy({parallel("i", 4, {store("T", {0}, i / 3)})}), Race);
    EXPECT_EQ(before_copy({store("T", {0}, 7), parallel("i", 4, {use, store("T", {0}, 7)})}), Race);
    EXPECT_EQ(before_copy({parallel("i", 4, {store("T", {0}, 6), store("T", {0}, 7)})}), Race);
}

TEST(Races, AreFoundWhicheverAccessComesFirst) {
    const auto in_iteration = [](int which, const Statement& statement) {
        return IfThen{binary(Op::Eq, i, literal(which)), {statement}, {}};
    };
    const Statement writes = store("T", {0}, 1);
    const Statement reads = store("T", {1}, at("T", {0}));
    EXPECT_EQ(before_copy({parallel("i", 4, {in_iteration(0, writes), in_iteration(3, reads)})}), Race);
    EXPECT_EQ(before_copy({parallel("i", 4, {in_iteration(3, writes), in_iteration(0, reads)})}), Race);
    EXPECT_EQ(before_copy({parallel("i", 4, {in_iteration(2, reads), in_iteration(2, writes)})}), Pass);
    EXPECT_EQ(before_copy({parallel("i", 4, {in_iteration(0, writes)}), parallel("i", 4, {in_iteration(3, reads)})}),
              Pass);
}

TEST(Races, EachNestedLoopIsChecked) {
    const auto nest = [](Body inner) { return parallel("i", 2, {parallel("j", 2, std::move(inner))}); };
    EXPECT_EQ(before_copy({nest({store("T", {i * 2 + j}, i + j)})}), Pass);
    EXPECT_EQ(before_copy({nest({store("T", {i}, j)})}), Race);
    EXPECT_EQ(before_copy({nest({store("T", {j}, i)})}), Race);
    EXPECT_EQ(before_copy({serial("i", 2, {parallel("j", 2, {store("T", {j}, i)})})}), Pass);
}

TEST(Races, AnAllocationIsPrivateToItsIteration) {
    EXPECT_EQ(before_copy({parallel("i", 2, {allocate("U", {2}), parallel("j", 2, {store("U", {j}, i)})})}), Pass);
    EXPECT_EQ(before_copy({parallel("i", 2, {allocate("U", {2}), parallel("j", 2, {store("U", {0}, j)})})}), Race);
}

TEST(Vectors, LoadEveryLaneBeforeTheyStoreUnlessAtomic) {
    const Term same = broadcast(0, 4);
    const Term next = at("B", {same}) + at("A", {ramp(0, 1, 4)});
    EXPECT_EQ(verdict(total, {store("B", {}, 0), store("B", {same}, next)}), WrongValue);
    EXPECT_EQ(verdict(total, {store("B", {}, 0), atomic_store("B", {same}, next)}), Pass);
}

TEST(Machine, AFailedAssertRefusesOnlyItsRun) {
    const std::string sized = "size n = 2, 5\noutput B: i32[n]\nB[i] = i";
    const Assert small{Term("n") < 3, Refused, "pack.artificial-padding", "n is too large", 2};
    const Outcome outcome = judge(sized, {small, serial("i", "n", {store("B", {i}, i)})});
    EXPECT_EQ(outcome.verdict, Refused);
    EXPECT_THAT(outcome.refusals, testing::ElementsAre(Refusal{2, "pack.artificial-padding", "n is too large"}));
    EXPECT_EQ(verdict(sized, {small, serial("i", "n", {store("B", {i}, 0)})}), WrongValue);
}

TEST(Machine, IsInconclusivePastItsBudgets) {
    const Program program = parse_case(copy).program;
    const auto stop = [&](Body body) {
        const Kernel kernel{std::move(body)};
        return Machine(program, kernel, {.operations = 10'000, .elements = 1000})
            .run(runs_of(program).front())
            ->verdict;
    };
    EXPECT_EQ(stop({serial("i", 2000000000, {serial("j", 2000000000, {})})}), Inconclusive);
    EXPECT_EQ(stop({allocate("T", {2000000000, 2000000000, 2000000000})}), Inconclusive);
    EXPECT_EQ(before_copy({Let{"wide", ramp(0, 1, 2000000000)}}), Inconclusive);
}

TEST(Machine, RejectsAMalformedKernel) {
    EXPECT_THROW(judge(copy, {store("B", {i}, 0)}), InternalError);
    EXPECT_THROW(judge(copy, {store("Missing", {0}, 0)}), InternalError);
    EXPECT_THROW(judge(copy, {store("B", {0, 0}, 0)}), InternalError);
    EXPECT_THROW(judge(copy, {store("B", {0}, literal(0, Scalar::F32))}), InternalError);
    EXPECT_THROW(judge(copy, {store("B", {ramp(0, 1, 2)}, ramp(0, 1, 4))}), InternalError);
    EXPECT_THROW(judge(copy, {store("B", {0}, make_expr(Op::Add, Scalar::I32, {i}))}), InternalError);
}

}  // namespace
}  // namespace loopsmith
