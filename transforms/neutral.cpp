#include "transforms/neutral.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/analysis/index_math.h"
#include "ir/names.h"
#include "ir/print.h"
#include "ir/step.h"

namespace loopsmith {
namespace {

// Holds every i64 and every f64.
using Real = long double;

constexpr std::size_t most_padded_iterators = 8;
constexpr int most_tries = 64;

// What an expression can be in an iteration that padding added.
struct Value {
    Real low;
    Real high;
    bool padded = false;  // the program itself may never compute it
    bool is_accumulator = false;

    [[nodiscard]] bool is(Real exactly) const { return low == exactly && high == exactly; }
    [[nodiscard]] bool is_finite() const { return std::isfinite(low) && std::isfinite(high); }
};

Real real_of(Cell cell, Scalar type) { return is_float(type) ? Real(cell_float(cell)) : Real(cell); }

Value exactly(Cell cell, Scalar type) { return {real_of(cell, type), real_of(cell, type)}; }

Value any_of_type(Scalar type) { return {real_of(lowest(type), type), real_of(highest(type), type)}; }

Value truth(bool always, bool never) { return {always ? 1.0L : 0.0L, never ? 0.0L : 1.0L}; }

Value corners(const Value& left, const Value& right, const auto& combine) {
    const auto [low, high] = std::minmax({combine(left.low, right.low), combine(left.low, right.high),
                                          combine(left.high, right.low), combine(left.high, right.high)});
    return {low, high};
}

// Interval evaluation of a stage, in an iteration where the iterators in `past` are beyond their extents.
class PaddedIteration {
public:
    PaddedIteration(std::span<const Expr> operands, std::span<const Cell> values, std::vector<std::string> past)
        : operands_(operands), values_(values), past_(std::move(past)) {}

    // With `unproven`, the program itself may never get here.
    Value of(const Expr& expr, bool unproven = false) {
        const Scalar type = expr->type.scalar;
        switch (expr->op) {
            case Op::Const: return exactly(expr->value, type);
            case Op::Var:
                if (expr->name != accumulator) return {0, 1 << 30, has_item(past_, expr->name)};
                return {any_of_type(type).low, any_of_type(type).high, true, true};
            case Op::Read: {
                if (std::ranges::none_of(past_, [&](auto& name) { return uses_variable(expr, name); }))
                    return any_of_type(type);
                const Value value = exactly(values_[std::ranges::find(operands_, expr) - operands_.begin()], type);
                return {value.low, value.high, true};
            }
            case Op::If: return choice(expr[0], expr[1], expr[2], unproven);
            case Op::And: return choice(expr[0], expr[1], boolean(false), unproven);
            case Op::Or: return choice(expr[0], boolean(true), expr[1], unproven);
            default: break;
        }
        std::vector<Value> args;
        for (const Expr& arg : expr->args) args.push_back(of(arg, unproven));
        const bool padded = std::ranges::any_of(args, &Value::padded);
        if ((expr->op == Op::Div || expr->op == Op::Mod) && is_integer(type))
            check_division(expr, args[0], args[1], unproven);
        for (std::size_t side = 0; side < args.size(); ++side) {
            if (args.size() == 2 && args[side].is_accumulator && keeps(expr, side, args[1 - side])) return args[side];
        }
        const bool wraps = is_unsigned(type) || (expr->op == Op::Cast && is_integer(expr[0]->type.scalar));
        Value result = fitted(std::ranges::all_of(args, &Value::is_finite) ? compute(expr, args) : wild, type,
                              padded || unproven || wraps);
        // A float that its integer type cannot hold gives garbage, which no `min` or `max` tames.
        const bool truncates = expr->op == Op::Cast && is_float(expr[0]->type.scalar) && is_integer(type);
        const bool is_undefined =
            truncates && (padded || unproven) && (args[0].low < result.low - 1 || args[0].high > result.high + 1);
        if (is_undefined || !std::ranges::all_of(args, &Value::is_finite)) result = wild;
        result.padded = padded;
        return result;
    }

    Expr zero_divisor;

private:
    static constexpr Real infinity = std::numeric_limits<Real>::infinity();
    static constexpr Value wild{-infinity, infinity};

    Value choice(const Expr& condition, const Expr& taken, const Expr& other, bool unproven) {
        const Value test = of(condition, unproven);
        unproven = unproven || test.padded;
        Value result = of(test.is(0) ? other : taken, unproven);
        if (test.low != test.high) {
            const Value second = of(other, unproven);
            result = {std::min(result.low, second.low), std::max(result.high, second.high),
                      result.padded || second.padded, result.is_accumulator && second.is_accumulator};
        }
        if (!test.is_finite()) result = wild;
        result.padded = result.padded || test.padded;
        return result;
    }

