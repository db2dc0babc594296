#include <algorithm>

#include "fuzz/edit/surgery.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

using Names = std::vector<std::string>;

void erase_stages(Program& program, const Names& tensors) {
    std::erase_if(program.stages, [&](const Stage& stage) { return stage.tensors == tensors; });
}

void erase_tensors(Program& program, const Names& tensors) {
    erase_stages(program, tensors);
    std::erase_if(program.tensors, [&](const Tensor& tensor) { return has_item(tensors, tensor.name); });
}

void set_role(Program& program, const Names& tensors, Role role) {
    for (const std::string& name : tensors) tensor_in(program, name).role = role;
}

// The tensors that the stage reads, other than its own.
Names sources_of(const Stage& stage) {
    Names sources;
    for (const Expr& read : reads_of(stage)) {
        if (!has_item(stage.tensors, read->name)) add_once(sources, read->name);
    }
    return sources;
}

// The first stage after this one that reads it, or null.
const Stage* first_reader(const Program& program, const Stage& stage) {
    for (const Stage& other : program.stages) {
        if (std::ranges::find_first_of(stage.tensors, sources_of(other)) != stage.tensors.end()) return &other;
    }
    return nullptr;
}

// The steps of a stage that goes are the schedule's only hope of keeping its effect, so another stage takes them.
void hand_over_steps(Case& subject, const Stage& from, const Stage* to) {
    if (to == nullptr) return;
    const auto rename_all = [&](const auto& old_name, const auto& new_name) {
        for (const auto list : {&Stage::spatial, &Stage::reduce}) {
            for (std::size_t place = 0; place < std::min((from.*list).size(), (to->*list).size()); ++place) {
                rename_loop(subject.steps, from.name, old_name((from.*list)[place].name),
                            new_name((from.*list)[place].name, (to->*list)[place].name));
            }
        }
    };
    // By way of names that no loop can have, as two iterators may swap theirs.
    const auto hidden = [](const std::string& name, auto&&... /*new name*/) { return "?" + name; };
    rename_all(std::identity(), hidden);
    rename_all(hidden, [](const std::string& /*old name*/, const std::string& name) { return name; });
    rename_stage(subject.steps, from.name, to->name);
}

Edit make_only_output(const Stage& stage) {
    return {[=](Case& changed) {
        for (Tensor& tensor : changed.program.tensors) {
            if (tensor.role == Role::Output) tensor.role = Role::Temp;
        }
        set_role(changed.program, stage.tensors, Role::Output);
    }};
}

// Removes a stage that nothing reads. What only it read becomes an output.
Edit cut_off(const Stage& stage, bool hand_over) {
    return {[=](Case& changed) {
        Program& program = changed.program;
        erase_tensors(program, stage.tensors);
        const Stage* heir = nullptr;
        for (const std::string& source : sources_of(stage)) {
            if (tensor_in(program, source).role == Role::Input) continue;
            const Names tuple = tuple_of(program, source);
            if (!is_read(program, source)) set_role(program, tuple, Role::Output);
            heir = program.find_stage(tuple.front());
        }
        if (hand_over) hand_over_steps(changed, stage, heir);
    }};
}

Edit turn_into_input(const Stage& stage, std::optional<ValueRange> range) {
    return {[=](Case& changed) {
        erase_stages(changed.program, stage.tensors);
        set_role(changed.program, stage.tensors, Role::Input);
        for (const std::string& name : stage.tensors) tensor_in(changed.program, name).range = range;
    }};
}

// Removes a stage of one tensor. Each read of it becomes what `instead` makes of that read.
Edit replace_reads(const Stage& stage, std::string heir, std::function<Expr(const Expr&)> instead) {
    return {[=](Case& changed) {
        erase_tensors(changed.program, stage.tensors);
        rewrite_slots(changed.program, [&](const Expr& node) {
            return node->op == Op::Read && node->name == stage.name ? instead(node) : Expr();
        });
        hand_over_steps(changed, stage, changed.program.find_stage(heir));
    }};
}

