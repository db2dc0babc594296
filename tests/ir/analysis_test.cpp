#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "ir/analysis/index_math.h"
#include "ir/analysis/interval.h"
#include "ir/analysis/simplify.h"
#include "ir/arithmetic.h"
#include "ir/print.h"

namespace loopsmith::analysis {
namespace {

const Expr n = variable("n");
const Expr i = variable("i");
const Expr j = variable("j");

// n <= 6, i < n, and j in i - 2..3.
Scope triangle() { return Scope({Size{.name = "n", .bound = 6}}).with(i, number(0), n - 1).with(j, i - 2, number(3)); }

struct Point {
    std::int64_t n, i, j;
};

std::vector<Point> points() {
    std::vector<Point> all;
    for (int size = 0; size <= 6; ++size) {
        for (int outer = 0; outer < size; ++outer) {
            for (int inner = outer - 2; inner <= 3; ++inner) all.push_back({size, outer, inner});
        }
    }
    return all;
}

std::int64_t value_at(const Expr& expr, const Point& point) {
    if (expr->op == Op::Const) return expr->value;
    if (expr->op == Op::Var) return expr == n ? point.n : expr == i ? point.i : point.j;
    const std::int64_t left = value_at(expr[0], point);
    if (expr->op == Op::If) return value_at(expr[left != 0 ? 1 : 2], point);
    const std::int64_t right = value_at(expr[1], point);
    switch (expr->op) {
        case Op::Add: return left + right;
        case Op::Sub: return left - right;
        case Op::Mul: return left * right;
        case Op::Div: return floor_div(left, right);
        case Op::Mod: return floor_mod(left, right);
        case Op::Min: return std::min(left, right);
        case Op::Max: return std::max(left, right);
        case Op::Lt: return left < right ? 1 : 0;
        default: RC_FAIL("an unexpected operator in " + to_string(expr));
    }
}

Expr draw_index(int depth) {
    const int choice = *rc::gen::resize(100, rc::gen::inRange(0, depth == 0 ? 4 : 12));
    const auto small = [](int low) { return number(*rc::gen::resize(100, rc::gen::inRange(low, 6))); };
    if (choice < 4) return std::array{small(-5), n, i, j}[choice];
    const Op op = std::array{Op::Add, Op::Sub, Op::Mul, Op::Min, Op::Max, Op::Div, Op::Mod, Op::If}[choice - 4];
    const Expr left = draw_index(depth - 1);
    if (op == Op::Div || op == Op::Mod) return binary(op, left, small(1));
    const Expr right = draw_index(depth - 1);
    return op == Op::If ? if_then_else(below(left, right), right + 1, left) : binary(op, left, right);
}

// RapidCheck's hundred cases are too few for arithmetic this cheap.
void check_often(const auto& property) {
    EXPECT_TRUE(rc::check([&] {
        for (int round = 0; round < 10; ++round) {
            const Expr index = draw_index(3);
            RC_LOG() << to_string(index) << '\n';
            property(index);
        }
    }));
}

TEST(Analysis, SimplifyingKeepsTheValue) {
    check_often([](const Expr& index) {
        const Expr simpler = simplify(index, triangle());
        for (const Point& point : points()) RC_ASSERT(value_at(simpler, point) == value_at(index, point));
    });
}

TEST(Analysis, ConstantBoundsHoldEveryValue) {
    check_often([](const Expr& index) {
        const std::int64_t low = triangle().lower_bound(index).value();
        const std::int64_t high = triangle().upper_bound(index).value();
        for (const Point& point : points())
            RC_ASSERT(std::clamp(value_at(index, point), low, high) == value_at(index, point));
    });
}

TEST(Analysis, RelaxedBoundsHoldEveryValue) {
    check_often([](const Expr& index) {
        const auto [low, high] = relax({index, index}, triangle(), 1);
        for (const Point& point : points()) {
            const Point only_size{point.n, -99, -99};
            if (low) RC_ASSERT(value_at(low, only_size) <= value_at(index, point));
            if (high) RC_ASSERT(value_at(high, only_size) >= value_at(index, point));
        }
    });
}

TEST(Analysis, SeesThroughTiles) {
    const Scope tiles = Scope({Size{.name = "n"}}).with(i, number(0), n / number(4) - 1).with(j, number(0), number(3));
    EXPECT_EQ(simplify((i * 4 + j) / number(4), tiles), i);
    EXPECT_EQ(simplify((i * 4 + j) % number(4), tiles), j);
    EXPECT_EQ(decide(below(i * 4 + j, n), tiles), true);
    EXPECT_EQ(decide(below(i * 4 + j + 1, n), tiles), std::nullopt);
    EXPECT_EQ(tiles.upper_bound(smaller(i * 4 + 4, n) - i * 4), 4);
    EXPECT_EQ(tiles.upper_bound(i), std::nullopt);
}

}  // namespace
}  // namespace loopsmith::analysis
