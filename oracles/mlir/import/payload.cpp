// The functions of a report, as one program. A structured op, a pad, a pack or an inserted slice becomes a stage, and
// a view becomes arithmetic on its readers' indices.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/names.h"
#include "oracles/mlir/import/source.h"

namespace loopsmith::mlir_target {
namespace {

using Index = std::vector<Expr>;
using Kind = ValueType::Kind;

constexpr std::size_t most_written_values = 256;

bool is_structured(const Node& node) { return node.find("reductions") != nullptr && !node.regions.empty(); }

bool is_stage(const Node* node) {
    return is_structured(*node) || node->name == "tensor.pad" || node->name == "linalg.pack" ||
           node->name == "linalg.unpack";
}

std::string iterator_name(bool is_reduction, std::size_t number) {
    const std::string_view letters = is_reduction ? "klrs" : "ijxyzw";
    return number < letters.size() ? std::string(1, letters[number]) : fmt::format("{}{}", letters[0], number);
}

Index variables_of(const std::vector<Iterator>& iterators) {
    Index index;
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

class PayloadReader {
public:
    explicit PayloadReader(Source& source)
        : source_(source), tree_(source.tree), program_(source.subject.program), values_(source) {}

    void read() {
        for (const Node* node : nodes_in(tree_.top)) {
            if (node->name == "func.func" && std::ranges::any_of(nodes_in(node->body()), is_stage))
                read_function(*node);
        }
        if (program_.stages.empty()) throw UserError("no function has a linalg op or a `tensor.pad`");
        finish();
    }

private:
    std::string new_tensor(Role role, Scalar type, const Index& shape, const Node& node) {
        if (type == Scalar::Bool) cannot_state(node, "a case has no tensors of i1");
        const std::size_t number = tensor_count_++;
        const std::string name =
            number < 26 ? std::string(1, static_cast<char>('A' + number)) : fmt::format("T{}", number);
        return program_.tensors.emplace_back(name, role, type, shape).name;
    }

    static TensorTerm whole(const std::string& name, Scalar type, Index shape) {
        return {type, std::move(shape), [=](const Index& index) { return loopsmith::read(name, type, index); }};
    }

    TensorTerm new_input(Scalar type, const Index& shape, const Node& node) {
        return whole(new_tensor(Role::Input, type, shape, node), type, shape);
    }

    // `given` has its value in each call, if the report has any.
    Expr new_size(Integers given, const Node& node) {
        const auto number = std::ssize(program_.sizes);
        Size size{number == 0 ? "n" : fmt::format("n{}", number + 1), {}, std::move(given), {node.line}};
        if (size.values.empty() || std::ranges::min(size.values) < 0) {
            size.values = {7 + number % 3, 12 - number % 4, 1};
            made_up_.insert(size.name);
        }
        return variable(program_.sizes.emplace_back(std::move(size)).name);
    }

    [[nodiscard]] Expr resolved(const Expr& expr) const {
        if (!expr) return expr;
        return rewrite(expr, [&](const Expr& node) {
            if (node->op == Op::Var && settled_.contains(node->name)) return resolved(settled_.at(node->name));
            const bool folds = node->op >= Op::Add && node->op <= Op::Max && node->type == Scalar::I32 &&
                               node[0]->op == Op::Const && node[1]->op == Op::Const;
            return folds ? folded(node->op, node[0], node[1]) : Expr();
        });
    }

    // An extent that is still a free size takes the value that an op needs it to have.
    bool settle(const Expr& extent, const Expr& needed) {
        const Expr size = resolved(extent);
        if (size->op != Op::Var || uses_variable(resolved(needed), size->name)) return false;
        settled_[size->name] = needed;
        return true;
    }

    // The same for an extent that need only be large enough, unless the report has given its values.
    void settle_made_up(const Expr& extent, const Expr& last_index) {
        if (made_up_.contains(resolved(extent)->name)) settle(extent, folded(Op::Add, last_index, literal(1)));
    }

    [[nodiscard]] ValueId before_casts(ValueId value) const {
        const Node* node = tree_.values[value].definition;
        return node != nullptr && node->name.ends_with(".cast") ? before_casts(node->operands[0]) : value;
    }

    [[nodiscard]] const Node* constant_behind(ValueId value) const {
        const Node* node = tree_.values[before_casts(value)].definition;
        return node != nullptr && node->name == "arith.constant" ? node : nullptr;
    }

    // Gives the newest tensor a constant's values, where they are few and exact.
    void take_values(const Node& constant) {
        Tensor& tensor = program_.tensors.back();
        const Attribute& dense = *constant.find("value");
        const auto is_exact = [&](Cell cell) {
            const double real = dense.is_float ? cell_float(cell) : static_cast<double>(cell);
            return real == std::trunc(real) && std::abs(real) <= 1000;
        };
        const auto is_fixed = [](const Expr& extent) { return extent->op == Op::Const; };
        if (dense.cells.size() > 1 && dense.cells.size() <= most_written_values &&
            std::ranges::all_of(dense.cells, is_exact) && std::ranges::all_of(tensor.shape, is_fixed)) {
            tensor.values = {tree_.type(constant.results[0]).shape, dense.cells};
        } else {
            source_.note(constant, fmt::format("small integers that vary stand in for the values of {}", tensor.name));
        }
    }

    void read_argument(const Node& function, std::size_t position, const std::vector<const Node*>& calls) {
        const ValueId argument = function.body().arguments[position];
        const ValueType& type = tree_.type(argument);
        if (tree_.values[argument].uses == 0) return;
        const auto given = [&](FunctionRef<std::int64_t(ValueId)> value_of) {
            Integers values;
            for (const Node* call : calls) values.push_back(value_of(before_casts(call->operands[position])));
            return values;
        };
        if (type.kind == Kind::Scalar && type.is_index) {
            const auto value_of = [&](ValueId value) {
                const Node* constant = constant_behind(value);
                return constant != nullptr ? constant->integer("value") : dynamic;
            };
            values_.scalars[argument] = new_size(given(value_of), function);
            return;
        }
        Index shape;
        for (const std::int64_t extent : type.shape) {
            const auto extent_of = [&](ValueId value) {
                const Integers& passed = tree_.type(value).shape;
                return shape.size() < passed.size() ? passed[shape.size()] : dynamic;
            };
            shape.push_back(extent == dynamic ? new_size(given(extent_of), function) : literal(extent));
        }
        const TensorTerm input = new_input(values_.element_type(argument, function), shape, function);
        if (const Node* constant = calls.size() == 1 ? constant_behind(calls[0]->operands[position]) : nullptr)
            take_values(*constant);
        if (type.kind == Kind::Scalar) {
            values_.scalars[argument] = input.at({});
        } else {
            values_.tensors[argument] = input;
        }
    }

    void read_function(const Node& function) {
        std::vector<const Node*> calls = nodes_in(tree_.top);
        std::erase_if(calls, [&](const Node* node) {
            return node->name != "func.call" || node->text("callee") != function.text("sym_name");
        });
        function_ =
            std::make_shared<Entity>(Entity{.kind = Entity::Kind::Function, .op = "func.func", .node = &function});
        for (std::size_t position = 0; position < function.body().arguments.size(); ++position)
            read_argument(function, position, calls);
        for (const Node& node : function.body().nodes) read_op(node);
        source_.entities.push_back(function_);
    }

    void read_op(const Node& node) {
        using Reader = void (PayloadReader::*)(const Node&);
        static const std::map<std::string_view, Reader> readers = {
            {"arith.constant", &PayloadReader::read_constant},
            {"tensor.empty", &PayloadReader::read_empty},
            {"bufferization.alloc_tensor", &PayloadReader::read_empty},
            {"memref.alloc", &PayloadReader::read_empty},
            {"memref.alloca", &PayloadReader::read_empty},
            {"tensor.cast", &PayloadReader::read_cast},
            {"tensor.extract_slice", &PayloadReader::read_slice},
            {"tensor.insert_slice", &PayloadReader::read_insert},
            {"tensor.expand_shape", &PayloadReader::read_reshape},
            {"tensor.collapse_shape", &PayloadReader::read_reshape},
            {"tensor.pad", &PayloadReader::read_pad},
            {"linalg.pack", &PayloadReader::read_pack},
            {"linalg.unpack", &PayloadReader::read_unpack},
            {"func.return", &PayloadReader::read_results},
            {"func.call", &PayloadReader::read_results},
        };
        const auto is_memref = [&](ValueId value) { return tree_.type(value).kind == Kind::Memref; };
        const auto inner = node.regions.empty() ? std::vector<const Node*>() : nodes_in(node.body());
        if (is_structured(node)) {
            read_structured(node);
        } else if (const auto reader = readers.find(node.name); reader != readers.end()) {
            (this->*reader->second)(node);
        } else if (std::ranges::any_of(inner, is_stage)) {
            cannot_state(node, "a case starts from whole ops, and this one is already in a loop or a branch");
        } else if (node.name == "memref.dim" || node.name == "memref.dealloc" || node.name == "memref.cast") {
            // None changes what a buffer holds.
        } else if (std::ranges::any_of(node.operands, is_memref) || std::ranges::any_of(inner, [&](const Node* each) {
                       return std::ranges::any_of(each->operands, is_memref);
                   })) {
            cannot_state(node, "a case has no form for this use of a buffer");
        } else if (node.results.empty()) {
            source_.note(node, fmt::format("{} is left out: the reference checks every output", node.name));
        }
    }

    void read_results(const Node& node) {
        if (node.name == "func.call")
            source_.note(node, "the call is left out, and the tensors that it takes are outputs");
        for (const ValueId operand : node.operands) {
            const ValueId value = before_casts(operand);
            if (tree_.type(value).kind != Kind::Tensor && tree_.type(value).kind != Kind::Memref) continue;
            if (const auto& producer = values_.tensor(value, node).producer) results_.insert(producer->stage);
        }
    }

    void read_constant(const Node& node) {
        const ValueId result = node.results[0];
        if (tree_.type(result).kind != Kind::Tensor) return;
        values_.tensors[result] =
            new_input(values_.element_type(result, node), values_.mixed(tree_.type(result).shape, {}), node);
        take_values(node);
    }

    void read_empty(const Node& node) {
        const ValueId result = node.results[0];
        if (node.name.starts_with("bufferization") && !node.segment(1).empty()) {
            values_.tensors[result] = values_.tensor(node.segment(1)[0], node);
        } else {
            values_.tensors[result] = {values_.element_type(result, node),
                                       values_.mixed(tree_.type(result).shape, node.operands)};
        }
    }

    void read_cast(const Node& node) {
        const ValueType& to = tree_.type(node.results[0]);
        if (to.kind != Kind::Tensor) return;
        const TensorTerm& term = values_.tensors[node.results[0]] = values_.tensor(node.operands[0], node);
        for (std::size_t dimension = 0; dimension < to.shape.size(); ++dimension) {
            if (to.shape[dimension] != dynamic) {
                settle(term.shape[dimension], literal(to.shape[dimension]));
            } else if (term.shape[dimension]->op == Op::Const) {
                source_.set_option("mlir.shapes", "cast");
            }
        }
    }

    void define_view(const Node& node, Index shape, std::function<Index(const Index&)> source_index) {
        TensorTerm view = values_.tensor(node.operands[0], node);
        view.shape = std::move(shape);
        if (view.at)
            view.at = [at = view.at, source_index = std::move(source_index)](const Index& index) {
                return at(source_index(index));
            };
        values_.tensors[node.results[0]] = std::move(view);
    }

    void read_slice(const Node& node) {
        const Index offsets = values_.mixed(node.integers("static_offsets"), node.segment(1));
        const Index sizes = values_.mixed(node.integers("static_sizes"), node.segment(2));
        const Index strides = values_.mixed(node.integers("static_strides"), node.segment(3));
        const std::vector<bool> is_kept =
            kept_dimensions(node.integers("static_sizes"), tree_.type(node.results[0]).shape);
        Index shape;
        for (std::size_t dimension = 0; dimension < sizes.size(); ++dimension) {
            if (is_kept[dimension]) shape.push_back(sizes[dimension]);
            const Expr span = folded(Op::Mul, folded(Op::Sub, sizes[dimension], literal(1)), strides[dimension]);
            settle_made_up(values_.tensor(node.operands[0], node).shape[dimension],
                           folded(Op::Add, span, offsets[dimension]));
        }
        if (source_.subject.option("mlir.reads") == "map") source_.set_option("mlir.reads", "slice");
        define_view(node, shape, [=](const Index& index) {
            Index outer = offsets;
            auto next = index.begin();
            for (std::size_t dimension = 0; dimension < outer.size(); ++dimension) {
                if (is_kept[dimension])
                    outer[dimension] =
                        folded(Op::Add, folded(Op::Mul, *next++, strides[dimension]), offsets[dimension]);
            }
            return outer;
        });
    }

    void read_reshape(const Node& node) {
        const bool expands = node.name == "tensor.expand_shape";
        const Index wide =
            expands ? values_.mixed(node.integers("static_output_shape"), std::span(node.operands).subspan(1))
                    : values_.tensor(node.operands[0], node).shape;
        std::vector<Integers> groups;
        Index narrow;
        for (const Attribute& group : node.find("reassociation")->items) {
            groups.emplace_back();
            narrow.push_back(literal(1));
            for (const Attribute& member : group.items) {
                groups.back().push_back(member.cells[0]);
                narrow.back() = folded(Op::Mul, narrow.back(), wide[member.cells[0]]);
            }
            if (expands) settle(values_.tensor(node.operands[0], node).shape[narrow.size() - 1], narrow.back());
        }
        source_.note(node, fmt::format("arithmetic on the indices stands in for {}", node.name));
        define_view(node, expands ? wide : narrow, [=](const Index& index) {
            Index outer(expands ? groups.size() : wide.size(), literal(0));
            for (std::size_t group = 0; group < groups.size(); ++group) {
                Expr stride = literal(1);
                for (auto member = groups[group].rbegin(); member != groups[group].rend(); ++member) {
                    const Expr next_stride = folded(Op::Mul, stride, wide[*member]);
                    if (as_integer(wide[*member]) == 1) continue;
                    if (expands) {
                        outer[group] = folded(Op::Add, folded(Op::Mul, index[*member], stride), outer[group]);
                    } else {
                        outer[*member] = folded(Op::Div, index[group], stride);
                        if (next_stride != narrow[group])
                            outer[*member] = folded(Op::Mod, outer[*member], wide[*member]);
                    }
                    stride = next_stride;
                }
            }
            return outer;
        });
    }

    // A tensor that is read before anything has written it becomes an input.
    TensorTerm& readable(ValueId value, const Node& user) {
        TensorTerm& term = values_.tensor(value, user);
        if (!term.at) {
            term = new_input(term.type, term.shape, user);
            source_.note(user, fmt::format("the input {} stands in for a tensor whose contents are undefined",
                                           program_.tensors.back().name));
        }
        return term;
    }

    // `results` are the values that will hold the stage's tensors.
    Entity& add_stage(const Node& node, Stage stage, std::span<const ValueId> results) {
        auto entity = std::make_shared<Entity>(
            Entity{.kind = Entity::Kind::Stage, .op = std::string(node.name), .parent = function_, .node = &node});
        for (const ValueId operand : node.operands) {
            entity->producers.push_back(values_.tensors.contains(operand) ? values_.tensors[operand].producer
                                                                          : nullptr);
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

    void add_map(const Node& node, const Index& shape, FunctionRef<Expr(const Index&)> body) {
        if (node.results.empty()) cannot_state(node, "a case has a form for it only on tensors");
        Stage stage;
        for (const Expr& extent : shape) stage.spatial.push_back({iterator_name(false, stage.spatial.size()), extent});
        stage.values = {body(variables_of(stage.spatial))};
        add_stage(node, std::move(stage), node.results);
    }

    void read_pad(const Node& node) {
        const TensorTerm inside = readable(node.operands[0], node);
        const Index lows = values_.mixed(node.integers("static_low"), node.segment(1));
        const Index highs = values_.mixed(node.integers("static_high"), node.segment(2));
        Index shape;
        for (std::size_t dimension = 0; dimension < lows.size(); ++dimension) {
            shape.push_back(
                folded(Op::Add, inside.shape[dimension], folded(Op::Add, lows[dimension], highs[dimension])));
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

    void read_insert(const Node& node) {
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
                if (end != rest.shape[dimension])
                    is_inside = conjunction(is_inside, binary(Op::Lt, index[dimension], end));
                settle_made_up(rest.shape[dimension], end);
                if (!is_kept[dimension]) continue;
                settle(part.shape[place.size()], sizes[dimension]);
                place.push_back(folded(Op::Sub, index[dimension], offsets[dimension]));
            }
            return is_inside ? if_then_else(is_inside, part.at(place), rest.at(index)) : part.at(place);
        });
    }

    // The dimension of the plain tensor behind each count of tiles, then behind each tile, and the tiles' sizes.
    std::pair<Integers, Index> tiling_of(const Node& node, const Index& plain, const Index& packed, bool packs) {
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

    void read_pack(const Node& node) {
        const TensorTerm plain = readable(node.operands[0], node);
        const Index shape = values_.tensor(node.operands[1], node).shape;
        const auto [order, tiles] = tiling_of(node, plain.shape, shape, true);
        add_map(node, shape, [&](const Index& index) {
            const std::size_t rank = plain.shape.size();
            Index place(rank);
            Expr is_inside;
            for (std::size_t position = 0; position < index.size(); ++position) {
                Expr& part = place[order[position]];
                part = position < rank
                           ? index[position]
                           : folded(Op::Add, folded(Op::Mul, part, tiles[position - rank]), index[position]);
                if (position >= rank)
                    is_inside = conjunction(is_inside, binary(Op::Lt, part, plain.shape[order[position]]));
            }
            const auto padding = node.segment(2);
            if (!is_inside || padding.empty()) return plain.at(place);
            return if_then_else(is_inside, plain.at(place), values_.scalar(padding[0]));
        });
    }

    void read_unpack(const Node& node) {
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
    Index loop_extents(const Node& node) {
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
    Expr start_of(const Node& node, ValueId init, const Stage& stage) {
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

    [[nodiscard]] bool is_structured_result(ValueId value) const {
        const Node* definition = tree_.values[value].definition;
        return definition != nullptr && is_structured(*definition);
    }

    void read_structured(const Node& node) {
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
            if (operand >= node.body().arguments.size() || tree_.values[node.body().arguments[operand]].uses == 0)
                continue;
            const ValueId value = node.operands[operand];
            Expr& argument = values_.scalars[node.body().arguments[operand]];
            if (operand >= inputs && !stage.reduce.empty()) {
                argument = variable(std::string(accumulator), values_.element_type(value, node));
            } else {
                argument =
                    tree_.type(value).kind == Kind::Scalar ? values_.scalar(value) : readable(value, node).at(index);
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

    void resolve_sizes() {
        for (Tensor& tensor : program_.tensors) {
            for (Expr& extent : tensor.shape) extent = resolved(extent);
        }
        for (Stage& stage : program_.stages) {
            for (auto* group : {&stage.spatial, &stage.reduce}) {
                for (Iterator& iterator : *group) iterator.extent = resolved(iterator.extent);
            }
            for (Expr& value : stage.values) value = resolved(value);
            stage.start = resolved(stage.start);
        }
        for (const auto& entity : source_.entities) {
            for (Expr& each : entity->reads) each = resolved(each);
        }
        std::erase_if(program_.sizes, [&](const Size& size) { return settled_.contains(size.name); });
    }

    // Gives every size the same number of columns, and leaves out those that repeat.
    void align_columns() {
        std::size_t count = 0;
        for (const Size& size : program_.sizes) count = std::max(count, size.values.size());
        std::vector<Integers> columns;
        for (std::size_t column = 0; column < count; ++column) {
            Integers values;
            for (const Size& size : program_.sizes) values.push_back(size.values[column % size.values.size()]);
            add_once(columns, values);
        }
        for (std::size_t position = 0; position < program_.sizes.size(); ++position) {
            Size& size = program_.sizes[position];
            size.values.clear();
            for (const Integers& column : columns) size.values.push_back(column[position]);
            if (made_up_.contains(size.name)) {
                source_.changes.push_back(
                    {size.line.number, fmt::format("the values of the size {} are made up", size.name)});
            }
        }
    }

    // The default data could divide by zero, or overflow a product or a narrow sum.
    void narrow_inputs() {
        for (const Stage& stage : program_.stages) {
            bool divides = false;
            for (const Expr& value : stage.values) {
                visit(value, [&](const Expr& node) {
                    divides = divides || ((node->op == Op::Div || node->op == Op::Mod) && reads_any_tensor(node[1]));
                });
            }
            if (!divides && stage.kind != StageKind::Prod && bits(stage.body()->type.scalar) >= 32) continue;
            const ValueRange range = divides ? ValueRange{1, 9} : ValueRange{-1, 1};
            for (const Expr& each : reads_of(stage)) {
                Tensor& tensor = *find_named(program_.tensors, each->name);
                if (tensor.role != Role::Input || tensor.values || tensor.range) continue;
                tensor.range = range;
                source_.changes.push_back(
                    {stage.line.number, fmt::format("{} is kept within {}..{}", tensor.name, range.low, range.high)});
            }
        }
    }

    void finish() {
        resolve_sizes();
        align_columns();
        narrow_inputs();
        std::set<std::string> is_read;
        for (const Stage& stage : program_.stages) {
            for (const Expr& each : reads_of(stage)) is_read.insert(each->name);
        }
        std::erase_if(program_.tensors, [&](const Tensor& tensor) {
            return tensor.role == Role::Input && !is_read.contains(tensor.name);
        });
        for (Tensor& tensor : program_.tensors) {
            if (tensor.role == Role::Temp && (results_.contains(tensor.name) || !is_read.contains(tensor.name)))
                tensor.role = Role::Output;
        }
    }

    Source& source_;
    const Tree& tree_;
    Program& program_;
    Values values_;
    std::shared_ptr<Entity> function_;
    std::map<std::string, Expr> settled_;  // the sizes that follow from others
    std::set<std::string> made_up_;        // those for which the report gives no values
    std::set<std::string> results_;
    std::size_t tensor_count_ = 0;
};

}  // namespace

void read_payload(Source& source) { PayloadReader(source).read(); }

}  // namespace loopsmith::mlir_target
