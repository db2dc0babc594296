#include "ir/validate.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/error.h"
#include "ir/limits.h"
#include "ir/names.h"
#include "ir/print.h"

namespace loopsmith {
namespace {

class Validator {
public:
    explicit Validator(const Program& program) : program_(program), defined_(program.tensors.size()) {}

    void run() {
        for (const Size& size : program_.sizes) at(size.line, [&] { check_size(size); });
        for (const Tensor& tensor : program_.tensors) at(tensor.line, [&] { check_tensor(tensor); });
        for (const Stage& stage : program_.stages) at(stage.line, [&] { check_stage(stage); });
        for (const Tensor& tensor : program_.tensors) {
            at(tensor.line, [&] { require(is_defined(tensor), "no stage defines `{}`", tensor.name); });
        }
        require(std::ranges::count(program_.tensors, Role::Output, &Tensor::role) > 0, "the program has no output");
    }

private:
    static void at(SourceLine line, const auto& check) {
        try {
            check();
        } catch (const UserError& error) {
            throw UserError(error.what(), line.number);
        }
    }

    template <typename... Args>
    static void require(bool holds, fmt::format_string<Args...> cause, Args&&... args) {
        if (!holds) throw UserError(fmt::format(cause, std::forward<Args>(args)...));
    }

    [[nodiscard]] std::size_t position(const Tensor& tensor) const { return &tensor - program_.tensors.data(); }
    [[nodiscard]] bool is_defined(const Tensor& tensor) const {
        return tensor.role == Role::Input || defined_[position(tensor)];
    }

    [[nodiscard]] const Tensor& tensor_named(const std::string& name) const {
        const Tensor* tensor = program_.find_tensor(name);
        require(tensor != nullptr, "`{}` is not declared as an input, temp or output", name);
        return *tensor;
    }

    void check_size(const Size& size) const {
        require(program_.find_size(size.name) == &size, "`{}` is declared twice", size.name);
        require(!size.values.empty() && size.values.size() == program_.columns(),
                "`{}` has {} values, but `{}` has {}: every size needs one for each run", size.name, size.values.size(),
                program_.sizes.front().name, program_.columns());
        require(size.values.size() <= limits::size_columns, "a size has at most {} values", limits::size_columns);
        require(fits(Scalar::I32, size.bound.value_or(0)), "the bound of `{}` overflows i32", size.name);
        for (const std::int64_t value : size.values) {
            require(value >= 0 && value <= size.bound.value_or(highest(Scalar::I32)), "`{}` = {} is outside 0..{}",
                    size.name, value, size.bound.value_or(highest(Scalar::I32)));
        }
    }

    void check_tensor(const Tensor& tensor) {
        require(program_.find_tensor(tensor.name) == &tensor && program_.find_size(tensor.name) == nullptr,
                "`{}` is declared twice", tensor.name);
        require(tensor.shape.size() <= limits::iterators, "a tensor has at most {} dimensions", limits::iterators);
        for (std::size_t column = 0; column < program_.columns(); ++column) {
            // An empty dimension counts as 1, because the loops around it still run.
            std::int64_t elements = 1;
            for (const Expr& extent : tensor.shape) {
                const std::int64_t length = std::max<std::int64_t>(program_.extent_in(extent, column), 1);
                elements = std::min(elements * length, limits::elements + 1);
            }
            elements_ += elements;
            require(elements_ <= limits::elements,
                    "`{}` would not fit in memory: a case's tensors hold at most {} elements, over all of its sizes",
                    tensor.name, limits::elements);
        }
        require(tensor.role == Role::Input || !(tensor.range || tensor.values),
                "only an input takes a range or values");
        if (const auto range = tensor.range) {
            require(range->low <= range->high, "the range {}..{} is empty", range->low, range->high);
            require(fits(tensor.type, range->low) && fits(tensor.type, range->high), "the range {}..{} does not fit {}",
                    range->low, range->high, to_string(tensor.type));
        }
        if (tensor.values) validate_literals(program_, tensor, *tensor.values);
    }

