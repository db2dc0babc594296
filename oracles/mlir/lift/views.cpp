// The `memref`, `tensor` and `bufferization` ops. An op that changes a tensor works on a copy.
#include <algorithm>
#include <ranges>

#include "oracles/mlir/lift/lifter.h"

namespace loopsmith::mlir_target {
namespace {

std::span<const ValueId> from(const Node& node, std::size_t first) { return std::span(node.operands).subspan(first); }

View allocate_result(Lifter& lifter, const Node& node, std::span<const ValueId> sizes) {
    const ValueType& type = lifter.type(node.results[0]);
    View view = lifter.allocate(type.element, lifter.mixed(type.shape, sizes));
    const auto is_dense = [](std::int64_t stride, const Expr& dense) {
        return stride == dynamic || as_integer(dense).value_or(stride) == stride;
    };
    if (!lifter.is_tensor(node.results[0]) &&
        (type.offset != 0 || !std::ranges::equal(type.strides, view.strides, is_dense))) {
        throw NotLifted("an allocation with a layout");
    }
    return view;
}

void lift_allocation(Lifter& lifter, const Node& node) {
    lifter.define(node.results[0], allocate_result(lifter, node, node.operands));
}

void lift_alloc_tensor(Lifter& lifter, const Node& node) {
    if (const auto source = node.segment(1); !source.empty()) {
        lifter.define(node.results[0], lifter.view(source[0]));
    } else {
        lift_allocation(lifter, node);
    }
}

// Promotion allocates bytes, and takes one view of them.
void lift_typed_view(Lifter& lifter, const Node& node) {
    const Node* bytes = lifter.tree().values[node.operands[0]].definition;
    const auto is_view_of_them = [&](const Node* other) {
        return other->name == node.name && other->operands[0] == node.operands[0];
    };
    if (bytes == nullptr || !bytes->name.starts_with("memref.alloc") ||
        as_integer(lifter.scalar(node.operands[1])) != 0 ||
        std::ranges::count_if(nodes_in(lifter.tree().top), is_view_of_them) > 1) {
        throw NotLifted("a view of part of a buffer");
    }
    const View view = allocate_result(lifter, node, from(node, 2));
    Expr needed = index_literal(std::max(bits(view.stored) / 8, 1));
    for (const Expr& size : view.sizes) needed = needed * size;
    lifter.emit(Assert{binary(Op::Le, needed, lifter.view(node.operands[0]).sizes[0]),
                       Verdict::OutOfBounds,
                       {},
                       "a view is larger than its buffer"});
    lifter.define(node.results[0], view);
}

void lift_global(Lifter& lifter, const Node& node) {
    const auto& globals = lifter.tree().top.nodes;
    const auto global = std::ranges::find(globals, node.text("name"), [](auto& each) { return each.text("sym_name"); });
    if (global->find("constant") == nullptr) throw NotLifted("a global that is not constant");
    define_constant(lifter, node.results[0], *global->find("initial_value"));
}

void lift_same_view(Lifter& lifter, const Node& node) {
    lifter.define(node.results.at(0), lifter.view(node.operands[0]));
}

// A cast to a shape that its operand does not have is undefined, though only a later pass may trip on it.
void lift_cast(Lifter& lifter, const Node& node) {
    lift_same_view(lifter, node);
    if (lifter.slices != Slices::Checked) return;
    const Index& sizes = lifter.view(node.operands[0]).sizes;
    const Index& stated = lifter.view(node.results[0]).sizes;
    for (std::size_t dimension = 0; dimension < sizes.size(); ++dimension) {
        if (sizes[dimension] == stated[dimension]) continue;
        lifter.emit(Assert{
            binary(Op::Eq, sizes[dimension], stated[dimension]), Verdict::OutOfBounds, {}, "a cast changes a size"});
    }
}

void lift_dim(Lifter& lifter, const Node& node) {
    const auto dimension = as_integer(lifter.scalar(node.operands[1]));
    const Index& sizes = lifter.view(node.operands[0]).sizes;
    if (dimension < 0 || dimension >= std::ssize(sizes)) throw NotLifted("a dimension that is not a constant in range");
    lifter.define(node.results[0], sizes[*dimension]);
}

void lift_slice(Lifter& lifter, const Node& node) {
    const ValueId result = node.results[0];
    lifter.define(result, slice_of(lifter, node, lifter.view(node.operands[0]), lifter.type(result).shape));
}

void lift_insert_slice(Lifter& lifter, const Node& node) {
    const View whole = lifter.writable(node.operands[1]);
    lifter.copy(lifter.view(node.operands[0]), slice_of(lifter, node, whole, lifter.type(node.operands[0]).shape));
    lifter.define(node.results[0], whole);
}

void lift_expand(Lifter& lifter, const Node& node) {
    View view = lifter.view(node.operands[0]);
    view.sizes = lifter.mixed(node.integers("static_output_shape"), from(node, 1));
    const Index narrow = std::exchange(view.strides, Index(view.sizes.size(), index_literal(1)));
    const auto& groups = node.find("reassociation")->items;
    for (std::size_t group = 0; group < groups.size(); ++group) {
        Expr stride = narrow[group];
        for (const auto& member : std::views::reverse(groups[group].items)) {
            view.strides[member.cells[0]] = stride;
            stride = stride * view.sizes[member.cells[0]];
        }
    }
    lifter.define(node.results[0], view);
}

void lift_collapse(Lifter& lifter, const Node& node) {
    const View wide = lifter.writable(node.operands[0]);
    View view{wide.buffer, wide.stored, wide.offset};
    for (const Attribute& group : node.find("reassociation")->items) {
        view.sizes.push_back(index_literal(1));
        view.strides.push_back(index_literal(1));
        for (const Attribute& member : group.items) {
            view.sizes.back() = view.sizes.back() * wide.sizes[member.cells[0]];
            if (lifter.type(node.operands[0]).shape[member.cells[0]] != 1)
                view.strides.back() = wide.strides[member.cells[0]];
        }
    }
    lifter.define(node.results[0], view);
}

void lift_reinterpret(Lifter& lifter, const Node& node) {
    View view = lifter.view(node.operands[0]);
    view.offset = lifter.mixed(node.integers("static_offsets"), node.segment(1)).at(0);
    view.sizes = lifter.mixed(node.integers("static_sizes"), node.segment(2));
    view.strides = lifter.mixed(node.integers("static_strides"), node.segment(3));
    lifter.define(node.results[0], view);
}

void lift_metadata(Lifter& lifter, const Node& node) {
    const View view = lifter.view(node.operands[0]);
    auto result = node.results.begin();
    lifter.define(*result++, View{view.buffer, view.stored, index_literal(0)});
    lifter.define(*result++, view.offset);
    for (const Expr& size : view.sizes) lifter.define(*result++, size);
    for (const Expr& stride : view.strides) lifter.define(*result++, stride);
}

void lift_copy(Lifter& lifter, const Node& node) {
    lifter.copy(lifter.view(node.operands[0]), lifter.view(node.operands[1]));
}

void lift_materialize(Lifter& lifter, const Node& node) {
    const View destination = lifter.writable(node.operands[1]);
    lifter.copy(lifter.view(node.operands[0]), destination);
    for (const ValueId result : node.results) lifter.define(result, destination);
}

void lift_load(Lifter& lifter, const Node& node) {
    const View& view = lifter.view(node.operands[0]);
    const Index position = lifter.scalars(from(node, 1));
    lifter.check_bounds(view, position, "read");
    lifter.define_now(node.results[0],
                      [&](const Index& lane) { return lifter.load(view, concatenated(position, lane)); });
}

void lift_store(Lifter& lifter, const Node& node) {
    const View view = lifter.writable(node.operands[1]);
    const Index position = lifter.scalars(from(node, 2));
    lifter.check_bounds(view, position, "write");
    const Lanes& value = lifter.lanes(node.operands[0]);
    lifter.for_each(index_literals(value.shape),
                    [&](const Index& lane) { lifter.store(view, concatenated(position, lane), value.at(lane)); });
    for (const ValueId result : node.results) lifter.define(result, view);
}

// Stores what the op's region yields for this position.
void generate_at(Lifter& lifter, const Node& node, const View& view, const Index& position) {
    for (std::size_t dimension = 0; dimension < position.size(); ++dimension) {
        lifter.define(node.body().arguments[dimension], position[dimension]);
    }
    lifter.lift_ops(node.body().nodes,
                    [&](const Node& yield) { lifter.store(view, position, lifter.scalar(yield.operands[0])); });
}

void lift_generate(Lifter& lifter, const Node& node) {
    const View view = allocate_result(lifter, node, node.operands);
    lifter.for_each(view.sizes, [&](const Index& position) { generate_at(lifter, node, view, position); });
    lifter.define(node.results[0], view);
}

// A splat has one element, before its sizes.
void lift_elements(Lifter& lifter, const Node& node) {
    const View view = allocate_result(lifter, node, from(node, 1));
    if (node.name == "tensor.splat") {
        lifter.for_each(view.sizes,
                        [&](const Index& each) { lifter.store(view, each, lifter.scalar(node.operands[0])); });
    } else {
        for (std::int64_t number = 0; const ValueId element : node.operands) {
            lifter.store(view, delinearize(index_literal(number++), view.sizes), lifter.scalar(element));
        }
    }
    lifter.define(node.results[0], view);
}

void lift_pad(Lifter& lifter, const Node& node) {
    const View source = lifter.view(node.operands[0]);
    const Index lows = lifter.mixed(node.integers("static_low"), node.segment(1));
    Index sizes = lifter.mixed(node.integers("static_high"), node.segment(2));
    for (std::size_t dimension = 0; dimension < sizes.size(); ++dimension) {
        sizes[dimension] = lows[dimension] + source.sizes[dimension] + sizes[dimension];
    }
    const View view = lifter.allocate(lifter.type(node.results[0]).element, sizes);
    lifter.for_each(view.sizes, [&](const Index& position) { generate_at(lifter, node, view, position); });
    lifter.for_each(source.sizes, [&](const Index& position) {
        Index shifted = position;
        std::ranges::transform(position, lows, shifted.begin(), [](auto& left, auto& right) { return left + right; });
        lifter.check_bounds(view, shifted, "write");
        lifter.store(view, shifted, lifter.load(source, position));
    });
    lifter.define(node.results[0], view);
}

void lift_concatenation(Lifter& lifter, const Node& node) {
    const std::int64_t along = node.integer("dim");
    Index sizes = lifter.view(node.operands[0]).sizes;
    for (const ValueId part : from(node, 1)) sizes[along] = sizes[along] + lifter.view(part).sizes[along];
    const View whole = lifter.allocate(lifter.type(node.results[0]).element, sizes);
    View rest = whole;
    for (const ValueId part : node.operands) {
        lifter.copy(lifter.view(part), rest);
        rest.offset = rest.offset + lifter.view(part).sizes[along] * rest.strides[along];
    }
    lifter.define(node.results[0], whole);
}

// An empty slice may start anywhere.
void check_slice(Lifter& lifter, const View& whole, const Index& offsets, const Index& sizes, const Index& steps) {
    Expr is_filled;
    Index last;
    for (std::size_t dimension = 0; dimension < sizes.size(); ++dimension) {
        is_filled = both(is_filled, binary(Op::Ne, sizes[dimension], index_literal(0)));
        last.push_back(offsets[dimension] + (sizes[dimension] - index_literal(1)) * steps[dimension]);
    }
    lifter.when(is_filled, [&] {
        lifter.check_bounds(whole, offsets, "slice");
        lifter.check_bounds(whole, last, "slice");
    });
}

}  // namespace

View slice_of(Lifter& lifter, const Node& node, const View& whole, const Integers& part_shape) {
    const std::size_t groups = node.integers("operandSegmentSizes").size();
    const Integers stated_sizes = node.integers("static_sizes");
    const Index offsets = lifter.mixed(node.integers("static_offsets"), node.segment(groups - 3));
    const Index sizes = lifter.mixed(stated_sizes, node.segment(groups - 2));
    const Index steps = lifter.mixed(node.integers("static_strides"), node.segment(groups - 1));
    const std::vector<bool> is_kept = kept_dimensions(stated_sizes, part_shape);
    if (lifter.slices == Slices::Checked) check_slice(lifter, whole, offsets, sizes, steps);
    View part{whole.buffer, whole.stored, whole.offset};
    for (std::size_t dimension = 0; dimension < sizes.size(); ++dimension) {
        part.offset = part.offset + offsets[dimension] * whole.strides[dimension];
        if (!is_kept[dimension]) continue;
        part.sizes.push_back(sizes[dimension]);
        part.strides.push_back(steps[dimension] * whole.strides[dimension]);
    }
    return part;
}

Handlers view_handlers() {
    return {
        {"memref.alloc", lift_allocation},
        {"memref.alloca", lift_allocation},
        {"memref.dealloc", [](Lifter& /*lifter*/, const Node& /*node*/) {}},
        {"memref.view", lift_typed_view},
        {"memref.get_global", lift_global},
        {"memref.cast", lift_cast},
        {"vector.type_cast", lift_same_view},
        {"memref.dim", lift_dim},
        {"memref.subview", lift_slice},
        {"memref.expand_shape", lift_expand},
        {"memref.collapse_shape", lift_collapse},
        {"memref.reinterpret_cast", lift_reinterpret},
        {"memref.extract_strided_metadata", lift_metadata},
        {"memref.copy", lift_copy},
        {"memref.load", lift_load},
        {"memref.store", lift_store},
        {"tensor.empty", lift_allocation},
        {"tensor.cast", lift_cast},
        {"tensor.dim", lift_dim},
        {"tensor.extract_slice", lift_slice},
        {"tensor.insert_slice", lift_insert_slice},
        {"tensor.expand_shape", lift_expand},
        {"tensor.collapse_shape", lift_collapse},
        {"tensor.extract", lift_load},
        {"tensor.insert", lift_store},
        {"tensor.generate", lift_generate},
        {"tensor.from_elements", lift_elements},
        {"tensor.splat", lift_elements},
        {"tensor.concat", lift_concatenation},
        {"tensor.pad", lift_pad},
        {"bufferization.alloc_tensor", lift_alloc_tensor},
        {"bufferization.materialize_in_destination", lift_materialize},
    };
}

}  // namespace loopsmith::mlir_target