    void check_division(const Expr& expr, const Value& dividend, const Value& divisor, bool unproven) {
        const auto may_be = [&](Real value) { return divisor.low <= value && value <= divisor.high; };
        const bool by_zero = may_be(0) && (divisor.padded || unproven);
        const bool overflows = may_be(-1) && dividend.padded && dividend.is(any_of_type(expr->type.scalar).low);
        if (by_zero || overflows) zero_divisor = expr;
    }

    // Whether the operation gives back its operand on this side.
    static bool keeps(const Expr& expr, std::size_t side, const Value& other) {
        const Value all = any_of_type(expr->type.scalar);
        switch (expr->op) {
            case Op::Add: return other.is(0);
            case Op::Sub: return side == 0 && other.is(0);
            case Op::Mul: return other.is(1);
            case Op::Div: return side == 0 && other.is(1);
            case Op::Max: return other.is(all.low);
            case Op::Min: return other.is(all.high);
            default: return false;
        }
    }

    static Value compute(const Expr& expr, const std::vector<Value>& args) {
        const Value& left = args.front();
        const Value& right = args[args.size() > 1 ? 1 : 0];
        const bool whole = is_integer(expr->type.scalar);
        const bool apart = left.high < right.low || right.high < left.low;
        const bool same = left.is(right.low) && right.is(left.low);
        switch (expr->op) {
            case Op::Cast:
                return whole ? Value{std::trunc(left.low), std::trunc(left.high)} : Value{left.low, left.high};
            case Op::Neg: return {-left.high, -left.low};
            case Op::Abs: return {std::max({left.low, -left.high, 0.0L}), std::max(-left.low, left.high)};
            case Op::Add: return {left.low + right.low, left.high + right.high};
            case Op::Sub: return {left.low - right.high, left.high - right.low};
            case Op::Mul: return corners(left, right, std::multiplies());
            case Op::Div:
                if (right.low <= 0 && right.high >= 0) return left.is(0) && !right.padded ? Value{0, 0} : wild;
                return corners(left, right,
                               [&](Real top, Real bottom) { return whole ? std::floor(top / bottom) : top / bottom; });
            case Op::Mod:
                if (left.is(0) && (whole || !right.padded)) return {0, 0};
                if (!whole || right.low <= 0) return wild;
                if (left.low != left.high || right.low != right.high) return {0, right.high - 1};
                return corners(left, right, [](Real top, Real bottom) {
                    return std::fmod(std::fmod(top, bottom) + bottom, bottom);
                });
            case Op::Min: return {std::min(left.low, right.low), std::min(left.high, right.high)};
            case Op::Max: return {std::max(left.low, right.low), std::max(left.high, right.high)};
            case Op::Clamp:
                // Padding can put the low bound above the high one, and compilers differ on which of them then wins.
                return {std::min(std::max(left.low, right.low), args[2].low),
                        std::max(std::min(left.high, args[2].high), right.high)};
            case Op::Eq: return truth(same, apart);
            case Op::Ne: return truth(apart, same);
            case Op::Lt: return truth(left.high < right.low, left.low >= right.high);
            case Op::Le: return truth(left.high <= right.low, left.low > right.high);
            case Op::Gt: return truth(left.low > right.high, left.high <= right.low);
            case Op::Ge: return truth(left.low >= right.high, left.high < right.low);
            case Op::Not: return truth(left.is(0), left.is(1));
            default: return wild;
        }
    }

    // A valid program overflows only where the language wraps, but an iteration that padding added may anywhere.
    static Value fitted(Value value, Scalar type, bool may_overflow) {
        if (type == Scalar::F32) value = {static_cast<float>(value.low), static_cast<float>(value.high)};
        if (type == Scalar::F64) value = {static_cast<double>(value.low), static_cast<double>(value.high)};
        const Value all = any_of_type(type);
        if (value.low >= all.low && value.high <= all.high) return value;
        if (!may_overflow) return {std::max(value.low, all.low), std::min(value.high, all.high)};
        return is_float(type) ? wild : all;
    }

