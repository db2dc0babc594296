#include <algorithm>

#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {
namespace {

// Returns the id of the unit that now hosts the step's stage.
int place(Editor& edit, Mark mark) {
    const StagePath host(edit.plan, edit.step.word("stage"));
    edit.plan.erase_marks(mark);
    host.mark(edit.step.word("v"), mark);
    return host.unit().id;
}

}  // namespace

void compute_at(Editor& edit) {
    // The copies that `pad_einsum` and `pack` make have no name, so they go along with what they copy.
    std::vector<Unit*> moved{&edit.own.unit()};
    for (Unit& later : std::span(edit.plan.units).subspan(edit.plan.position(edit.own.unit()) + 1)) {
        if (!later.is_unnamed()) continue;
        if (std::ranges::any_of(moved, [&](const Unit* source) { return later.reads_from(*source); }))
            moved.push_back(&later);
    }
    for (Unit* unit : moved) {
        unit->computed = Computed::AtConsumer;
        place(edit, {unit->id, false});
    }
}

void reverse_compute_at(Editor& edit) {
    Unit& unit = edit.own.unit();
    unit.computed = Computed::AtProducer;
    const Unit& host = edit.plan.unit(place(edit, {unit.id, false}));
    if (&host >= &unit) {
        refuse("reverse_compute_at.form", "`{}` does not run before `{}`; name one of its producers",
               edit.step.word("stage"), edit.step.stage);
    }
    edit.plan.bring_together(host.id, unit.id);
}

void store_at(Editor& edit) {
    Unit& unit = edit.own.unit();
    if (edit.step.word("stage") == "root") {
        unit.stored = Stored::AtRoot;
        return edit.plan.erase_marks({unit.id, true});
    }
    if (!edit.step.has("v"))
        refuse("skip.no-such-name", "name a loop of `{}`, or write store_at(root)", edit.step.word("stage"));
    unit.stored = Stored::AtLoop;
    place(edit, {unit.id, true});
}

}  // namespace loopsmith::engine::steps
