#include <algorithm>

#include "fuzz/edit/surgery.h"
#include "fuzz/params.h"
#include "ir/outline.h"

// A step often only sets the scene: it makes a copy for another step to place, say. If the program can state that
// scene itself, the step goes, and every such route to a defect ends in one reduced case.
namespace loopsmith {
namespace {

using Names = std::vector<std::string>;

// Where the tensor's definition stands.
std::vector<Stage>::iterator definition_of(Program& program, const std::string& tensor) {
    return std::ranges::find_if(program.stages, [&](const Stage& stage) { return has_item(stage.tensors, tensor); });
}

void redirect_reads(Stage& stage, const std::string& from, const std::string& to) {
    rewrite_slots(stage, [&](const Expr& node) {
        return node->op == Op::Read && node->name == from ? read(to, node->type, node->args) : Expr();
    });
}

// Declares a temp like `source`, and gives the stage that copies it there.
Stage add_copy(Program& program, Tensor source, const std::string& name) {
    Names loops;
    std::vector<Expr> index;
    while (loops.size() < source.shape.size())
        index.push_back(variable(loops.emplace_back("i" + std::to_string(loops.size()))));
    const Tensor& copy = program.tensors.emplace_back(name, Role::Temp, source.type, source.shape);
    return make_stage(copy, StageKind::Map, loops, read(source.name, source.type, std::move(index)));
}

void absorb_cache_read(Case& subject, Stage& stage, const Step& step) {
    Program& program = subject.program;
    const Tensor* source = program.find_tensor(step.word("tensor"));
    if (source == nullptr || has_item(stage.tensors, source->name)) return;
    redirect_reads(stage, source->name, step.word("new"));
    Stage copy = add_copy(program, *source, step.word("new"));
    program.stages.insert(definition_of(program, stage.tensor()), std::move(copy));
}

// The stage keeps its name, so its tensor and the copy's trade theirs.
void absorb_cache_write(Case& subject, Stage& stage, const Step& step) {
    Program& program = subject.program;
    const std::string tensor = stage.tensor();
    const std::string name = step.word("new");
    const auto after = std::ranges::find_if(definition_of(program, tensor), program.stages.end(),
                                            [&](const Stage& other) { return other.tensors != stage.tensors; });
    std::for_each(after, program.stages.end(), [&](Stage& reader) { redirect_reads(reader, tensor, name); });
    program.stages.insert(after, add_copy(program, tensor_in(program, tensor), name));
    std::swap(tensor_in(program, tensor).role, tensor_in(program, name).role);
    for (Step& later : subject.steps) {
        if (later.spec == nullptr) continue;
        visit_names(later, {ParamKind::Tensor}, [&](std::string& named) {
            named = named == tensor ? name : named == name ? tensor : named;
        });
    }
}

void absorb_rfactor(Case& subject, Stage& stage, const Step& step) {
    Program& program = subject.program;
    const Iterator* found = find_named(stage.reduce, step.word("v"));
    if (found == nullptr || !is_reduction(stage.kind)) return;
    const Iterator factored = *found;
    Stage partial = stage;
    partial.name = step.word("new");
    partial.tensors = {partial.name};
    partial.start = {};
    std::erase(partial.reduce, factored);
    partial.spatial.push_back(factored);
    partial.index.push_back(variable(factored.name));

    Tensor partials{partial.name, Role::Temp, stage.body()->type.scalar, tensor_in(program, stage.name).shape};
    partials.shape.push_back(factored.extent);
    stage.reduce = {factored};
    stage.where = {};
    stage.values = {read(partials.name, partials.type, partial.index)};
    program.tensors.push_back(std::move(partials));
    program.stages.insert(definition_of(program, stage.name), std::move(partial));
}

// Transposes the stage's tensors, and lists its other iterators in the new order.
void absorb_reorder(Case& subject, Stage& stage, const Step& step) {
    Program& program = subject.program;
    Outline outline(program);
    if (stage.kind == StageKind::Update || outline.missing_name(step)) return;
    outline.apply(step);
    const std::vector<OutlineLoop> loops = outline.find_stage(step.stage)->loops;
    const auto depth = [&](const Iterator& iterator) { return find_named(loops, iterator.name); };

    std::vector<Iterator> spatial = stage.spatial;
    std::ranges::sort(spatial, {}, depth);
    const auto transpose = [&, before = stage.spatial](std::vector<Expr> list) {
        std::vector<Expr> moved;
        for (const Iterator& each : spatial) moved.push_back(list[std::ranges::find(before, each) - before.begin()]);
        return moved;
    };
    for (const std::string& name : stage.tensors)
        tensor_in(program, name).shape = transpose(tensor_in(program, name).shape);
    for (Stage& writer : program.stages) {
        if (writer.tensors != stage.tensors) continue;
        writer.index = transpose(writer.index);
        std::ranges::sort(writer.spatial, {},
                          [&](const Iterator& each) { return std::ranges::find(writer.index, variable(each.name)); });
    }
    rewrite_slots(program, [&](const Expr& node) {
        return node->op == Op::Read && has_item(stage.tensors, node->name) ? with_args(node, transpose(node->args))
                                                                           : Expr();
    });
    std::ranges::sort(stage.reduce, {}, depth);
}

struct Absorber {
    std::string_view name;
    void (*absorb)(Case&, Stage&, const Step&);
};

constexpr std::array<Absorber, 4> absorbers = {{{"cache_read", absorb_cache_read},
                                                {"cache_write", absorb_cache_write},
                                                {"rfactor", absorb_rfactor},
                                                {"reorder", absorb_reorder}}};

}  // namespace

Edits absorb_steps(const Case& subject) {
    Edits edits;
    for (std::size_t place = 0; place < subject.steps.size(); ++place) {
        const Step& step = subject.steps[place];
        const Absorber* absorber = find_named(absorbers, step.name());
        if (absorber == nullptr || subject.program.find_stage(step.stage) == nullptr) continue;
        const Names made = names_in(step, {ParamKind::NewStage});
        if (!made.empty() && subject.program.find_tensor(made.front()) != nullptr) continue;
        edits.push_back({[=](Case& changed) {
                             changed.steps[place].spec = nullptr;
                             absorber->absorb(changed, *find_named(changed.program.stages, step.stage), step);
                         },
                         Follow::Drop});
    }
    return edits;
}

}  // namespace loopsmith
