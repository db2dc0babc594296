#include "oracles/reference/formula.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "ir/limits.h"

namespace loopsmith::reference {
namespace {

bool in_order(Scalar type, Cell low, Cell high) {
    return is_float(type) ? cell_float(low) <= cell_float(high) : low <= high;
}

}  // namespace

#define GO_TO(next) [[clang::musttail]] return (next)->perform(next, slots, calculator)

struct Calculator::Actions {
    template <Op Which>
    static void integer(const Action* now, Cell* slots, Calculator& calculator) {
        const Cell a = slots[now->a];
        const Cell b = slots[now->b];
        Cell raw = 0;
        const bool overflowed = Which == Op::Add   ? __builtin_add_overflow(a, b, &raw)
                                : Which == Op::Sub ? __builtin_sub_overflow(a, b, &raw)
                                                   : __builtin_mul_overflow(a, b, &raw);
        slots[now->result] = raw;
        if (overflowed || raw < now->domain.low || raw > now->domain.high) {
            [[clang::musttail]] return does_not_fit(now, slots, calculator);
        }
        GO_TO(now + 1);
    }

    [[gnu::noinline]] static void does_not_fit(const Action* now, Cell* slots, Calculator& calculator) {
        slots[now->result] = calculator.fit(now->domain, slots[now->result], true);
        GO_TO(now + 1);
    }

    static void other_integer(const Action* now, Cell* slots, Calculator& calculator) {
        slots[now->result] = on_integers(now->op, now->domain, slots[now->a], slots[now->b]);
        GO_TO(now + 1);
    }

    static void real(const Action* now, Cell* slots, Calculator& calculator) {
        slots[now->result] = on_floats(now->op, now->domain.type, cell_float(slots[now->a]), cell_float(slots[now->b]),
                                       calculator.exact);
        GO_TO(now + 1);
    }

    static void cast(const Action* now, Cell* slots, Calculator& calculator) {
        slots[now->result] = convert(now->domain, now->from, slots[now->a], calculator.exact);
        GO_TO(now + 1);
    }

    // Tensor a, at the `rank` slots from indices_[b]. A `Rank` of 0 stands for any.
    template <std::size_t Rank>
    static void read(const Action* now, Cell* slots, Calculator& calculator) {
        const std::int64_t at =
            calculator.offset(now->a, calculator.indices_.data() + now->b, Rank > 0 ? Rank : now->rank, "reads");
        slots[now->result] = calculator.views[now->a].cells[at];
        GO_TO(now + 1);
    }

    static void copy(const Action* now, Cell* slots, Calculator& calculator) {
        slots[now->result] = slots[now->a];
        GO_TO(now + 1);
    }

    static void check_clamp(const Action* now, Cell* slots, Calculator& calculator) {
        if (!in_order(now->from, slots[now->a], slots[now->b]))
            throw Invalid{"clamps to a low bound above the high one"};
        GO_TO(now + 1);
    }

    // Both pass over b actions.
    static void skip(const Action* now, Cell* slots, Calculator& calculator) { GO_TO(now + 1 + now->b); }
    template <bool When>
    static void skip_if(const Action* now, Cell* slots, Calculator& calculator) {
        if ((slots[now->a] != 0) == When) GO_TO(now + 1 + now->b);
        GO_TO(now + 1);
    }

