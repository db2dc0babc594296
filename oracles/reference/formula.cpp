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

Calculator::Calculator(const Program& program) : views(program.tensors.size()), program_(program) {
    constexpr std::size_t usual_slots = 128;
    slots.reserve(usual_slots);
    actions_.reserve(usual_slots / 4);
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
    return {begin, static_cast<std::uint32_t>(actions_.size()), result};
}

Slot Calculator::emit_operation(Op op, Scalar type, Slot a, Slot b) {
    Kind kind = op == Op::Add ? Kind::Add : op == Op::Sub ? Kind::Sub : op == Op::Mul ? Kind::Mul : Kind::OtherInteger;
    if (is_float(type)) kind = Kind::Float;
    actions_.push_back({.kind = kind, .op = op, .result = new_slot(), .a = a, .b = b, .domain = Domain(type)});
    return actions_.back().result;
}

Slot Calculator::emit_read(const Expr& expr) {
    std::array<Slot, limits::iterators> index;  // only the first `rank` are used
    const std::size_t rank = expr->args.size();
    for (std::size_t axis = 0; axis < rank; ++axis) index.at(axis) = emit(expr[axis]);
    actions_.push_back({.kind = Kind::Read,
                        .rank = static_cast<std::uint8_t>(rank),
                        .result = new_slot(),
                        .a = position_of(expr->name),
                        .b = static_cast<Slot>(indices_.size())});
    indices_.insert(indices_.end(), index.begin(), index.begin() + rank);
    return actions_.back().result;
}

// Unless `skip` passes over it, and over `skip_more` further actions, copies the arm's value to `result`.
void Calculator::emit_arm(Kind skip, Slot condition, const Expr& arm, Slot result, std::uint32_t skip_more) {
    const std::size_t at = actions_.size();
    actions_.push_back({.kind = skip, .a = condition});
    const Slot value = emit(arm);
    actions_.push_back({.kind = Kind::Copy, .result = result, .a = value});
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
            actions_.push_back({.kind = Kind::Convert,
                                .from = type,
                                .result = new_slot(),
                                .a = first,
                                .domain = Domain(expr->type.scalar)});
            return actions_.back().result;
        case Op::And:
        case Op::Or: {
            const Slot result = new_slot();
            actions_.push_back({.kind = Kind::Copy, .result = result, .a = first});
            emit_arm(expr->op == Op::And ? Kind::SkipUnless : Kind::SkipIf, first, expr[1], result);
            return result;
        }
        case Op::If: {
            const Slot result = new_slot();
            emit_arm(Kind::SkipUnless, first, expr[1], result, 1);
            emit_arm(Kind::Skip, first, expr[2], result);
            return result;
        }
        case Op::Clamp: {
            const Slot low = emit(expr[1]);
            const Slot high = emit(expr[2]);
            if (expr[1]->op != Op::Const || expr[2]->op != Op::Const || !in_order(type, slots[low], slots[high])) {
                actions_.push_back({.kind = Kind::CheckOrder, .from = type, .a = low, .b = high});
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

std::int64_t Calculator::offset(std::uint32_t tensor, const Slot* index, std::size_t rank,
                                std::string_view verb) const {
    const std::int64_t* shape = views[tensor].shape;
    std::int64_t offset = 0;
#pragma nounroll
    for (std::size_t axis = 0; axis < rank; ++axis) {
        const Cell at = slots[index[axis]];
        if (at < 0 || at >= shape[axis]) outside(tensor, index, rank, verb);
        offset = offset * shape[axis] + at;
    }
    return offset;
}

void Calculator::perform(const Formula& formula) {
    Cell* const slot = slots.data();
    const Action* const end = actions_.data() + formula.end;
    for (const Action* action = actions_.data() + formula.begin; action < end; ++action) {
        const Domain& domain = action->domain;
        Cell& result = slot[action->result];
        const Slot a = action->a;
        const Slot b = action->b;
        Cell raw = 0;
        bool overflowed = false;
        switch (action->kind) {
            case Kind::Add:
                overflowed = __builtin_add_overflow(slot[a], slot[b], &raw);
                result = domain.fit(raw, overflowed);
                break;
            case Kind::Sub:
                overflowed = __builtin_sub_overflow(slot[a], slot[b], &raw);
                result = domain.fit(raw, overflowed);
                break;
            case Kind::Mul:
                overflowed = __builtin_mul_overflow(slot[a], slot[b], &raw);
                result = domain.fit(raw, overflowed);
                break;
            case Kind::OtherInteger: result = on_integers(action->op, domain, slot[a], slot[b]); break;
            case Kind::Float:
                result = on_floats(action->op, domain.type, cell_float(slot[a]), cell_float(slot[b]), exact);
                break;
            case Kind::Convert: result = convert(domain, action->from, slot[a], exact); break;
            case Kind::Read: result = views[a].cells[offset(a, indices_.data() + b, action->rank, "reads")]; break;
            case Kind::Copy: result = slot[a]; break;
            case Kind::CheckOrder:
                if (!in_order(action->from, slot[a], slot[b]))
                    throw Invalid{"clamps to a low bound above the high one"};
                break;
            case Kind::Skip: action += b; break;
            case Kind::SkipIf: action += slot[a] != 0 ? b : 0; break;
            case Kind::SkipUnless: action += slot[a] == 0 ? b : 0; break;
        }
    }
}

}  // namespace loopsmith::reference