    void check_stage(const Stage& stage) {
        stage_ = &stage;
        require(!stage.tensors.empty() && stage.values.size() == stage.tensors.size(),
                "the stage writes {} tensors, but has {} values", stage.tensors.size(), stage.values.size());
        require(stage.tensors.size() == 1 || stage.kind == StageKind::Map || stage.kind == StageKind::Update,
                "only a map or an update writes several tensors");
        require(stage.kind != StageKind::Map || (stage.reduce.empty() && !stage.where),
                "a map takes no `where`; use `if`");
        require(!stage.start || (stage.kind != StageKind::Map && stage.kind != StageKind::Update),
                "only a reduction or a fold takes `from`");
        check_iterators();
        stage.kind == StageKind::Update ? check_update() : check_definition();

        for (const Expr& index : stage.index) check_expr(index, Scalar::I32);
        for (std::size_t part = 0; part < stage.values.size(); ++part) {
            check_expr(stage.values[part], tensor_named(stage.tensors[part]).type);
        }
        if (stage.where) check_expr(stage.where, Scalar::Bool);
        if (stage.start) {
            check_expr(stage.start, stage.body()->type.scalar);
            require(!uses_variable(stage.start, accumulator), "the starting value cannot use `acc`");
            for (const Iterator& iterator : stage.reduce) {
                require(!uses_variable(stage.start, iterator.name), "the starting value cannot use `{}`",
                        iterator.name);
            }
        }
        for (const std::string& name : stage.tensors) defined_[position(tensor_named(name))] = true;
    }

    void check_iterators() const {
        require(stage_->spatial.size() + stage_->reduce.size() <= limits::iterators, "a stage has at most {} iterators",
                limits::iterators);
        std::vector<std::string_view> seen;
        for (const auto* iterators : {&stage_->spatial, &stage_->reduce}) {
            for (const Iterator& iterator : *iterators) {
                require(!has_item(seen, iterator.name), "the iterator `{}` appears twice", iterator.name);
                require(program_.find_size(iterator.name) == nullptr, "the iterator `{}` has the name of a size",
                        iterator.name);
                seen.push_back(iterator.name);
                for (std::size_t column = 0; column < program_.columns(); ++column) {
                    std::ignore = program_.extent_in(iterator.extent, column);
                }
            }
        }
    }

    void check_definition() const {
        const Stage& stage = *stage_;
        require(stage.name == stage.tensor(), "the stage `{}` must have the name of its tensor", stage.name);
        for (const std::string& name : stage.tensors) {
            const Tensor& tensor = tensor_named(name);
            require(tensor.role != Role::Input, "`{}` is an input, so no stage can define it", name);
            require(!is_defined(tensor) && std::ranges::count(stage.tensors, name) == 1,
                    "`{}` is defined twice; to change it, write `update NAME: {}[...] = ...`", name, name);
            require(std::ranges::equal(stage.spatial, tensor.shape, {}, &Iterator::extent),
                    "the iterators do not match the shape of `{}`", name);
        }
        require(std::ranges::equal(stage.spatial, stage.index,
                                   [](auto& iterator, auto& index) { return is_variable(index, iterator.name); }),
                "a definition's indices must be its iterators");
    }

