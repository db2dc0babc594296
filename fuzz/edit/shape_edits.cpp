#include <algorithm>
#include <ranges>
#include <set>

#include "fuzz/edit/surgery.h"
#include "fuzz/params.h"

namespace loopsmith {
namespace {

// Less work than this is cheap to check, so the shapes can wait.
constexpr std::int64_t large_work = 3000;
// Extents that differ by no more than this are taken for a tensor and a window or border of it.
constexpr std::int64_t halo = 4;

std::set<std::int64_t> constant_extents(Program program) {
    std::set<std::int64_t> extents;
    visit_extents(program, [&](Expr& extent) {
        if (const auto value = as_integer(extent)) extents.insert(*value);
    });
    return extents;
}

// Brings every number above `cap` down to about that, and keeps the differences between near ones.
class Cap {
public:
    Cap(std::set<std::int64_t> extents, std::int64_t cap) : extents_(std::move(extents)), cap_(cap) {}

    void operator()(Case& changed) const {
        Program& program = changed.program;
        const Program before = program;
        for (Size& size : program.sizes) {
            for (std::int64_t& value : size.values) value = value > cap_ ? cap_ - value % 2 : value;
            if (size.bound) size.bound = std::min(*size.bound, cap_);
        }
        for (const Tensor& tensor : before.tensors) {
            for (std::size_t dimension = 0; tensor.role == Role::Output && dimension < tensor.shape.size();
                 ++dimension) {
                if (const auto extent = as_integer(tensor.shape[dimension]))
                    set_extent(program, tensor.name, dimension, capped(*extent));
            }
        }
        for (Stage& stage : program.stages) {
            for (Iterator& iterator : stage.reduce) {
                if (const auto extent = as_integer(iterator.extent)) iterator.extent = literal(capped(*extent));
            }
        }
        rewrite_slots(program, [&](const Expr& node) {
            if (node->op != Op::Read && (!is_comparison(node->op) || reads_any_tensor(node))) return Expr();
            return rewrite(node, [&](const Expr& part) {
                return part->op == Op::Const && part->type == Scalar::I32 ? literal(capped(part->value)) : Expr();
            });
        });
        fit_to_reads(program, before);
    }

private:
    [[nodiscard]] std::int64_t capped(std::int64_t value) const {
        if (value <= cap_ + halo) return value;
        const auto near = extents_.lower_bound(value - halo);
        if (near == extents_.end() || *near > value + halo) return cap_ / 2;
        return std::max<std::int64_t>(cap_ + value - *near, 1);
    }

