#include "oracles/tvm/steps.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "oracles/tvm/errors.h"
#include "oracles/tvm/nodes.h"
#include "oracles/tvm/primitives.h"
#include "oracles/worker/steps.h"

namespace loopsmith::tvm {
namespace {

const std::vector<Primitive>& primitives() {
    static const std::vector<Primitive> all = [] {
        std::vector<Primitive> joined(loop_primitives().begin(), loop_primitives().end());
        joined.insert(joined.end(), buffer_primitives().begin(), buffer_primitives().end());
        return joined;
    }();
    return all;
}

// Whether the block stores the sum of a load of `buffer` and something else.
bool adds_bias(const Value& epilogue, const Value& buffer) {
    const Value store = epilogue["body"];
    if (store.kind() != "BufferStore" || store["value"].kind() != "Add") return false;
    return std::ranges::any_of(std::array{"a", "b"}, [&](const char* side) {
        const Value term = store["value"][side];
        return term.kind().ends_with("Load") && buffer_of(term).same_as(buffer);
    });
}

// TVM documents that it applies any other epilogue after each term, and not once at the end.
std::optional<Refusal> epilogue_is_bias(Names& names, const Step& step) {
    if (step.name() != "tvm.fuse_reduction_epilogue") return std::nullopt;
    try {
        const Value result = buffer_of(names.region_node(step.stage, {.is_write = true}));
        if (adds_bias(names.node(step.word("stage")), result)) return std::nullopt;
    } catch (const Skip&) {
        return std::nullopt;  // the step itself meets the same missing name
    }
    return Refusal{.rule = "epilogue.not-bias",
                   .message = fmt::format("`{}` does not just add to what `{}` computes, and fusing it may change the "
                                          "result",
                                          step.word("stage"), step.stage)};
}

}  // namespace

std::vector<std::string> step_names() {
    std::vector<std::string> names;
    for (const Primitive& primitive : primitives()) names.emplace_back(primitive.step);
    return names;
}

Schedule::Checks checks_for(const Case& subject) {
    return subject.option("tvm.verify") == "on" ? Schedule::Checks::All : Schedule::Checks::None;
}

std::vector<Refusal> apply_steps(const Request& request, const TargetInfo& info, const Function& function,
                                 Schedule& schedule) {
    Outline outline(request.subject.program, Placement::ResetsLoops);
    Names names(outline, function, schedule);
    return apply_more_steps(request, info, schedule, outline, names);
}

std::vector<Refusal> apply_more_steps(const Request& request, const TargetInfo& info, Schedule& schedule,
                                      Outline& outline, Names& names) {
    const Duty duty = [&](const Outline& /*before*/, const Step& step) { return epilogue_is_bias(names, step); };
    return drive_steps(request, info, outline, {&duty, 1}, [&](const Step& step, int) -> std::optional<Refusal> {
        try {
            const auto primitive = std::ranges::find(primitives(), step.name(), &Primitive::step);
            primitive->apply({step, request.subject, outline, schedule, names});
            return std::nullopt;
        } catch (const Skip& skip) {
            return skip.refusal;
        } catch (const Error& error) {
            auto refusal = refusal_in(error);
            if (!refusal) throw;
            schedule.forget_failure();
            return refusal;
        }
    });
}

}  // namespace loopsmith::tvm
