#include <algorithm>
#include <map>

#include "fuzz/edit/surgery.h"
#include "fuzz/span.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

// Keeps the first `extent` values along a dimension. Values that cannot be kept give way to the default data.
void crop_values(Tensor& tensor, std::size_t dimension, std::int64_t extent) {
    if (!tensor.values) return;
    Literals& values = *tensor.values;
    if (values.cells.empty() || extent < 1 || extent > values.shape[dimension]) return tensor.values.reset();
    std::size_t stride = 1;
    for (std::size_t inner = dimension + 1; inner < values.shape.size(); ++inner) stride *= values.shape[inner];
    std::vector<Cell> kept;
    for (std::size_t place = 0; place < values.cells.size(); ++place) {
        if (std::cmp_less(place / stride % values.shape[dimension], extent)) kept.push_back(values.cells[place]);
    }
    values.cells = std::move(kept);
    values.shape[dimension] = extent;
}

// The extent that each dimension must have for the accesses seen so far, whatever conditions guard them.
class Demand {
public:
    explicit Demand(const Program& program) : program_(program) {}

    void add_access(const Stage& stage, const std::string& tensor, std::size_t dimension, const Expr& index) {
        std::int64_t& extent = extents_[{tuple_of(program_, tensor).front(), dimension}];
        extent = std::max({extent, span_in(stage, index).high + 1, std::int64_t{1}});
    }

    // 0 if nothing accesses it.
    std::int64_t extent(const std::string& tensor, std::size_t dimension) { return extents_[{tensor, dimension}]; }

private:
    [[nodiscard]] Span span_of_name(const Stage& stage, const std::string& name) const {
        if (const Size* size = program_.find_size(name))
            return {std::ranges::min(size->values), std::ranges::max(size->values)};
        const Iterator* iterator = find_named(stage.spatial, name);
        if (iterator == nullptr) iterator = find_named(stage.reduce, name);
        return iterator != nullptr ? Span::below(span_in(stage, iterator->extent).high)
                                   : Span::around_zero(Span::unbounded);
    }

    [[nodiscard]] Span span_in(const Stage& stage, const Expr& index) const {
        const auto operand = [&](std::size_t place) { return span_in(stage, index[place]); };
        if (index->op == Op::Const) return Span::exactly(index->value);
        if (index->op == Op::Var) return span_of_name(stage, index->name);
        if (index->op == Op::If) return hull(operand(1), operand(2));
        if (index->op == Op::Clamp) return span_of(Op::Min, span_of(Op::Max, operand(0), operand(1)), operand(2));
        if (index->op >= Op::Add && index->op <= Op::Max) return span_of(index->op, operand(0), operand(1));
        return Span::around_zero(Span::unbounded);
    }

    const Program& program_;
    std::map<std::pair<std::string, std::size_t>, std::int64_t> extents_;  // by the first tensor of a tuple
};

// Given a tensor, a dimension, its extent and what its accesses need, the extent to give it.
using Fitting = FunctionRef<std::int64_t(const Tensor&, std::size_t, std::int64_t, std::int64_t)>;

// Works back from the outputs, because a stage that changes its extent reads another region.
void fit(Program& program, Fitting fitting) {
    Demand demand(program);
    const auto settle = [&](const Tensor& tensor) {
        for (std::size_t dimension = 0; dimension < tensor.shape.size(); ++dimension) {
            const auto extent = as_integer(tensor.shape[dimension]);
            const std::int64_t needed = demand.extent(tensor.name, dimension);
            if (extent && needed > 0)
                set_extent(program, tensor.name, dimension, fitting(tensor, dimension, *extent, needed));
        }
    };
    for (Stage& stage : program.stages) {
        for (std::size_t dimension = 0; dimension < stage.index.size(); ++dimension) {
            if (iterator_at(stage, dimension) != nullptr) continue;
            demand.add_access(stage, stage.tensor(), dimension, stage.index[dimension]);
            for (const Expr& read : reads_of(stage)) {
                if (has_item(stage.tensors, read->name))
                    demand.add_access(stage, read->name, dimension, read[dimension]);
            }
        }
    }
    for (auto stage = program.stages.rbegin(); stage != program.stages.rend(); ++stage) {
        settle(tensor_in(program, stage->tensor()));
        for (const Expr& read : reads_of(*stage)) {
            if (has_item(stage->tensors, read->name)) continue;
            for (std::size_t dimension = 0; dimension < read->args.size(); ++dimension) {
                demand.add_access(*stage, read->name, dimension, read[dimension]);
            }
        }
    }
    for (const Tensor& tensor : program.tensors) {
        if (tensor.role == Role::Input) settle(tensor);
    }
}

}  // namespace

