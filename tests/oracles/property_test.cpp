#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <set>

#include "fuzz/generator.h"
#include "ir/parse.h"
#include "ir/print.h"
#include "oracles/compare.h"
#include "oracles/engine/engine_target.h"
#include "oracles/openmp/openmp_target.h"
#include "tests/oracles/statements.h"

namespace loopsmith {
namespace {

using namespace shorthand;

// One access to a single element, in iteration (outer, inner) of two nested parallel loops.
struct Access {
    int outer;
    int inner;
    int stored;  // 0 for a read
};

// The definition of a race, applied to the accesses of one execution of a loop.
bool has_race(const std::vector<Access>& accesses, int Access::* iteration) {
    std::set<int> iterations;
    std::set<int> values;
    std::set<int> have_stored;
    bool early_read = false;
    for (const Access& access : accesses) {
        iterations.insert(access.*iteration);
        early_read |= access.stored == 0 && !have_stored.contains(access.*iteration);
        if (access.stored == 0) continue;
        values.insert(access.stored);
        have_stored.insert(access.*iteration);
    }
    return iterations.size() > 1 && !values.empty() && (values.size() > 1 || early_read);
}

TEST(Property, TheMachineFindsExactlyTheRacesOfTheDefinition) {
    const Program program = parse_case("output B: i32[]\nB[] = 0").program;
    const std::vector<loopsmith::Run> runs = runs_of(program);
    const std::vector<Expected> expected = evaluate(program, runs);
    EXPECT_TRUE(rc::check([&](std::uint64_t seed) {
        Random random(seed);
        for (int round = 0; round < 20; ++round) {
            std::vector<Access> all;
            Body body;
            bool races = false;
            for (int outer = 0; outer < 3; ++outer) {
                std::vector<Access> here;
                for (int inner = 0; inner < 3; ++inner) {
                    while (random.percent(25)) {
                        const Access access{outer, inner, random.pick(std::array{0, 0, 1, 1, 1, 1, 2})};
                        here.push_back(access);
                        all.push_back(access);
                        const Statement action =
                            access.stored == 0 ? Let{"x", at("T", {})} : store("T", {}, access.stored);
                        body.push_back(
                            IfThen{binary(Op::Eq, Term("i") * 3 + "j", literal(outer * 3 + inner)), {action}});
                    }
                }
                races |= has_race(here, &Access::inner);
            }
            races |= has_race(all, &Access::outer);
            const Kernel kernel{{allocate("T", {}), store("B", {}, 0), parallel("i", 3, {parallel("j", 3, body)})}};
            RC_ASSERT((judge_kernel(program, kernel, runs, expected).verdict == Verdict::Race) == races);
        }
    }));
}

// The same expression over a vector of values of one variable.
Expr widened(const Expr& expr, const std::string& name, const Expr& lanes) {
    const int count = lanes->type.lanes;
    if (expr->op == Op::Var && expr->name == name) return lanes;
    if (expr->op == Op::Var || expr->op == Op::Const) return broadcast(expr, count);
    std::vector<Expr> args;
    for (const Expr& arg : expr->args) args.push_back(widened(arg, name, lanes));
    return make_expr(expr->op, {expr->type.scalar, count}, args, expr->name);
}

TEST(Property, VectorCodeComputesWhatTheReferenceDoes) {
    int checked = 0;
    EXPECT_TRUE(rc::check([&](std::uint64_t seed) {
        Random random(seed);
        for (int round = 0; round < 20; ++round) {
            // The first stage of a generated program, alone, with its first iterator as the lanes.
            Program program = generate_case(random, engine_capabilities()).program;
            program.stages.resize(1);
            const Stage& stage = program.stages.front();
            if (stage.kind != StageKind::Map || stage.tensors.size() > 1 || stage.spatial.empty()) continue;
            const auto width = as_integer(stage.spatial.front().extent);
            if (width.value_or(0) < 2) continue;
            std::erase_if(program.tensors,
                          [&](Tensor& tensor) { return tensor.role != Role::Input && tensor.name != stage.name; });
            for (Tensor& tensor : program.tensors) tensor.role = tensor.name == stage.name ? Role::Output : Role::Input;

            const Expr lanes = ramp(0, 1, static_cast<int>(*width));
            std::vector<Expr> index = stage.index;
            index.front() = lanes;
            Body body{Store{stage.name, index, widened(stage.body(), stage.spatial.front().name, lanes)}};
            for (const Iterator& outer : std::span(stage.spatial).subspan(1))
                body = {serial(outer.name, outer.extent, body)};
            const std::vector<loopsmith::Run> runs = runs_of(program);
            const Outcome outcome = judge_kernel(program, {body}, runs, evaluate(program, runs));
            RC_LOG() << to_string(body) << outcome.detail;
            RC_ASSERT(outcome.verdict == Verdict::Pass);
            ++checked;
        }
    }));
    EXPECT_GT(checked, 100);
}

TEST(Property, OpenMpAgreesWithTheMachineOnGeneratedCases) {
    Random random(1);
    std::vector<Case> cases;
    while (cases.size() < 200) cases.push_back(generate_case(random, engine_capabilities()));
    const std::vector<Outcome> checked = open_engine({})->check(cases);
    const std::vector<Outcome> native = open_openmp({})->check(cases);
    for (std::size_t i = 0; i < cases.size(); ++i) {
        SCOPED_TRACE(to_string(cases[i]) + checked[i].detail + '\n' + native[i].detail);
        EXPECT_LE(checked[i].verdict, Verdict::Refused);
        EXPECT_EQ(native[i].verdict, checked[i].verdict);
        EXPECT_EQ(native[i].refusals, checked[i].refusals);
        EXPECT_EQ(native[i].steps_applied, checked[i].steps_applied);
    }
}

}  // namespace
}  // namespace loopsmith
