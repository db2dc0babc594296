#include <algorithm>

#include "fuzz/generate/domain.h"
#include "fuzz/generate/scope.h"

namespace loopsmith {
namespace {

// Where an update stores and where it reads its own tensors, along one dimension.
struct Position {
    Destination destination;
    Expr stored;
    Expr previous;
};

// Adds the iterators that the destinations need. Scattered and computed positions stay open.
std::vector<Position> draw_positions(Draft& draft, const DraftTensor& target, Domain& domain) {
    Random& random = draft.random;
    std::vector<Position> positions;
    for (const Extent& dimension : target.shape) {
        Position& position = positions.emplace_back(draft.policy.destinations.draw(random));
        if (dimension.least() < (position.destination == Destination::Scan ? 2 : 1))
            position.destination = Destination::Spatial;
        if (position.destination == Destination::Spatial) {
            position.stored = position.previous = domain.add_spatial(dimension).index.expr;
        } else if (position.destination == Destination::Iterator) {
            position.stored = position.previous = domain.add_reduce(dimension).index.expr;
        } else if (position.destination == Destination::Scan) {
            const Index step = domain.add_reduce(dimension.plus(-1)).index;
            if (random.percent(75)) {
                position.stored = step.plus(1).expr;
                position.previous = step.expr;
            } else {
                position.stored = binary(Op::Sub, dimension.plus(-2).expr, step.expr);
                position.previous = binary(Op::Sub, dimension.plus(-1).expr, step.expr);
            }
        }
    }
    const bool scatters = std::ranges::any_of(positions, [](const Position& position) { return !position.stored; });
    if (random.percent(domain.reduce.empty() ? (scatters ? 85 : 60) : 15)) {
        domain.add_reduce(draft.draw_extent(std::min<std::int64_t>(2 * draft.policy.work / domain.iterations(), 12)));
    }
    return positions;
}

std::string update_label(const std::vector<Stage>& stages) {
    const std::string& tensor = stages.back().tensor();
    const auto count = std::ranges::count_if(stages, [&](const Stage& stage) { return stage.tensor() == tensor; });
    return tensor + "_" + std::to_string(count);
}

}  // namespace

void add_update(Draft& draft) {
    Random& random = draft.random;
    const std::vector<std::string> names = draft.stages().back().tensors;
    std::vector<const DraftTensor*> targets;
    for (const std::string& name : names) targets.push_back(&draft.tensor(name));

    Domain domain;
    std::vector<Position> positions = draw_positions(draft, *targets[0], domain);
    Stage stage = domain.stage(StageKind::Update, update_label(draft.stages()));
    stage.tensors = names;
    stage.index.clear();

    // Only the iterators that run in order may decide where the update goes.
    Scope ordered(draft, domain.reduce, targets);
    std::vector<Expr> previous_index;
    for (std::size_t place = 0; place < positions.size(); ++place) {
        Position& position = positions[place];
        const Extent& dimension = targets[0]->shape[place];
        if (!position.stored) {
            position.stored = position.previous = position.destination == Destination::Scatter
                                                      ? ordered.index_from_data(dimension).expr
                                                      : ordered.confined(ordered.any_index(), dimension).expr;
        }
        if (position.destination != Destination::Spatial && random.percent(12)) {
            position.previous = ordered.confined(ordered.any_index(), dimension).expr;
        }
        stage.index.push_back(position.stored);
        previous_index.push_back(position.previous);
    }

    Scope scope(draft, domain.axes(), targets);
    Value first;
    for (const std::string& name : names) {
        DraftTensor& target = draft.tensor(name);
        const Scalar type = target.declared.type;
        const Value previous{read(name, type, previous_index), target.span};
        const Recurring step = first.expr && first.type() == type && random.percent(30)
                                   ? Recurring{first.expr, hull(first.span, target.span)}
                                   : scope.recur(draft.policy.updates.draw(random), previous, domain.terms(),
                                                 [&](std::int64_t limit) { return scope.operand(type, limit); });
        stage.values.push_back(step.next);
        target.span = step.span;
        if (!first.expr) first = {previous.expr, step.span};
    }
    if (random.percent(draft.policy.where + 5)) {
        stage.where = random.percent(45) ? scope.compare_with_constant(first) : scope.condition();
    }
    draft.add_stage(std::move(stage));
}

}  // namespace loopsmith