void set_extent(Program& program, const std::string& tensor, std::size_t dimension, std::int64_t extent) {
    for (const std::string& name : tuple_of(program, tensor)) {
        Tensor& declared = tensor_in(program, name);
        crop_values(declared, dimension, extent);
        declared.shape[dimension] = literal(extent);
    }
    for (Stage& stage : program.stages) {
        if (!has_item(stage.tensors, tensor)) continue;
        if (Iterator* iterator = iterator_at(stage, dimension)) iterator->extent = literal(extent);
    }
}

void drop_dimension(Program& program, const std::string& tensor, std::size_t dimension) {
    const auto erase_from = [&](auto& list) { list.erase(list.begin() + static_cast<std::ptrdiff_t>(dimension)); };
    const std::vector<std::string> tuple = tuple_of(program, tensor);
    for (const std::string& name : tuple) {
        Tensor& declared = tensor_in(program, name);
        crop_values(declared, dimension, 1);
        if (declared.values) erase_from(declared.values->shape);
        erase_from(declared.shape);
    }
    for (Stage& stage : program.stages) {
        if (stage.tensors != tuple) continue;
        if (const Iterator* iterator = iterator_at(stage, dimension)) drop_iterator(stage, iterator->name);
        erase_from(stage.index);
    }
    rewrite_slots(program, [&](const Expr& node) {
        if (node->op != Op::Read || !has_item(tuple, node->name)) return Expr();
        std::vector<Expr> indices = node->args;
        erase_from(indices);
        return with_args(node, std::move(indices));
    });
}

void resize(Program& program, std::int64_t from, std::int64_t to) {
    for (Tensor& tensor : program.tensors) {
        for (std::size_t dimension = 0; dimension < tensor.shape.size(); ++dimension) {
            if (as_integer(tensor.shape[dimension]) == from) crop_values(tensor, dimension, to);
        }
    }
    visit_extents(program, [&](Expr& extent) {
        if (as_integer(extent) == from) extent = literal(to);
    });
    rewrite_slots(program, [&](const Expr& node) {
        // As in `last - i`, `min(i, last)`, `i % extent` and `i < extent`.
        const bool ends_in_bound =
            node->op == Op::Min || node->op == Op::Clamp || node->op == Op::Mod || is_comparison(node->op);
        if (node->op != Op::Sub && !ends_in_bound) return Expr();
        std::vector<Expr> args = node->args;
        Expr& bound = ends_in_bound ? args.back() : args.front();
        const auto value = as_integer(bound);
        if (bound->type != Scalar::I32 || !value || *value > from || *value < from - 1 || *value == 0) return Expr();
        bound = literal(*value + to - from);
        return with_args(node, std::move(args));
    });
}

void fit_to_reads(Program& program, const Program& before) {
    fit(program, [&](const Tensor& tensor, std::size_t dimension, std::int64_t extent, std::int64_t needed) {
        const std::int64_t enough =
            std::min(needed, as_integer(before.find_tensor(tensor.name)->shape[dimension]).value_or(extent));
        return tensor.role == Role::Output ? std::max(extent, enough) : enough;
    });
}

void grow_to_reads(Program& program) {
    fit(program, [](const Tensor& /*tensor*/, std::size_t /*dimension*/, std::int64_t extent, std::int64_t needed) {
        return needed <= 4 * extent + 8 ? std::max(extent, needed) : extent;
    });
}

}  // namespace loopsmith
