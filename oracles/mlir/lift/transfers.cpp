// The `vector` ops that touch memory. A lane that is masked off makes no access.
#include <algorithm>

#include "oracles/mlir/lift/lifter.h"

namespace loopsmith::mlir_target {
namespace {

// Which element of a view each lane of a vector stands for.
struct Transfer {
    View view;
    Index origin;
    std::vector<std::optional<std::size_t>> dimensions;  // per dimension of the vector; absent for a broadcast
    Integers in_bounds;
    const Lanes* mask = nullptr;
    // Only the transfer ops promise to stay within the view. The others see just an address.
    bool is_checked = false;

    [[nodiscard]] Index position(const Index& lane) const {
        Index place = origin;
        for (std::size_t axis = 0; axis < lane.size(); ++axis) {
            if (dimensions[axis]) place[*dimensions[axis]] = place[*dimensions[axis]] + lane[axis];
        }
        return place;
    }

    // Absent if the lane is always accessed.
    [[nodiscard]] Expr is_active(const Index& lane, const Index& place) const {
        Expr active;
        if (mask != nullptr) {
            // A mask's dimensions stand in the order of the view's.
            Index mask_lane;
            for (std::size_t dimension = 0; dimension < origin.size(); ++dimension) {
                const auto axis = std::ranges::find(dimensions, std::optional(dimension));
                if (axis != dimensions.end()) mask_lane.push_back(lane[axis - dimensions.begin()]);
            }
            mask_lane.resize(mask->shape.size(), index_literal(0));
            active = mask->at(mask_lane);
        }
        for (std::size_t axis = 0; axis < in_bounds.size(); ++axis) {
            if (in_bounds[axis] != 0 || !dimensions[axis]) continue;
            active = both(active, binary(Op::Lt, place[*dimensions[axis]], view.sizes[*dimensions[axis]]));
        }
        return active;
    }
};

Transfer mapped_transfer(Lifter& lifter, const Node& node, View view, std::size_t indices, std::size_t mask) {
    Transfer transfer{
        std::move(view), lifter.scalars(node.segment(indices)), {}, node.integers("in_bounds"), lifter.mask, true};
    for (const AffineTerm& term : node.find("permutation_map")->map) {
        transfer.dimensions.emplace_back();
        if (term.kind == AffineTerm::Kind::Input) transfer.dimensions.back() = term.value;
    }
    for (const ValueId own : node.segment(mask)) transfer.mask = &lifter.lanes(own);
    return transfer;
}

// A vector of this rank over the last dimensions of the memref that is the operand at `base`, before its indices.
Transfer plain_transfer(Lifter& lifter, const Node& node, std::size_t base, std::size_t rank) {
    const View& view = lifter.view(node.operands[base]);
    const std::size_t dimensions = view.sizes.size();
    Transfer transfer{view, lifter.scalars(std::span(node.operands).subspan(base + 1, dimensions))};
    for (std::size_t axis = 0; axis < rank; ++axis) {
        transfer.dimensions.emplace_back();
        if (axis + dimensions >= rank) transfer.dimensions.back() = axis + dimensions - rank;
    }
    return transfer;
}

void read_lanes(Lifter& lifter, const Transfer& transfer, ValueId result, FunctionRef<Expr(const Index&)> otherwise) {
    const Lanes stored = lifter.allocate_lanes(lifter.type(result).element, lifter.type(result).shape);
    lifter.for_each(index_literals(stored.shape), [&](const Index& lane) {
        const Index place = transfer.position(lane);
        const auto access = [&] {
            if (transfer.is_checked) lifter.check_bounds(transfer.view, place, "read");
            lifter.set_lane(stored, lane, lifter.load(transfer.view, place));
        };
        const Expr active = transfer.is_active(lane, place);
        if (!active) return access();
        lifter.emit(IfThen{active, lifter.nested(access), {Store{stored.buffer, lane, otherwise(lane)}}});
    });
    lifter.define(result, stored);
}

void write_lanes(Lifter& lifter, const Transfer& transfer, const Lanes& value) {
    lifter.for_each(index_literals(value.shape), [&](const Index& lane) {
        const Index place = transfer.position(lane);
        lifter.when(transfer.is_active(lane, place), [&] {
            if (transfer.is_checked) lifter.check_bounds(transfer.view, place, "write");
            lifter.store(transfer.view, place, value.at(lane));
        });
    });
}

void lift_transfer_read(Lifter& lifter, const Node& node) {
    const Expr padding = lifter.scalar(node.segment(2)[0]);
    read_lanes(lifter, mapped_transfer(lifter, node, lifter.view(node.operands[0]), 1, 3), node.results[0],
               [&](const Index& /*lane*/) { return padding; });
}

void lift_transfer_write(Lifter& lifter, const Node& node) {
    const Transfer transfer = mapped_transfer(lifter, node, lifter.writable(node.operands[1]), 2, 3);
    write_lanes(lifter, transfer, lifter.lanes(node.operands[0]));
    for (const ValueId result : node.results) lifter.define(result, transfer.view);
}

void lift_load(Lifter& lifter, const Node& node) {
    const ValueId result = node.results[0];
    Transfer transfer = plain_transfer(lifter, node, 0, lifter.type(result).shape.size());
    if (node.name == "vector.maskedload") transfer.mask = &lifter.lanes(node.operands.end()[-2]);
    read_lanes(lifter, transfer, result,
               [&](const Index& lane) { return lifter.lanes(node.operands.back()).at(lane); });
}

void lift_store(Lifter& lifter, const Node& node) {
    const bool is_masked = node.name == "vector.maskedstore";
    const Lanes& value = lifter.lanes(is_masked ? node.operands.back() : node.operands.front());
    Transfer transfer = plain_transfer(lifter, node, is_masked ? 0 : 1, value.shape.size());
    if (is_masked) transfer.mask = &lifter.lanes(node.operands.end()[-2]);
    write_lanes(lifter, transfer, value);
}

// The vectorizer gives a gather offsets into the whole of a dense tensor, so they run on past the last dimension.
void lift_gather(Lifter& lifter, const Node& node) {
    const View view = lifter.writable(node.operands[0]);
    const Index origin = lifter.scalars(std::span(node.operands).subspan(1, view.sizes.size()));
    if (origin.empty()) throw NotLifted("a gather from rank 0");
    const auto operand = [&](std::size_t from_end) { return lifter.lanes(node.operands.end()[-from_end]); };
    lifter.define_now(node.results[0], [&](const Index& lane) {
        Index place = origin;
        place.back() = place.back() + convert(Scalar::I64, operand(3).at(lane));
        const Expr active = both(lifter.mask != nullptr ? lifter.mask->at(lane) : Expr(), operand(2).at(lane));
        return if_then_else(active, lifter.load(view, place), operand(1).at(lane));
    });
}

void lift_mask(Lifter& lifter, const Node& node) {
    if (node.operands.size() > 1) throw NotLifted("a vector.mask with a pass-through value");
    const std::vector<Node>& inner = node.body().nodes;
    lifter.mask = &lifter.lanes(node.operands[0]);
    if (inner.size() > 1) lifter.lift_op(inner.front());
    lifter.mask = nullptr;
    for (std::size_t result = 0; result < node.results.size(); ++result) {
        const ValueId value = inner.back().operands[result];
        lifter.is_view(value) ? lifter.define(node.results[result], lifter.view(value))
                              : lifter.define(node.results[result], lifter.lanes(value));
    }
}

}  // namespace

Handlers transfer_handlers() {
    return {
        {"vector.transfer_read", lift_transfer_read},
        {"vector.transfer_write", lift_transfer_write},
        {"vector.load", lift_load},
        {"vector.maskedload", lift_load},
        {"vector.store", lift_store},
        {"vector.maskedstore", lift_store},
        {"vector.gather", lift_gather},
        {"vector.mask", lift_mask},
    };
}

}  // namespace loopsmith::mlir_target
