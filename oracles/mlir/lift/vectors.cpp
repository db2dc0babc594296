// The `vector` ops that make, move and reduce lanes.
#include <algorithm>

#include "ir/names.h"
#include "oracles/mlir/lift/lifter.h"

namespace loopsmith::mlir_target {
namespace {

// The result's lane is the lane `source_of(lane)` of the first operand.
void rearrange(Lifter& lifter, const Node& node, std::function<Index(const Index&)> source_of) {
    const Lanes source = lifter.lanes(node.operands[0]);
    lifter.define(
        node.results[0],
        [source, source_of = std::move(source_of)](const Index& lane) { return source.at(source_of(lane)); },
        source.weight + 1);
}

void lift_broadcast(Lifter& lifter, const Node& node) {
    rearrange(lifter, node, [shape = lifter.type(node.operands[0]).shape](const Index& lane) {
        Index source(lane.end() - std::ssize(shape), lane.end());
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            if (shape[axis] == 1) source[axis] = index_literal(0);
        }
        return source;
    });
}

void lift_transpose(Lifter& lifter, const Node& node) {
    rearrange(lifter, node, [order = node.integers("permutation")](const Index& lane) {
        Index source = lane;
        for (std::size_t axis = 0; axis < order.size(); ++axis) source[order[axis]] = lane[axis];
        return source;
    });
}

void lift_shape_cast(Lifter& lifter, const Node& node) {
    const Lanes source = lifter.lanes(node.operands[0]);
    const auto at = [source, to = index_literals(lifter.type(node.results[0]).shape)](const Index& lane) {
        return source.at(delinearize(linearize(lane, to), index_literals(source.shape)));
    };
    // The lane's number is repeated once per dimension, so a chain of these must not stay lazy for long.
    lifter.define(node.results[0], at, 2 * source.weight + 4);
}

Index position_in_vector(Lifter& lifter, const Node& node, std::size_t first) {
    const Integers stated = node.integers("static_position");
    if (has_item(stated, -1)) throw NotLifted("a poison position in a vector");
    return lifter.mixed(stated, std::span(node.operands).subspan(first));
}

void lift_extract(Lifter& lifter, const Node& node) {
    const Lanes source = lifter.lanes(node.operands[0]);
    const Index prefix = position_in_vector(lifter, node, 1);
    Expr inside;
    for (std::size_t axis = 0; axis < prefix.size(); ++axis) {
        if (!as_integer(prefix[axis]))
            inside = both(inside, is_within(prefix[axis], index_literal(source.shape[axis])));
    }
    // A position past the end gives poison, and is no access.
    const auto at = [=](const Index& lane) {
        const Expr value = source.at(concatenated(prefix, lane));
        return inside ? if_then_else(inside, value, make_expr(Op::Garbage, value->type, {})) : value;
    };
    lifter.define(node.results[0], at, source.weight + 1);
}

// The offsets apply to the leading dimensions, and the strides are 1.
Index shifted(Index lane, const Integers& offsets) {
    for (std::size_t axis = 0; axis < offsets.size(); ++axis) lane[axis] = lane[axis] + index_literal(offsets[axis]);
    return lane;
}

void lift_extract_strided(Lifter& lifter, const Node& node) {
    rearrange(lifter, node, [offsets = node.integers("offsets")](const Index& lane) { return shifted(lane, offsets); });
}

// Lowering fills a vector by a long chain of inserts. Each but the first can change its predecessor's buffer.
void insert(Lifter& lifter, const Node& node, FunctionRef<Index(const Index&)> place_of) {
    const ValueFacts& whole = lifter.tree().values[node.operands[1]];
    const bool is_chained = whole.uses == 1 && whole.definition != nullptr && whole.definition->block == node.block &&
                            whole.definition->name.starts_with("vector.insert");
    const Lanes stored = is_chained ? lifter.lanes(node.operands[1]) : lifter.stored_copy(node.operands[1]);
    const Lanes& part = lifter.lanes(node.operands[0]);
    lifter.for_each(index_literals(part.shape),
                    [&](const Index& lane) { lifter.set_lane(stored, place_of(lane), part.at(lane)); });
    lifter.define(node.results[0], stored);
}

void lift_insert(Lifter& lifter, const Node& node) {
    const Index prefix = position_in_vector(lifter, node, 2);
    insert(lifter, node, [&](const Index& lane) { return concatenated(prefix, lane); });
}

void lift_insert_strided(Lifter& lifter, const Node& node) {
    const Integers offsets = node.integers("offsets");
    insert(lifter, node, [&](const Index& lane) {
        return shifted(concatenated(Index(offsets.size() - lane.size(), index_literal(0)), lane), offsets);
    });
}

Index lane_number(std::size_t number, const Integers& shape) {
    return delinearize(index_literal(static_cast<std::int64_t>(number)), index_literals(shape));
}

void lift_from_elements(Lifter& lifter, const Node& node) {
    const ValueType& type = lifter.type(node.results[0]);
    const Lanes stored = lifter.allocate_lanes(type.element, type.shape);
    for (std::size_t number = 0; number < node.operands.size(); ++number) {
        lifter.set_lane(stored, lane_number(number, type.shape), lifter.scalar(node.operands[number]));
    }
    lifter.define(node.results[0], stored);
}

void lift_to_elements(Lifter& lifter, const Node& node) {
    const Lanes source = lifter.lanes(node.operands[0]);
    for (std::size_t number = 0; number < node.results.size(); ++number) {
        lifter.define(node.results[number], source.at(lane_number(number, source.shape)));
    }
}

void lift_shuffle(Lifter& lifter, const Node& node) {
    const ValueType& type = lifter.type(node.results[0]);
    const Lanes stored = lifter.allocate_lanes(type.element, type.shape);
    const Integers& first = lifter.type(node.operands[0]).shape;
    if (first.empty()) throw NotLifted("a shuffle of rank 0");
    std::int64_t row = 0;
    for (const std::int64_t picked : node.integers("mask")) {
        const Lanes& source = lifter.lanes(node.operands[picked < first[0] ? 0 : 1]);
        const Index from = {index_literal(picked < first[0] ? picked : picked - first[0])};
        const Index to = {index_literal(row++)};
        if (picked < 0) continue;
        lifter.for_each(index_literals({first.begin() + 1, first.end()}), [&](const Index& rest) {
            lifter.set_lane(stored, concatenated(to, rest), source.at(concatenated(from, rest)));
        });
    }
    lifter.define(node.results[0], stored);
}

void lift_step(Lifter& lifter, const Node& node) {
    lifter.define(node.results[0], [](const Index& lane) { return lane[0]; }, 0);
}

void lift_box_mask(Lifter& lifter, const Node& node) {
    Index limits =
        node.operands.empty() ? index_literals(node.integers("mask_dim_sizes")) : lifter.scalars(node.operands);
    for (Expr& limit : limits) limit = lifter.bind(limit);
    const Integers& shape = lifter.type(node.results[0]).shape;
    const auto at = [limits, shape](const Index& lane) {
        Expr inside;
        for (std::size_t axis = 0; axis < limits.size(); ++axis) {
            if (!shape.empty() && as_integer(limits[axis]) >= shape[axis]) continue;
            inside = both(inside, binary(Op::Lt, lane.empty() ? index_literal(0) : lane[axis], limits[axis]));
        }
        return inside ? inside : boolean(true);
    };
    lifter.define(node.results[0], Lanes{shape, at, 2 * static_cast<int>(limits.size())});
}

// Starts from `start`, and for each active iteration combines `term` into the lane `place`.
void accumulate(Lifter& lifter, const Node& node, const Lanes& start, const Integers& extents,
                FunctionRef<Index(const Index&)> place, FunctionRef<Expr(const Index&)> term) {
    const std::string_view kind = node.find("kind") == nullptr ? "<add>" : node.text("kind");
    lifter.for_each(index_literals(extents), [&](const Index& iteration) {
        lifter.when(lifter.mask != nullptr ? lifter.mask->at(iteration) : Expr(), [&] {
            const Index lane = place(iteration);
            lifter.set_lane(start, lane, combine(kind, start.at(lane), term(iteration)));
        });
    });
    lifter.define(node.results[0], start);
}

void lift_multi_reduction(Lifter& lifter, const Node& node) {
    const Lanes& source = lifter.lanes(node.operands[0]);
    const Integers reduced = node.integers("reduction_dims");
    const auto kept = [&](const Index& iteration) {
        Index lane;
        for (std::size_t axis = 0; axis < iteration.size(); ++axis) {
            if (!has_item(reduced, static_cast<std::int64_t>(axis))) lane.push_back(iteration[axis]);
        }
        return lane;
    };
    accumulate(lifter, node, lifter.stored_copy(node.operands[1]), source.shape, kept, source.at);
}

void lift_reduction(Lifter& lifter, const Node& node) {
    const Lanes& source = lifter.lanes(node.operands[0]);
    const auto scalar = [](const Index& /*iteration*/) { return Index(); };
    if (node.operands.size() > 1) {
        return accumulate(lifter, node, lifter.stored_copy(node.operands[1]), source.shape, scalar, source.at);
    }
    if (lifter.mask != nullptr || source.shape.empty()) throw NotLifted("a masked or rank-0 reduction with no start");
    const Lanes start = lifter.allocate_lanes(lifter.type(node.results[0]).element, {});
    lifter.set_lane(start, {}, source.at({index_literal(0)}));
    accumulate(lifter, node, start, {source.shape[0] - 1}, scalar,
               [&](const Index& iteration) { return source.at(shifted(iteration, {1})); });
}

void lift_contract(Lifter& lifter, const Node& node) {
    const auto& maps = node.find("indexing_maps")->items;
    Integers extents(node.find("iterator_types")->items.size());
    for (std::size_t operand = 0; operand < 2; ++operand) {
        for (std::size_t axis = 0; axis < maps[operand].map.size(); ++axis) {
            extents.at(maps[operand].map[axis].value) = lifter.type(node.operands[operand]).shape[axis];
        }
    }
    const auto factor = [&](std::size_t operand, const Index& iteration) {
        return convert(lifter.type(node.results[0]).element,
                       lifter.lanes(node.operands[operand]).at(evaluate(maps[operand].map, iteration)));
    };
    accumulate(
        lifter, node, lifter.stored_copy(node.operands[2]), extents,
        [&](const Index& iteration) { return evaluate(maps[2].map, iteration); },
        [&](const Index& iteration) { return binary(Op::Mul, factor(0, iteration), factor(1, iteration)); });
}

void lift_outer_product(Lifter& lifter, const Node& node) {
    const auto product = [&](const Index& lane) {
        return binary(Op::Mul, lifter.lanes(node.operands[0]).at({lane[0]}),
                      lifter.lanes(node.operands[1]).at({lane.begin() + 1, lane.end()}));
    };
    if (node.operands.size() == 2) return lifter.define_now(node.results[0], product);
    accumulate(
        lifter, node, lifter.stored_copy(node.operands[2]), lifter.type(node.results[0]).shape,
        [](const Index& lane) { return lane; }, product);
}

}  // namespace

Handlers vector_handlers() {
    return {
        {"vector.broadcast", lift_broadcast},
        {"vector.transpose", lift_transpose},
        {"vector.shape_cast", lift_shape_cast},
        {"vector.extract", lift_extract},
        {"vector.extract_strided_slice", lift_extract_strided},
        {"vector.insert", lift_insert},
        {"vector.insert_strided_slice", lift_insert_strided},
        {"vector.from_elements", lift_from_elements},
        {"vector.to_elements", lift_to_elements},
        {"vector.shuffle", lift_shuffle},
        {"vector.step", lift_step},
        {"vector.create_mask", lift_box_mask},
        {"vector.constant_mask", lift_box_mask},
        {"vector.multi_reduction", lift_multi_reduction},
        {"vector.reduction", lift_reduction},
        {"vector.contract", lift_contract},
        {"vector.outerproduct", lift_outer_product},
    };
}

}  // namespace loopsmith::mlir_target
