#include "oracles/halide/padding.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/arithmetic.h"
#include "ir/names.h"
#include "oracles/worker/steps.h"

namespace loopsmith::halide {
namespace {

std::vector<Iterator> iterators_of(const Stage& stage) {
    std::vector<Iterator> iterators = stage.spatial;
    iterators.insert(iterators.end(), stage.reduce.begin(), stage.reduce.end());
    return iterators;
}

Refusal callers(std::string_view rule, std::string message) {
    return {.rule = fmt::format("{}{}", caller_rule_prefix, rule), .message = std::move(message)};
}

Expr tile_count(const Expr& extent, std::int64_t tile) {
    if (const auto known = as_integer(extent)) return literal(ceil_div(*known, tile));
    return binary(Op::Div, binary(Op::Add, extent, literal(tile - 1)), literal(tile));
}

Expr rounded_up(const Expr& extent, std::int64_t multiple) {
    if (multiple == 1) return extent;
    const Expr count = tile_count(extent, multiple);
    return as_integer(count) ? literal(count->value * multiple) : binary(Op::Mul, count, literal(multiple));
}

// A padded loop rounds the iterator that it drives up to a multiple of its own padded length.
std::optional<Refusal> read_pad(const Step& step, const OutlineStage& stage, Padding& padding) {
    const std::vector<std::string>& loops = step.words("loops");
    const std::vector<std::int64_t>& multiples = step.integers("multiples");
    for (std::size_t position = 0; position < loops.size(); ++position) {
        const OutlineLoop& loop = *stage.find_loop(loops[position]);
        if (!loop.extent)
            return callers("pad.no-bound", fmt::format("the extent of {} has no constant bound", loop.name));
        const OutlineLoop* iterator = loop.drives.size() == 1 ? find_named(stage.iterators, loop.drives[0]) : nullptr;
        if (iterator == nullptr) return no_form("only a loop over one iterator can be padded in Halide");
        const std::int64_t multiple = position < multiples.size() ? multiples[position] : 1;
        std::int64_t& total = padding.multiples.at(iterator - stage.iterators.data());
        total = std::max(total, ceil_div(*loop.extent, multiple) * multiple);
    }
    const std::vector<std::int64_t>& nofold = step.integers("nofold");
    for (std::size_t operand = 0; operand < std::min(nofold.size(), padding.always_copied.size()); ++operand) {
        padding.always_copied[operand] = nofold[operand] != 0;
    }
    return std::nullopt;
}

std::optional<Refusal> read_pack(const Step& step, const Program& program, const Stage& stage, Padding& padding) {
    padding.tiles = step.integers("tiles");
    const std::vector<Iterator> iterators = iterators_of(stage);
    const std::vector<std::int64_t>& outer = step.integers("outer");
    for (std::size_t position = 0; position < std::min(iterators.size(), padding.tiles.size()); ++position) {
        const std::int64_t tile = padding.tiles[position];
        if (tile > 0 && step.has("value")) padding.multiples[position] = tile;
        for (std::size_t column = 0; column < program.columns() && tile > 0; ++column) {
            const std::int64_t extent = program.extent_in(iterators[position].extent, column);
            if (extent % tile != 0 && !step.has("value")) {
                return callers("pack.needs-value", fmt::format("a tile of {} does not divide {}", tile, extent));
            }
            if (position < outer.size() && outer[position] != ceil_div(extent, tile)) {
                return callers("pack.bad-outer",
                               fmt::format("{} takes {} tiles of {}", extent, ceil_div(extent, tile), tile));
            }
        }
    }
    return std::nullopt;
}

class Padder {
public:
    Padder(const Stage& stage, const Padding& padding)
        : stage_(stage), padding_(padding), iterators_(iterators_of(stage)), reads_(reads_of(stage)) {}

    // An operand inside another's index stays with the copy of that one.
    Expr reading_copies(const Expr& expr) {
        if (!expr) return expr;
        if (expr->op == Op::Read) return copy_of(expr);
        std::vector<Expr> args;
        for (const Expr& arg : expr->args) args.push_back(reading_copies(arg));
        return with_args(expr, std::move(args));
    }

