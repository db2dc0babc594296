#include <algorithm>
#include <numeric>

#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {

void transform_layout(Editor& edit) {
    const Tensor& tensor = edit.plan.tensor(edit.step.word("tensor"));
    const std::size_t rank = tensor.shape.size();
    std::vector<std::int64_t> unchanged(rank);
    std::iota(unchanged.begin(), unchanged.end(), 0);
    Layout layout{tensor.name, edit.step.integers("order"), edit.step.integers("tiles")};
    if (layout.order.empty()) layout.order = unchanged;
    if (layout.tiles.empty()) layout.tiles.resize(rank);
    const auto is_tile = [](std::int64_t tile) { return tile >= 0 && tile <= largest_factor; };
    if (!std::ranges::is_permutation(layout.order, unchanged) || layout.tiles.size() != rank ||
        !std::ranges::all_of(layout.tiles, is_tile)) {
        refuse("transform_layout.bad-list",
               "`{}` has {} dimensions; list each once in `order`, from 0, and give each a tile in 0..{}", tensor.name,
               rank, largest_factor);
    }
    const bool is_plain = layout.order == unchanged && std::ranges::count(layout.tiles, 0) == std::ssize(layout.tiles);
    if (tensor.role != Role::Temp && !is_plain) {
        edit.judge.object("transform_layout.not-temp",
                          "the caller fixes the layout of `{}`; use cache_read or cache_write, and "
                          "lay out the copy",
                          tensor.name);
    }

    if (edit.step.has("value")) {
        const auto fill = number_as(edit.step.number("value"), tensor.type);
        if (!fill) refuse("pad.bad-value", "the value does not fit {}; pick one that does", to_string(tensor.type));
        layout.fill = constant(tensor.type, *fill);
    }
    for (std::size_t dimension = 0; dimension < rank && !layout.fill; ++dimension) {
        const std::int64_t tile = layout.tiles[dimension];
        const Expr& extent = tensor.shape[layout.order[dimension]];
        if (tile == 0) continue;
        edit.judge.demand(divides(number(tile), extent), edit.judge.sizes, "transform_layout.not-divisible", [&] {
            return fmt::format(
                "the tile {} does not divide the extent {} of `{}`; add value=0, or pick a tile that does", tile,
                to_string(extent), tensor.name);
        });
    }
    std::erase_if(edit.plan.layouts, [&](const Layout& earlier) { return earlier.tensor == tensor.name; });
    if (!is_plain) edit.plan.layouts.push_back(std::move(layout));
}

}  // namespace loopsmith::engine::steps
