// A structured op, a pad, a pack or an inserted slice becomes a stage.
#include <algorithm>
#include <numeric>

#include "ir/names.h"
#include "oracles/mlir/import/payload.h"

namespace loopsmith::mlir_target {
namespace {

std::string iterator_name(bool is_reduction, std::size_t number) {
    const std::string_view letters = is_reduction ? "klrs" : "ijxyzw";
    return number < letters.size() ? std::string(1, letters[number]) : fmt::format("{}{}", letters[0], number);
}

std::vector<Expr> variables_of(const std::vector<Iterator>& iterators) {
    std::vector<Expr> index;
    for (const Iterator& iterator : iterators) index.push_back(variable(iterator.name));
    return index;
}

Expr conjunction(const Expr& left, const Expr& right) { return left ? binary(Op::And, left, right) : right; }

// Makes the stage a reduction if its body combines the value so far with something else.
void recognise_reduction(Stage& stage) {
    stage.kind = StageKind::Fold;
    for (const StageKind kind : {StageKind::Sum, StageKind::Prod, StageKind::MaxOf, StageKind::MinOf}) {
        const Expr body = stage.body();
        for (std::size_t side = 0; side < 2 && body->op == combiner(kind); ++side) {
            if (body[side]->op != Op::Var || body[side]->name != accumulator ||
                uses_variable(body[1 - side], accumulator))
                continue;
            stage.kind = kind;
            stage.values = {body[1 - side]};
            if (stage.start == constant(body->type.scalar, identity(kind, body->type.scalar))) stage.start = {};
            return;
        }
    }
}

}  // namespace

// A tensor that is read before anything has written it becomes an input.
TensorTerm& PayloadReader::readable(ValueId value, const Node& user) {
    TensorTerm& term = values_.tensor(value, user);
    if (!term.at) {
        term = new_input(term.type, term.shape, user);
        source_.note(user, fmt::format("the input {} stands in for a tensor whose contents are undefined",
                                       program_.tensors.back().name));
    }
    return term;
}

// `results` are the values that will hold the stage's tensors.
Entity& PayloadReader::add_stage(const Node& node, Stage stage, std::span<const ValueId> results) {
    auto entity = std::make_shared<Entity>(
        Entity{.kind = Entity::Kind::Stage, .op = std::string(node.name), .parent = function_, .node = &node});
    for (const ValueId operand : node.operands) {
        entity->producers.push_back(values_.tensors.contains(operand) ? values_.tensors[operand].producer : nullptr);
    }
    Index shape;
    for (const Iterator& iterator : stage.spatial) {
        shape.push_back(iterator.extent);
        entity->axes.push_back(iterator.name);
    }
    for (const ValueId result : results) {
        const Scalar type = values_.element_type(result, node);
        stage.tensors.push_back(new_tensor(Role::Temp, type, shape, node));
        (values_.tensors[result] = whole(stage.tensors.back(), type, shape)).producer = entity;
    }
    stage.index = variables_of(stage.spatial);
    stage.line = {node.line};
    entity->stage = stage.name = stage.tensors.front();
    program_.stages.push_back(std::move(stage));
    return *source_.entities.emplace_back(std::move(entity));
}

void PayloadReader::add_map(const Node& node, const Index& shape, FunctionRef<Expr(const Index&)> body) {
    if (node.results.empty()) cannot_state(node, "a case has a form for it only on tensors");
    Stage stage;
    for (const Expr& extent : shape) stage.spatial.push_back({iterator_name(false, stage.spatial.size()), extent});
    stage.values = {body(variables_of(stage.spatial))};
    add_stage(node, std::move(stage), node.results);
}

void PayloadReader::read_pad(const Node& node) {
    const TensorTerm inside = readable(node.operands[0], node);
    const Index lows = values_.mixed(node.integers("static_low"), node.segment(1));
    const Index highs = values_.mixed(node.integers("static_high"), node.segment(2));
    Index shape;
    for (std::size_t dimension = 0; dimension < lows.size(); ++dimension) {
        shape.push_back(folded(Op::Add, inside.shape[dimension], folded(Op::Add, lows[dimension], highs[dimension])));
        if (const std::int64_t stated = tree_.type(node.results[0]).shape[dimension]; stated != dynamic) {
            settle(highs[dimension],
                   folded(Op::Sub, folded(Op::Sub, literal(stated), lows[dimension]), inside.shape[dimension]));
            shape.back() = literal(stated);
        }
    }
    source_.set_option("mlir.border", node.body().nodes.size() > 1 ? "pad_local_const" : "pad");
    add_map(node, shape, [&](Index index) {
        Expr is_inside;
        for (std::size_t dimension = 0; dimension < index.size(); ++dimension) {
            const Expr position = values_.scalars[node.body().arguments[dimension]] = index[dimension];
            if (as_integer(lows[dimension]) != 0)
                is_inside = conjunction(is_inside, binary(Op::Ge, position, lows[dimension]));
            if (as_integer(highs[dimension]) != 0 || (!is_inside && dimension + 1 == index.size())) {
                is_inside = conjunction(
                    is_inside, binary(Op::Lt, position, folded(Op::Add, inside.shape[dimension], lows[dimension])));
            }
            index[dimension] = folded(Op::Sub, position, lows[dimension]);
        }
        const Expr border = values_.scalar(node.body().nodes.back().operands[0]);
        return is_inside ? if_then_else(is_inside, inside.at(index), border) : inside.at(index);
    });
}

void PayloadReader::read_insert(const Node& node) {
    const TensorTerm part = readable(node.operands[0], node);
    const TensorTerm rest = readable(node.operands[1], node);
    const Index offsets = values_.mixed(node.integers("static_offsets"), node.segment(2));
    const Index sizes = values_.mixed(node.integers("static_sizes"), node.segment(3));
    const Integers strides = node.integers("static_strides");
    if (std::ranges::count(strides, 1) != std::ssize(strides)) cannot_state(node, "its strides must be 1");
    const std::vector<bool> is_kept =
        kept_dimensions(node.integers("static_sizes"), tree_.type(node.operands[0]).shape);
    source_.note(node, "a copy with a condition stands in for tensor.insert_slice");
    add_map(node, rest.shape, [&](const Index& index) {
        Expr is_inside;
        Index place;
        for (std::size_t dimension = 0; dimension < index.size(); ++dimension) {
            const Expr end = folded(Op::Add, sizes[dimension], offsets[dimension]);
            if (as_integer(offsets[dimension]) != 0)
                is_inside = conjunction(is_inside, binary(Op::Ge, index[dimension], offsets[dimension]));
            if (end != rest.shape[dimension]) is_inside = conjunction(is_inside, binary(Op::Lt, index[dimension], end));
            settle_made_up(rest.shape[dimension], end);
            if (!is_kept[dimension]) continue;
            settle(part.shape[place.size()], sizes[dimension]);
            place.push_back(folded(Op::Sub, index[dimension], offsets[dimension]));
        }
        return is_inside ? if_then_else(is_inside, part.at(place), rest.at(index)) : part.at(place);
    });
}

// The dimension of the plain tensor behind each count of tiles, then behind each tile, and the tiles' sizes.
std::pair<Integers, std::vector<Expr>> PayloadReader::tiling_of(const Node& node, const Index& plain,
                                                                const Index& packed, bool packs) {
    source_.note(node, fmt::format("a plain copy to the same layout stands in for {}", node.name));
    const Integers stated = node.integers("static_inner_tiles");
    const Index tiles = values_.mixed(stated, std::span(node.operands).last(std::ranges::count(stated, dynamic)));
    Integers order = node.integers("outer_dims_perm");
    if (order.empty()) {
        order.resize(plain.size());
        std::iota(order.begin(), order.end(), 0);
    }
    const Integers tiled = node.integers("inner_dims_pos");
    for (std::size_t place = 0; place < order.size(); ++place) {
        const std::size_t tile = std::ranges::find(tiled, order[place]) - tiled.begin();
        const Expr size = tile < tiles.size() ? tiles[tile] : literal(1);
        const Expr count =
            folded(Op::Div, folded(Op::Add, plain[order[place]], folded(Op::Sub, size, literal(1))), size);
        if (!(packs && settle(packed[place], count)))
            settle_made_up(plain[order[place]], folded(Op::Sub, folded(Op::Mul, packed[place], size), literal(1)));
        if (tile < tiles.size()) settle(packed[order.size() + tile], size);
    }
    order.insert(order.end(), tiled.begin(), tiled.end());
    return {order, tiles};
}

void PayloadReader::read_pack(const Node& node) {
    const TensorTerm plain = readable(node.operands[0], node);
    const Index shape = values_.tensor(node.operands[1], node).shape;
    const auto [order, tiles] = tiling_of(node, plain.shape, shape, true);
    add_map(node, shape, [&](const Index& index) {
        const std::size_t rank = plain.shape.size();
        Index place(rank);
        Expr is_inside;
        for (std::size_t position = 0; position < index.size(); ++position) {
            Expr& part = place[order[position]];
            part = position < rank ? index[position]
                                   : folded(Op::Add, folded(Op::Mul, part, tiles[position - rank]), index[position]);
            if (position >= rank)
                is_inside = conjunction(is_inside, binary(Op::Lt, part, plain.shape[order[position]]));
        }
        const auto padding = node.segment(2);
        if (!is_inside || padding.empty()) return plain.at(place);
        return if_then_else(is_inside, plain.at(place), values_.scalar(padding[0]));
    });
}

void PayloadReader::read_unpack(const Node& node) {
    const TensorTerm packed = readable(node.operands[0], node);
    const Index shape = values_.tensor(node.operands[1], node).shape;
    const auto [order, tiles] = tiling_of(node, shape, packed.shape, false);
    add_map(node, shape, [&](Index index) {
        Index place(order.size());
        for (std::size_t position = order.size(); position-- > 0;) {
            Expr& part = index[order[position]];
            if (position < shape.size()) {
                place[position] = part;
            } else {
                place[position] = folded(Op::Mod, part, tiles[position - shape.size()]);
                part = folded(Op::Div, part, tiles[position - shape.size()]);
            }
        }
        return packed.at(place);
    });
}

// Each iterator takes its extent from the operands that it indexes by itself.
std::vector<Expr> PayloadReader::loop_extents(const Node& node) {
    const auto& maps = node.find("indexing_maps")->items;
    const auto for_each_index = [&](FunctionRef<void(const AffineTerm&, const Expr&)> work) {
        for (std::size_t operand = 0; operand < maps.size(); ++operand) {
            for (std::size_t dimension = 0; dimension < maps[operand].map.size(); ++dimension) {
                work(maps[operand].map[dimension], values_.tensor(node.operands[operand], node).shape[dimension]);
            }
        }
    };
    Index extents(node.integers("reductions").size());
    for_each_index([&](const AffineTerm& term, const Expr& extent) {
        if (term.kind != AffineTerm::Kind::Input) return;
        if (!extents[term.value]) extents[term.value] = extent;
        if (!settle(extent, extents[term.value])) settle(extents[term.value], extent);
    });
    Index last;
    for (const Expr& extent : extents) last.push_back(folded(Op::Sub, extent, literal(1)));
    for_each_index([&](const AffineTerm& term, const Expr& extent) {
        if (term.kind != AffineTerm::Kind::Input) settle_made_up(extent, index_of(term, last));
    });
    return extents;
}

// A map that only gives a reduction its starting values becomes that reduction's `from`.
Expr PayloadReader::start_of(const Node& node, ValueId init, const Stage& stage) {
    const TensorTerm& term = readable(init, node);
    const Expr start = term.at(variables_of(stage.spatial));
    const auto map = std::ranges::find(program_.stages, start->name, &Stage::name);
    const auto is_read = [&](const Stage& other) {
        return std::ranges::any_of(reads_of(other), [&](const Expr& each) { return each->name == start->name; });
    };
    const bool is_shared = source_.is_on_buffers
                               ? std::ranges::any_of(program_.stages, is_read) || results_.contains(start->name)
                               : tree_.values[init].uses > 1 || !is_structured_result(init);
    if (map == program_.stages.end() || is_shared || map->kind != StageKind::Map || map->tensors.size() > 1 ||
        map->index != start->args || reads_tensor(stage.body(), start->name)) {
        return start;
    }
    Expr value = map->body();
    term.producer->kind = Entity::Kind::Init;
    std::erase_if(program_.tensors, [&](const Tensor& tensor) { return tensor.name == start->name; });
    program_.stages.erase(map);
    return value;
}

bool PayloadReader::is_structured_result(ValueId value) const {
    const Node* definition = tree_.values[value].definition;
    return definition != nullptr && definition->is_structured();
}

void PayloadReader::read_structured(const Node& node) {
    const auto& maps = node.find("indexing_maps")->items;
    const Integers reductions = node.integers("reductions");
    const Node& yield = node.body().nodes.back();
    const auto inits = std::span(node.operands).last(yield.operands.size());
    const std::size_t inputs = node.operands.size() - inits.size();
    if (node.results.empty()) source_.is_on_buffers = true;
    const Index extents = loop_extents(node);

    Stage stage;
    Index& iterators = values_.iterators = Index(extents.size());
    const auto add_iterator = [&](std::size_t axis, bool is_reduction) {
        auto& group = is_reduction ? stage.reduce : stage.spatial;
        group.push_back({iterator_name(is_reduction, group.size()), extents[axis]});
        iterators[axis] = variable(group.back().name);
    };
    for (const AffineTerm& term : maps[inputs].map) {
        if (term.kind != AffineTerm::Kind::Input || iterators[term.value] || reductions[term.value] != 0) {
            cannot_state(node, "each index of the result must be a parallel iterator of its own");
        }
        add_iterator(term.value, false);
    }
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
        if (iterators[axis]) continue;
        if (reductions[axis] == 0) cannot_state(node, "a parallel iterator does not index the result");
        add_iterator(axis, true);
    }
    if (inits.size() > 1 && !stage.reduce.empty()) cannot_state(node, "a reduction in a case has one result");

