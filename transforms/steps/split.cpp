#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {
namespace {

constexpr std::array<std::string_view, 4> tail_names{"guard", "exact", "round_up", "shift_inwards"};

Expr factor_of(Editor& edit) {
    if (const auto* size = std::get_if<std::string>(&edit.step.arg("factor"))) {
        edit.judge.demand(at_most(number(1), variable(*size)), edit.judge.sizes, "split.bad-factor",
                          [&] { return fmt::format("the factor `{}` is 0; give it values of 1 or more", *size); });
        return larger(variable(*size), number(1));
    }
    const std::int64_t factor = edit.step.integer("factor");
    if (factor < 1 || factor > largest_factor) {
        refuse("split.bad-factor", "the inner loop cannot have {} iterations; use a factor in 1..{}", factor,
               largest_factor);
    }
    return number(factor);
}

}  // namespace

void split(Editor& edit) {
    const Expr factor = factor_of(edit);
    const Tail tail = enum_named<Tail>(tail_names, edit.step.word("tail")).value();
    const std::string outer_name = edit.step.word("outer");
    const std::string inner_name = edit.step.word("inner");
    const Expr outer = edit.own.fresh_variable(outer_name);
    const Expr inner = edit.own.fresh_variable(inner_name);

    Branch& loop = edit.own.loop(edit.step.word("v"));
    edit_leaves(loop, [&](Leaf& leaf) {
        LoopMap& map = leaf.map;
        const int from = map.loop_of(loop.variable);
        const IteratorKind kind = map.axes[from].kind;
        map.axes[from].is_loop = false;
        const int tiles = map.add({edit.name_in(leaf, outer_name, outer), outer, kind, true, true});
        const int within =
            map.add({edit.name_in(leaf, inner_name, inner), inner, kind, true, map.axes[from].counts_tiles});
        map.relations.push_back({Relation::Kind::Split, from, tiles, within, factor, 0, tail});
    });

    // Threads take the tiles, and lanes or unrolling take what is in one.
    const bool threads = loop.kind == LoopKind::Parallel;
    loop.variable = inner;
    if (threads) loop.kind = LoopKind::Serial;
    loop = around(std::move(loop), outer, threads ? LoopKind::Parallel : LoopKind::Serial);
}

}  // namespace loopsmith::engine::steps
