#include "ir/step.h"

#include <fmt/format.h>

#include <cmath>

#include "ir/error.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

std::size_t position_of(const Step& step, std::string_view param) {
    const Param* found = find_named(step.spec->params, param);
    if (found == nullptr) throw InternalError(fmt::format("`{}` has no parameter `{}`", step.name(), param));
    return found - step.spec->params.data();
}

template <typename Held>
const Held& held(const Step& step, std::string_view param) {
    const Held* value = std::get_if<Held>(&step.arg(param));
    if (value == nullptr)
        throw InternalError(fmt::format("`{}` of `{}` holds another kind of value", param, step.name()));
    return *value;
}

template <typename Item>
const std::vector<Item>& list(const Step& step, std::string_view param) {
    static const std::vector<Item> empty;
    return step.has(param) ? held<std::vector<Item>>(step, param) : empty;
}

std::string_view prefix_of(std::string_view name) {
    const std::size_t dot = name.find('.');
    return dot == std::string_view::npos ? std::string_view() : name.substr(0, dot);
}

}  // namespace

std::optional<Cell> number_as(const Number& number, Scalar type) {
    if (const auto* integer = std::get_if<std::int64_t>(&number)) {
        return fits(type, *integer) ? std::optional(cell_of(type, *integer)) : std::nullopt;
    }
    const double real = std::get<double>(number);
    if (type == Scalar::F64) return float_cell(real);
    if (type == Scalar::F32) {
        const auto rounded = static_cast<float>(real);
        return std::isfinite(rounded) ? std::optional(float_cell(rounded)) : std::nullopt;
    }
    if (real != std::trunc(real) || std::abs(real) > 0x1p53) return std::nullopt;
    return number_as(static_cast<std::int64_t>(real), type);
}

Number number_of(Cell cell, Scalar type) {
    if (!is_float(type)) return cell;
    const double real = cell_float(cell);
    if (real == std::trunc(real) && std::abs(real) <= 0x1p24) return static_cast<std::int64_t>(real);
    return real;
}

const Arg& Step::arg(std::string_view param) const { return args[position_of(*this, param)]; }

Arg& Step::arg(std::string_view param) { return args[position_of(*this, param)]; }

bool Step::has(std::string_view param) const { return !std::holds_alternative<std::monostate>(arg(param)); }

std::int64_t Step::integer(std::string_view param) const { return held<std::int64_t>(*this, param); }

Number Step::number(std::string_view param) const {
    if (const auto* real = std::get_if<double>(&arg(param))) return *real;
    return integer(param);
}

std::string Step::word(std::string_view param) const {
    if (has(param)) return held<std::string>(*this, param);
    const auto& choices = spec->params[position_of(*this, param)].choices;
    return choices.empty() ? std::string() : std::string(choices.front());
}

const std::vector<std::string>& Step::words(std::string_view param) const { return list<std::string>(*this, param); }

const std::vector<std::int64_t>& Step::integers(std::string_view param) const {
    return list<std::int64_t>(*this, param);
}

const std::vector<Number>& Step::numbers(std::string_view param) const { return list<Number>(*this, param); }

Step make_step(std::string stage, std::string_view name, std::vector<Arg> args) {
    const StepSpec* spec = find_step(name);
    if (spec == nullptr || args.size() > spec->params.size()) {
        throw InternalError(fmt::format("no step `{}` takes {} arguments", name, args.size()));
    }
    args.resize(spec->params.size());
    return {std::move(stage), spec, std::move(args)};
}

std::string_view owner_of(const Step& step) {
    std::string_view owner = prefix_of(step.name());
    for (std::size_t position = 0; owner.empty() && position < step.args.size(); ++position) {
        const Param& param = step.spec->params[position];
        if (std::holds_alternative<std::monostate>(step.args[position])) continue;
        owner = prefix_of(param.name);
        if (owner.empty() && param.kind == ParamKind::Word) owner = prefix_of(held<std::string>(step, param.name));
    }
    return owner;
}

}  // namespace loopsmith