Expr inlined(const Stage& stage, const Expr& read) {
    return rewrite(stage.body(), [&](const Expr& node) {
        const Iterator* iterator = node->op == Op::Var ? find_named(stage.spatial, node->name) : nullptr;
        return iterator != nullptr ? read[static_cast<std::size_t>(iterator - stage.spatial.data())] : fold_index(node);
    });
}

void add_bypasses(Edits& edits, const Program& program, const Stage& stage, const Stage& reader) {
    if (stage.tensors.size() > 1) return;
    for (const std::string& name : sources_of(stage)) {
        const Tensor& source = *program.find_tensor(name);
        if (source.shape.size() != stage.spatial.size()) continue;
        Edit edit = replace_reads(stage, name, [=](const Expr& node) {
            return cast(node->type.scalar, read(source.name, source.type, node->args));
        });
        edits.push_back({[apply = std::move(edit.apply)](Case& changed) {
            apply(changed);
            grow_to_reads(changed.program);
        }});
    }
    if (stage.kind == StageKind::Map)
        edits.push_back(replace_reads(stage, reader.name, [=](const Expr& node) { return inlined(stage, node); }));
}

// Whether the default data, which has zeros and nines, may be too wild for a stage that becomes an input.
bool needs_tame_data(const Program& program) {
    bool found = std::ranges::count(program.stages, StageKind::Prod, &Stage::kind) > 0;
    visit_places(program, [&](const Place& /*place*/, const Expr& node) {
        found |=
            ((node->op == Op::Div || node->op == Op::Mod) && node[1]->op != Op::Const) || bits(node->type.scalar) == 8;
    });
    return found;
}

Edit drop_from_tuple(const Stage& stage, std::size_t part) {
    return {[=](Case& changed) {
        const auto offset = static_cast<std::ptrdiff_t>(part);
        for (Stage& each : changed.program.stages) {
            if (each.tensors != stage.tensors) continue;
            each.tensors.erase(each.tensors.begin() + offset);
            each.values.erase(each.values.begin() + offset);
            if (each.kind != StageKind::Update) each.name = each.tensor();
        }
        std::erase_if(changed.program.tensors,
                      [&](const Tensor& tensor) { return tensor.name == stage.tensors[part]; });
        if (part == 0) rename_stage(changed.steps, stage.name, stage.tensors[1]);
    }};
}

void to_sum(Stage& stage) {
    rewrite_slots(stage, [](const Expr& node) {
        return node->op == Op::Var && node->name == accumulator ? literal(0, node->type.scalar) : Expr();
    });
    stage.kind = StageKind::Sum;
}

// An update becomes the definition: a fold that starts from the old one, or a sum. It keeps its spatial dimensions.
Edit update_to_definition(std::size_t place, StageKind kind) {
    return {[=](Case& changed) {
        std::vector<Stage>& stages = changed.program.stages;
        for (std::size_t dimension = stages[place].index.size(); dimension-- > 0;) {
            if (iterator_at(stages[place], dimension) != nullptr) continue;
            drop_dimension(changed.program, std::string(stages[place].tensor()), dimension);
        }
        const Stage update = stages[place];
        Stage fold = update;
        fold.name = update.tensor();
        fold.kind = StageKind::Fold;
        fold.start = inlined(stages[place - 1], read(fold.name, fold.body()->type, fold.index));
        rewrite_slots(fold, [&](const Expr& node) {
            const bool is_own = node->op == Op::Read && node->name == fold.name;
            return is_own ? variable(std::string(accumulator), node->type) : Expr();
        });
        if (kind == StageKind::Sum) to_sum(fold);
        stages[place - 1] = std::move(fold);
        stages.erase(stages.begin() + static_cast<std::ptrdiff_t>(place));
        rename_stage(changed.steps, update.name, update.tensor());
    }};
}

// The caller must still get rid of its reduction iterators.
void keep_only_term(Stage& stage) {
    to_sum(stage);
    stage.where = stage.start = {};
    stage.kind = StageKind::Map;
}

void to_map(Stage& stage) {
    keep_only_term(stage);
    while (!stage.reduce.empty()) drop_iterator(stage, stage.reduce.back().name);
}

