#include <algorithm>

#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {
namespace {

// Takes the reduction loops out of the map. Each that stays becomes an iterator of its own.
LoopMap spatial_part(const Leaf& leaf) {
    LoopMap map = leaf.map;
    map.roots.resize(leaf.block->body.spatial.size());
    std::erase_if(map.relations, [&](auto& relation) { return map.axes[relation.from].kind != IteratorKind::Spatial; });
    for (Axis& axis : map.axes) axis.is_loop = axis.is_loop && axis.kind == IteratorKind::Spatial;
    return map;
}

class Factoring {
public:
    Factoring(Editor& edit, std::size_t factored) : edit_(edit), factored_(factored) {
        Geometry geometry(old_.map, old_.block->domain(), edit.judge.sizes, edit.judge);
        // A later step may round one of these loops up.
        geometry.guard_every_split();
        std::vector<Expr> values(old_.map.axes.size());
        depths_.push_back(factored);
        for (std::size_t depth = 1; depth <= own_.loop_count(); ++depth) {
            if (depth != factored && own_.kind_at(depth) != IteratorKind::Spatial) depths_.push_back(depth);
        }
        if (old_.block->body.spatial.size() + depths_.size() > most_iterators) {
            refuse("stage.too-large", "`{}` would have over {} iterators; use fewer loops", name_, most_iterators);
        }
        for (const std::size_t depth : depths_) {
            const int axis = own_.axis_at(depth);
            iterators_.push_back({fresh_iterator(old_.block->body, old_.map.axes[axis].name), geometry.extent(axis)});
            values[axis] = variable(iterators_.back().name);
        }
        binding_ = geometry.bind(std::move(values));
    }

    void run() {
        Plan& plan = edit_.plan;
        const Tensor& result = plan.tensor(old_.block->body.tensor());
        std::vector<Expr> shape = result.shape;
        shape.push_back(iterators_.front().extent);
        plan.add_temp(name_, result.type, std::move(shape));

        const Stage partial = partial_stage();
        Branch partial_loops = partial_nest(partial);
        own_.at(1) = combining_nest(read(name_, result.type, partial.index));
        plan.insert_beside(own_.unit().id, Side::Before, std::move(partial_loops));
    }

private:
    // The guards of the reduction loops become part of its `where`.
    [[nodiscard]] Stage partial_stage() const {
        Stage stage = old_.block->body;
        const std::span names = std::span(old_.block->iterators).subspan(stage.spatial.size());
        const std::span values = std::span(binding_.iterators).subspan(stage.spatial.size());
        Expr guards;
        for (const Expr& guard : binding_.guards) guards = both(guards, guard);
        stage.name = name_;
        stage.tensors = {name_};
        stage.values = {substitute_all(stage.body(), names, values)};
        stage.where = both(guards, substitute_all(stage.where, names, values));
        stage.spatial.push_back(iterators_.front());
        stage.index.push_back(variable(iterators_.front().name));
        stage.reduce.assign(iterators_.begin() + 1, iterators_.end());
        if (!edit_.judge.waives("plant.rfactor-start")) stage.start = {};
        return stage;
    }

    [[nodiscard]] Branch partial_nest(const Stage& stage) const {
        Leaf leaf{name_, make_block(stage), spatial_part(old_), true, true, old_.trimmed};
        for (const std::size_t depth : depths_) {
            Axis axis = old_.map.axes[own_.axis_at(depth)];
            if (depth == factored_) axis.kind = IteratorKind::Spatial;
            leaf.map.roots.push_back(leaf.map.add(std::move(axis)));
        }
        for (Axis& axis : leaf.map.axes) {
            if (axis.is_loop) axis.variable = loop_variable(name_, axis.name);
        }
        Branch nest{.leaf = std::make_shared<const Leaf>(std::move(leaf))};
        for (std::size_t depth = own_.loop_count(); depth > 0; --depth) {
            nest = around(std::move(nest), loop_variable(name_, old_.map.axes[own_.axis_at(depth)].name),
                          own_.at(depth).kind);
            nest.marks = guests(depth, Computed::AtConsumer);
        }
        return nest;
    }

    [[nodiscard]] Branch combining_nest(const Expr& partial) const {
        Stage stage = old_.block->body;
        if (stage.kind == StageKind::Fold) stage.kind = StageKind::Sum;
        stage.reduce = {iterators_.front()};
        stage.values = {partial};
        stage.where = {};
        Leaf leaf{old_.stage, make_block(std::move(stage)), spatial_part(old_), true, old_.runs_init, old_.trimmed};
        leaf.map.roots.push_back(leaf.map.add(old_.map.axes[own_.axis_at(factored_)]));
        Branch nest{.leaf = std::make_shared<const Leaf>(std::move(leaf))};
        for (std::size_t depth = own_.loop_count(); depth > 0; --depth) {
            if (depth != factored_ && has_item(depths_, depth)) continue;
            nest = around(std::move(nest), own_.at(depth).variable, own_.at(depth).kind);
            nest.marks = guests(depth, Computed::AtProducer);
        }
        return nest;
    }

    // Producers follow the terms, and consumers the result.
    [[nodiscard]] std::vector<Mark> guests(std::size_t depth, Computed placed) const {
        std::vector<Mark> marks = own_.at(depth).marks;
        std::erase_if(marks, [&](const Mark& mark) { return edit_.plan.unit(mark.unit).computed != placed; });
        return marks;
    }

    Editor& edit_;
    std::size_t factored_;
    const StagePath& own_ = edit_.own;
    const Leaf old_ = own_.leaf();
    const std::string name_ = edit_.step.word("new");
    std::vector<std::size_t> depths_;  // of the reduction loops, the factored one first
    std::vector<Iterator> iterators_;  // one for each of those
    Geometry::Binding binding_;
};

}  // namespace

void rfactor(Editor& edit) {
    const std::string loop = edit.step.word("v");
    const std::size_t depth = edit.own.depth_of(loop);
    const StageKind kind = edit.own.block().body.kind;
    if (edit.own.kind_at(depth) == IteratorKind::Spatial || kind == StageKind::Update) {
        refuse("rfactor.not-reduction", "`{}` is not a loop over the terms of a reduction; name one that is", loop);
    }
    const Leaf& leaf = edit.own.leaf();
    const auto is_piece = [&](const Leaf& other) { return &other != &leaf && other.stage == leaf.stage; };
    if (leaf_count(edit.own.at(1)) > 1 || any_leaf(edit.own.unit().top, is_piece) || leaf.padding) {
        refuse("stage.not-whole", "`{}` is padded or in pieces, or shares its loops; use rfactor earlier",
               edit.step.stage);
    }
    const auto is_mixed = [&](const Relation& relation) {
        return relation.kind == Relation::Kind::Fuse &&
               leaf.map.axes[relation.from].kind != leaf.map.axes[relation.second].kind;
    };
    if (std::ranges::any_of(leaf.map.relations, is_mixed)) {
        refuse("rfactor.not-reduction",
               "`{}` has a spatial loop fused with a reduction loop; use rfactor before that fuse", leaf.stage);
    }
    if (kind == StageKind::Fold) {
        edit.judge.object("rfactor.ordered",
                          "`{}` is a fold, whose parts cannot be combined; write it as a sum, prod, maxof or minof",
                          edit.step.stage);
    }
    Factoring(edit, depth).run();
}

}  // namespace loopsmith::engine::steps