    std::span<const Expr> operands_;
    std::span<const Cell> values_;
    std::vector<std::string> past_;
};

bool leaves_result(const Stage& stage, const Value& term, const Value& start) {
    switch (stage.kind) {
        case StageKind::Sum: return term.is(0);
        case StageKind::Prod: return term.is(1);
        case StageKind::MaxOf: return term.high <= start.low;
        case StageKind::MinOf: return term.low >= start.high;
        default: return term.is_accumulator;
    }
}

struct Fault {
    Expr zero_divisor;  // absent if the result changes
    std::vector<std::string> past;
    Value term;
};

// An operand holds its pad value only where one of its own iterators is past the end, so each subset of them counts.
std::optional<Fault> find_fault(const Stage& stage, std::span<const Expr> operands, std::span<const std::string> padded,
                                std::span<const Cell> values) {
    const bool divides = analysis::may_divide_by_zero(stage.where) || analysis::may_divide_by_zero(stage.start) ||
                         std::ranges::any_of(stage.values, analysis::may_divide_by_zero);
    const auto is_spatial = [&](const std::string& name) { return find_named(stage.spatial, name) != nullptr; };
    if (!divides && std::ranges::all_of(padded, is_spatial)) return std::nullopt;
    if (padded.size() > most_padded_iterators) return Fault{.past = {padded.begin(), padded.end()}, .term = {0, 1}};

    const Value start = PaddedIteration(operands, values, {}).of(start_value(stage));
    for (unsigned subset = 1; subset < 1U << padded.size(); ++subset) {
        std::vector<std::string> past;
        for (std::size_t member = 0; member < padded.size(); ++member) {
            if ((subset >> member & 1) != 0) past.push_back(padded[member]);
        }
        const bool discarded = std::ranges::any_of(past, is_spatial);
        if (discarded && !divides) continue;
        PaddedIteration iteration(operands, values, past);
        if (stage.start) iteration.of(stage.start);
        const Value runs = stage.where ? iteration.of(stage.where) : Value{1, 1};
        Value term{};
        for (const Expr& value : stage.values) term = runs.is(0) ? term : iteration.of(value, runs.padded);
        if (iteration.zero_divisor || !(discarded || runs.is(0) || leaves_result(stage, term, start))) {
            return Fault{iteration.zero_divisor, std::move(past), term};
        }
    }
    return std::nullopt;
}

// The values worth trying for one type, the likeliest first.
std::vector<Cell> candidates(const Stage& stage, Scalar type) {
    std::vector<Cell> cells{identity(stage.kind, type), cell_of(type, 0), cell_of(type, 1)};
    const auto add = [&](Real value) {
        const bool is_small = std::abs(value) < 0x1p31L;
        if (const auto cell = is_small ? number_as(static_cast<double>(value), type) : std::nullopt)
            add_once(cells, *cell);
    };
    const Real neutral = stage.kind == StageKind::Prod ? 1 : 0;
    for (const Expr& expr : {stage.body(), stage.where, stage.start}) {
        visit(expr, [&](const Expr& node) {
            if (node->op != Op::Const) return;
            const Real written = real_of(node->value, node->type.scalar);
            for (const Real value : {neutral - written, neutral + written, written - 1, written + 1}) add(value);
        });
    }
    add(-1);
    add_once(cells, lowest(type));
    add_once(cells, highest(type));
    return cells;
}

}  // namespace

std::optional<PaddingFault> padding_fault(const Stage& stage, std::span<const std::string> padded,
                                          std::span<const Cell> values) {
    const auto fault = find_fault(stage, reads_of(stage), padded, values);
    if (!fault) return std::nullopt;
    const std::string where = fmt::format("past the end of `{}`", fmt::join(fault->past, "` and `"));
    if (fault->zero_divisor) {
        return PaddingFault{"pad.traps",
                            fmt::format("{}, `{}` might divide by zero", where, to_string(fault->zero_divisor))};
    }
    const std::string term =
        fault->term.is(fault->term.low) ? fmt::format("is {}", static_cast<double>(fault->term.low)) : "varies";
    return PaddingFault{"pad.not-neutral",
                        fmt::format("{}, `{}` {}, which can change the {} in `{}`", where, to_string(stage.body()),
                                    term, to_string(stage.kind), stage.name)};
}

std::optional<std::vector<Cell>> neutral_values(const Stage& stage, std::span<const std::string> padded) {
    const std::vector<Expr> operands = reads_of(stage);
    std::vector<Cell> values(operands.size() + 1);
    values.back() = identity(stage.kind, stage.body()->type.scalar);
    std::vector<std::pair<Cell*, std::vector<Cell>>> choices;
    for (std::size_t operand = 0; operand < operands.size(); ++operand) {
        if (std::ranges::none_of(padded, [&](auto& name) { return uses_variable(operands[operand], name); })) continue;
        choices.emplace_back(&values[operand], candidates(stage, operands[operand]->type.scalar));
    }
    const auto works = [&] { return !find_fault(stage, operands, padded, values); };

    // All operands take one of the three likeliest values, and then at most one takes another.
    constexpr std::size_t likeliest = 3;
    int tries = 0;
    for (const bool with_exception : {false, true}) {
        for (std::size_t common = 0; common < likeliest; ++common) {
            for (auto& [value, cells] : choices) *value = cells[common];
            if (!with_exception && works()) return values;
            for (auto& [value, cells] : choices) {
                for (std::size_t other = 0; with_exception && other < cells.size() && ++tries <= most_tries; ++other) {
                    *value = cells[other];
                    if (works()) return values;
                }
                *value = cells[common];
            }
        }
    }
    return std::nullopt;
}

}  // namespace loopsmith