    static void end(const Action* /*now*/, Cell* /*slots*/, Calculator& /*calculator*/) {}
};

Calculator::Calculator(const Program& program) : views(program.tensors.size()), program_(program) {
    constexpr std::size_t usual_slots = 128;
    slots.reserve(usual_slots);
    actions_.reserve(usual_slots / 2);
    indices_.reserve(usual_slots / 4);
    variables_.reserve(usual_slots / 16);
    positions_.reserve(program.tensors.size());
    for (const Tensor& tensor : program.tensors) positions_.emplace(tensor.name, positions_.size());
}

Slot Calculator::new_slot(Cell value) {
    slots.push_back(value);
    return static_cast<Slot>(slots.size() - 1);
}

Slot Calculator::slot_of(std::string_view variable) {
    const auto [entry, is_new] = variables_.try_emplace(variable);
    if (is_new) entry->second = new_slot();
    return entry->second;
}

Formula Calculator::compile(const Expr& expr) {
    const auto begin = static_cast<std::uint32_t>(actions_.size());
    const Slot result = emit(expr);
    const auto end = static_cast<std::uint32_t>(actions_.size());
    if (begin != end) actions_.push_back({Actions::end});
    return {begin, end, result};
}

Slot Calculator::emit_operation(Op op, Scalar type, Slot a, Slot b) {
    if (op == Op::Neg && is_integer(type)) return emit_operation(Op::Sub, type, new_slot(), a);
    const Perform perform = is_float(type)  ? Actions::real
                            : op == Op::Add ? Actions::integer<Op::Add>
                            : op == Op::Sub ? Actions::integer<Op::Sub>
                            : op == Op::Mul ? Actions::integer<Op::Mul>
                                            : Actions::other_integer;
    actions_.push_back({.perform = perform, .op = op, .result = new_slot(), .a = a, .b = b, .domain = Domain(type)});
    return actions_.back().result;
}

Slot Calculator::emit_read(const Expr& expr) {
    std::array<Slot, limits::iterators> index;  // only the first `rank` are used
    const std::size_t rank = expr->args.size();
    for (std::size_t axis = 0; axis < rank; ++axis) index.at(axis) = emit(expr[axis]);
    constexpr std::array by_rank{Actions::read<0>, Actions::read<1>, Actions::read<2>, Actions::read<3>};
    actions_.push_back({.perform = by_rank[rank < by_rank.size() ? rank : 0],
                        .rank = static_cast<std::uint8_t>(rank),
                        .result = new_slot(),
                        .a = position_of(expr->name),
                        .b = static_cast<Slot>(indices_.size())});
    indices_.insert(indices_.end(), index.begin(), index.begin() + rank);
    return actions_.back().result;
}

// Unless `skip` passes over it, and over `skip_more` further actions, copies the arm's value to `result`.
void Calculator::emit_arm(Perform skip, Slot condition, const Expr& arm, Slot result, std::uint32_t skip_more) {
    const std::size_t at = actions_.size();
    actions_.push_back({.perform = skip, .a = condition});
    const Slot value = emit(arm);
    actions_.push_back({.perform = Actions::copy, .result = result, .a = value});
    actions_[at].b = static_cast<Slot>(actions_.size() - at - 1) + skip_more;
}

Slot Calculator::emit(const Expr& expr) {
    if (expr->op == Op::Const) return new_slot(expr->value);
    if (expr->op == Op::Var) return slot_of(expr->name);
    if (expr->op == Op::Read) return emit_read(expr);
    const Slot first = emit(expr[0]);
    const Scalar type = expr[0]->type.scalar;
    switch (expr->op) {
        case Op::Cast:
            actions_.push_back({.perform = Actions::cast,
                                .from = type,
                                .result = new_slot(),
                                .a = first,
                                .domain = Domain(expr->type.scalar)});
            return actions_.back().result;
        case Op::And:
        case Op::Or: {
            const Slot result = new_slot();
            actions_.push_back({.perform = Actions::copy, .result = result, .a = first});
            emit_arm(expr->op == Op::And ? Actions::skip_if<false> : Actions::skip_if<true>, first, expr[1], result);
            return result;
        }
        case Op::If: {
            const Slot result = new_slot();
            emit_arm(Actions::skip_if<false>, first, expr[1], result, 1);
            emit_arm(Actions::skip, first, expr[2], result);
            return result;
        }
        case Op::Clamp: {
            const Slot low = emit(expr[1]);
            const Slot high = emit(expr[2]);
            if (expr[1]->op != Op::Const || expr[2]->op != Op::Const || !in_order(type, slots[low], slots[high])) {
                actions_.push_back({.perform = Actions::check_clamp, .from = type, .a = low, .b = high});
            }
            return emit_operation(Op::Max, type, emit_operation(Op::Min, type, first, high), low);
        }
        default: return emit_operation(expr->op, type, first, expr->args.size() > 1 ? emit(expr[1]) : first);
    }
}

void Calculator::outside(std::uint32_t tensor, const Slot* index, std::size_t rank, std::string_view verb) const {
    std::vector<Cell> at;
    for (const Slot slot : std::span(index, rank)) at.push_back(slots[slot]);
    throw Invalid{fmt::format("{} {}[{}], out of bounds for the shape [{}]", verb, program_.tensors[tensor].name,
                              fmt::join(at, ", "), fmt::join(std::span(views[tensor].shape, rank), ", "))};
}

[[gnu::always_inline]] std::int64_t Calculator::offset(std::uint32_t tensor, const Slot* index, std::size_t rank,
                                                       std::string_view verb) const {
    const std::int64_t* shape = views[tensor].shape;
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        const Cell at = slots[index[axis]];
        if (static_cast<std::uint64_t>(at) >= static_cast<std::uint64_t>(shape[axis]))
            outside(tensor, index, rank, verb);
        offset = offset * shape[axis] + at;
    }
    return offset;
}

}  // namespace loopsmith::reference
