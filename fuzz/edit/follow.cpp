#include <algorithm>
#include <numeric>

#include "fuzz/edit/surgery.h"
#include "fuzz/params.h"
#include "ir/outline.h"

namespace loopsmith {
namespace {

using Extent = std::optional<std::int64_t>;
using Integers = std::vector<std::int64_t>;

// A factor that is to the new extent what `factor` was to the old: 1, a divisor, no divisor, the whole or more.
std::int64_t similar_factor(std::int64_t factor, Extent old_extent, Extent new_extent) {
    if (factor <= 1 || !old_extent || !new_extent || old_extent == new_extent || *new_extent < 1) return factor;
    if (factor >= *old_extent) return *new_extent + (factor > *old_extent ? 1 : 0);
    const bool divided = *old_extent % factor == 0;
    // Near the square root, so that both halves can be cut again.
    std::int64_t first = 2;
    while (first < factor && (first + 1) * (first + 1) <= *new_extent) ++first;
    if (factor < *new_extent && factor <= 4) first = factor;
    for (std::int64_t distance = 0; distance < std::min<std::int64_t>(*new_extent, 64); ++distance) {
        for (const std::int64_t near : {first - distance, first + distance}) {
            if (near > 1 && near < *new_extent && (*new_extent % near == 0) == divided) return near;
        }
    }
    return divided ? *new_extent : *new_extent + 1;
}

// What one entry of a list is for.
struct Entry {
    std::string label;
    Extent extent;
};

std::vector<Entry> entries_for(const Outline& outline, const Step& step, Per per) {
    const OutlineStage& stage = *outline.find_stage(step.stage);
    std::vector<Entry> entries;
    const auto add_loop = [&](const OutlineLoop& loop) { entries.push_back({loop.name, loop.extent}); };
    if (per == Per::Iterator) std::ranges::for_each(stage.iterators, add_loop);
    if (per == Per::Loop) std::ranges::for_each(stage.loops, add_loop);
    if (per == Per::ListedLoop)
        visit_names(step, {ParamKind::Loops}, [&](const auto& name) { add_loop(*stage.find_loop(name)); });
    if (per == Per::Operand && stage.definition != nullptr) {
        for (const Expr& read : reads_of(*stage.definition)) entries.push_back({read->name});
        entries.emplace_back();
    }
    if (per == Per::Dimension) {
        const auto tensors = names_in(step, {ParamKind::Tensor});
        const std::string& name = tensors.empty() ? stage.writes.front() : tensors.front();
        const Stage* definition = outline.program().find_stage(name);
        for (const Extent& extent : outline.find_tensor(name)->shape) {
            const bool named = definition != nullptr && entries.size() < definition->spatial.size();
            entries.push_back(
                {named ? definition->spatial[entries.size()].name : std::to_string(extent.value_or(-1)), extent});
        }
    }
    return entries;
}

// For each new entry, the place of the old one that it stands for.
std::vector<std::size_t> origins_of(const std::vector<Entry>& now, const std::vector<Entry>& was) {
    std::vector<std::size_t> origins(now.size());
    std::iota(origins.begin(), origins.end(), 0);
    if (now.size() == was.size()) return origins;
    auto next = was.begin();
    for (std::size_t place = 0; place < now.size(); ++place) {
        const auto found = std::ranges::find(next, was.end(), now[place].label, &Entry::label);
        origins[place] = std::min<std::size_t>((found != was.end() ? found : next) - was.begin(), was.size() - 1);
        if (found != was.end()) next = found + 1;
    }
    return origins;
}

template <typename Item>
void keep_entries(std::vector<Item>& list, const std::vector<std::size_t>& origins) {
    std::vector<Item> kept;
    for (const std::size_t origin : origins) kept.push_back(list[origin]);
    list = std::move(kept);
}

void keep_in_order(Integers& order, const std::vector<std::size_t>& origins) {
    Integers kept;
    for (const std::int64_t dimension : order) {
        const auto found = std::ranges::find(origins, static_cast<std::size_t>(dimension));
        if (found != origins.end()) kept.push_back(found - origins.begin());
    }
    order = std::move(kept);
}

// Walks the schedule before and after an edit side by side.
class Follower {
public:
    Follower(const Case& before, const Case& after, Follow follow)
        : was_(before.program), now_(after.program), follow_(follow) {}

