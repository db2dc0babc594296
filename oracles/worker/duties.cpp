#include "oracles/worker/duties.h"

#include <fmt/format.h>

#include <algorithm>

#include "transforms/neutral.h"

namespace loopsmith::duty {
namespace {

using Names = std::vector<std::string>;

Refusal broken(std::string rule, std::string message) {
    return {.rule = std::move(rule), .message = std::move(message)};
}

const OutlineStage& stage_of(const Outline& outline, const Step& step) { return *outline.find_stage(step.stage); }

// The reads, then the result.
std::vector<Scalar> operand_types(const Outline& outline, const OutlineStage& stage) {
    std::vector<Scalar> types;
    if (stage.definition == nullptr) {
        types.resize(stage.reads.size(), Scalar::I32);
    } else {
        for (const Expr& read : reads_of(*stage.definition)) types.push_back(read->type.scalar);
    }
    const OutlineTensor* result = stage.writes.empty() ? nullptr : outline.find_tensor(stage.writes.front());
    types.push_back(result != nullptr ? result->type : Scalar::I32);
    return types;
}

Names iterators_under(const OutlineStage& stage, const Names& loops) {
    Names iterators;
    for (const std::string& loop : loops) {
        for (const std::string& iterator : stage.find_loop(loop)->drives) {
            if (std::ranges::count(iterators, iterator) == 0) iterators.push_back(iterator);
        }
    }
    return iterators;
}

// Those whose extent may not be a multiple of their entry.
Names iterators_rounded_up(const OutlineStage& stage, const std::vector<std::int64_t>& multiples) {
    Names iterators;
    for (std::size_t index = 0; index < std::min(multiples.size(), stage.iterators.size()); ++index) {
        const OutlineLoop& iterator = stage.iterators[index];
        if (multiples[index] > 1 && (!iterator.extent || *iterator.extent % multiples[index] != 0)) {
            iterators.push_back(iterator.name);
        }
    }
    return iterators;
}

// With no definition to look at, only the spatial padding of a program that never divides is known to be harmless.
std::optional<Refusal> unknown_padding_fault(const Outline& outline, const OutlineStage& stage, const Names& padded) {
    bool divides = false;
    for (const Stage& any : outline.program().stages) {
        const auto look = [&](const Expr& node) {
            if (node->op == Op::Div || node->op == Op::Mod) divides = divides || node[1]->op != Op::Const;
            if (node->op == Op::Read) divides = divides || std::ranges::any_of(node->args, reads_any_tensor);
        };
        for (const Expr& value : any.values) visit(value, look);
        visit(any.where, look);
        visit(any.start, look);
    }
    const auto is_padded_reduction = [&](const OutlineLoop& iterator) {
        return iterator.kind != IteratorKind::Spatial && std::ranges::count(padded, iterator.name) > 0;
    };
    if (!divides && std::ranges::none_of(stage.iterators, is_padded_reduction)) return std::nullopt;
    return broken(divides ? "pad.traps" : "pad.not-neutral",
                  fmt::format("an earlier step rewrote {}, so no value is known to be neutral for it", stage.name));
}

// One number stands for every operand.
std::optional<Refusal> check_padding(const Outline& outline, const OutlineStage& stage, const Names& padded,
                                     std::vector<Number> numbers) {
    if (padded.empty()) return std::nullopt;
    if (stage.definition == nullptr) return unknown_padding_fault(outline, stage, padded);
    const std::vector<Scalar> types = operand_types(outline, stage);
    if (numbers.size() == 1) numbers.resize(types.size(), Number(numbers.front()));
    std::vector<Cell> values;
    for (std::size_t index = 0; index < std::min(types.size(), numbers.size()); ++index) {
        if (const std::optional<Cell> value = number_as(numbers[index], types[index])) values.push_back(*value);
    }
    if (values.size() != types.size() || numbers.size() != types.size()) {
        return broken("pad.bad-value", fmt::format("{} has {} operands, and each needs one value of its type",
                                                   stage.name, types.size()));
    }
    return padding_fault(*stage.definition, padded, values).transform([](const PaddingFault& fault) {
        return broken(fault.rule, fault.cause);
    });
}

bool reorders_ordered_loops(const OutlineStage& stage, const Names& order) {
    Names before;
    Names after;
    auto next = order.begin();
    for (const OutlineLoop& loop : stage.loops) {
        const OutlineLoop& placed =
            std::ranges::count(order, loop.name) > 0 && next != order.end() ? *stage.find_loop(*next++) : loop;
        if (loop.kind == IteratorKind::Ordered) before.push_back(loop.name);
        if (placed.kind == IteratorKind::Ordered) after.push_back(placed.name);
    }
    return before != after;
}

}  // namespace

std::optional<Refusal> neutral_pad(const Outline& outline, const Step& step) {
    if (step.name() != "pad") return std::nullopt;
    const OutlineStage& stage = stage_of(outline, step);
    return check_padding(outline, stage, iterators_under(stage, step.words("loops")), step.numbers("values"));
}

std::optional<Refusal> neutral_pad_einsum(const Outline& outline, const Step& step) {
    if (step.name() != "pad_einsum") return std::nullopt;
    const OutlineStage& stage = stage_of(outline, step);
    return check_padding(outline, stage, iterators_rounded_up(stage, step.integers("multiples")), {std::int64_t{0}});
}

std::optional<Refusal> neutral_pack(const Outline& outline, const Step& step) {
    if (step.name() != "pack" || !step.has("value")) return std::nullopt;
    const OutlineStage& stage = stage_of(outline, step);
    return check_padding(outline, stage, iterators_rounded_up(stage, step.integers("tiles")), {step.number("value")});
}

std::optional<Refusal> keep_order(const Outline& outline, const Step& step) {
    const OutlineStage& stage = stage_of(outline, step);
    const std::string_view name = step.name();
    const bool on_one_loop = name == "reverse" || name == "rfactor" || name == "vectorize";
    if (on_one_loop ? stage.find_loop(step.word("v"))->kind != IteratorKind::Ordered
                    : name != "reorder" || !reorders_ordered_loops(stage, step.words("loops"))) {
        return std::nullopt;
    }
    return broken(fmt::format("{}.ordered", name),
                  fmt::format("the result of {} depends on the order of its iterations", stage.name));
}

std::optional<Refusal> spatial_parallel(const Outline& outline, const Step& step) {
    if (step.name() != "parallel") return std::nullopt;
    const OutlineLoop& loop = *stage_of(outline, step).find_loop(step.word("v"));
    if (loop.kind == IteratorKind::Spatial) return std::nullopt;
    return broken("parallel.not-spatial", fmt::format("the iterations of {} update the same elements", loop.name));
}

std::optional<Refusal> positive_sizes(const Outline& /*outline*/, const Step& step) {
    const auto any_below = [&](std::string_view param, std::int64_t least) {
        return std::ranges::any_of(step.integers(param), [&](std::int64_t size) { return size < least; });
    };
    const std::string_view name = step.name();
    if (name == "split" && std::holds_alternative<std::int64_t>(step.arg("factor")) && step.integer("factor") < 1) {
        return broken("split.bad-factor", "a factor must be at least 1");
    }
    if ((name == "pad" || name == "pad_einsum") && any_below("multiples", 1)) {
        return broken("pad.bad-multiple", "a multiple must be at least 1, which means no padding");
    }
    if ((name == "pack" || name == "transform_layout") && any_below("tiles", 0)) {
        return broken("pack.bad-tile", "a tile must be at least 0, which means no tiling");
    }
    return std::nullopt;
}

std::optional<Refusal> fill_pad_values(const Outline& outline, Step& step) {
    if (step.name() != "pad" || step.has("values")) return std::nullopt;
    const OutlineStage& stage = stage_of(outline, step);
    const Names padded = iterators_under(stage, step.words("loops"));
    const std::vector<Scalar> types = operand_types(outline, stage);
    auto& numbers = step.arg("values").emplace<std::vector<Number>>(types.size(), std::int64_t{0});
    if (stage.definition == nullptr) return unknown_padding_fault(outline, stage, padded);
    const std::optional<std::vector<Cell>> values = neutral_values(*stage.definition, padded);
    if (!values) return broken("pad.not-neutral", fmt::format("no values pad {} and keep its result", stage.name));
    std::ranges::transform(*values, types, numbers.begin(), number_of);
    return std::nullopt;
}

}  // namespace loopsmith::duty
