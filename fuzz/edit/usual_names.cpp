#include <algorithm>
#include <map>
#include <set>

#include "fuzz/edit/surgery.h"
#include "fuzz/params.h"

namespace loopsmith {
namespace {

// Gives distinct names distinct new ones.
class Renaming {
public:
    // The first of these letters that is free; then the same with 2, 3 and so on.
    void assign_letter(const std::string& name, std::string_view letters) {
        assign(name, [&](std::size_t count) {
            return numbered(std::string(1, letters[count % letters.size()]), count / letters.size());
        });
    }

    void assign_like(const std::string& name, const std::string& wanted) {
        assign(name, [&](std::size_t count) { return numbered(wanted, count); });
    }

    [[nodiscard]] std::string of(const std::string& name) const {
        if (const auto found = names_.find(name); found != names_.end()) return found->second;
        if (!name.ends_with(packed_suffix)) return name;
        return of(name.substr(0, name.size() - packed_suffix.size())).append(packed_suffix);
    }

    void apply(std::string& name) const { name = of(name); }

private:
    static std::string numbered(const std::string& base, std::size_t count) {
        return count == 0 ? base : base + std::to_string(count + 1);
    }

    void assign(const std::string& name, FunctionRef<std::string(std::size_t)> candidate) {
        for (std::size_t count = 0; !names_.contains(name); ++count) {
            if (std::string next = candidate(count); taken_.insert(next).second) names_[name] = std::move(next);
        }
    }

    std::map<std::string, std::string> names_;
    std::set<std::string> taken_;
};

Renaming usual_renaming(const Case& subject, bool inputs_too) {
    const Program& program = subject.program;
    Renaming renaming;
    for (const Tensor& tensor : program.tensors) {
        if (tensor.role != Role::Input) continue;
        inputs_too ? renaming.assign_letter(tensor.name, "ABCDEFGH") : renaming.assign_like(tensor.name, tensor.name);
    }
    for (const Size& size : program.sizes) renaming.assign_letter(size.name, "nm");
    for (const Stage& stage : program.stages) {
        for (const std::string& tensor : stage.tensors) renaming.assign_letter(tensor, "PQRSTUVW");
        if (stage.kind == StageKind::Update) renaming.assign_like(stage.name, renaming.of(stage.tensor()) + "u");
        for (const Iterator& iterator : stage.spatial) renaming.assign_letter(iterator.name, "ijxy");
        for (const Iterator& iterator : stage.reduce) renaming.assign_letter(iterator.name, "krst");
    }
    for (const Step& step : subject.steps) {
        const auto loops = names_in(step, {ParamKind::Loop});
        const auto made = names_in(step, {ParamKind::NewLoop});
        if (loops.size() == 1 && made.size() == 2) {
            renaming.assign_like(made[0], renaming.of(loops[0]) + "o");
            renaming.assign_like(made[1], renaming.of(loops[0]) + "i");
        }
        for (const std::string& name : made) renaming.assign_like(name, "f");
        for (const std::string& name : names_in(step, {ParamKind::NewStage})) renaming.assign_letter(name, "XYZ");
    }
    return renaming;
}

}  // namespace

Case with_usual_names(const Case& subject, bool inputs_too) {
    const Renaming renaming = usual_renaming(subject, inputs_too);
    const auto rename = [&](std::string& name) { renaming.apply(name); };
    const auto rule = [&](const Expr& node) {
        return node->name.empty() ? Expr() : make_expr(node->op, node->type, node->args, renaming.of(node->name));
    };

    Case renamed = subject;
    Program& program = renamed.program;
    for (Size& size : program.sizes) rename(size.name);
    for (Tensor& tensor : program.tensors) rename(tensor.name);
    std::ranges::sort(program.tensors, {}, [](const Tensor& tensor) { return std::tie(tensor.role, tensor.name); });
    visit_extents(program, [&](Expr& extent) { extent = rewrite(extent, rule); });
    rewrite_slots(program, rule);
    for (Stage& stage : program.stages) {
        rename(stage.name);
        std::ranges::for_each(stage.tensors, rename);
        std::ranges::for_each(stage.spatial, rename, &Iterator::name);
        std::ranges::for_each(stage.reduce, rename, &Iterator::name);
        if (stage.kind == StageKind::Update) continue;
        for (Expr& index : stage.index) index = rewrite(index, rule);
    }
    for (Step& step : renamed.steps) {
        using enum ParamKind;
        rename(step.stage);
        visit_names(step,
                    {Loop, NewLoop, Stage, Level, OtherLoop, NewStage, Tensor, Iterator, Size, Factor, Loops, LoopArgs},
                    rename);
    }
    return renamed;
}

}  // namespace loopsmith
