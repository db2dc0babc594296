#include "oracles/mlir/emit/function.h"

#include <algorithm>
#include <utility>

#include "ir/arithmetic.h"
#include "ir/error.h"

namespace loopsmith::mlir_target {
namespace {

// Each added dimension joins the group of the real one before it, or of the first.
std::string reassociation(const std::vector<bool>& is_added) {
    std::vector<std::vector<std::size_t>> groups;
    std::vector<std::size_t> leading;
    for (std::size_t dimension = 0; dimension < is_added.size(); ++dimension) {
        if (!is_added[dimension]) groups.push_back(std::exchange(leading, {}));
        (groups.empty() ? leading : groups.back()).push_back(dimension);
    }
    std::vector<std::string> texts;
    for (const auto& group : groups) texts.push_back(fmt::format("[{}]", fmt::join(group, ", ")));
    return fmt::format("[{}]", fmt::join(texts, ", "));
}

std::string packing_text(const Packing& packing) {
    const std::string order =
        packing.order.empty() ? "" : fmt::format("outer_dims_perm = [{}] ", fmt::join(packing.order, ", "));
    return fmt::format("{}inner_dims_pos = [{}] inner_tiles = [{}]", order, fmt::join(packing.dimensions, ", "),
                       fmt::join(packing.tiles, ", "));
}

}  // namespace

std::string TensorValue::type() const {
    std::string text = "tensor<";
    for (const Extent& extent : shape) text += (extent.fixed ? std::to_string(*extent.fixed) : "?") + "x";
    return text.append(type_name(element)) + ">";
}

Function::Function(const Case& subject)
    : subject_(subject), hides_constants_(subject.option("mlir.shapes") == "cast") {}

Extent Function::extent(const Expr& value) const {
    if (uses_any_variable(value)) return {value};
    const std::int64_t constant = program().extent_in(value, 0);
    return hides_constants_ ? Extent{literal(constant)} : Extent::of(constant);
}

std::vector<Extent> Function::extents(const std::vector<Expr>& values) const {
    std::vector<Extent> shape;
    for (const Expr& value : values) shape.push_back(extent(value));
    return shape;
}

Extent Function::tile_count(const Extent& whole, std::int64_t tile) const {
    if (whole.fixed) return Extent::of(ceil_div(*whole.fixed, tile));
    return extent(binary(Op::Div, binary(Op::Add, whole.value, literal(tile - 1)), literal(tile)));
}

std::string Function::extent_text(const Extent& extent) {
    return extent.fixed ? std::to_string(*extent.fixed) : size_value(extent.value);
}

std::string Function::size_value(const Expr& value) {
    const auto apply = [&](std::string_view op, const std::string& left, const std::string& right) {
        return out_.hoisted(fmt::format("arith.{} {}, {} : index", op, left, right));
    };
    const auto affine = [&](std::string_view op, const std::string& results, const std::string& operand) {
        return out_.hoisted(fmt::format("affine.{} affine_map<()[s0] -> ({})>()[{}]", op, results, operand));
    };
    if (value->op == Op::Const) return out_.index(value->value);
    if (value->op == Op::Var) {
        const auto bound = program().find_size(value->name)->bound;
        return bound ? affine("min", fmt::format("s0, {}", *bound), "%" + value->name) : "%" + value->name;
    }
    if (value->args.empty() || value->op == Op::If || value->op == Op::Cast) {
        throw Unstatable("an extent has a condition or a cast");
    }
    const std::string left = size_value(value[0]);
    if (value->op == Op::Neg) return affine("apply", "-s0", left);
    if (value->op == Op::Abs) return apply("maxsi", left, affine("apply", "-s0", left));
    if (const auto right = as_integer(value[1]); right > 0) {
        static const std::map<Op, std::string_view> symbols = {
            {Op::Add, "+"}, {Op::Sub, "-"}, {Op::Mul, "*"}, {Op::Div, "floordiv"}, {Op::Mod, "mod"}};
        if (symbols.contains(value->op)) {
            return affine("apply", fmt::format("s0 {} {}", symbols.at(value->op), *right), left);
        }
    }
    const std::string right = size_value(value[1]);
    switch (value->op) {
        case Op::Add: return apply("addi", left, right);
        case Op::Sub: return apply("subi", left, right);
        case Op::Mul: return apply("muli", left, right);
        case Op::Div: return apply("floordivsi", left, right);
        case Op::Mod: return apply("subi", left, apply("muli", apply("floordivsi", left, right), right));
        case Op::Min: return apply("minsi", left, right);
        case Op::Max: return apply("maxsi", left, right);
        case Op::Clamp: return apply("maxsi", apply("minsi", left, size_value(value[2])), right);
        default: throw InternalError("an extent has an unknown operator");
    }
}

bool Function::is_bounded(const Expr& value) const {
    return std::ranges::any_of(program().sizes,
                               [&](const Size& size) { return size.bound && uses_variable(value, size.name); });
}

TensorValue Function::empty(Scalar element, std::vector<Extent> shape) {
    std::vector<std::string> sizes;
    for (const Extent& extent : shape) {
        if (!extent.fixed) sizes.push_back(size_value(extent.value));
    }
    TensorValue result{{}, element, std::move(shape)};
    result.name = out_.value("tensor.empty({}) : {}", fmt::join(sizes, ", "), result.type());
    return result;
}

TensorValue Function::cast(const TensorValue& source, std::vector<Extent> shape) {
    TensorValue result{source.name, source.element, std::move(shape)};
    if (result.type() != source.type()) {
        result.name = out_.value("tensor.cast {} : {} to {}", source.name, source.type(), result.type());
    }
    return result;
}

TensorValue Function::slice(const TensorValue& source, const std::vector<Cut>& cuts) {
    TensorValue result{{}, source.element};
    std::vector<std::int64_t> offsets;
    std::vector<std::string> sizes;
    std::vector<std::int64_t> strides;
    for (const Cut& cut : cuts) {
        offsets.push_back(cut.offset);
        sizes.push_back(cut.size ? extent_text(*cut.size) : "1");
        strides.push_back(cut.stride);
        if (cut.size) result.shape.push_back(*cut.size);
    }
    result.name = out_.value("tensor.extract_slice {}[{}] [{}] [{}] : {} to {}", source.name, fmt::join(offsets, ", "),
                             fmt::join(sizes, ", "), fmt::join(strides, ", "), source.type(), result.type());
    return result;
}

TensorValue Function::add_unit_dimensions(const TensorValue& source, const std::vector<bool>& is_added) {
    if (is_added.size() == source.shape.size()) return source;
    TensorValue result{{}, source.element};
    std::vector<std::string> sizes;
    auto next = source.shape.begin();
    for (const bool added : is_added) {
        result.shape.push_back(added ? Extent::of(1) : *next++);
        sizes.push_back(extent_text(result.shape.back()));
    }
    result.name = out_.value("tensor.expand_shape {} {} output_shape [{}] : {} into {}", source.name,
                             reassociation(is_added), fmt::join(sizes, ", "), source.type(), result.type());
    return result;
}

TensorValue Function::drop_unit_dimensions(const TensorValue& source, const std::vector<bool>& is_added) {
    TensorValue result{source.name, source.element};
    for (std::size_t dimension = 0; dimension < is_added.size(); ++dimension) {
        if (!is_added[dimension]) result.shape.push_back(source.shape[dimension]);
    }
    if (result.shape.size() == source.shape.size()) return result;
    result.name = out_.value("tensor.collapse_shape {} {} : {} into {}", source.name, reassociation(is_added),
                             source.type(), result.type());
    return result;
}

TensorValue Function::pack(const TensorValue& source, const Packing& packing) {
    TensorValue result = empty(source.element, packing.shape);
    const std::string padding =
        packing.value ? fmt::format("padding_value({} : {}) ", out_.constant(source.element, *packing.value),
                                    type_name(source.element))
                      : "";
    result.name = out_.value("linalg.pack {} {}{} into {} : {} -> {}", source.name, padding, packing_text(packing),
                             result.name, source.type(), result.type());
    return result;
}

TensorValue Function::unpack(const TensorValue& source, const Packing& packing, const TensorValue& destination) {
    TensorValue result = destination;
    result.name = out_.value("linalg.unpack {} {} into {} : {} -> {}", source.name, packing_text(packing),
                             destination.name, source.type(), destination.type());
    return result;
}

}  // namespace loopsmith::mlir_target