    std::vector<Tensor> tensors;
    std::vector<Stage> stages;

private:
    // The copy is indexed by the iterators that the operand uses, whatever its own indices are.
    Expr copy_of(const Expr& operand) {
        const auto number = std::ranges::find(reads_, operand) - reads_.begin();
        const Scalar type = operand->type.scalar;
        Tensor copy{.name = fmt::format("{}_{}", number, stage_.name), .type = type};
        std::vector<std::string> names;
        std::vector<Expr> index;
        const auto add_dimension = [&](const std::string& name, const Expr& extent, const Expr& at) {
            names.push_back(name);
            copy.shape.push_back(extent);
            index.push_back(at);
        };
        Expr body = operand;
        std::vector<std::size_t> tiled;
        for (std::size_t position = 0; position < iterators_.size(); ++position) {
            const auto& [name, extent] = iterators_[position];
            if (!uses_variable(operand, name)) continue;
            if (padding_.multiples[position] > 1) {
                body =
                    if_then_else(binary(Op::Lt, variable(name), extent), body, constant(type, padding_.values[number]));
            }
            if (const std::int64_t tile = padding_.tiles[position]; tile > 0) {
                add_dimension(name, tile_count(extent, tile), binary(Op::Div, variable(name), literal(tile)));
                tiled.push_back(position);
            } else {
                add_dimension(name, rounded_up(extent, padding_.multiples[position]), variable(name));
            }
        }
        for (const std::size_t position : tiled) {
            const std::string& name = iterators_[position].name;
            const Expr tile = literal(padding_.tiles[position]);
            const std::string inner = std::to_string(position);
            add_dimension(inner, tile, binary(Op::Mod, variable(name), tile));
            body = substitute(body, name, binary(Op::Add, binary(Op::Mul, variable(name), tile), variable(inner)));
        }
        if (body.same_node(operand) && !padding_.always_copied[number]) return operand;
        if (find_named(tensors, copy.name) == nullptr) {
            stages.push_back(make_stage(copy, StageKind::Map, names, body));
            tensors.push_back(copy);
        }
        return read(copy.name, type, std::move(index));
    }

    const Stage& stage_;
    const Padding& padding_;
    std::vector<Iterator> iterators_;
    std::vector<Expr> reads_;
};

}  // namespace

std::variant<Padding, Refusal> padding_of(const Step& step, const Program& program, const OutlineStage& stage) {
    const Stage& definition = *stage.definition;
    const std::vector<Iterator> iterators = iterators_of(definition);
    const std::vector<Expr> reads = reads_of(definition);
    Padding padding{.multiples = std::vector<std::int64_t>(iterators.size(), 1),
                    .tiles = std::vector<std::int64_t>(iterators.size()),
                    .always_copied = std::vector<bool>(reads.size())};
    std::vector<Number> numbers(reads.size(), std::int64_t{0});
    std::optional<Refusal> refusal;
    if (step.name() == "pad") {
        refusal = read_pad(step, stage, padding);
        if (step.numbers("values").size() > reads.size()) numbers = step.numbers("values");
        if (step.numbers("values").size() == 1) std::ranges::fill(numbers, step.numbers("values").front());
    } else if (step.name() == "pack") {
        refusal = read_pack(step, program, definition, padding);
        if (step.has("value")) std::ranges::fill(numbers, step.number("value"));
    } else {
        padding.multiples = step.integers("multiples");
    }
    if (refusal) return *refusal;
    if (padding.multiples.size() != iterators.size() || padding.tiles.size() != iterators.size()) {
        return no_form(fmt::format("{} has {} iterators, and each needs one entry", stage.name, iterators.size()));
    }
    for (std::size_t position = 0; position < iterators.size(); ++position) {
        const auto extent = as_integer(iterators[position].extent);
        if (extent && *extent % padding.multiples[position] == 0) padding.multiples[position] = 1;
    }
    for (std::size_t operand = 0; operand < reads.size(); ++operand) {
        const Scalar type = reads[operand]->type.scalar;
        padding.values.push_back(number_as(numbers[operand], type).value_or(cell_of(type, 0)));
    }
    return padding;
}

std::vector<std::string> pad_stage(Program& program, const std::string& name, const Padding& padding) {
    const auto place = std::ranges::find(program.stages, name, &Stage::name);
    Stage padded = *place;
    Padder padder(*place, padding);
    for (Expr& value : padded.values) value = padder.reading_copies(value);
    padded.where = padder.reading_copies(padded.where);
    auto multiple = padding.multiples.begin();
    for (auto* iterators : {&padded.spatial, &padded.reduce}) {
        for (Iterator& iterator : *iterators) iterator.extent = rounded_up(iterator.extent, *multiple++);
    }
    *place = std::move(padded);
    program.stages.insert(place, padder.stages.begin(), padder.stages.end());
    std::vector<std::string> copies;
    for (const Tensor& copy : padder.tensors) copies.push_back(program.tensors.emplace_back(copy).name);
    return copies;
}

}  // namespace loopsmith::halide
