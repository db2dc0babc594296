#include "oracles/worker/steps.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracles/worker/duties.h"

namespace loopsmith {
namespace {

std::optional<Refusal> as_callers(std::optional<Refusal> broken, const Request& request) {
    if (!broken || std::ranges::count(request.waived, broken->rule) > 0) return std::nullopt;
    if (!broken->rule.starts_with("skip.")) broken->rule.insert(0, caller_rule_prefix);
    return broken;
}

// Of the loops up to `last`, or of all.
double copies_in(const OutlineStage& stage, std::string_view last) {
    double copies = 1;
    for (const OutlineLoop& loop : stage.loops) {
        if (loop.mark == LoopKind::Unrolled || loop.mark == LoopKind::Vectorized) {
            copies *= static_cast<double>(std::max<std::int64_t>(1, loop.extent.value_or(1)));
        }
        if (loop.name == last) break;
    }
    return copies;
}

}  // namespace

Refusal no_form(std::string message) { return {.rule = std::string(rule_no_form), .message = std::move(message)}; }

std::optional<Refusal> missing_form(const Step& step, const TargetInfo& info) {
    const Capabilities& can = info.capabilities;
    if (const std::string_view owner = owner_of(step); !owner.empty() && owner != info.family) {
        return no_form(fmt::format("only {} has this step", owner));
    }
    if (std::ranges::count(can.steps, step.name()) == 0) {
        return no_form(fmt::format("{} has no form for {}", info.family, step.name()));
    }
    if (step.name() != "split") return std::nullopt;
    if (std::ranges::count(can.tails, step.word("tail")) == 0) {
        return no_form(fmt::format("{} has no form for the tail {}", info.family, step.word("tail")));
    }
    if (!can.size_factors && std::holds_alternative<std::string>(step.arg("factor"))) {
        return no_form(fmt::format("{} has no form for a run-time size as a factor", info.family));
    }
    return std::nullopt;
}

std::vector<Refusal> drive_steps(const Request& request, const TargetInfo& info, Outline& outline,
                                 std::span<const Duty> duties, ApplyStep apply) {
    const auto attempt = [&](Step step, int index) -> std::optional<Refusal> {
        if (auto refusal = missing_form(step, info)) return refusal;
        if (auto refusal = outline.missing_name(step)) return refusal;
        if (auto refusal = as_callers(duty::fill_pad_values(outline, step), request)) return refusal;
        for (const Duty& duty : duties) {
            if (auto refusal = as_callers(duty(outline, step), request)) return refusal;
        }
        if (auto refusal = apply(step, index)) return refusal;
        outline.apply(step);
        return std::nullopt;
    };
    std::vector<Refusal> refusals;
    int index = 0;
    for (const Step& step : request.subject.steps) {
        if (std::optional<Refusal> refusal = attempt(step, index)) {
            refusal->step = index;
            refusals.push_back(std::move(*refusal));
        }
        ++index;
    }
    return refusals;
}

double unrolled_copies(const Outline& outline) {
    double most = 1;
    for (const OutlineStage& stage : outline.stages()) {
        double copies = copies_in(stage, {});
        const OutlineStage* inner = &stage;
        // The compiler may not have refused placements that form a cycle yet.
        for (std::size_t hops = 0; hops < outline.stages().size(); ++hops) {
            const OutlineStage* outer = outline.find_stage(inner->at_stage);
            if (outer == nullptr) break;
            if (!inner->at_loop.empty()) copies *= copies_in(*outer, inner->at_loop);
            inner = outer;
        }
        most = std::max(most, copies);
    }
    return most;
}

}  // namespace loopsmith
