#include "oracles/machine/expressions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "ir/error.h"

namespace loopsmith::machine {
namespace {

// Compiling recurses, and must stay within the stack.
constexpr std::uint32_t deepest_expression = 4000;

// How many operands an operation takes, or -1 if that varies.
int arity(Op op) {
    switch (op) {
        case Op::Const:
        case Op::Var:
        case Op::Garbage: return 0;
        case Op::Cast:
        case Op::Neg:
        case Op::Abs:
        case Op::Not:
        case Op::Reinterpret:
        case Op::Floor:
        case Op::Ceil:
        case Op::Trunc:
        case Op::Broadcast:
        case Op::ReduceLanes: return 1;
        case Op::Clamp:
        case Op::If:
        case Op::Select: return 3;
        case Op::Read:
        case Op::MaskedRead:
        case Op::Shuffle: return -1;
        default: return 2;
    }
}

void require(bool holds, const Expr& expr, std::string_view cause) {
    if (!holds) malformed(fmt::format("{} {}", to_string(expr->op), cause));
}

// Even as a scalar, it may have vector operands.
bool needs_lanes(const Expr& expr) { return expr->op >= Op::Let; }

// Whether one lane of the result may depend on another lane of a variable.
bool moves_lanes(const Expr& expr) {
    bool found = false;
    visit(expr, [&](const Expr& node) { found |= node->op == Op::Shuffle || node->op == Op::ReduceLanes; });
    return found;
}

}  // namespace

void malformed(const std::string& cause) { throw InternalError("malformed kernel: " + cause); }

std::size_t Expressions::lane_count(const Expr& expr) {
    if (!expr) malformed("an expression is missing");
    require(expr->type.lanes >= 1, expr, "has no lanes");
    operations_left_ -= expr->type.lanes;
    if (operations_left_ < 0) throw LimitReached("the kernel is too large for the checked machine");
    return static_cast<std::size_t>(expr->type.lanes);
}

void Expressions::check(const Expr& expr) {
    lane_count(expr);
    if (expr->depth > deepest_expression) throw LimitReached("an expression is too deep for the checked machine");
    const int operands = arity(expr->op);
    require(operands < 0 || std::cmp_equal(operands, expr->args.size()), expr, "has a wrong number of operands");
}

std::span<const Register> Expressions::variable(const Expr& expr) const {
    const auto found = variables.find(expr->name);
    if (!found) malformed(fmt::format("`{}` is not in scope", expr->name));
    if (is_float(found->type) != is_float(expr->type.scalar) || !std::cmp_equal(found->lanes.count, expr->type.lanes)) {
        malformed(fmt::format("`{}` is used with another type than it has", expr->name));
    }
    return code_.list(found->lanes);
}

void Expressions::bind_variable(std::string_view name, Scalar type, std::span<const Register> value) {
    variables.bind(name, {out_.list(value), type});
}

std::uint32_t Expressions::buffer_named(std::string_view name, Scalar type) const {
    const auto found = buffers.find(name);
    if (!found) malformed(fmt::format("the buffer `{}` is not in scope", name));
    if (const Scalar held = code_.buffers[*found].type; held != type) {
        malformed(fmt::format("`{}` holds {}, not {}", name, to_string(held), to_string(type)));
    }
    return *found;
}

std::pair<Instruction, Site> Expressions::access(Opcode plain, std::uint32_t buffer,
                                                 std::span<const Register> indices) {
    BufferInfo& info = code_.buffers[buffer];
    if (indices.size() != 1 && indices.size() != info.shape.count) {
        malformed(fmt::format("`{}` has {} dimensions, not {}", info.name, info.shape.count, indices.size()));
    }
    // The first index needs no check of its own: if it is too large, so is the offset.
    Register offset = indices.empty() ? Assembler::never : indices.front();
    for (std::size_t axis = 1; axis < indices.size(); ++axis) {
        offset = out_.offset(offset, indices[axis], code_.list(info.shape)[axis]);
    }
    Opcode opcode = plain;
    if (info.role == Role::Input) {
        opcode = plain == Opcode::Load ? Opcode::LoadInput : Opcode::StoreInput;
    } else if (out_.parallel_depth() > info.private_depth) {
        opcode = plain == Opcode::Load ? Opcode::LoadShared : Opcode::StoreShared;
        info.shared_depth = std::max(info.shared_depth, out_.parallel_depth() - info.private_depth);
    }
    return {{.opcode = opcode, .a = offset, .b = buffer},
            {.indices = out_.list(indices), .atomic = atomic_buffer == buffer}};
}

Register Expressions::load(const Expr& expr, std::span<const Register> indices) {
    const auto [instruction, site] = access(Opcode::Load, buffer_named(expr->name, expr->type.scalar), indices);
    return out_.effect_with_result(instruction, site);
}

Register Expressions::combine(const Expr& expr, std::span<const Register> operands) {
    const Scalar type = expr->type.scalar;
    if (expr->op == Op::Const) return out_.constant(expr->value);
    if (expr->op == Op::Garbage) return out_.garbage(type, origin::undefined);
    if (expr->op == Op::Select) return out_.select(operands[0], operands[1], operands[2]);
    const Scalar from = expr[0]->type.scalar;
    const bool converts = expr->op == Op::Cast || expr->op == Op::Reinterpret || is_comparison(expr->op);
    require(converts || is_float(type) == is_float(from), expr, "has an operand of a wrong type");
    if (expr->op == Op::Clamp) {
        return out_.operation(Op::Max, type, from, out_.operation(Op::Min, type, from, operands[0], operands[2]),
                              operands[1]);
    }
    return out_.operation(expr->op, type, from, operands[0], operands.size() > 1 ? operands[1] : Assembler::never);
}

Register Expressions::lazy_logic(const Expr& expr) {
    const Register first = scalar(expr[0]);
    const bool is_and = expr->op == Op::And;
    const Register second =
        out_.when(is_and ? first : out_.negation(first), Scalar::Bool, [&] { return scalar(expr[1]); });
    return is_and ? out_.both(first, second) : out_.either(first, second);
}

Register Expressions::scalar(const Expr& expr) {
    check(expr);
    require(expr->type.lanes == 1, expr, "is a vector where a scalar is needed");
    if (needs_lanes(expr)) return lanes(expr).front();
    switch (expr->op) {
        case Op::Const: return out_.constant(expr->value);
        case Op::Var: return variable(expr).front();
        case Op::And:
        case Op::Or: return lazy_logic(expr);
        case Op::If:
            return out_.choose(scalar(expr[0]), [&] { return scalar(expr[1]); }, [&] { return scalar(expr[2]); });
        default: break;
    }
    Registers operands;
    for (const Expr& each : expr->args) operands.push_back(scalar(each));
    return expr->op == Op::Read ? load(expr, operands) : combine(expr, operands);
}

Register Expressions::any(const Registers& mask) {
    Register result = Assembler::never;
    for (const Register lane : mask) result = out_.either(result, lane);
    return result;
}

Registers Expressions::masked(const Registers& active, const Registers& condition, bool holds) {
    Registers narrower = active;
    for (std::size_t lane = 0; lane < active.size(); ++lane) {
        const Register tested = lane_of(condition, lane);
        narrower[lane] = out_.both(active[lane], holds ? tested : out_.negation(tested));
    }
    return narrower;
}

Registers Expressions::operand(const Expr& expr, const Registers& active) {
    return lane_count(expr) == 1 ? lanes(expr, {any(active)}) : lanes(expr, active);
}

Registers Expressions::lanes(const Expr& expr, const Registers& active) {
    check(expr);
    require(std::cmp_equal(expr->type.lanes, active.size()), expr, "has a wrong number of lanes");
    if (active.size() == 1 && !needs_lanes(expr)) {
        return {out_.when(active.front(), expr->type.scalar, [&] { return scalar(expr); })};
    }
    switch (expr->op) {
        case Op::Var: {
            const auto value = variable(expr);
            return {value.begin(), value.end()};
        }
        case Op::Let: return let(expr, active);
        case Op::Read:
        case Op::MaskedRead: return read(expr, active);
        case Op::And:
        case Op::Or:
        case Op::If: return conditional(expr, active);
        case Op::Ramp:
        case Op::Broadcast: return repeat(expr, active);
        case Op::Shuffle: return shuffle(expr, active);
        case Op::ReduceLanes: return reduce(expr, active);
        default: return lane_by_lane(expr, active);
    }
}

Registers Expressions::let(const Expr& expr, const Registers& active) {
    const std::size_t width = lane_count(expr[0]);
    const std::size_t mark = variables.mark();
    const bool uniform = std::ranges::count(active, active.front()) == std::ssize(active);
    const bool same_lanes = width == active.size() && (uniform || !moves_lanes(expr[1]));
    const Registers needed = same_lanes ? active : Registers(width, any(active));
    bind_variable(expr->name, expr[0]->type.scalar, lanes(expr[0], needed));
    Registers result = lanes(expr[1], active);
    variables.leave(mark);
    return result;
}

Registers Expressions::read(const Expr& expr, const Registers& active) {
    std::span<const Expr> index_exprs = expr->args;
    Registers mask{Assembler::always};
    if (expr->op == Op::MaskedRead) {
        require(!index_exprs.empty(), expr, "has no mask");
        mask = operand(index_exprs.back(), active);
        index_exprs = index_exprs.first(index_exprs.size() - 1);
    }
    const Registers loading = masked(active, mask, true);
    std::vector<Registers> indices;
    for (const Expr& index : index_exprs) indices.push_back(operand(index, active));
    Registers result;
    for (std::size_t lane = 0; lane < active.size(); ++lane) {
        Registers at;
        for (const Registers& index : indices) at.push_back(lane_of(index, lane));
        const Register loaded = out_.when(loading[lane], expr->type.scalar, [&] { return load(expr, at); });
        result.push_back(out_.taint(loaded, lane_of(mask, lane)));
    }
    return result;
}

Registers Expressions::conditional(const Expr& expr, const Registers& active) {
    const Registers first = operand(expr[0], active);
    const Registers second = operand(expr[1], masked(active, first, expr->op != Op::Or));
    const Registers third = expr->op == Op::If ? operand(expr[2], masked(active, first, false)) : Registers{};
    Registers result;
    for (std::size_t lane = 0; lane < active.size(); ++lane) {
        const Register a = lane_of(first, lane);
        const Register b = lane_of(second, lane);
        result.push_back(expr->op == Op::If ? out_.select(a, b, lane_of(third, lane))
                                            : out_.operation(expr->op, Scalar::Bool, Scalar::Bool, a, b));
    }
    return result;
}

Registers Expressions::repeat(const Expr& expr, const Registers& active) {
    const std::size_t width = lane_count(expr[0]);
    require(active.size() % width == 0, expr, "does not fill its lanes");
    Registers needed(width, Assembler::never);
    for (std::size_t lane = 0; lane < active.size(); ++lane) {
        needed[lane % width] = out_.either(needed[lane % width], active[lane]);
    }
    Registers result = lanes(expr[0], needed);
    const Registers stride = expr->op == Op::Ramp ? operand(expr[1], needed) : Registers{};
    const Scalar type = expr->type.scalar;
    for (std::size_t lane = width; lane < active.size(); ++lane) {
        const Register before = result[lane - width];
        result.push_back(stride.empty() ? before
                                        : out_.operation(Op::Add, type, type, before, lane_of(stride, lane % width)));
    }
    return result;
}

Registers Expressions::shuffle(const Expr& expr, const Registers& active) {
    require(expr->args.size() > active.size(), expr, "has no vectors");
    const std::span<const Expr> args = expr->args;
    // It evaluates its vectors whole: a dense load that is then thinned out still touches every element.
    const Register any_active = any(active);
    Registers joined;
    for (const Expr& vector : args.first(args.size() - active.size())) {
        for (const Register lane : lanes(vector, Registers(lane_count(vector), any_active))) joined.push_back(lane);
    }
    Registers result;
    for (const Expr& pick : args.last(active.size())) {
        const auto index = as_integer(pick);
        require(index && *index >= 0 && *index < std::ssize(joined), expr, "picks a lane that does not exist");
        result.push_back(joined[static_cast<std::size_t>(*index)]);
    }
    return result;
}

Registers Expressions::reduce(const Expr& expr, const Registers& active) {
    static constexpr std::array combiners = {Op::Add, Op::Mul,    Op::Min,   Op::Max,   Op::And,
                                             Op::Or,  Op::BitAnd, Op::BitOr, Op::BitXor};
    const auto* op = std::ranges::find(combiners, expr->value, [](Op each) { return static_cast<Cell>(each); });
    require(op != combiners.end(), expr, "has an unknown combiner");
    const std::size_t width = lane_count(expr[0]);
    require(width % active.size() == 0, expr, "has groups of unequal size");
    const std::size_t group = width / active.size();
    Registers needed;
    for (const Register lane : active) needed.insert(needed.end(), group, lane);
    const Registers terms = lanes(expr[0], needed);
    const Scalar type = expr->type.scalar;
    Registers result;
    for (std::size_t lane = 0; lane < width; ++lane) {
        if (lane % group == 0) {
            result.push_back(terms[lane]);
        } else {
            result.back() = out_.operation(*op, type, type, result.back(), terms[lane]);
        }
    }
    return result;
}

Registers Expressions::lane_by_lane(const Expr& expr, const Registers& active) {
    std::vector<Registers> operands;
    for (const Expr& each : expr->args) operands.push_back(operand(each, active));
    const Op op = expr->op;
    const bool may_trap = op == Op::Div || op == Op::Mod || op == Op::DivTrunc || op == Op::ModTrunc;
    Registers result;
    for (std::size_t lane = 0; lane < active.size(); ++lane) {
        Registers values;
        for (const Registers& each : operands) values.push_back(lane_of(each, lane));
        result.push_back(out_.when(may_trap ? active[lane] : Assembler::always, expr->type.scalar,
                                   [&] { return combine(expr, values); }));
    }
    return result;
}

}  // namespace loopsmith::machine
