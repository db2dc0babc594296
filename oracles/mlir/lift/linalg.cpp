// The `linalg` ops, which are lifted only to show what the IR meant before they were lowered.
#include <algorithm>

#include "oracles/mlir/lift/lifter.h"

namespace loopsmith::mlir_target {
namespace {

// Each extent comes from the first operand that the iterator indexes by itself.
Index loop_extents(Lifter& lifter, const Node& node) {
    const auto& maps = node.find("indexing_maps")->items;
    Index extents(node.integers("reductions").size());
    for (std::size_t operand = 0; operand < maps.size(); ++operand) {
        for (std::size_t dimension = 0; dimension < maps[operand].map.size(); ++dimension) {
            const AffineTerm& term = maps[operand].map[dimension];
            if (term.kind != AffineTerm::Kind::Input || extents.at(term.value)) continue;
            extents[term.value] = lifter.view(node.operands[operand]).sizes[dimension];
        }
    }
    return extents;
}

void lift_iteration(Lifter& lifter, const Node& node, const std::vector<View>& results, const Index& iteration) {
    const auto& maps = node.find("indexing_maps")->items;
    const Block& body = node.body();
    const std::size_t inputs = node.operands.size() - results.size();
    for (std::size_t operand = 0; operand < body.arguments.size(); ++operand) {
        const ValueId argument = body.arguments[operand];
        const ValueId source = node.operands[operand];
        if (!lifter.is_view(source)) {
            lifter.define(argument, lifter.lanes(source));
        } else if (lifter.tree().values[argument].uses > 0) {
            const View& view = operand < inputs ? lifter.view(source) : results[operand - inputs];
            const Index position = evaluate(maps[operand].map, iteration);
            lifter.check_bounds(view, position, "read");
            lifter.define_now(argument, [&](const Index& /*lane*/) { return lifter.load(view, position); });
        }
    }
    for (const Node* inner : nodes_in(body)) {
        if (inner->name == "linalg.index") lifter.define(inner->results[0], iteration.at(inner->integer("dim")));
    }
    lifter.lift_ops(body.nodes, [&](const Node& yield) {
        for (std::size_t result = 0; result < results.size(); ++result) {
            const Index position = evaluate(maps[inputs + result].map, iteration);
            lifter.check_bounds(results[result], position, "write");
            lifter.store(results[result], position, lifter.scalar(yield.operands[result]));
        }
    });
}

struct Tiling {
    Integers order;
    Integers dimensions;
    Index tiles;

    // Where an element of the packed tensor stands in the plain one.
    [[nodiscard]] Index unpacked(const Index& packed) const {
        const std::size_t rank = packed.size() - tiles.size();
        Index plain(rank);
        for (std::size_t place = 0; place < rank; ++place) plain[order.empty() ? place : order[place]] = packed[place];
        for (std::size_t tile = 0; tile < tiles.size(); ++tile) {
            plain[dimensions[tile]] = plain[dimensions[tile]] * tiles[tile] + packed[rank + tile];
        }
        return plain;
    }
};

Tiling tiling_of(Lifter& lifter, const Node& node) {
    const Integers tiles = node.integers("static_inner_tiles");
    const auto unknown = std::span(node.operands).last(std::ranges::count(tiles, dynamic));
    return {node.integers("outer_dims_perm"), node.integers("inner_dims_pos"), lifter.mixed(tiles, unknown)};
}

Expr is_inside(const Index& position, const View& view) {
    Expr inside;
    for (std::size_t dimension = 0; dimension < position.size(); ++dimension) {
        inside = both(inside, binary(Op::Lt, position[dimension], view.sizes[dimension]));
    }
    return inside;
}

// Visits each element of the packed tensor that has a place in the plain one.
void for_each_packed(Lifter& lifter, const Node& node, const View& packed, const View& plain,
                     FunctionRef<void(const Index&, const Index&)> work) {
    const Tiling tiling = tiling_of(lifter, node);
    lifter.for_each(packed.sizes, [&](const Index& position) {
        const Index place = tiling.unpacked(position);
        lifter.when(is_inside(place, plain), [&] { work(position, place); });
    });
}

void lift_pack(Lifter& lifter, const Node& node) {
    const View plain = lifter.view(node.operands[0]);
    const View packed = lifter.allocate(lifter.type(node.operands[1]).element, lifter.view(node.operands[1]).sizes);
    for (const ValueId padding : node.segment(2)) {
        lifter.for_each(packed.sizes, [&](const Index& each) { lifter.store(packed, each, lifter.scalar(padding)); });
    }
    for_each_packed(lifter, node, packed, plain, [&](const Index& position, const Index& place) {
        lifter.store(packed, position, lifter.load(plain, place));
    });
    lifter.define(node.results.at(0), packed);
}

void lift_unpack(Lifter& lifter, const Node& node) {
    const View packed = lifter.view(node.operands[0]);
    const View plain = lifter.writable(node.operands[1]);
    for_each_packed(lifter, node, packed, plain, [&](const Index& position, const Index& place) {
        lifter.store(plain, place, lifter.load(packed, position));
    });
    lifter.define(node.results.at(0), plain);
}

}  // namespace

void lift_structured(Lifter& lifter, const Node& node) {
    std::vector<View> results;
    for (const ValueId start : std::span(node.operands).last(node.body().nodes.back().operands.size())) {
        results.push_back(lifter.writable(start));
    }
    lifter.for_each(loop_extents(lifter, node),
                    [&](const Index& iteration) { lift_iteration(lifter, node, results, iteration); });
    for (std::size_t result = 0; result < node.results.size(); ++result)
        lifter.define(node.results[result], results[result]);
}

Handlers linalg_handlers() {
    return {
        {"linalg.pack", lift_pack},
        {"linalg.unpack", lift_unpack},
        // Its structured op has defined it.
        {"linalg.index", [](Lifter& /*lifter*/, const Node& /*node*/) {}},
    };
}

}  // namespace loopsmith::mlir_target
