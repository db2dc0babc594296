#include "fuzz/edit/surgery.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "fuzz/params.h"
#include "fuzz/span.h"
#include "ir/arithmetic.h"

namespace loopsmith {
namespace {

template <typename Slot>
std::vector<Slot*> slots_in(auto& stage) {
    std::vector<Slot*> slots;
    for (Slot& value : stage.values) slots.push_back(&value);
    if (stage.where) slots.push_back(&stage.where);
    if (stage.start) slots.push_back(&stage.start);
    if (stage.kind != StageKind::Update) return slots;
    for (Slot& index : stage.index) slots.push_back(&index);
    return slots;
}

void visit_below(const Expr& node, Place& place, FunctionRef<void(const Place&, const Expr&)> visitor) {
    visitor(place, node);
    const bool was_in_index = place.in_index;
    for (std::size_t operand = 0; operand < node->args.size(); ++operand) {
        place.in_index = was_in_index || node->op == Op::Read;
        place.path.push_back(operand);
        visit_below(node[operand], place, visitor);
        place.path.pop_back();
    }
    place.in_index = was_in_index;
}

Expr replaced(const Expr& node, std::span<const std::size_t> path, const Expr& replacement) {
    if (path.empty()) return replacement;
    std::vector<Expr> args = node->args;
    args[path.front()] = replaced(args[path.front()], path.subspan(1), replacement);
    return with_args(node, std::move(args));
}

// The tensors that `roots` depend on, with the roots.
std::set<std::string> needed_for(const Program& program, std::set<std::string> roots) {
    for (const Tensor& tensor : program.tensors) {
        if (tensor.role == Role::Output) roots.insert(tensor.name);
    }
    for (const Stage& stage : std::views::reverse(program.stages)) {
        if (std::ranges::none_of(stage.tensors, [&](const auto& name) { return roots.contains(name); })) continue;
        roots.insert(stage.tensors.begin(), stage.tensors.end());
        for (const Expr& read : reads_of(stage)) roots.insert(read->name);
    }
    return roots;
}

void drop_unused_sizes(Case& subject) {
    if (subject.program.sizes.empty()) return;
    std::set<std::string> used;
    const auto note = [&](const Expr& node) {
        if (node->op == Op::Var) used.insert(node->name);
    };
    visit_extents(subject.program, [&](Expr& extent) { visit(extent, note); });
    visit_places(subject.program, [&](const Place& /*place*/, const Expr& node) { note(node); });
    for (const Step& step : subject.steps) {
        if (step.spec != nullptr)
            visit_names(step, {ParamKind::Size, ParamKind::Factor}, [&](const auto& name) { used.insert(name); });
    }
    std::erase_if(subject.program.sizes, [&](const Size& size) { return !used.contains(size.name); });
}

// The nearest value that the other type holds.
Cell converted(Cell cell, Scalar from, Scalar to) {
    if (is_float(from) && is_float(to))
        return float_cell(static_cast<float>(std::clamp(cell_float(cell), -1e30, 1e30)));
    const std::int64_t value =
        is_float(from) ? static_cast<std::int64_t>(std::clamp(cell_float(cell), -1e6, 1e6)) : cell;
    return is_float(to) ? cell_of(to, std::clamp<std::int64_t>(value, -1'000'000, 1'000'000))
                        : std::clamp(value, lowest(to), highest(to));
}

// Iterators stay i32, so where an index and a value meet, a cast goes in.
Expr retyped(const Expr& node, Scalar from, Scalar to, bool is_index) {
    const Scalar type = node->type.scalar == from && !is_index ? to : node->type.scalar;
    if (node->op == Op::Const) return type == node->type.scalar ? node : constant(to, converted(node->value, from, to));
    if (node->op == Op::Var)
        return node->name == accumulator
                   ? cast(type, variable(node->name, node->type.scalar == from ? to : node->type.scalar))
                   : cast(type, node);

    std::vector<Expr> args;
    for (const Expr& operand : node->args) {
        const bool on_iterators =
            !reads_any_tensor(node) && !uses_variable(node, accumulator) && operand->type.scalar == Scalar::I32;
        const bool starts_index =
            node->op == Op::Read || ((node->op == Op::Cast || is_comparison(node->op)) && on_iterators);
        const bool restarts = node->op == Op::Cast || is_comparison(node->op) || operand->type.scalar == Scalar::Bool;
        args.push_back(retyped(operand, from, to, starts_index || (is_index && !restarts)));
    }
    if (node->op == Op::Read)
        return cast(type, read(node->name, node->type.scalar == from ? to : node->type.scalar, std::move(args)));
    if (node->op == Op::Cast) return cast(type, args.front());
    return node->op == Op::Neg ? negate(args.front()) : make_expr(node->op, type, std::move(args));
}

}  // namespace

std::vector<Expr*> slots_of(Stage& stage) { return slots_in<Expr>(stage); }

std::vector<const Expr*> slots_of(const Stage& stage) { return slots_in<const Expr>(stage); }

void rewrite_slots(Stage& stage, Rule rule) {
    for (Expr* slot : slots_of(stage)) *slot = rewrite(*slot, rule);
}

void rewrite_slots(Program& program, Rule rule) {
    for (Stage& stage : program.stages) rewrite_slots(stage, rule);
}

void visit_extents(Program& program, FunctionRef<void(Expr&)> visitor) {
    for (Tensor& tensor : program.tensors) std::ranges::for_each(tensor.shape, visitor);
    for (Stage& stage : program.stages) {
        for (Iterator& iterator : stage.spatial) visitor(iterator.extent);
        for (Iterator& iterator : stage.reduce) visitor(iterator.extent);
    }
}

Expr fold_index(const Expr& node) {
    if (node->type.scalar != Scalar::I32 || node->op < Op::Add || node->op > Op::Max) return {};
    const auto left = as_integer(node[0]);
    const auto right = as_integer(node[1]);
    if (left && right) {
        if (node->op == Op::Mod) return *right == 0 ? Expr() : literal(floor_mod(*left, *right));
        const Span span = span_of(node->op, Span::exactly(*left), Span::exactly(*right));
        return span.low == span.high && fits(Scalar::I32, span.low) ? literal(span.low) : Expr();
    }
    const std::int64_t neutral = node->op == Op::Add || node->op == Op::Sub ? 0 : 1;
    if (node->op <= Op::Div && right == neutral) return node[0];
    return (node->op == Op::Add || node->op == Op::Mul) && left == neutral ? node[1] : Expr();
}

void visit_places(const Program& program, FunctionRef<void(const Place&, const Expr&)> visitor) {
    for (std::size_t stage = 0; stage < program.stages.size(); ++stage) {
        const auto slots = slots_of(program.stages[stage]);
        const std::size_t indices =
            program.stages[stage].kind == StageKind::Update ? program.stages[stage].index.size() : 0;
        for (std::size_t slot = 0; slot < slots.size(); ++slot) {
            Place place{stage, slot, {}, slot + indices >= slots.size()};
            visit_below(*slots[slot], place, visitor);
        }
    }
}

void replace(Program& program, const Place& place, const Expr& replacement) {
    Expr& slot = *slots_of(program.stages[place.stage])[place.slot];
    slot = replaced(slot, place.path, replacement);
    if (place.in_index) grow_to_reads(program);
}

Tensor& tensor_in(Program& program, std::string_view name) { return *find_named(program.tensors, name); }

std::vector<std::string> tuple_of(const Program& program, const std::string& tensor) {
    for (const Stage& stage : program.stages) {
        if (has_item(stage.tensors, tensor)) return stage.tensors;
    }
    return {tensor};
}

bool is_read(const Program& program, const std::string& tensor) {
    return std::ranges::any_of(program.stages, [&](const Stage& stage) {
        return !has_item(stage.tensors, tensor) &&
               std::ranges::any_of(slots_of(stage), [&](const Expr* slot) { return reads_tensor(*slot, tensor); });
    });
}

Iterator* iterator_at(Stage& stage, std::size_t dimension) {
    const Expr& index = stage.index[dimension];
    return index->op == Op::Var ? find_named(stage.spatial, index->name) : nullptr;
}

void drop_iterator(Stage& stage, std::string name) {
    const auto has_name = [&](const Iterator& iterator) { return iterator.name == name; };
    std::erase_if(stage.spatial, has_name);
    std::erase_if(stage.reduce, has_name);
    rewrite_slots(stage, [&](const Expr& node) {
        return node->op == Op::Var && node->name == name ? literal(0) : fold_index(node);
    });
}

void drop_unused(Case& subject, const Program& before) {
    Program& program = subject.program;
    const std::set<std::string> was_needed = needed_for(before, {});
    std::set<std::string> idle;
    for (const Tensor& tensor : before.tensors) {
        if (!was_needed.contains(tensor.name)) idle.insert(tensor.name);
    }
    const std::set<std::string> needed = needed_for(program, std::move(idle));
    std::erase_if(program.tensors, [&](const Tensor& tensor) { return !needed.contains(tensor.name); });
    std::erase_if(program.stages, [&](const Stage& stage) { return !needed.contains(stage.tensor()); });
    drop_unused_sizes(subject);
}

void retype(Program& program, Scalar from, Scalar to) {
    for (Tensor& tensor : program.tensors) {
        if (tensor.type != from) continue;
        if (tensor.role == Role::Input && (tensor.range || is_unsigned(from))) {
            const ValueRange range = data_range(tensor);
            const auto held = [&](std::int64_t bound) {
                return is_float(to) ? bound : std::clamp(bound, lowest(to), highest(to));
            };
            if (!tensor.values) tensor.range = {held(range.low), held(range.high)};
        }
        if (tensor.values) {
            for (Cell& cell : tensor.values->cells) cell = converted(cell, from, to);
        }
        tensor.type = to;
    }
    for (Stage& stage : program.stages) {
        for (Expr* slot : slots_of(stage)) {
            const bool is_index = std::ranges::any_of(stage.index, [&](const Expr& index) { return &index == slot; });
            *slot = retyped(*slot, from, to, is_index);
        }
    }
}

}  // namespace loopsmith
