// The `scf` ops.
#include <algorithm>

#include "oracles/mlir/lift/lifter.h"

namespace loopsmith::mlir_target {
namespace {

// The memref that a value is, past casts and loops that hand their argument on unchanged.
ValueId origin_of(const Tree& tree, ValueId value);

bool hands_on(const Tree& tree, const Node& loop, std::size_t result) {
    return origin_of(tree, loop.body().nodes.back().operands[result]) == loop.body().arguments[1 + result];
}

ValueId origin_of(const Tree& tree, ValueId value) {
    const Node* node = tree.values[value].definition;
    if (node == nullptr) return value;
    if (node->name == "memref.cast") return origin_of(tree, node->operands[0]);
    const std::size_t result = std::ranges::find(node->results, value) - node->results.begin();
    return node->name == "scf.for" && hands_on(tree, *node, result) ? origin_of(tree, node->operands[3 + result])
                                                                    : value;
}

void strided_loop(Lifter& lifter, const Expr& low, const Expr& high, const Expr& step, LoopKind kind,
                  FunctionRef<void(const Expr&)> work) {
    if (low->type != Scalar::I64) throw NotLifted("a loop whose variable is no index");
    if (as_integer(step) == 1) return lifter.loop(low, high - low, kind, work);
    lifter.loop(index_literal(0), ceil_quotient(high - low, step), kind,
                [&](const Expr& trip) { work(lifter.bind(low + trip * step)); });
}

// What a loop carries from one iteration to the next.
struct Carried {
    Lanes lanes;
    View view;
    bool is_copied = true;
};

// Every new value is computed before any old one is overwritten.
void carry(Lifter& lifter, const Node& yield, const std::vector<Carried>& carried) {
    std::vector<Carried> next(carried.size());
    for (std::size_t slot = 0; slot < carried.size(); ++slot) {
        const ValueId value = yield.operands[slot];
        if (!lifter.is_view(value)) next[slot].lanes = lifter.stored_copy(value);
        if (lifter.is_view(value) && carried[slot].is_copied) next[slot].view = lifter.dense_copy(lifter.view(value));
    }
    for (std::size_t slot = 0; slot < carried.size(); ++slot) {
        const Lanes& lanes = next[slot].lanes;
        if (lanes.at) {
            lifter.for_each(index_literals(lanes.shape),
                            [&](const Index& lane) { lifter.set_lane(carried[slot].lanes, lane, lanes.at(lane)); });
        } else if (carried[slot].is_copied) {
            lifter.copy(next[slot].view, carried[slot].view);
        }
    }
}

void lift_for(Lifter& lifter, const Node& node) {
    const Block& body = node.body();
    std::vector<Carried> carried(node.results.size());
    for (std::size_t slot = 0; slot < carried.size(); ++slot) {
        const ValueId start = node.operands[3 + slot];
        Carried& value = carried[slot];
        if (lifter.is_view(start)) {
            value.is_copied = !hands_on(lifter.tree(), node, slot);
            value.view = value.is_copied ? lifter.dense_copy(lifter.view(start)) : lifter.view(start);
            if (value.is_copied && !lifter.is_tensor(start) && lifter.type(start).offset > 0) {
                throw NotLifted("a loop that carries views of several buffers");
            }
        } else {
            value.lanes = lifter.stored_copy(start);
        }
        for (const ValueId name : {body.arguments[1 + slot], node.results[slot]}) {
            lifter.is_view(start) ? lifter.define(name, value.view) : lifter.define(name, value.lanes);
        }
    }
    const Index bounds = lifter.scalars(std::span(node.operands).first(3));
    strided_loop(lifter, bounds[0], bounds[1], bounds[2], LoopKind::Serial, [&](const Expr& position) {
        lifter.define(body.arguments[0], position);
        lifter.lift_ops(body.nodes, [&](const Node& yield) { carry(lifter, yield, carried); });
    });
}

struct ParallelBounds {
    Index lows;
    Index highs;
    Index steps;
};

void parallel_nest(Lifter& lifter, const Block& body, const ParallelBounds& bounds,
                   FunctionRef<void(const Node&)> finish, std::size_t level = 0) {
    if (level == bounds.lows.size()) return lifter.lift_ops(body.nodes, finish);
    strided_loop(lifter, bounds.lows[level], bounds.highs[level], bounds.steps[level], LoopKind::Parallel,
                 [&](const Expr& position) {
                     lifter.define(body.arguments[level], position);
                     parallel_nest(lifter, body, bounds, finish, level + 1);
                 });
}

void lift_forall(Lifter& lifter, const Node& node) {
    const ParallelBounds bounds{lifter.mixed(node.integers("staticLowerBound"), node.segment(0)),
                                lifter.mixed(node.integers("staticUpperBound"), node.segment(1)),
                                lifter.mixed(node.integers("staticStep"), node.segment(2))};
    // Iterations read the shared tensors as they were, and write to the results.
    const std::vector<ValueId> starts = node.segment(3);
    const auto shared = std::span(node.body().arguments).subspan(bounds.lows.size());
    for (std::size_t slot = 0; slot < starts.size(); ++slot) {
        lifter.define(shared[slot], lifter.view(starts[slot]));
        lifter.define(node.results[slot], lifter.writable(starts[slot]));
    }
    parallel_nest(lifter, node.body(), bounds, [&](const Node& in_parallel) {
        for (const Node& insert : in_parallel.body().nodes) {
            if (insert.name != "tensor.parallel_insert_slice") throw NotLifted(std::string(insert.name));
            const ValueId result = node.results.at(std::ranges::find(shared, insert.operands[1]) - shared.begin());
            const ValueId part = insert.operands[0];
            lifter.copy(lifter.view(part), slice_of(lifter, insert, lifter.view(result), lifter.type(part).shape));
        }
    });
}

void lift_parallel(Lifter& lifter, const Node& node) {
    if (!node.results.empty()) throw NotLifted("an scf.parallel with results");
    const ParallelBounds bounds{lifter.scalars(node.segment(0)), lifter.scalars(node.segment(1)),
                                lifter.scalars(node.segment(2))};
    parallel_nest(lifter, node.body(), bounds, [](const Node& /*end*/) {});
}

void lift_if(Lifter& lifter, const Node& node) {
    std::vector<Lanes> results;
    for (const ValueId result : node.results) {
        results.push_back(lifter.allocate_lanes(lifter.type(result).element, lifter.type(result).shape));
        lifter.define(result, results.back());
    }
    const auto finish = [&](const Node& yield) {
        for (std::size_t slot = 0; slot < results.size(); ++slot) {
            lifter.for_each(index_literals(results[slot].shape), [&](const Index& lane) {
                lifter.set_lane(results[slot], lane, lifter.lanes(yield.operands[slot]).at(lane));
            });
        }
    };
    const auto branch = [&](const Block& block) {
        return block.nodes.empty() ? Body() : lifter.nested([&] { lifter.lift_ops(block.nodes, finish); });
    };
    lifter.emit(IfThen{lifter.scalar(node.operands[0]), branch(node.regions[0]), branch(node.regions[1])});
}

}  // namespace

Handlers control_handlers() {
    return {{"scf.for", lift_for}, {"scf.forall", lift_forall}, {"scf.parallel", lift_parallel}, {"scf.if", lift_if}};
}

}  // namespace loopsmith::mlir_target
