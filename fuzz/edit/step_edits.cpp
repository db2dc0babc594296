#include <algorithm>

#include "fuzz/edit/surgery.h"
#include "fuzz/params.h"
#include "ir/statement.h"

namespace loopsmith {
namespace {

using Names = std::vector<std::string>;

// Removes a step, and gives the steps after it to `rename`.
Edit bypass(std::size_t place, std::function<void(std::span<Step>)> rename) {
    return {[=](Case& changed) {
        changed.steps[place].spec = nullptr;
        rename(std::span(changed.steps).subspan(place + 1));
    }};
}

// Later steps use one of the step's own loops in place of those that it made.
void bypass_loops(Edits& edits, const Step& step, std::size_t place) {
    const Names made = names_in(step, {ParamKind::NewLoop});
    std::vector<Names> choices;
    if (made.size() > 1) choices.push_back(made);
    for (const std::string& name : made) choices.push_back({name});
    for (const std::string& loop : names_in(step, {ParamKind::Loop})) {
        for (const Names& chosen : choices) {
            edits.push_back(bypass(place, [=, stage = step.stage](std::span<Step> later) {
                for (const std::string& name : chosen) rename_loop(later, stage, name, loop);
            }));
        }
    }
}

// The same for the loops that `pack` makes without being told their names.
void bypass_packed_loops(Edits& edits, const Case& subject, std::size_t place) {
    Names packed;
    for (const Step& later : std::span(subject.steps).subspan(place + 1)) {
        using enum ParamKind;
        visit_names(later, {Loop, Loops, LoopArgs, OtherLoop}, [&](const std::string& name) {
            if (name.ends_with(packed_suffix)) add_once(packed, name);
        });
    }
    edits.push_back(bypass(place, [=, stage = subject.steps[place].stage](std::span<Step> later) {
        for (const std::string& name : packed) {
            rename_loop(later, stage, name, name.substr(0, name.size() - packed_suffix.size()));
        }
    }));
}

// Later steps use the stage that was copied, or the step's own, in place of the one that it made.
void bypass_stage(Edits& edits, const Program& program, const Step& step, std::size_t place) {
    Names stand_ins = names_in(step, {ParamKind::Tensor});
    stand_ins.push_back(step.stage);
    for (const std::string& made : names_in(step, {ParamKind::NewStage})) {
        for (const std::string& stand_in : stand_ins) {
            const Stage* definition = program.find_stage(stand_in);
            const auto iterators = definition != nullptr ? definition->spatial : std::vector<Iterator>();
            edits.push_back(bypass(place, [=](std::span<Step> later) {
                for (std::size_t dimension = 0; dimension < iterators.size(); ++dimension) {
                    rename_loop(later, made, "i" + std::to_string(dimension), iterators[dimension].name);
                }
                rename_stage(later, made, stand_in);
            }));
        }
    }
}

std::vector<std::int64_t> smaller_numbers(std::int64_t value, std::initializer_list<std::int64_t> plain) {
    std::vector<std::int64_t> smaller;
    const auto add = [&](std::int64_t other) {
        if (value < 0 ? other > value && -other > value : other < value) add_once(smaller, other);
    };
    std::ranges::for_each(plain, add);
    if (value > 4) add(value / 2);
    if (value > 1) add(value - 1);
    return smaller;
}

template <typename Item>
void add_shorter_lists(std::vector<Arg>& simpler, const std::vector<Item>& list) {
    for (std::size_t place = 0; list.size() > 1 && place < list.size(); ++place) {
        std::vector<Item> shorter = list;
        shorter.erase(shorter.begin() + static_cast<std::ptrdiff_t>(place));
        simpler.emplace_back(std::move(shorter));
    }
}

std::vector<Arg> simpler_arguments(const Param& param, const Arg& arg) {
    std::vector<Arg> simpler;
    if (std::holds_alternative<std::monostate>(arg)) return simpler;
    if (param.optional && param.kind != ParamKind::OtherLoop) simpler.emplace_back();
    std::visit(Overloaded{
                   [&](std::int64_t value) {
                       const auto smaller = param.kind == ParamKind::Factor ? smaller_numbers(value, {2, 1, 3})
                                                                            : smaller_numbers(value, {0, 1, 2});
                       simpler.insert(simpler.end(), smaller.begin(), smaller.end());
                   },
                   [&](const std::string& word) {
                       if (param.optional && has_item(param.choices, word)) {
                           std::for_each(param.choices.begin() + 1,
                                         std::max(std::ranges::find(param.choices, word), param.choices.begin() + 1),
                                         [&](std::string_view plainer) { simpler.emplace_back(std::string(plainer)); });
                       }
                       if (param.kind == ParamKind::Factor)
                           simpler.insert(simpler.end(), {std::int64_t{2}, std::int64_t{3}});
                   },
                   [&](const Names& loops) { add_shorter_lists(simpler, loops); },
                   [&](const std::vector<std::int64_t>& list) {
                       if (is_order(param)) return;
                       if (param.per == Per::Any) add_shorter_lists(simpler, list);
                       for (std::size_t place = 0; place < list.size(); ++place) {
                           for (const std::int64_t smaller : smaller_numbers(list[place], {0, 1, 2})) {
                               std::get<std::vector<std::int64_t>>(simpler.emplace_back(list))[place] = smaller;
                           }
                       }
                   },
                   [&](const std::vector<Number>& list) {
                       for (std::size_t place = 0; place < list.size(); ++place) {
                           std::get<std::vector<Number>>(simpler.emplace_back(list))[place] = std::int64_t{0};
                       }
                   },
                   [](const auto& /*a float*/) {},
               },
               arg);
    return simpler;
}

}  // namespace

Edits drop_steps(const Case& subject, std::size_t at_once) {
    Edits edits;
    // From the end, where no other step depends on them.
    for (std::size_t end = subject.steps.size(); end > 0; end -= std::min(end, at_once)) {
        const auto drop = [=](Case& changed) {
            for (std::size_t place = end - std::min(end, at_once); place < end; ++place)
                changed.steps[place].spec = nullptr;
        };
        edits.push_back({drop, Follow::Drop});
    }
    return edits;
}

Edits bypass_steps(const Case& subject) {
    Edits edits;
    for (std::size_t place = 0; place < subject.steps.size(); ++place) {
        bypass_loops(edits, subject.steps[place], place);
        if (subject.steps[place].name() == "pack") bypass_packed_loops(edits, subject, place);
        bypass_stage(edits, subject.program, subject.steps[place], place);
    }
    return edits;
}

Edits simplify_arguments(const Case& subject) {
    Edits edits;
    for (std::size_t place = 0; place < subject.steps.size(); ++place) {
        const Step& step = subject.steps[place];
        for (std::size_t param = 0; param < step.args.size(); ++param) {
            if (step.spec->params[param].kind == ParamKind::Level && param + 1 < step.args.size()) {
                const auto to_root = [=](Case& changed) {
                    changed.steps[place].args[param] = "root";
                    changed.steps[place].args[param + 1] = Arg();
                };
                edits.push_back({to_root, Follow::Drop});
            }
            for (const Arg& simpler : simpler_arguments(step.spec->params[param], step.args[param])) {
                // Other lists follow a list of loops, but must not follow their own edit.
                const Follow follow = std::holds_alternative<Names>(simpler) ? Follow::Trim : Follow::Drop;
                edits.push_back({[=](Case& changed) { changed.steps[place].args[param] = simpler; }, follow});
            }
        }
    }
    return edits;
}

Edits drop_options(const Case& subject) {
    Edits edits;
    if (subject.options.size() > 1) edits.push_back({[](Case& changed) { changed.options.clear(); }, Follow::Drop});
    for (const Option& option : subject.options)
        edits.push_back({[=](Case& changed) { std::erase(changed.options, option); }, Follow::Drop});
    return edits;
}

}  // namespace loopsmith
