#include <algorithm>

#include "fuzz/generate/scope.h"

namespace loopsmith {
namespace {

constexpr int max_depth = 3;
constexpr std::array comparisons = {Op::Lt, Op::Lt, Op::Le, Op::Gt, Op::Ge, Op::Ge, Op::Eq, Op::Ne};

Value absolute(const Value& value) { return {unary(Op::Abs, value.expr), {0, value.span.magnitude()}}; }

Value clamped(const Value& value, Span bounds) {
    const Scalar type = value.type();
    return {clamp(value.expr, literal(bounds.low, type), literal(bounds.high, type)), bounds};
}

}  // namespace

Value Scope::small_constant(Scalar type, std::int64_t limit) {
    const std::int64_t value =
        std::min<std::int64_t>(random_.pick(std::array{1, 1, 1, 2, 2, 3, 3, 5, 7, 10, 100}), limit);
    return Value::fixed(!is_unsigned(type) && random_.percent(20) ? -value : value, type);
}

Value Scope::or_constant(const Guarded& guarded, std::int64_t limit) {
    if (!guarded.guard) return guarded.value;
    const Scalar type = guarded.value.type();
    return choose(guarded.guard, guarded.value,
                  random_.percent(55) ? Value::fixed(0, type) : small_constant(type, limit));
}

// `allowed` holds 0 and 1.
Value Scope::confined(const Value& value, Span allowed) {
    if (allowed.contains(value.span)) return value;
    const Scalar type = value.type();
    if (value.span.magnitude() <= allowed.high) return absolute(value);
    if (is_float(type) || random_.percent(15)) {
        return clamped(value, {std::max(allowed.low, span_within(type, magnitude_limit(type)).low), allowed.high});
    }
    // A remainder keeps more of an error in the value than a clamp does.
    const std::int64_t modulus = random_.pick(std::array{7, 11, 13, 61, 101});
    return apply(Op::Mod, value, Value::fixed(std::min(modulus, allowed.high + 1), type));
}

Value Scope::converted(const Value& value, Scalar type, std::int64_t limit) {
    const Value fitting = confined(value, span_within(type, limit));
    return fitting.type() == type ? fitting : Value{cast(type, fitting.expr), fitting.span};
}

Value Scope::iterator_value(Scalar type, std::int64_t limit) {
    const Axis& axis = random_.pick(axes_);
    Index index = random_.percent(policy_.odd_index) ? any_index() : axis.index;
    if (!axis.extent.is_fixed() && random_.percent(25)) index = Index::last(axis.extent).plus(1);
    return converted({index.expr, index.span()}, type, limit);
}

DraftTensor* Scope::unread_result() {
    for (DraftTensor& tensor : draft_.tensors()) {
        if (!tensor.is_input() && !tensor.read && can_read(tensor)) return &tensor;
    }
    return nullptr;
}

Value Scope::read_any(Scalar type, std::int64_t limit) {
    if (!draft_.tensors().empty() && policy_.operands.draw(random_) == Operand::Reread) {
        DraftTensor& tensor = draft_.tensors()[random_.below(draft_.tensors().size())];
        if (can_read(tensor)) return read_somewhere(tensor, type, limit);
    }
    return read_new_input(type, limit);
}

Value Scope::operand(Scalar type, std::int64_t limit) {
    ++depth_;
    Value value;
    if (DraftTensor* unread = unread_result(); unread != nullptr && random_.percent(80)) {
        value = read_somewhere(*unread, type, limit);
    } else if (!axes_.empty() && random_.percent(policy_.iterator_value)) {
        value = iterator_value(type, limit);
    } else if (depth_ > max_depth || policy_.operands.draw(random_) == Operand::Constant) {
        value = small_constant(type, limit);
    } else {
        value = read_any(type, limit);
    }
    if (depth_ < max_depth && value.expr->op != Op::Const && random_.percent(12)) value = grow(value, limit);
    --depth_;
    return value;
}

Value Scope::combine(Op op, const Value& value, std::int64_t limit, FunctionRef<Value(std::int64_t)> other) {
    std::int64_t room = limit;
    if (!is_unsigned(value.type())) {
        const std::int64_t magnitude = value.span.magnitude();
        if (op == Op::Mul) room = limit / std::max<std::int64_t>(magnitude, 1);
        if (op == Op::Add || op == Op::Sub) room = limit - magnitude;
        if (room < 1) return combine(Op::Max, value, limit, other);
    }
    const Value second = other(room);
    return second.expr->op != Op::Const && op != Op::Mul && random_.percent(15) ? apply(op, second, value)
                                                                                : apply(op, value, second);
}

Value Scope::divide_by_constant(Op op, const Value& value, std::int64_t limit) {
    const Scalar type = value.type();
    std::int64_t divisor = std::min(random_.between(2, 5), limit);
    // A large divisor leaves too little of a small value.
    const std::int64_t large = random_.pick(std::array{7, 8, 16, 32, 128, 255, 256, 4096});
    if (2 * large <= value.span.magnitude() && random_.percent(70)) divisor = large;
    const bool has_room = is_unsigned(type) || value.span.magnitude() + divisor / 2 <= limit;
    const bool rounds = op == Op::Div && divisor > 1 && has_room && random_.percent(30);
    const Value dividend = rounds ? apply(Op::Add, value, Value::fixed(divisor / 2, type)) : value;
    return apply(op, dividend, Value::fixed(is_signed(type) && random_.percent(20) ? -divisor : divisor, type));
}

Value Scope::divide(const Value& value, std::int64_t limit) {
    const Scalar type = value.type();
    const Op op = random_.percent(60) ? Op::Div : Op::Mod;
    const std::int64_t room = is_unsigned(type) ? limit : std::min<std::int64_t>(limit, 9);
    if (random_.percent(50)) return divide_by_constant(op, value, limit);
    // A divisor that is data: padding it with zeros, or computing past its end, traps.
    const Value divisor = read_new_input(type, room);
    if (!divisor.span.contains(Span::exactly(0))) return apply(op, value, divisor);
    if (divisor.expr->op == Op::Read && random_.percent(75)) {
        DraftTensor& input = draft_.tensor(divisor.expr->name);
        input.span = {1, std::min<std::int64_t>(room, 9)};
        input.declared.range = {input.span.low, input.span.high};
        return apply(op, value, {divisor.expr, input.span});
    }
    if (random_.percent(50)) return apply(op, value, apply(Op::Max, divisor, Value::fixed(1, type)));
    Value quotient = apply(op, value, divisor);
    return or_constant({std::move(quotient), binary(Op::Ne, divisor.expr, literal(0, type))}, limit);
}

// As fixed-point code does: it widens, computes, and comes back by saturating or by keeping the low bits.
std::optional<Value> Scope::through_other_type(const Value& value, std::int64_t limit) {
    using enum Scalar;
    const Scalar type = value.type();
    const Scalar other = random_.pick(std::array{I8, U8, I16, I16, U16, U16, I32, I32, U32, I64});
    if (other == type || !draft_.has_type(other)) return std::nullopt;
    const Span allowed = span_within(type, limit);
    const std::int64_t room = magnitude_limit(other);
    if (bits(other) <= bits(type)) {
        // Compilers differ on what does not fit a signed 32 bits.
        const Span kept = low_bits(value.span, other);
        if (bits(other) > 16 || !allowed.contains(kept)) return std::nullopt;
        return Value{cast(type, cast(other, value.expr)), kept};
    }
    Value wide = converted(value, other, room);
    const Op op = random_.pick(std::array{Op::Add, Op::Add, Op::Sub, Op::Mul});
    wide = combine(op, wide, room, [&](std::int64_t left) { return read_new_input(type, other, left); });
    if (random_.percent(50)) wide = divide_by_constant(Op::Div, wide, room);
    if (is_unsigned(type) && random_.percent(40)) return Value{cast(type, wide.expr), low_bits(wide.span, type)};
    if (!allowed.contains(wide.span)) wide = clamped(wide, {is_unsigned(other) ? 0 : allowed.low, allowed.high});
    return Value{cast(type, wide.expr), wide.span};
}

Value Scope::grow(const Value& value, std::int64_t limit) {
    const Scalar type = value.type();
    const bool converts = is_integer(type) && value.expr->op != Op::Const;
    if (converts && random_.percent(policy_.conversion * (bits(type) < 32 ? 4 : 1))) {
        if (std::optional<Value> passed = through_other_type(value, limit)) return *std::move(passed);
    }
    if (is_integer(type) && random_.percent(policy_.division)) return divide(value, limit);
    if (random_.percent(policy_.condition)) {
        const Expr test = condition();
        const Value other = random_.percent(50) ? small_constant(type, limit) : operand(type, limit);
        return random_.percent(80) ? choose(test, value, other) : choose(test, other, value);
    }
    Op op = policy_.operators.draw(random_);
    if (op == Op::Clamp) return clamped(value, span_within(type, std::min(limit, random_.between(2, 8))));
    if (op == Op::Abs || op == Op::Neg) {
        if (!is_unsigned(type) && value.expr->op != Op::Const) {
            return op == Op::Abs ? absolute(value) : Value{negate(value.expr), {-value.span.high, -value.span.low}};
        }
        op = Op::Add;
    }
    return combine(op, value, limit, [&](std::int64_t room) { return operand(type, room); });
}

Expr Scope::compare_with_constant(const Value& value) {
    const Op op = random_.pick(comparisons);
    const std::int64_t middle = std::clamp<std::int64_t>(0, value.span.low, value.span.high);
    const std::int64_t bound =
        random_.between(std::max(value.span.low, middle - 3), std::min(value.span.high, middle + 6));
    return binary(op, value.expr, literal(bound, value.type()));
}

Expr Scope::condition() {
    Test test = policy_.tests.draw(random_);
    if (test >= Test::Both && depth_ > 1) test = Test::Threshold;
    if (axes_.empty() && test < Test::Data) test = Test::Data;
    if (axes_.size() == 1 && test == Test::Iterators) test = Test::Threshold;

    ++depth_;
    Expr result;
    switch (test) {
        case Test::Threshold: {
            const Axis& axis = random_.pick(axes_);
            const Op op = random_.pick(comparisons);
            const bool from_end = !axis.extent.is_fixed() && random_.percent(50);
            result = binary(op, axis.index.expr,
                            from_end ? shifted(axis.extent.expr, -random_.between(1, 2))
                                     : literal(random_.between(0, axis.extent.most())));
            break;
        }
        case Test::Parity: {
            const Axis& axis = random_.pick(axes_);
            const Index remainder = apply(Op::Mod, axis.index, Index::fixed(random_.between(2, 3)));
            result = compare_with_constant({remainder.expr, remainder.span()});
            break;
        }
        case Test::Iterators: {
            const std::size_t first = random_.below(axes_.size());
            const Index& left = axes_[first].index;
            const Index& right = axes_[(first + 1 + random_.below(axes_.size() - 1)) % axes_.size()].index;
            const Index sum = apply(Op::Add, left, right);
            result = random_.percent(65) ? binary(random_.pick(comparisons), left.expr, right.expr)
                                         : compare_with_constant({sum.expr, sum.span()});
            break;
        }
        case Test::Index: {
            const Index left = any_index();
            const Index right = any_index();
            const Op op = random_.pick(comparisons);
            result = right.expr->op != Op::Const && random_.percent(40)
                         ? binary(op, left.expr, right.expr)
                         : compare_with_constant({left.expr, left.span()});
            break;
        }
        case Test::Data: {
            const Scalar type = draft_.draw_type();
            result = compare_with_constant(read_any(type, magnitude_limit(type)));
            break;
        }
        case Test::Both:
        case Test::Either: {
            const Expr left = condition();
            result = binary(test == Test::Both ? Op::And : Op::Or, left, condition());
            break;
        }
        case Test::Not: result = unary(Op::Not, condition()); break;
    }
    --depth_;
    return result;
}

Recurring Scope::recur(Recurrence recurrence, const Value& previous, std::int64_t count,
                       FunctionRef<Value(std::int64_t)> term) {
    using enum Recurrence;
    const Scalar type = previous.type();
    const bool wraps = is_unsigned(type);
    const std::int64_t limit = magnitude_limit(type);
    const std::int64_t start = previous.span.magnitude();
    // How much each step may add to the magnitude.
    const std::int64_t room = wraps ? limit : (limit - start) / std::max<std::int64_t>(count, 1);
    const bool selects = recurrence == Max || recurrence == Min || recurrence == Last || recurrence == Assign;
    if (!selects && room < 1) return recur(Last, previous, count, term);

    const Value value = term(selects ? limit : room);
    const std::int64_t step = value.span.magnitude();
    const auto reaching = [&](Expr next, std::int64_t magnitude) {
        return Recurring{std::move(next), wraps ? Span{0, limit} : Span::around_zero(magnitude)};
    };
    const auto adding = [&](Expr next) {
        return reaching(std::move(next), start + std::max<std::int64_t>(count, 1) * step);
    };
    const auto selecting = [&](Expr next) { return Recurring{std::move(next), hull(previous.span, value.span)}; };

    switch (recurrence) {
        case Assign: return selecting(value.expr);
        case Last: return selecting(if_then_else(condition(), value.expr, previous.expr));
        case Max: return selecting(binary(Op::Max, previous.expr, value.expr));
        case Min: return selecting(binary(Op::Min, previous.expr, value.expr));
        case Add: return adding(binary(Op::Add, previous.expr, value.expr));
        case Subtract: return adding(binary(Op::Sub, previous.expr, value.expr));
        case Floored: return adding(binary(Op::Max, binary(Op::Add, previous.expr, value.expr), literal(0, type)));
        case Multiply: {
            // The terms' product must fit by itself too.
            const std::int64_t reach =
                saturating_product(std::max<std::int64_t>(start, 1), saturating_power(step, count));
            if (wraps || reach <= limit) return reaching(binary(Op::Mul, previous.expr, value.expr), reach);
            break;
        }
        case Horner: {
            const Expr next = binary(Op::Add, binary(Op::Mul, previous.expr, literal(2, type)), value.expr);
            const std::int64_t reach = saturating_product(start + step, saturating_power(2, count));
            if (wraps || reach <= limit) return reaching(next, reach);
            const std::int64_t modulus = limit > 1000 ? 101 : 13;
            if (is_integer(type) && 2 * std::max(start, modulus) + step <= limit) {
                return reaching(binary(Op::Mod, next, literal(modulus, type)), std::max(start, modulus));
            }
            break;
        }
        case Alternate: break;
    }
    return adding(binary(Op::Sub, value.expr, previous.expr));
}

}  // namespace loopsmith