    // Whether the step stays. It may rename in the `later` ones.
    bool follow(const Step& old_step, Step& step, std::span<Step> later) {
        if (was_.missing_name(old_step)) {
            // The outline does not know what the target refused, so this step may well apply.
            return step.spec != nullptr &&
                   (now_.find_stage(step.stage) != nullptr || was_.find_stage(old_step.stage) == nullptr);
        }
        const bool stays = step.spec != nullptr && adapt(old_step, step, later);
        was_.apply(old_step);
        if (stays) now_.apply(step);
        return stays;
    }

private:
    bool adapt(const Step& old_step, Step& step, std::span<Step> later) {
        const OutlineStage* stage = now_.find_stage(step.stage);
        if (stage == nullptr || follow_ == Follow::Drop) return !now_.missing_name(step);
        if (!trim_loops(old_step, step, *stage)) return false;
        if (now_.missing_name(step)) {
            // A fuse that has lost one of its loops leaves the other to stand for the fused one.
            auto loops = names_in(step, {ParamKind::Loop});
            std::erase_if(loops, [&](const auto& name) { return stage->find_loop(name) == nullptr; });
            const auto made = names_in(step, {ParamKind::NewLoop});
            if (loops.size() == 1 && made.size() == 1) rename_loop(later, step.stage, made.front(), loops.front());
            return false;
        }
        for (std::size_t place = 0; place < step.args.size(); ++place) adapt_argument(old_step, step, place);
        return true;
    }

    // Removes loops that are gone from the step's lists. False if that empties one.
    static bool trim_loops(const Step& old_step, Step& step, const OutlineStage& stage) {
        for (std::size_t place = 0; place < step.args.size(); ++place) {
            auto* names = std::get_if<std::vector<std::string>>(&step.args[place]);
            if (names == nullptr || names->empty()) continue;
            const bool renamed = step.args[place] != old_step.args[place];
            std::vector<std::string> kept;
            for (const std::string& name : *names) {
                if (stage.find_loop(name) != nullptr && !(renamed && has_item(kept, name))) kept.push_back(name);
            }
            if (kept.empty()) return false;
            *names = std::move(kept);
        }
        return true;
    }

    static Extent extent_cut(const Outline& outline, const Step& step) {
        const auto loops = names_in(step, {ParamKind::Loop});
        return loops.empty() ? std::nullopt : outline.find_stage(step.stage)->find_loop(loops.front())->extent;
    }

    void adapt_argument(const Step& old_step, Step& step, std::size_t place) {
        const Param& param = step.spec->params[place];
        auto* integers = std::get_if<Integers>(&step.args[place]);
        auto* numbers = std::get_if<std::vector<Number>>(&step.args[place]);
        const bool rescales = follow_ == Follow::Rescale && !is_order(param) && param.kind != ParamKind::Value;
        if (param.per == Per::Any) {
            const auto rescale = [&](std::int64_t& factor) {
                factor = similar_factor(factor, extent_cut(was_, old_step), extent_cut(now_, step));
            };
            if (auto* factor = std::get_if<std::int64_t>(&step.args[place]); rescales && factor != nullptr)
                rescale(*factor);
            if (rescales && integers != nullptr) std::ranges::for_each(*integers, rescale);
            return;
        }
        const std::vector<Entry> was = entries_for(was_, old_step, param.per);
        const std::vector<Entry> now = entries_for(now_, step, param.per);
        const std::size_t length = integers != nullptr ? integers->size() : numbers != nullptr ? numbers->size() : 0;
        if (length == 0 || length != was.size()) return;
        const std::vector<std::size_t> origins = origins_of(now, was);
        if (numbers != nullptr) return keep_entries(*numbers, origins);
        if (is_order(param)) return now.size() == was.size() ? void() : keep_in_order(*integers, origins);
        keep_entries(*integers, origins);
        for (std::size_t entry = 0; rescales && entry < now.size(); ++entry) {
            (*integers)[entry] = similar_factor((*integers)[entry], was[origins[entry]].extent, now[entry].extent);
        }
    }

    Outline was_;
    Outline now_;
    Follow follow_;
};

}  // namespace

void rename_loop(std::span<Step> steps, const std::string& stage, const std::string& from, const std::string& to) {
    std::vector<std::string> owners = {stage};
    const auto rename = [&](std::string& name) {
        if (name == from) name = to;
    };
    for (Step& step : steps) {
        if (step.spec == nullptr) continue;
        if (has_item(owners, step.stage)) {
            visit_names(step, {ParamKind::Loop, ParamKind::Loops, ParamKind::LoopArgs}, rename);
            visit_names(step, {ParamKind::NewStage}, [&](const std::string& made) { owners.push_back(made); });
        }
        const auto named = names_in(step, {ParamKind::Stage, ParamKind::Level});
        if (!named.empty() && has_item(owners, named.back())) visit_names(step, {ParamKind::OtherLoop}, rename);
    }
}

void rename_stage(std::span<Step> steps, const std::string& from, const std::string& to) {
    const auto rename = [&](std::string& name) {
        if (name == from) name = to;
    };
    for (Step& step : steps) {
        if (step.spec == nullptr) continue;
        rename(step.stage);
        visit_names(step, {ParamKind::Stage, ParamKind::Level, ParamKind::Tensor}, rename);
    }
}

void follow_edit(const Case& before, Case& after, Follow follow) {
    Follower follower(before, after, follow);
    std::vector<Step> kept;
    for (std::size_t place = 0; place < after.steps.size(); ++place) {
        Step& step = after.steps[place];
        if (follower.follow(before.steps[place], step, std::span(after.steps).subspan(place + 1)))
            kept.push_back(std::move(step));
    }
    after.steps = std::move(kept);
}

}  // namespace loopsmith
