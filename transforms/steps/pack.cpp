#include <algorithm>

#include "transforms/steps/retile.h"
#include "transforms/steps/steps.h"

namespace loopsmith::engine::steps {
namespace {

void require_counts(const std::vector<std::int64_t>& counts, std::string_view list) {
    for (const std::int64_t count : counts) {
        if (count >= 0 && count <= largest_factor) continue;
        refuse("pack.bad-tile", "`{}` holds {}; use numbers in 0..{}, where a tile of 0 leaves an iterator alone", list,
               count, largest_factor);
    }
}

// What depends on a size is checked at run time, so that learning the size never makes a valid schedule invalid.
Retiling tiling_of(Editor& edit, std::size_t iterator, std::int64_t tile, std::optional<std::int64_t> outer) {
    Judge& judge = edit.judge;
    const Expr& extent = edit.own.block().extents[iterator];
    const auto subject = [&] {
        return fmt::format("the extent {} of `{}`", to_string(extent), edit.own.block().iterators[iterator]);
    };
    const Expr least = simplify(tile_count(extent, number(tile)), judge.sizes);
    const Expr is_exact = divides(number(tile), extent);
    if (!edit.step.has("value")) {
        judge.demand(is_exact, judge.sizes, "pack.not-divisible", [&] {
            return fmt::format("the tile {} does not divide {}; add a `value` for the rest, or pick a tile that does",
                               tile, subject());
        });
    }
    if (outer) {
        judge.demand(at_most(number(*outer), least), judge.sizes, "pack.artificial-padding", [&] {
            return fmt::format(
                "of {} tiles of {} over {}, the last would hold only padding; use {} in `outer`, or leave it out",
                *outer, tile, subject(), to_string(least));
        });
        judge.demand(at_most(least, number(*outer)), judge.sizes, "pack.too-few-tiles", [&] {
            return fmt::format("{} tiles of {} do not cover {}; use {} in `outer`, or leave it out", *outer, tile,
                               subject(), to_string(least));
        });
    }
    return {outer ? number(*outer) : least, least, tile,
            edit.step.has("value") && decide(is_exact, judge.sizes) != true};
}

// The new inner loop runs inside those of all later iterators.
void check_order(const Editor& edit, std::size_t iterator) {
    const Block& block = edit.own.block();
    if (block.kinds[iterator] != IteratorKind::Ordered) return;
    for (std::size_t later = iterator + 1; later < block.iterators.size(); ++later) {
        if (edit.judge.sizes.proves_at_most(block.extents[later], number(1))) continue;
        edit.judge.object("pack.ordered",
                          "packing `{}` would move part of it inside `{}`, and change the order of the fold; give it "
                          "a tile of 0",
                          block.iterators[iterator], block.iterators[later]);
    }
}

}  // namespace

void pack(Editor& edit) {
    const std::vector<std::size_t> iterators = listed_iterators(edit, "tiles");
    const std::vector<std::int64_t>& tiles = edit.step.integers("tiles");
    const std::vector<std::int64_t>& outer = edit.step.integers("outer");
    if (!outer.empty()) listed_iterators(edit, "outer");
    require_counts(tiles, "tiles");
    require_counts(outer, "outer");
    if (iterators.size() + tiles.size() - std::ranges::count(tiles, 0) > most_iterators) {
        refuse("stage.too-large", "`{}` would have over {} iterators; pack fewer", edit.step.stage, most_iterators);
    }

    std::vector<Retiling> retilings(iterators.size());
    for (std::size_t listed = 0; listed < iterators.size(); ++listed) {
        if (tiles[listed] == 0) continue;
        if (tiles[listed] > 1) check_order(edit, iterators[listed]);
        retilings[iterators[listed]] = tiling_of(edit, iterators[listed], tiles[listed],
                                                 outer.empty() ? std::nullopt : std::optional(outer[listed]));
    }
    retile(edit, retilings, edit.step.has("value") ? edit.step.number("value") : Number(std::int64_t{0}), "packed");
}

}  // namespace loopsmith::engine::steps
