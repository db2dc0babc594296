// A view becomes arithmetic on its readers' indices.
#include "oracles/mlir/import/payload.h"

namespace loopsmith::mlir_target {

void PayloadReader::read_cast(const Node& node) {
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

void PayloadReader::define_view(const Node& node, Index shape, std::function<Index(const Index&)> source_index) {
    TensorTerm view = values_.tensor(node.operands[0], node);
    view.shape = std::move(shape);
    if (view.at)
        view.at = [at = view.at, source_index = std::move(source_index)](const Index& index) {
            return at(source_index(index));
        };
    values_.tensors[node.results[0]] = std::move(view);
}

void PayloadReader::read_slice(const Node& node) {
    const Index offsets = values_.mixed(node.integers("static_offsets"), node.segment(1));
    const Index sizes = values_.mixed(node.integers("static_sizes"), node.segment(2));
    const Index strides = values_.mixed(node.integers("static_strides"), node.segment(3));
    const std::vector<bool> is_kept = kept_dimensions(node.integers("static_sizes"), tree_.type(node.results[0]).shape);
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
                outer[dimension] = folded(Op::Add, folded(Op::Mul, *next++, strides[dimension]), offsets[dimension]);
        }
        return outer;
    });
}

void PayloadReader::read_reshape(const Node& node) {
    const bool expands = node.name == "tensor.expand_shape";
    const Index wide = expands
                           ? values_.mixed(node.integers("static_output_shape"), std::span(node.operands).subspan(1))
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
                    if (next_stride != narrow[group]) outer[*member] = folded(Op::Mod, outer[*member], wide[*member]);
                }
                stride = next_stride;
            }
        }
        return outer;
    });
}

}  // namespace loopsmith::mlir_target