    std::set<std::int64_t> extents_;
    std::int64_t cap_;
};

std::vector<std::int64_t> smaller_extents(std::int64_t extent) {
    std::vector<std::int64_t> smaller;
    for (const std::int64_t value :
         {std::int64_t{1}, std::int64_t{2}, std::int64_t{3}, std::int64_t{4}, extent / 2, extent - 2, extent - 1}) {
        if (value >= 1 && value < extent && (smaller.empty() || value > smaller.back())) smaller.push_back(value);
    }
    return smaller;
}

// Adds the edit for each smaller extent: first with factors that follow, then with the factors as they are.
void add_shrinks(Edits& edits, const Expr& extent, const std::function<void(Program&, std::int64_t)>& shrink) {
    for (const std::int64_t smaller : smaller_extents(as_integer(extent).value_or(0))) {
        for (const Follow follow : {Follow::Rescale, Follow::Trim}) {
            edits.push_back({[=](Case& changed) { shrink(changed.program, smaller); }, follow});
        }
    }
}

void keep_columns(Program& program, FunctionRef<bool(std::size_t)> keeps) {
    for (Size& size : program.sizes) {
        std::vector<std::int64_t> kept;
        for (std::size_t column = 0; column < size.values.size(); ++column) {
            if (keeps(column)) kept.push_back(size.values[column]);
        }
        size.values = std::move(kept);
    }
}

void fix_size(Case& subject, const std::string& name, std::int64_t value) {
    const auto rule = [&](const Expr& node) {
        return node->op == Op::Var && node->name == name ? literal(value) : fold_index(node);
    };
    rewrite_slots(subject.program, rule);
    visit_extents(subject.program, [&](Expr& extent) { extent = rewrite(extent, rule); });
    std::erase_if(subject.program.sizes, [&](const Size& size) { return size.name == name; });
    for (Step& step : subject.steps) {
        for (std::size_t place = 0; place < step.args.size(); ++place) {
            if (step.spec->params[place].kind == ParamKind::Factor && step.args[place] == Arg(name))
                step.args[place] = value;
        }
    }
}

// Removes the dimensions of inputs and temps that are only ever read at one constant index.
void drop_fixed_dimensions(Program& program) {
    const auto is_fixed = [&](const Tensor& tensor, std::size_t dimension) {
        const std::vector<std::string> tuple = tuple_of(program, tensor.name);
        bool fixed = tensor.role != Role::Output;
        visit_places(program, [&](const Place& place, const Expr& node) {
            if (node->op != Op::Read || !has_item(tuple, node->name) || program.stages[place.stage].tensors == tuple)
                return;
            fixed &= node[dimension]->op == Op::Const;
        });
        return fixed;
    };
    for (bool again = true; std::exchange(again, false);) {
        for (const Tensor& tensor : program.tensors) {
            for (std::size_t dimension = tensor.shape.size(); dimension-- > 0;) {
                if (!is_fixed(tensor, dimension)) continue;
                drop_dimension(program, tensor.name, dimension);
                again = true;
            }
        }
    }
}

}  // namespace

Edits shrink_large_shapes(const Case& subject) {
    Edits edits;
    if (work_of(subject.program) < large_work) return edits;
    const std::set<std::int64_t> extents = constant_extents(subject.program);
    for (const std::int64_t cap : {4, 6, 8, 12, 16, 24, 36, 64, 128, 256}) {
        for (const Follow follow : {Follow::Rescale, Follow::Trim}) edits.push_back({Cap(extents, cap), follow});
    }
    return edits;
}

Edits simplify_sizes(const Case& subject) {
    const Program& program = subject.program;
    Edits edits;
    if (program.sizes.empty()) return edits;
    for (std::size_t column = 0; column < program.columns(); ++column) {
        edits.push_back({[=, sizes = program.sizes](Case& changed) {
            for (const Size& size : sizes) fix_size(changed, size.name, size.values[column]);
        }});
    }
    for (std::size_t column = 0; program.columns() > 1 && column < program.columns(); ++column) {
        edits.push_back(
            {[=](Case& changed) { keep_columns(changed.program, [&](std::size_t each) { return each == column; }); }});
        edits.push_back(
            {[=](Case& changed) { keep_columns(changed.program, [&](std::size_t each) { return each != column; }); }});
    }
    for (std::size_t place = 0; place < program.sizes.size(); ++place) {
        const Size& size = program.sizes[place];
        edits.push_back({[=](Case& changed) { fix_size(changed, size.name, size.values.front()); }});
        if (size.bound) {
            edits.push_back({[=](Case& changed) { changed.program.sizes[place].bound.reset(); }});
            edits.push_back(
                {[=](Case& changed) { changed.program.sizes[place].bound = std::ranges::max(size.values); }});
        }
        for (std::size_t column = 0; column < size.values.size(); ++column) {
            for (const std::int64_t smaller : smaller_extents(size.values[column])) {
                edits.push_back({[=](Case& changed) { changed.program.sizes[place].values[column] = smaller; }});
            }
        }
    }
    // `n + 2` becomes `n`.
    edits.push_back({[](Case& changed) {
        visit_extents(changed.program, [](Expr& extent) {
            visit(Expr(extent), [&](const Expr& node) {
                if (node->op == Op::Var) extent = node;
            });
        });
    }});
    return edits;
}

Edits drop_dimensions(const Case& subject) {
    const Program& program = subject.program;
    Edits edits;
    // First with the dimensions of the producers that follow it.
    const auto add = [&](const std::function<void(Program&)>& drop) {
        edits.push_back({[=](Case& changed) {
            drop(changed.program);
            drop_fixed_dimensions(changed.program);
        }});
        edits.push_back({[=](Case& changed) { drop(changed.program); }});
    };
    for (const Tensor& tensor : std::views::reverse(program.tensors)) {
        for (std::size_t dimension = 0; dimension < tensor.shape.size(); ++dimension) {
            add([=, name = tensor.name](Program& changed) { drop_dimension(changed, name, dimension); });
        }
    }
    for (std::size_t place = 0; place < program.stages.size(); ++place) {
        for (const Iterator& iterator : program.stages[place].reduce) {
            add([=](Program& changed) { drop_iterator(changed.stages[place], iterator.name); });
        }
    }
    return edits;
}

Edits shrink_extents(const Case& subject) {
    const auto program = std::make_shared<const Program>(subject.program);
    Edits edits;
    edits.push_back({[=](Case& changed) { fit_to_reads(changed.program, *program); }, Follow::Rescale});
    for (auto tensor = program->tensors.rbegin(); tensor != program->tensors.rend(); ++tensor) {
        for (std::size_t dimension = 0; dimension < tensor->shape.size(); ++dimension) {
            add_shrinks(edits, tensor->shape[dimension], [=](Program& changed, std::int64_t extent) {
                set_extent(changed, tensor->name, dimension, extent);
                if (tensor->role == Role::Output) fit_to_reads(changed, *program);
            });
        }
    }
    for (std::size_t place = 0; place < program->stages.size(); ++place) {
        for (std::size_t iterator = 0; iterator < program->stages[place].reduce.size(); ++iterator) {
            add_shrinks(edits, program->stages[place].reduce[iterator].extent,
                        [=](Program& changed, std::int64_t extent) {
                            changed.stages[place].reduce[iterator].extent = literal(extent);
                            fit_to_reads(changed, *program);
                        });
        }
    }
    for (const std::int64_t from : constant_extents(*program)) {
        add_shrinks(edits, literal(from),
                    [=](Program& changed, std::int64_t extent) { resize(changed, from, extent); });
    }
    return edits;
}

}  // namespace loopsmith