// Keeps the loops, and so the steps, but makes them all spatial: each term gets an element of its own. Other stages
// read the first.
void spread_terms(Program& program, std::size_t place) {
    Stage& stage = program.stages[place];
    if (stage.kind != StageKind::Update) keep_only_term(stage);
    for (const Iterator& iterator : std::exchange(stage.reduce, {})) {
        for (const std::string& tensor : stage.tensors) tensor_in(program, tensor).shape.push_back(iterator.extent);
        for (Stage& other : program.stages) {
            const bool writes = other.tensors == stage.tensors;
            const Expr position = writes ? variable(iterator.name) : literal(0);
            rewrite_slots(other, [&](const Expr& node) {
                if (node->op != Op::Read || !has_item(stage.tensors, node->name)) return Expr();
                std::vector<Expr> index = node->args;
                index.push_back(position);
                return with_args(node, std::move(index));
            });
            if (!writes) continue;
            other.spatial.push_back(iterator);
            other.index.push_back(position);
        }
    }
}

}  // namespace

Edits drop_stages(const Case& subject) {
    const Program& program = subject.program;
    const bool tame = needs_tame_data(program);
    Edits edits;
    for (const Stage& stage : program.stages) {
        if (stage.kind != StageKind::Update) edits.push_back(make_only_output(stage));
    }
    for (auto stage = program.stages.rbegin(); stage != program.stages.rend(); ++stage) {
        if (stage->kind == StageKind::Update) {
            edits.push_back({[update = *stage](Case& changed) {
                std::erase(changed.program.stages, update);
                hand_over_steps(changed, update, changed.program.find_stage(update.tensor()));
            }});
        } else if (const Stage* reader = first_reader(program, *stage)) {
            edits.push_back(turn_into_input(*stage, std::nullopt));
            if (tame) edits.push_back(turn_into_input(*stage, ValueRange{1, 2}));
            add_bypasses(edits, program, *stage, *reader);
        } else {
            edits.push_back({[tensors = stage->tensors](Case& changed) { erase_tensors(changed.program, tensors); }});
            edits.push_back(cut_off(*stage, false));
            edits.push_back(cut_off(*stage, true));
        }
    }
    for (const Tensor& tensor : program.tensors) {
        if (tensor.role == Role::Input && !is_read(program, tensor.name)) {
            edits.push_back({[name = tensor.name](Case& changed) { erase_tensors(changed.program, {name}); }});
        }
    }
    return edits;
}

Edits simplify_stages(const Case& subject) {
    Edits edits;
    for (std::size_t place = 0; place < subject.program.stages.size(); ++place) {
        const Stage& stage = subject.program.stages[place];
        const auto add = [&](void (*change)(Stage&)) {
            edits.push_back({[=](Case& changed) { change(changed.program.stages[place]); }});
        };
        if (stage.kind != StageKind::Map && stage.kind != StageKind::Update) add(to_map);
        if (!stage.reduce.empty()) edits.push_back({[=](Case& changed) { spread_terms(changed.program, place); }});
        if (stage.where) add([](Stage& changed) { changed.where = {}; });
        if (stage.start) add([](Stage& changed) { changed.start = {}; });
        if (stage.kind > StageKind::Sum && stage.kind != StageKind::Update) add(to_sum);
        if (stage.kind == StageKind::Update) {
            const bool follows_map = subject.program.stages[place - 1].kind == StageKind::Map;
            if (!follows_map || stage.tensors.size() > 1) continue;
            for (const StageKind kind : {StageKind::Sum, StageKind::Fold})
                edits.push_back(update_to_definition(place, kind));
            continue;
        }
        for (std::size_t part = 0; stage.tensors.size() > 1 && part < stage.tensors.size(); ++part)
            edits.push_back(drop_from_tuple(stage, part));
        if (subject.program.find_tensor(stage.name)->role == Role::Output &&
            first_reader(subject.program, stage) != nullptr) {
            edits.push_back(
                {[tensors = stage.tensors](Case& changed) { set_role(changed.program, tensors, Role::Temp); }});
        }
    }
    return edits;
}

}  // namespace loopsmith
