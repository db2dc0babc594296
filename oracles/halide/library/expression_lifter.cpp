#include "oracles/halide/library/expression_lifter.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <limits>
#include <unordered_map>

namespace loopsmith::halide {
namespace {

namespace H = Halide::Internal;
using Node = H::IRNodeType;

Expr widened(Expr value, int lanes) {
    if (value->type.lanes == lanes) return value;
    const Type type(value->type.scalar, lanes);
    return make_expr(Op::Broadcast, type, {std::move(value)});
}

Expr filled(Type type, std::int64_t value) {
    return widened(constant(type.scalar, cell_of(type.scalar, value)), type.lanes);
}

Op combiner_of(const H::VectorReduce& reduce) {
    switch (reduce.op) {
        case H::VectorReduce::Add: return Op::Add;
        case H::VectorReduce::Mul: return Op::Mul;
        case H::VectorReduce::Min: return Op::Min;
        case H::VectorReduce::Max: return Op::Max;
        case H::VectorReduce::And: return Op::BitAnd;
        case H::VectorReduce::Or: return Op::BitOr;
        default: throw Unknown{"a saturating reduction"};
    }
}

bool is_query(const H::Call& call) { return call.name == "_halide_buffer_is_bounds_query"; }
bool is_accessor(const H::Call& call) { return call.name.starts_with("_halide_buffer_") && !is_query(call); }
bool describes_dimension(const H::Call& call) { return call.args.size() == 2; }

}  // namespace

Type type_of(const Halide::Type& type) {
    for (int i = 0; i <= static_cast<int>(Scalar::F64); ++i) {
        const auto scalar = static_cast<Scalar>(i);
        const halide_type_code_t code = is_float(scalar)    ? halide_type_float
                                        : is_signed(scalar) ? halide_type_int
                                                            : halide_type_uint;
        if (type.code() == code && type.bits() == (scalar == Scalar::Bool ? 1 : bits(scalar))) {
            return {scalar, type.lanes()};
        }
    }
    throw Unknown{type.is_handle() ? "a pointer" : "an unusual type"};
}

Expr converted(Expr value, Type type) {
    if (value->type == type) return value;
    if (type.scalar == Scalar::Bool) return make_expr(Op::Ne, type, {value, filled(value->type, 0)});
    return make_expr(Op::Cast, type, {std::move(value)});
}

bool unpacks_buffer(const H::Call& call) { return is_accessor(call) && !describes_dimension(call); }

template <typename Binary>
Expr ExpressionLifter::pair(Op op, const Halide::Expr& value) {
    const auto& node = *value.as<Binary>();
    return make_expr(op, type_of(node.type), {expr(node.a), expr(node.b)});
}

std::vector<Expr> ExpressionLifter::exprs(const std::vector<Halide::Expr>& values) {
    std::vector<Expr> lifted;
    for (const Halide::Expr& value : values) lifted.push_back(expr(value));
    return lifted;
}

Expr ExpressionLifter::expr(const Halide::Expr& value) {
    const Type type = type_of(value.type());
    switch (value->node_type) {
        case Node::IntImm: return constant(type.scalar, value.as<H::IntImm>()->value);
        case Node::UIntImm: return constant(type.scalar, static_cast<Cell>(value.as<H::UIntImm>()->value));
        case Node::FloatImm: return constant(type.scalar, float_cell(value.as<H::FloatImm>()->value));
        case Node::Variable: return names_.value(value.as<H::Variable>()->name, type);
        case Node::Cast: return converted(expr(value.as<H::Cast>()->value), type);
#if HALIDE_VERSION_MAJOR >= 15
        case Node::Reinterpret: return reinterpreted(value.as<H::Reinterpret>()->value, type);
#endif
        case Node::Add: return pair<H::Add>(Op::Add, value);
        case Node::Sub: return pair<H::Sub>(Op::Sub, value);
        case Node::Mul: return pair<H::Mul>(Op::Mul, value);
        case Node::Div: return pair<H::Div>(is_float(type.scalar) ? Op::Div : Op::DivEuclid, value);
        case Node::Mod: return pair<H::Mod>(is_float(type.scalar) ? Op::Mod : Op::ModEuclid, value);
        case Node::Min: return pair<H::Min>(Op::Min, value);
        case Node::Max: return pair<H::Max>(Op::Max, value);
        case Node::EQ: return pair<H::EQ>(Op::Eq, value);
        case Node::NE: return pair<H::NE>(Op::Ne, value);
        case Node::LT: return pair<H::LT>(Op::Lt, value);
        case Node::LE: return pair<H::LE>(Op::Le, value);
        case Node::GT: return pair<H::GT>(Op::Gt, value);
        case Node::GE: return pair<H::GE>(Op::Ge, value);
        case Node::And: return pair<H::And>(Op::BitAnd, value);
        case Node::Or: return pair<H::Or>(Op::BitOr, value);
        case Node::Not: return make_expr(Op::Not, type, {expr(value.as<H::Not>()->a)});
        case Node::Select: {
            const auto& select = *value.as<H::Select>();
            return make_expr(
                Op::Select, type,
                {widened(expr(select.condition), type.lanes), expr(select.true_value), expr(select.false_value)});
        }
        case Node::Load: {
            const auto& load = *value.as<H::Load>();
            if (H::is_const_one(load.predicate)) return read(names_.buffer(load.name), type, {expr(load.index)});
            return make_expr(Op::MaskedRead, type, {expr(load.index), expr(load.predicate)}, names_.buffer(load.name));
        }
        case Node::Ramp: {
            const auto& ramp = *value.as<H::Ramp>();
            return make_expr(Op::Ramp, type, {expr(ramp.base), expr(ramp.stride)});
        }
        case Node::Broadcast: return widened(expr(value.as<H::Broadcast>()->value), type.lanes);
        case Node::Let: {
            const auto& let = *value.as<H::Let>();
            Expr bound = expr(let.value);
            std::string name = names_.variables.enter(let.name);
            const absl::Cleanup leave = [&] { names_.variables.leave(let.name); };
            return make_expr(Op::Let, type, {std::move(bound), expr(let.body)}, std::move(name));
        }
        case Node::Shuffle: {
            const auto& shuffle = *value.as<H::Shuffle>();
            std::vector<Expr> args = exprs(shuffle.vectors);
            if (std::ranges::min(shuffle.indices) < 0) throw Unknown{"a shuffle with an open lane"};
            for (const int index : shuffle.indices) args.push_back(literal(index));
            return make_expr(Op::Shuffle, type, std::move(args));
        }
        case Node::VectorReduce: {
            const auto& reduce = *value.as<H::VectorReduce>();
            return make_expr(Op::ReduceLanes, type, {expr(reduce.value)}, {}, static_cast<Cell>(combiner_of(reduce)));
        }
        case Node::Call: return call(*value.as<H::Call>(), type);
        default: throw Unknown{"a kind of expression"};
    }
}

Expr ExpressionLifter::reinterpreted(const Halide::Expr& value, Type type) {
    if (value.type().lanes() != type.lanes) throw Unknown{"a reinterpretation across lanes"};
    return make_expr(Op::Reinterpret, type, {expr(value)});
}

Expr ExpressionLifter::element(const H::Call& call, Type type) {
    const bool whole = names_.has_buffer(call.name);
    const std::string name = names_.buffer(part_name(call.name, call.value_index, !whole));
    return read(name, type, names_.indices(name, exprs(call.args)));
}

Expr ExpressionLifter::accessor(const H::Call& call) const {
    const auto* handle = describes_dimension(call) ? call.args[0].as<H::Variable>() : nullptr;
    if (handle == nullptr) throw Unknown{call.name};
    return names_.measure(handle->name.substr(0, handle->name.rfind(".buffer")), call.name,
                          call.args[1].as<H::IntImm>()->value);
}

// A negative count shifts the other way.
Expr ExpressionLifter::shift(const H::Call& call, Type type) {
    const bool left = call.name == "shift_left";
    const Expr value = expr(call.args[0]);
    const Expr count = expr(call.args[1]);
    const auto shifted = [&](bool leftwards, const Expr& by) {
        return make_expr(leftwards ? Op::ShiftLeft : Op::ShiftRight, type, {value, converted(by, type)});
    };
    if (!is_signed(count->type.scalar)) return shifted(left, count);
    const Expr negative = binary(Op::Lt, count, filled(count->type, 0));
    return make_expr(Op::If, type, {negative, shifted(!left, unary(Op::Neg, count)), shifted(left, count)});
}

Expr ExpressionLifter::call(const H::Call& call, Type type) {
    static const std::unordered_map<std::string_view, Op> direct = {
        {"bitwise_and", Op::BitAnd}, {"bitwise_or", Op::BitOr},
        {"bitwise_xor", Op::BitXor}, {"div_round_to_zero", Op::DivTrunc},
        {"floor_f32", Op::Floor},    {"mod_round_to_zero", Op::ModTrunc},
        {"floor_f64", Op::Floor},    {"strict_add", Op::Add},
        {"strict_sub", Op::Sub},     {"strict_mul", Op::Mul},
        {"strict_div", Op::Div},     {"strict_min", Op::Min},
        {"strict_max", Op::Max},     {"strict_eq", Op::Eq},
        {"strict_le", Op::Le},       {"strict_lt", Op::Lt}};
    const std::string& name = call.name;
    const std::vector<Halide::Expr>& args = call.args;
    if (const auto found = direct.find(name); found != direct.end()) return make_expr(found->second, type, exprs(args));
    if (call.call_type == H::Call::Halide || call.call_type == H::Call::Image) return element(call, type);
    if (is_query(call)) return boolean(false);
    if (is_accessor(call)) return accessor(call);
    if (name == "strict_float" || name.starts_with("likely") || name == "promise_clamped") return expr(args[0]);
    // A prefetch cannot fault, but the loads that make its address can.
    if (name == "prefetch") return make_expr(Op::Let, type, {expr(args[1]), filled(type, 0)}, "#address");
    if (name == "if_then_else") {
        const Expr otherwise = args.size() == 3 ? expr(args[2]) : make_expr(Op::Garbage, type, {});
        return make_expr(Op::If, type, {widened(expr(args[0]), type.lanes), expr(args[1]), otherwise});
    }
    if (name == "abs") return converted(unary(Op::Abs, expr(args[0])), type);
    if (name == "absd") {
        const Expr high = make_expr(Op::Max, type_of(args[0].type()), exprs(args));
        return binary(Op::Sub, converted(high, type), converted(make_expr(Op::Min, high->type, exprs(args)), type));
    }
    if (name == "bitwise_not") {
        if (type.scalar == Scalar::Bool) return make_expr(Op::Not, type, exprs(args));
        return binary(Op::Sub, unary(Op::Neg, expr(args[0])), filled(type, 1));
    }
    if (name == "shift_left" || name == "shift_right") return shift(call, type);
    if (name == "reinterpret") return reinterpreted(args[0], type);
    if (name == "mux") return expr(H::lower_mux(&call));
    if (name.starts_with("inf_f") || name.starts_with("neg_inf_f")) {
        constexpr double infinity = std::numeric_limits<double>::infinity();
        return widened(constant(type.scalar, float_cell(name.starts_with("neg") ? -infinity : infinity)), type.lanes);
    }
    if (const Halide::Expr plain = H::lower_intrinsic(&call); plain.defined()) return expr(plain);
    throw Unknown{name};
}

}  // namespace loopsmith::halide
