#include "oracles/worker/declared.h"

#include <fmt/format.h>

#include <algorithm>

#include "oracles/worker/steps.h"

namespace loopsmith {
namespace {

// Empty if the program keeps to the capabilities.
std::string undeclared_feature(const Program& program, const Capabilities& can) {
    if (!can.run_time_sizes && !program.sizes.empty()) return "run_time_sizes";
    for (const Tensor& tensor : program.tensors) {
        if (std::ranges::count(can.types, tensor.type) == 0) return fmt::format("the type {}", to_string(tensor.type));
    }
    const auto is_empty = [&](const Iterator& iterator) {
        for (std::size_t column = 0; column < program.columns(); ++column) {
            if (program.extent_in(iterator.extent, column) == 0) return true;
        }
        return false;
    };
    for (const Stage& stage : program.stages) {
        if (!can.folds && stage.kind == StageKind::Fold) return "folds";
        if (!can.updates && stage.kind == StageKind::Update) return "updates";
        if (!can.tuples && stage.tensors.size() > 1) return "tuples";
        if (can.empty_extents) continue;
        if (std::ranges::any_of(stage.spatial, is_empty) || std::ranges::any_of(stage.reduce, is_empty)) {
            return "empty_extents";
        }
    }
    return {};
}

void renumber_checks(Body& body, FunctionRef<void(int&)> renumber) {
    for (Statement& statement : body) {
        if (auto* check = std::get_if<Assert>(&statement)) renumber(check->step);
        if (auto* loop = std::get_if<For>(&statement)) renumber_checks(loop->body, renumber);
        if (auto* branch = std::get_if<IfThen>(&statement)) {
            renumber_checks(branch->then_body, renumber);
            renumber_checks(branch->else_body, renumber);
        }
    }
}

}  // namespace

Reply ask_within_declared(const Request& request, const TargetInfo& info, FunctionRef<Reply(const Request&)> ask) {
    if (const std::string feature = undeclared_feature(request.subject.program, info.capabilities); !feature.empty()) {
        return {.status = Verdict::Unsupported, .message = "the worker does not declare " + feature};
    }
    Request kept = request;
    kept.subject.steps.clear();
    std::vector<int> places;
    std::vector<Refusal> skipped;
    for (const Step& step : request.subject.steps) {
        const auto index = static_cast<int>(places.size() + skipped.size());
        if (const std::optional<Refusal> refusal = missing_form(step, info)) {
            skipped.push_back({index, refusal->rule, refusal->message});
        } else {
            places.push_back(index);
            kept.subject.steps.push_back(step);
        }
    }
    Reply reply = ask(kept);
    const auto renumber = [&](int& step) {
        if (step != Refusal::whole_schedule) step = places[step];
    };
    for (Refusal& refusal : reply.refusals) renumber(refusal.step);
    if (reply.kernel) renumber_checks(reply.kernel->body, renumber);
    for (Refusal& refusal : skipped) {
        const auto later = [&](const Refusal& other) { return other.step < 0 || other.step > refusal.step; };
        reply.refusals.insert(std::ranges::find_if(reply.refusals, later), std::move(refusal));
    }
    return reply;
}

}  // namespace loopsmith
