#include "oracles/halide/duties.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "ir/error.h"
#include "oracles/worker/duties.h"
#include "oracles/worker/steps.h"

namespace loopsmith::halide {
namespace {

// docs/halide.md states both.
constexpr std::int64_t largest_number = std::int64_t{1} << 15;
constexpr double most_copies = 1024;

Refusal broken(std::string rule, std::string message) {
    return {.rule = std::move(rule), .message = std::move(message)};
}

// Halide's index arithmetic is 32 bits wide, and it leaves overflow undefined.
std::optional<Refusal> modest_numbers(const Outline& /*outline*/, const Step& step) {
    const auto too_large = [](std::int64_t number) { return number > largest_number || number < -largest_number; };
    for (std::size_t position = 0; position < step.args.size(); ++position) {
        if (step.spec->params[position].kind == ParamKind::Value) continue;
        const auto* one = std::get_if<std::int64_t>(&step.args[position]);
        const auto* several = std::get_if<std::vector<std::int64_t>>(&step.args[position]);
        if ((one && too_large(*one)) || (several && std::ranges::any_of(*several, too_large))) {
            return broken("halide.too-large", fmt::format("a number past {} could overflow an index", largest_number));
        }
    }
    return std::nullopt;
}

std::optional<Refusal> positive_lengths(const Outline& outline, const Step& step) {
    for (const Param& param : step.spec->params) {
        if ((param.name == "extent" || param.name == "multiple") && step.integer(param.name) < 1) {
            return broken("halide.not-positive", fmt::format("the {} must be at least 1", param.name));
        }
        const auto* size = param.kind == ParamKind::Factor ? std::get_if<std::string>(&step.arg(param.name)) : nullptr;
        if (size && std::ranges::min(outline.program().find_size(*size)->values) < 1) {
            return broken("split.bad-factor", fmt::format("a factor must be at least 1, and {} can be 0", *size));
        }
    }
    return std::nullopt;
}

// Halide has no tail that refuses.
std::optional<Refusal> exact_split(const Outline& outline, const Step& step) {
    if (step.name() != "split" || step.word("tail") != "exact") return std::nullopt;
    const auto extent = outline.find_stage(step.stage)->find_loop(step.word("v"))->extent;
    const auto* factor = std::get_if<std::int64_t>(&step.arg("factor"));
    if (factor && (*factor == 1 || (extent && *factor > 0 && *extent % *factor == 0))) return std::nullopt;
    return broken("split.not-exact", fmt::format("the factor is not known to divide the extent of {}", step.word("v")));
}

}  // namespace

std::span<const Duty> duties() {
    static const std::array<Duty, 7> all = {modest_numbers,    duty::positive_sizes,     positive_lengths,  exact_split,
                                            duty::neutral_pad, duty::neutral_pad_einsum, duty::neutral_pack};
    return all;
}

void limit_code_size(const Outline& outline) {
    if (unrolled_copies(outline) > most_copies) {
        throw LimitReached(fmt::format("unrolling and vectorizing make more than {} copies of a stage", most_copies));
    }
}

}  // namespace loopsmith::halide
