#include "ir/outline.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/error.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

OutlineStage outline_of(const Stage& stage) {
    OutlineStage outline{.name = stage.name, .kind = stage.kind, .writes = stage.tensors, .definition = &stage};
    for (const Expr& read : reads_of(stage)) add_once(outline.reads, read->name);
    const auto add = [&](const std::vector<Iterator>& iterators, IteratorKind kind) {
        for (const Iterator& each : iterators) {
            outline.iterators.push_back({each.name, kind, as_integer(each.extent), LoopKind::Serial, {each.name}});
        }
    };
    add(stage.spatial, IteratorKind::Spatial);
    add(stage.reduce, is_reduction(stage.kind) ? IteratorKind::Reduce : IteratorKind::Ordered);
    outline.loops = outline.iterators;
    return outline;
}

bool feeds(const OutlineStage& producer, const OutlineStage& consumer) {
    return &producer != &consumer &&
           std::ranges::any_of(producer.writes, [&](auto& tensor) { return has_item(consumer.reads, tensor); });
}

// Empty if the argument names something that exists, or that can be made. `named` is the stage named last.
std::string fault_in(const Outline& outline, const OutlineStage& own, const OutlineStage*& named, ParamKind kind,
                     const std::string& name) {
    const auto unless_loop_of = [&](const OutlineStage& stage) {
        return stage.find_loop(name) != nullptr ? "" : fmt::format("`{}` has no loop `{}`", stage.name, name);
    };
    const auto unless = [&](const void* found, std::string_view what) {
        return found != nullptr ? "" : fmt::format("there is no {} `{}`", what, name);
    };
    switch (kind) {
        case ParamKind::Loop:
        case ParamKind::Loops:
        case ParamKind::LoopArgs: return unless_loop_of(own);
        case ParamKind::OtherLoop: return unless_loop_of(*named);
        case ParamKind::Level:
            if (name == "root") return {};
            [[fallthrough]];
        case ParamKind::Stage: named = outline.find_stage(name); return unless(named, "stage");
        case ParamKind::Tensor: return unless(outline.find_tensor(name), "tensor");
        case ParamKind::Iterator: return unless(find_named(own.iterators, name), "iterator");
        case ParamKind::Size:
        case ParamKind::Factor: return unless(outline.program().find_size(name), "size");
        case ParamKind::NewStage: {
            const Program& program = outline.program();
            const bool taken = outline.find_stage(name) != nullptr || outline.find_tensor(name) != nullptr ||
                               program.find_stage(name) != nullptr || program.find_size(name) != nullptr;
            return taken ? fmt::format("the name `{}` is taken", name) : "";
        }
        default: return {};
    }
}

}  // namespace

const OutlineLoop* OutlineStage::find_loop(std::string_view loop) const { return find_named(loops, loop); }

OutlineLoop* OutlineStage::find_loop(std::string_view loop) { return find_named(loops, loop); }

Outline::Outline(const Program& program, Placement placement) : program_(&program), placement_(placement) {
    stages_.reserve(program.stages.size());
    tensors_.reserve(program.tensors.size());
    for (const Stage& stage : program.stages) stages_.push_back(outline_of(stage));
    for (const Tensor& tensor : program.tensors) {
        tensors_.push_back({tensor.name, tensor.role, tensor.type});
        for (const Expr& extent : tensor.shape) tensors_.back().shape.push_back(as_integer(extent));
    }
}

std::optional<Refusal> Outline::missing_name(const Step& step) const {
    const OutlineStage* own = find_stage(step.stage);
    const OutlineStage* named = own;
    std::string fault = own != nullptr ? "" : fmt::format("there is no stage `{}`", step.stage);
    for (std::size_t position = 0; fault.empty() && position < step.args.size(); ++position) {
        const ParamKind kind = step.spec->params[position].kind;
        if (const auto* name = std::get_if<std::string>(&step.args[position])) {
            fault = fault_in(*this, *own, named, kind, *name);
        } else if (const auto* names = std::get_if<std::vector<std::string>>(&step.args[position])) {
            for (const std::string& each : *names) {
                if (fault.empty()) fault = fault_in(*this, *own, named, kind, each);
            }
        }
    }
    if (fault.empty()) return std::nullopt;
    return Refusal{.rule = std::string(rule_no_such_name), .message = std::move(fault)};
}

void Outline::apply(const Step& step) {
    if (step.spec->rename != nullptr) step.spec->rename(*this, step);
}

const OutlineStage* Outline::find_stage(std::string_view name) const { return find_named(stages_, name); }

const OutlineTensor* Outline::find_tensor(std::string_view name) const { return find_named(tensors_, name); }

std::vector<const OutlineStage*> Outline::consumers(const OutlineStage& stage) const {
    std::vector<const OutlineStage*> found;
    for (const OutlineStage& other : stages_) {
        if (feeds(stage, other)) found.push_back(&other);
    }
    return found;
}

std::vector<const OutlineStage*> Outline::producers(const OutlineStage& stage) const {
    std::vector<const OutlineStage*> found;
    for (const OutlineStage& other : stages_) {
        if (feeds(other, stage)) found.push_back(&other);
    }
    return found;
}

OutlineStage& Outline::stage(std::string_view name) {
    OutlineStage* found = find_named(stages_, name);
    if (found == nullptr) throw InternalError(fmt::format("the outline has no stage `{}`", name));
    return *found;
}

void Outline::add_stage_before(std::string_view anchor, OutlineStage added) {
    stages_.insert(stages_.begin() + (&stage(anchor) - stages_.data()), std::move(added));
}

void Outline::add_stage_after(std::string_view anchor, OutlineStage added) {
    stages_.insert(stages_.begin() + (&stage(anchor) - stages_.data()) + 1, std::move(added));
}

void Outline::remove_stage(std::string_view name) { stages_.erase(stages_.begin() + (&stage(name) - stages_.data())); }

OutlineTensor& Outline::add_temp(std::string name, std::string_view like) {
    OutlineTensor added = *find_tensor(like);
    added.name = std::move(name);
    added.role = Role::Temp;
    return tensors_.emplace_back(std::move(added));
}

OutlineStage Outline::copy_stage(std::string name, std::string from, std::string to) const {
    OutlineStage copy{.name = std::move(name)};
    const OutlineTensor* source = find_tensor(from);
    for (const auto& extent : (source != nullptr ? source : find_tensor(to))->shape) {
        const std::string loop = fmt::format("i{}", copy.loops.size());
        copy.loops.push_back({loop, IteratorKind::Spatial, extent, LoopKind::Serial, {loop}});
    }
    copy.iterators = copy.loops;
    copy.writes = {std::move(to)};
    copy.reads = {std::move(from)};
    return copy;
}

}  // namespace loopsmith