    void check_update() const {
        const Stage& stage = *stage_;
        require(program_.find_stage(stage.name) == &stage && program_.find_tensor(stage.name) == nullptr,
                "the name `{}` is taken", stage.name);
        require(&stage != program_.stages.data() && (&stage - 1)->tensors == stage.tensors,
                "an update must directly follow the stage that defines `{}`, and write all of its tensors",
                stage.tensor());
        const std::vector<Expr>& shape = tensor_named(stage.tensor()).shape;
        require(stage.index.size() == shape.size(), "`{}` has {} dimensions, not {}", stage.tensor(), shape.size(),
                stage.index.size());
        std::vector<std::string> alone;
        for (const Expr& index : stage.index) {
            if (index->op == Op::Var && find_named(stage.spatial, index->name) != nullptr) alone.push_back(index->name);
        }
        require(std::ranges::equal(alone, stage.spatial, {}, {}, &Iterator::name),
                "each spatial iterator must stand alone as one index of `{}`, in order", stage.tensor());
        const std::vector<Expr> reads = reads_of(stage);
        for (const Iterator& iterator : stage.spatial) {
            const auto place =
                std::ranges::find_if(stage.index, [&](auto& e) { return is_variable(e, iterator.name); });
            const std::size_t dimension = place - stage.index.begin();
            require(place != stage.index.end() && shape[dimension] == iterator.extent,
                    "`{}` must stand alone as an index of `{}`", iterator.name, stage.tensor());
            for (const Expr& own : reads) {
                if (!has_item(stage.tensors, own->name) || own->args.size() != shape.size()) continue;
                require(is_variable(own[dimension], iterator.name),
                        "`{}` must have `{}` where the update writes it; list `{}` after `for` to visit it in order",
                        to_string(own), iterator.name, iterator.name);
            }
        }
    }

    static bool is_variable(const Expr& expr, std::string_view name) {
        return expr->op == Op::Var && expr->name == name;
    }

    void check_expr(const Expr& expr, Scalar type) const {
        require(expr->depth <= limits::operators_deep, "the expression is more than {} operators deep",
                limits::operators_deep);
        require(expr->type == type, "expected a value of type {}, not {}", to_string(type),
                to_string(expr->type.scalar));
        visit(expr, [&](const Expr& node) {
            require(node->op <= Op::If, "a program cannot use `{}`", to_string(node->op));
            if (node->op == Op::Var) check_variable(*node);
            if (node->op == Op::Read) check_read(*node);
        });
    }

    void check_variable(const ExprNode& node) const {
        if (node.name == accumulator) {
            require(stage_->kind == StageKind::Fold && node.type == stage_->body()->type, "only a fold has `acc`");
            return;
        }
        const bool known = find_named(stage_->spatial, node.name) != nullptr ||
                           find_named(stage_->reduce, node.name) != nullptr || program_.find_size(node.name) != nullptr;
        require(known && node.type == Scalar::I32, "`{}` is not an iterator of this stage, or a size", node.name);
    }

    void check_read(const ExprNode& node) const {
        const Tensor& tensor = tensor_named(node.name);
        require(is_defined(tensor), "`{}` is read before the stage that defines it", node.name);
        require(node.args.size() == tensor.shape.size(), "`{}` has {} dimensions, not {}", node.name,
                tensor.shape.size(), node.args.size());
        require(node.type == tensor.type, "`{}` holds {}", node.name, to_string(tensor.type));
        for (const Expr& index : node.args) require(index->type == Scalar::I32, "an index must be an integer");
    }

    const Program& program_;
    std::vector<bool> defined_;
    std::int64_t elements_ = 0;
    const Stage* stage_ = nullptr;
};

}  // namespace

void validate_literals(const Program& program, const Tensor& tensor, const Literals& values) {
    for (std::size_t column = 0; column < program.columns(); ++column) {
        const std::vector<std::int64_t> shape = program.shape_in(tensor, column);
        auto visible_end = std::ranges::find(shape, 0);
        if (visible_end != shape.end()) ++visible_end;
        if (std::ranges::equal(shape.begin(), visible_end, values.shape.begin(), values.shape.end())) continue;
        throw UserError(fmt::format("the values have the shape [{}], but `{}` has [{}]", fmt::join(values.shape, ", "),
                                    tensor.name, fmt::join(shape, ", ")));
    }
}

void validate(const Program& program) { Validator(program).run(); }

}  // namespace loopsmith
