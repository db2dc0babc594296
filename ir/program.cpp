#include "ir/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ir/arithmetic.h"
#include "ir/error.h"
#include "ir/names.h"
#include "ir/print.h"

namespace loopsmith {
namespace {

std::int64_t value_in(const Program& program, const Expr& expr, std::size_t column) {
    const auto operand = [&](std::size_t position) { return value_in(program, expr[position], column); };
    const auto divisor = [&] {
        const std::int64_t value = operand(1);
        if (value == 0) throw UserError(fmt::format("the extent `{}` divides by zero", to_string(expr)));
        return value;
    };
    const auto compute = [&]() -> std::int64_t {
        if (expr->type == Scalar::I32) {
            switch (expr->op) {
                case Op::Const: return expr->value;
                case Op::Var:
                    if (const Size* size = program.find_size(expr->name)) return size->values.at(column);
                    break;
                case Op::Neg: return -operand(0);
                case Op::Add: return operand(0) + operand(1);
                case Op::Sub: return operand(0) - operand(1);
                case Op::Mul: return operand(0) * operand(1);
                case Op::Div: return floor_div(operand(0), divisor());
                case Op::Mod: return floor_mod(operand(0), divisor());
                case Op::Min: return std::min(operand(0), operand(1));
                case Op::Max: return std::max(operand(0), operand(1));
                default: break;
            }
        }
        throw UserError(
            fmt::format("an extent takes only numbers, sizes, + - * / %, min and max, not `{}`", to_string(expr)));
    };
    const std::int64_t value = compute();
    if (!fits(Scalar::I32, value)) throw UserError(fmt::format("the extent `{}` overflows i32", to_string(expr)));
    return value;
}

}  // namespace

ValueRange data_range(const Tensor& input) {
    return input.range.value_or(ValueRange{is_unsigned(input.type) ? 0 : -9, 9});
}

std::string_view to_string(StageKind kind) {
    constexpr std::array names{"map", "sum", "prod", "maxof", "minof", "fold", "update"};
    return names[std::to_underlying(kind)];
}

Op combiner(StageKind reduction) {
    switch (reduction) {
        case StageKind::Sum: return Op::Add;
        case StageKind::Prod: return Op::Mul;
        case StageKind::MaxOf: return Op::Max;
        case StageKind::MinOf: return Op::Min;
        default: throw InternalError("only a reduction has a combiner");
    }
}

Cell identity(StageKind kind, Scalar type) {
    if (kind == StageKind::MaxOf) return lowest(type);
    if (kind == StageKind::MinOf) return highest(type);
    return cell_of(type, kind == StageKind::Prod ? 1 : 0);
}

Stage make_stage(const Tensor& tensor, StageKind kind, std::span<const std::string> iterators, Expr body) {
    Stage stage{.name = tensor.name, .kind = kind, .tensors = {tensor.name}, .values = {std::move(body)}};
    for (std::size_t dimension = 0; dimension < iterators.size(); ++dimension) {
        stage.spatial.push_back({iterators[dimension], tensor.shape.at(dimension)});
        stage.index.push_back(variable(iterators[dimension]));
    }
    return stage;
}

Expr start_value(const Stage& stage) {
    const Scalar type = stage.body()->type.scalar;
    return stage.start ? stage.start : constant(type, identity(stage.kind, type));
}

std::vector<Expr> reads_of(const Stage& stage) {
    std::vector<Expr> reads;
    for (const Expr& index : stage.index) collect_reads(index, reads);
    for (const Expr& value : stage.values) collect_reads(value, reads);
    collect_reads(stage.where, reads);
    collect_reads(stage.start, reads);
    return reads;
}

const Size* Program::find_size(std::string_view name) const { return find_named(sizes, name); }

const Tensor* Program::find_tensor(std::string_view name) const { return find_named(tensors, name); }

const Stage* Program::find_stage(std::string_view name) const { return find_named(stages, name); }

std::size_t Program::columns() const { return sizes.empty() ? 1 : sizes.front().values.size(); }

std::int64_t Program::extent_in(const Expr& extent, std::size_t column) const {
    const std::int64_t value = value_in(*this, extent, column);
    if (value < 0) throw UserError(fmt::format("the extent `{}` is negative ({})", to_string(extent), value));
    return value;
}

std::vector<std::int64_t> Program::shape_in(const Tensor& tensor, std::size_t column) const {
    std::vector<std::int64_t> shape;
    shape.reserve(tensor.shape.size());
    for (const Expr& extent : tensor.shape) shape.push_back(extent_in(extent, column));
    return shape;
}

}  // namespace loopsmith
