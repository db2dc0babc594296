#include "transforms/resolve/groups.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <numeric>

#include "transforms/resolve/state.h"

namespace loopsmith::engine {
namespace {

// For each unit, the position of the one at root that it lies in.
std::vector<std::size_t> roots_of(const Plan& plan) {
    const std::size_t count = plan.units.size();
    std::vector<std::size_t> hosts(plan.next_id, count);
    const auto record = [&](this const auto& self, const Branch& branch, std::size_t host) -> void {
        for (const Mark& mark : branch.marks) {
            if (!mark.is_storage) hosts[mark.unit] = host;
        }
        for (const Branch& child : branch.children) self(child, host);
    };
    for (const Unit& unit : plan.units) record(unit.top, plan.position(unit));

    std::vector<std::size_t> roots;
    roots.reserve(count);
    for (const Unit& unit : plan.units) {
        const Unit* host = &unit;
        for (std::size_t hops = 0; host->computed != Computed::AtRoot; ++hops) {
            if (hosts[host->id] == count || hops == count) refuse_place(*host);
            host = &plan.units[hosts[host->id]];
        }
        roots.push_back(plan.position(*host));
    }
    return roots;
}

}  // namespace

std::vector<Group> groups_of(const Plan& plan, Judge& judge) {
    // This stands for the copy of the plan too.
    judge.spend(16 * plan.units.size());
    const std::vector<std::size_t> roots = roots_of(plan);
    absl::flat_hash_map<std::string_view, std::size_t> writers;
    for (const Unit& unit : plan.units) {
        each_leaf(unit.top, [&](const Leaf& leaf) {
            for (const Region& written : leaf.block->writes) writers.emplace(written.tensor, plan.position(unit));
        });
    }

    std::vector<bool> is_read_outside(roots.size());
    const auto check_read = [&](const Leaf& reader, std::size_t root, const std::string& tensor) {
        const auto writer = writers.find(tensor);
        if (writer == writers.end() || roots[writer->second] == root) return;
        if (plan.units[writer->second].computed == Computed::AtConsumer) {
            is_read_outside[writer->second] = true;
        } else if (roots[writer->second] > root) {
            refuse("stage.order", "`{}` would run before `{}` is ready; leave one of them at root", reader.stage,
                   tensor);
        }
    };
    for (const Unit& unit : plan.units) {
        each_leaf(unit.top, [&](const Leaf& leaf) {
            const std::size_t root = roots[plan.position(unit)];
            for (const Region& read : leaf.block->reads) check_read(leaf, root, read.tensor);
            if (!leaf.runs_init) return;
            for (const Region& read : leaf.block->init->reads) check_read(leaf, root, read.tensor);
        });
    }

    std::vector<Group> groups(roots.size());
    for (std::size_t position = 0; position < roots.size(); ++position) {
        groups[roots[position]].members.push_back({position, is_read_outside[position]});
    }
    std::erase_if(groups, [](const Group& group) { return group.members.empty(); });
    return groups;
}

bool is_same(const Group& left, const Plan& left_plan, const Group& right, const Plan& right_plan) {
    return std::ranges::equal(left.members, right.members, [&](const Group::Member& one, const Group::Member& other) {
        return !one.is_read_outside && !other.is_read_outside &&
               left_plan.units[one.position] == right_plan.units[other.position];
    });
}

}  // namespace loopsmith::engine
