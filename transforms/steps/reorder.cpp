#include <algorithm>

#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {
namespace {

// Those with at most one iteration have no order to keep.
std::vector<int> ordered_axes(const Leaf& leaf, const Editor& edit, std::size_t top, std::size_t bottom) {
    std::vector<int> axes;
    for (std::size_t depth = top; depth <= bottom; ++depth) {
        const int axis = leaf.map.loop_of(edit.own.at(depth).variable);
        if (leaf.map.axes[axis].kind == IteratorKind::Ordered) axes.push_back(axis);
    }
    if (axes.size() < 2 || leaf.padding) return axes;
    const Scope& sizes = edit.judge.sizes;
    const Geometry geometry(leaf.map, leaf.block->domain(), sizes, edit.judge);
    std::erase_if(axes, [&](int axis) {
        return !geometry.extent(axis) || sizes.proves_at_most(geometry.extent(axis), number(1));
    });
    return axes;
}

}  // namespace

void reorder(Editor& edit) {
    std::vector<std::size_t> depths;
    for (const std::string& name : edit.step.words("loops")) {
        const std::size_t depth = edit.own.depth_of(name);
        if (has_item(depths, depth)) refuse("reorder.not-nested", "`{}` is listed twice; list each loop once", name);
        depths.push_back(depth);
    }
    std::vector<std::size_t> places = depths;
    std::ranges::sort(places);
    if (places == depths) return;
    const std::size_t top = *std::ranges::mismatch(places, depths).in1;
    const std::size_t bottom = *std::mismatch(places.rbegin(), places.rend(), depths.rbegin()).first;
    for (std::size_t depth = top; depth < bottom; ++depth) {
        if (edit.own.at(depth).children.size() == 1) continue;
        refuse("reorder.not-nested", "{} holds several pieces or stages; reorder before the step that put them there",
               edit.own.at(depth).variable->name);
    }

    std::vector<std::pair<const Leaf*, std::vector<int>>> orders;
    each_leaf(edit.own.at(bottom),
              [&](const Leaf& leaf) { orders.emplace_back(&leaf, ordered_axes(leaf, edit, top, bottom)); });
    std::vector<Branch> headers;
    for (const std::size_t depth : depths) {
        Branch& loop = edit.own.at(depth);
        headers.push_back({loop.variable, loop.kind, std::move(loop.marks)});
    }
    for (std::size_t rank = 0; rank < places.size(); ++rank) {
        Branch& loop = edit.own.at(places[rank]);
        loop.variable = headers[rank].variable;
        loop.kind = headers[rank].kind;
        loop.marks = std::move(headers[rank].marks);
    }
    for (const auto& [leaf, before] : orders) {
        const std::vector<int> after = ordered_axes(*leaf, edit, top, bottom);
        const auto [was, now] = std::ranges::mismatch(before, after);
        if (was == before.end()) continue;
        edit.judge.object("reorder.ordered",
                          "`{}` depends on the order of its terms, and `{}` would move outside `{}`; "
                          "move only spatial loops",
                          leaf->stage, leaf->map.axes[*now].name, leaf->map.axes[*was].name);
    }
}

}  // namespace loopsmith::engine::steps
