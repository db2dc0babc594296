#include "transforms/plan.h"

#include <algorithm>
#include <ranges>

#include "ir/error.h"

namespace loopsmith::engine {
bool Leaf::reads(std::string_view tensor) const {
    return block->reads_tensor(tensor) || (runs_init && block->init->reads_tensor(tensor));
}

Leaf& Branch::edit() {
    const auto copy = std::make_shared<Leaf>(*leaf);
    leaf = copy;
    return *copy;
}

Branch around(Branch inner, Expr variable, LoopKind kind) {
    Branch loop{std::move(variable), kind};
    loop.children.push_back(std::move(inner));
    return loop;
}

bool any_leaf(const Branch& branch, FunctionRef<bool(const Leaf&)> test) {
    if (branch.leaf) return test(*branch.leaf);
    return std::ranges::any_of(branch.children, [&](const Branch& child) { return any_leaf(child, test); });
}

std::size_t leaf_count(const Branch& branch) {
    std::size_t count = 0;
    each_leaf(branch, [&](const Leaf&) { ++count; });
    return count;
}

void each_leaf(const Branch& branch, FunctionRef<void(const Leaf&)> visitor) {
    if (branch.leaf) visitor(*branch.leaf);
    for (const Branch& child : branch.children) each_leaf(child, visitor);
}

void each_branch(Branch& branch, FunctionRef<void(Branch&)> visitor) {
    visitor(branch);
    for (Branch& child : branch.children) each_branch(child, visitor);
}

void edit_leaves(Branch& branch, FunctionRef<void(Leaf&)> editor) {
    each_branch(branch, [&](Branch& each) {
        if (each.leaf) editor(each.edit());
    });
}

bool Unit::reads(std::string_view tensor) const {
    return any_leaf(top, [&](const Leaf& leaf) { return leaf.reads(tensor); });
}

bool Unit::writes(std::string_view tensor) const {
    return any_leaf(top, [&](const Leaf& leaf) { return leaf.block->writes_tensor(tensor); });
}

bool Unit::reads_from(const Unit& producer) const {
    return any_leaf(producer.top, [&](const Leaf& leaf) {
        return std::ranges::any_of(leaf.block->writes, [&](const Region& written) { return reads(written.tensor); });
    });
}

const Leaf& Unit::first_leaf() const {
    const Branch* branch = &top;
    while (!branch->leaf) branch = &branch->children.front();
    return *branch->leaf;
}

bool Unit::is_unmerged() const {
    const std::string& tensor = first_leaf().block->writes.front().tensor;
    return !any_leaf(top, [&](const Leaf& leaf) { return !leaf.block->writes_tensor(tensor); });
}

Plan::Plan(const Program& program) : program(&program) {
    units.reserve(program.stages.size());
    for (const Stage& stage : program.stages) {
        Branch nest = nest_of(stage.name, make_block(stage));
        if (stage.kind == StageKind::Update) {
            units.back().top.children.push_back(std::move(nest));
        } else {
            insert(units.size(), std::move(nest));
        }
    }
}

const Tensor& Plan::tensor(std::string_view name) const {
    if (const Tensor* declared = program->find_tensor(name)) return *declared;
    const auto made = std::ranges::find(temps, name, &Tensor::name);
    if (made == temps.end()) refuse("skip.no-such-name", "there is no tensor `{}`", name);
    return **made;
}

std::string Plan::private_name(const std::string& tensor, std::string_view purpose) const {
    std::string name = fmt::format("{}.{}", tensor, purpose);
    for (int count = 2; std::ranges::find(temps, name, &Tensor::name) != temps.end(); ++count) {
        name = fmt::format("{}.{}{}", tensor, purpose, count);
    }
    return name;
}

void Plan::add_temp(std::string name, Scalar type, std::vector<Expr> shape) {
    temps.push_back(std::make_shared<const Tensor>(std::move(name), Role::Temp, type, std::move(shape)));
}

const Unit* Plan::writer_of(std::string_view tensor) const {
    const auto found = std::ranges::find_if(units, [&](const Unit& unit) { return unit.writes(tensor); });
    return found == units.end() ? nullptr : &*found;
}

int Plan::insert(std::size_t position, Branch nest) {
    units.insert(units.begin() + position, {.id = next_id, .top = around(std::move(nest), {})});
    return next_id++;
}

void Plan::insert_beside(int model, Side side, Branch nest) {
    place_like(insert(position(unit(model)) + (side == Side::After ? 1 : 0), std::move(nest)), model);
}

Unit& Plan::unit(int id) { return *std::ranges::find(units, id, &Unit::id); }

// What was computed or stored in its loops goes back to the default.
void Plan::remove(int id) {
    std::vector<Mark> guests;
    each_branch(unit(id).top, [&](Branch& loop) { std::ranges::copy(loop.marks, std::back_inserter(guests)); });
    for (const Mark& guest : guests) {
        erase_marks({guest.unit, true});
        unit(guest.unit).stored = Stored::WhereComputed;
        if (!guest.is_storage) unit(guest.unit).computed = Computed::AtRoot;
    }
    erase_marks({id, false});
    erase_marks({id, true});
    units.erase(units.begin() + position(unit(id)));
}

void Plan::erase_marks(Mark mark) {
    for (Unit& host : units) each_branch(host.top, [&](Branch& loop) { std::erase(loop.marks, mark); });
}

void Plan::place_like(int id, int model) {
    if (unit(model).computed != Computed::AtConsumer) return;
    unit(id).computed = Computed::AtConsumer;
    unit(id).stored = unit(model).stored;
    for (Unit& host : units) {
        each_branch(host.top, [&](Branch& loop) {
            for (const bool is_storage : {false, true}) {
                if (has_item(loop.marks, Mark{model, is_storage})) loop.marks.push_back({id, is_storage});
            }
        });
    }
}

void Plan::bring_together(int earlier, int later) {
    // The units from `earlier` up to `next` all depend on it.
    auto start = units.begin() + position(unit(earlier));
    for (auto next = start + 1; next < units.end() && next->id != later; ++next) {
        if (std::any_of(start, next, [&](const Unit& dependent) { return next->reads_from(dependent); })) continue;
        std::rotate(start++, next, next + 1);
    }
}

Expr loop_variable(const std::string& stage, const std::string& loop) { return variable(stage + "." + loop); }

std::string fresh_iterator(const Stage& stage, std::string name) {
    do name += "'";
    while (find_named(stage.spatial, name) != nullptr || find_named(stage.reduce, name) != nullptr);
    return name;
}

Branch nest_of(const std::string& stage, BlockRef block) {
    const auto leaf = std::make_shared<Leaf>(stage, std::move(block));
    leaf->runs_init = leaf->block->init != nullptr;
    for (std::size_t iterator = 0; iterator < leaf->block->iterators.size(); ++iterator) {
        const std::string& full = leaf->block->iterators[iterator];
        std::string name = full.substr(0, full.find('\''));
        while (leaf->map.loop_named(name) >= 0) name += "'";
        leaf->map.roots.push_back(leaf->map.add({name, loop_variable(stage, name), leaf->block->kinds[iterator]}));
    }
    Branch nest{.leaf = leaf};
    for (const auto& axis : std::views::reverse(leaf->map.axes)) nest = around(std::move(nest), axis.variable);
    return nest;
}

Branch shadow_nest(const Branch& from, const Leaf& leaf, const std::string& stage, BlockRef block) {
    const auto shadow = std::make_shared<Leaf>(stage, std::move(block), leaf.map);
    shadow->trimmed = leaf.trimmed;
    shadow->map.roots.resize(shadow->block->iterators.size());

    std::vector<const Branch*> loops;
    for (const Branch* at = &from; !at->leaf;) {
        loops.push_back(at);
        at = &*std::ranges::find_if(at->children, [&](const Branch& child) {
            return any_leaf(child, [&](const Leaf& each) { return &each == &leaf; });
        });
    }
    Branch nest{.leaf = shadow};
    for (const auto& loop : std::views::reverse(loops)) {
        Axis& axis = shadow->map.axes[leaf.map.loop_of(loop->variable)];
        axis.is_loop = axis.kind == IteratorKind::Spatial;
        if (!axis.is_loop) continue;
        if (stage != leaf.stage) axis.variable = loop_variable(stage, axis.name);
        nest = around(std::move(nest), axis.variable, loop->kind);
    }
    return nest;
}

}  // namespace loopsmith::engine
