#include "oracles/mlir/steps/steps.h"

#include <algorithm>
#include <numeric>

#include "ir/arithmetic.h"
#include "ir/names.h"

namespace loopsmith::mlir_target {
namespace {

const std::vector<StepEntry>& table() {
    static const std::vector<StepEntry> all = [] {
        std::vector<StepEntry> entries;
        for (const auto part : {tiling_steps, loop_steps, reduction_steps, padding_steps, operand_steps, rewrite_steps,
                                whole_program_steps}) {
            std::ranges::copy(part(), std::back_inserter(entries));
        }
        return entries;
    }();
    return all;
}

}  // namespace

std::vector<std::string> step_names() {
    std::vector<std::string> names;
    for (const StepEntry& entry : table()) names.emplace_back(entry.name);
    return names;
}

StepFunction step_function(std::string_view name) { return find_named(table(), name)->apply; }

bool is_set(const Step& step, std::string_view flag) { return step.word(flag) == "true"; }

std::string_view transform_name(const Step& step) { return step.name().substr(step.name().find('.') + 1); }

Flags flags_of(const Step& step) {
    Flags flags;
    for (const Param& param : step.spec->params) {
        if (param.kind == ParamKind::Word && is_set(step, param.name)) flags.push_back(param.name);
    }
    return flags;
}

void check_permutation(const Integers& order, std::size_t count, std::string_view param) {
    Integers in_order(count);
    std::iota(in_order.begin(), in_order.end(), 0);
    if (order.empty() || std::ranges::is_permutation(order, in_order)) return;
    refuse_no_form(fmt::format("`{}` must permute {} positions", param, count));
}

Loop& loop_named(StageModel& model, std::string_view name) {
    Loop* loop = find_named(model.loops, name);
    if (loop == nullptr) refuse_no_form(fmt::format("an earlier step left no loop `{}` in MLIR", name));
    return *loop;
}

std::size_t axis_of(const Loop& loop) {
    if (!loop.axis) refuse_no_form(fmt::format("an earlier step left no iterator for `{}` in MLIR", loop.name));
    return *loop.axis;
}

void forget_axes(StageModel& model) {
    std::erase_if(model.loops, [](const Loop& loop) { return loop.state != Loop::State::Built; });
    for (Loop& loop : model.loops) loop.axis.reset();
    model.axes.clear();
    model.meaning = nullptr;
    model.is_reordered = false;
}

StageModel& settled_stage(Scheduler& scheduler, const Step& step) {
    StageModel& model = scheduler.stage(step.stage);
    settle(scheduler, model);
    return model;
}

Integers per_axis(const Scheduler& scheduler, const StageModel& model, const Integers& entries, std::int64_t rest) {
    const auto& iterators = scheduler.outline().find_stage(model.name)->iterators;
    if (entries.size() > iterators.size()) refuse_no_form("the list has more entries than the stage has iterators");
    const bool has_names = std::ranges::any_of(model.axes, [](const Axis& axis) { return !axis.iterator.empty(); });
    Integers mapped(model.axes.size(), rest);
    for (std::size_t entry = 0; entry < entries.size(); ++entry) {
        const auto named = std::ranges::find(model.axes, iterators[entry].name, &Axis::iterator);
        const std::size_t axis = has_names ? named - model.axes.begin() : entry;
        if (axis < mapped.size()) {
            mapped[axis] = entries[entry];
        } else if (entries[entry] != rest) {
            refuse_no_form(fmt::format("an earlier step left no iterator `{}` in MLIR", iterators[entry].name));
        }
    }
    return mapped;
}

Integers tile_sizes(const Scheduler& scheduler, const StageModel& model, const Integers& entries) {
    Integers sizes = per_axis(scheduler, model, entries);
    const auto is_usable = [](std::int64_t size) { return size >= 0 && fits(Scalar::I16, size); };
    scheduler.require(std::ranges::all_of(sizes, is_usable) && std::ranges::count(sizes, 0) != std::ssize(sizes),
                      "tile.bad-size", "sizes must lie between 0 and 32767, and not all be 0");
    return sizes;
}

void require_filled_windows(const Scheduler& scheduler, const StageModel& model, const Integers& threads) {
    const auto is_plain = [](const Operand& input) {
        return std::ranges::all_of(input.map,
                                   [](const AffineIndex& index) { return index.plain() || index.iterators().empty(); });
    };
    if (model.meaning != nullptr && std::ranges::all_of(model.meaning->op.inputs, is_plain)) return;
    for (std::size_t position = 0; position < threads.size(); ++position) {
        const Axis& axis = model.axes[position];
        const std::int64_t count = threads[position];
        scheduler.require(count <= 1 || (axis.is_fixed && (count - 1) * ceil_div(*axis.bound, count) < *axis.bound),
                          "tile.empty", "a thread may get an empty tile of a window, which starts past the end");
    }
}

}  // namespace loopsmith::mlir_target
