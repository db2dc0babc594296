#include <algorithm>

#include "transforms/resolve/state.h"

namespace loopsmith::engine {
namespace {

bool moves_with(const Interval& interval, const Expr& loop) {
    return uses_variable(interval.low, loop->name) || uses_variable(interval.high, loop->name);
}

// After each iteration the whole of its interval is in storage. So the next needs only what lies beyond the leading
// end, as long as the trailing end never moves back.
std::optional<Interval> fresh_part(const Interval& now, const Level& level, const Judge& judge) {
    const Expr& loop = level.loop->variable;
    const Scope later = level.outer->scope.with(loop, number(1), level.loop->extent - 1);
    const Interval before{substitute(now.low, loop->name, loop - 1), substitute(now.high, loop->name, loop - 1)};
    const int gap = 1 + judge.planted("plant.window-too-far");
    const Expr is_first = at_most(loop, number(0));
    if (later.proves_at_most(before.low, now.low)) {
        return Interval{if_then_else(is_first, now.low, simplify(larger(now.low, before.high + gap), later)), now.high};
    }
    if (later.proves_at_most(now.high, before.high)) {
        return Interval{now.low,
                        if_then_else(is_first, now.high, simplify(smaller(now.high, before.low - gap), later))};
    }
    return std::nullopt;
}

}  // namespace

std::optional<Window> find_window(const Box& region, const std::vector<bool>& free, const Level& site,
                                  const Level& storage, const Judge& judge) {
    for (const Level* level = &site; level != &storage; level = level->outer) {
        const auto moves = [&](const Interval& interval) { return moves_with(interval, level->loop->variable); };
        const auto moving = std::ranges::count_if(region, moves);
        if (moving > 1) return std::nullopt;
        // The window can slide along a loop further out only if this one ran there in the iteration before.
        const bool goes_on = level->outer != &storage && storage.scope.proves_at_most(number(1), level->loop->extent);
        if (moving == 0 && goes_on) continue;

        const auto dimension = moving == 1 ? std::ranges::find_if(region, moves) - region.begin()
                                           : std::ranges::find(free, true) - free.begin();
        if (dimension == std::ssize(region)) return std::nullopt;
        const auto fresh = fresh_part(region[dimension], *level, judge);
        if (!fresh) return std::nullopt;
        return Window{static_cast<int>(dimension), simplify(*fresh, site.scope)};
    }
    return std::nullopt;
}

}  // namespace loopsmith::engine
