#include "transforms/explain.h"

#include <algorithm>

#include "transforms/scheduler.h"

namespace loopsmith {

Explanation explain(const Case& subject, const Waivers& waivers) {
    std::vector<std::string> notes;
    engine::Scheduler scheduler(subject.program, waivers, &notes);
    Explanation result{.kernel = scheduler.kernel()};
    std::string code = result.unscheduled = to_string(result.kernel.body);
    std::vector<std::string> told;
    for (int position = 0; position < std::ssize(subject.steps); ++position) {
        notes.clear();
        StepAccount& account = result.steps.emplace_back(scheduler.apply(subject.steps[position], position));
        if (account.refusal) continue;
        std::ranges::copy_if(notes, std::back_inserter(account.notes),
                             [&](auto& note) { return !has_item(told, note); });
        told.insert(told.end(), account.notes.begin(), account.notes.end());
        result.kernel = scheduler.kernel();
        std::string now = to_string(result.kernel.body);
        if (now != code) account.code = code = std::move(now);
    }
    return result;
}

Structure structure_of(const Kernel& kernel) {
    Structure structure;
    const auto count = [&](const Expr& expr) {
        visit(expr, [&](const Expr& node) { structure.conditions += node->op == Op::If ? 1 : 0; });
    };
    const Overloaded record{
        [&](const For& loop) {
            // The variable is "stage.name", with primes if the name was used before.
            const std::size_t dot = loop.variable.rfind('.');
            std::string name = loop.variable.substr(dot + 1);
            std::erase(name, '\'');
            structure.loops.push_back({loop.variable.substr(0, dot), std::move(name), loop.extent, loop.kind});
            count(loop.extent);
        },
        [&](const IfThen& branch) {
            ++structure.conditions;
            count(branch.condition);
        },
        [&](const Store& store) {
            std::ranges::for_each(store.indices, count);
            count(store.value);
        },
        [&](const Let& let) { count(let.value); },
        [&](const Allocate& buffer) { structure.buffers.push_back(buffer); },
        [](const Assert&) {},
    };
    visit(kernel.body, [&](const Statement& statement) { std::visit(record, statement); });
    return structure;
}

}  // namespace loopsmith