    Index reads(inputs);
    for (std::size_t operand = 0; operand < node.operands.size(); ++operand) {
        Index index;
        for (const AffineTerm& term : maps[operand].map) index.push_back(index_of(term, iterators));
        if (operand >= inputs && index != variables_of(stage.spatial))
            cannot_state(node, "its results have different maps");
        if (operand >= node.body().arguments.size() || tree_.values[node.body().arguments[operand]].uses == 0) continue;
        const ValueId value = node.operands[operand];
        Expr& argument = values_.scalars[node.body().arguments[operand]];
        if (operand >= inputs && !stage.reduce.empty()) {
            argument = variable(std::string(accumulator), values_.element_type(value, node));
        } else {
            argument = tree_.type(value).kind == Kind::Scalar ? values_.scalar(value) : readable(value, node).at(index);
        }
        if (operand < inputs) reads[operand] = argument;
    }
    for (const ValueId value : yield.operands) stage.values.push_back(values_.scalar(value));
    if (!stage.reduce.empty()) {
        stage.start = start_of(node, inits[0], stage);
        recognise_reduction(stage);
    }

    Entity& entity = add_stage(node, std::move(stage), node.results.empty() ? inits : std::span(node.results));
    entity.reads = std::move(reads);
    entity.axes.clear();
    for (const Expr& iterator : iterators) entity.axes.push_back(iterator->name);
    if (const auto& init = entity.producers.back(); init != nullptr && init->kind == Entity::Kind::Init)
        init->stage = entity.stage;
    if (node.name != "linalg.generic" && node.name != "linalg.fill" &&
        source_.subject.option("mlir.ops") != "channels") {
        source_.set_option("mlir.ops",
                           node.name.contains("conv_") && node.find("strides") != nullptr ? "channels" : "named");
    }
}

}  // namespace loopsmith::mlir_target
