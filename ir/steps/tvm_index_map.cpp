#include "ir/steps/tvm_index_map.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ir/arithmetic.h"

namespace loopsmith {
namespace {

constexpr std::int64_t largest_extent = 1 << 15;  // so that a product of two is an i32

bool is_small(const std::optional<std::int64_t>& extent) { return extent > 0 && extent <= largest_extent; }

bool permute(std::vector<MappedAxis>& axes, const std::vector<std::int64_t>& order) {
    std::vector<std::int64_t> plain(order.size());
    std::iota(plain.begin(), plain.end(), 0);
    if (order.size() > axes.size() || !std::ranges::is_permutation(order, plain)) return false;
    const std::vector<MappedAxis> before = axes;
    for (std::size_t place = 0; place < order.size(); ++place) axes[place] = before[order[place]];
    return true;
}

bool bend(std::vector<MappedAxis>& axes, std::string_view map) {
    if (map == "plain") return true;
    if (axes.empty() || !is_small(axes.back().extent)) return false;
    const Expr index = axes.back().index;
    const std::int64_t extent = *axes.back().extent;
    if (map == "reverse") {
        axes.back().index = binary(Op::Sub, literal(extent - 1), index);
    } else if (map == "rotate") {
        axes.back().index = binary(Op::Mod, binary(Op::Add, index, literal(1)), literal(extent));
    } else {
        if (axes.size() < 2 || !is_small(axes.end()[-2].extent)) return false;
        const MappedAxis outer = axes.end()[-2];
        if (map == "skew") {
            axes.back() = {binary(Op::Add, outer.index, index), *outer.extent + extent - 1};
        } else {
            axes.pop_back();
            axes.back() = {binary(Op::Add, binary(Op::Mul, outer.index, literal(extent)), index),
                           *outer.extent * extent};
        }
    }
    return true;
}

bool tile(std::vector<MappedAxis>& axes, const std::vector<std::int64_t>& tiles) {
    const std::size_t count = std::min(tiles.size(), axes.size());
    for (std::size_t place = 0; place < count; ++place) {
        const std::int64_t size = tiles[place];
        if (size == 0) continue;
        if (!is_small(size)) return false;
        const MappedAxis whole = axes[place];
        axes[place].index = binary(Op::Div, whole.index, literal(size));
        if (whole.extent) axes[place].extent = ceil_div(*whole.extent, size);
        axes.push_back({binary(Op::Mod, whole.index, literal(size)), size});
    }
    return true;
}

}  // namespace

std::optional<std::vector<MappedAxis>> map_axes(const Step& step, std::vector<MappedAxis> axes) {
    const bool bends = std::ranges::count(step.spec->params, "map", &Param::name) > 0;
    const bool suits = permute(axes, step.integers("order")) && (!bends || bend(axes, step.word("map"))) &&
                       tile(axes, step.integers("tiles"));
    return suits ? std::optional(std::move(axes)) : std::nullopt;
}

}  // namespace loopsmith
