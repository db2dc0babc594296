#include <fmt/format.h>

#include <algorithm>

#include "fuzz/campaign/keys/parts.h"

// Without passes to bla// Without passes to blame, the steps are all that tells defects apart.
namespace loopsmith::keys {
namespace {

// All tails that over-compute are one here, and so are all ways to overlap iterations.
Tags effects_of(Tags kinds) {
    for (std::string& kind : kinds) {
        const Part part = part_of(kind);
        if (part == Part::Overlaps) kind = "concurrent";
        if (part == Part::OverComputes) kind = "over-computed";
    }
    return to_tags(std::move(kinds));
}

}  // namespace

bool may_show(const Evidence& rare, const Evidence& common) {
    if (!rare.pass.empty() || !common.pass.empty() || common.traits.steps.empty()) return false;
    // A misplaced element can be a zero divisor.
    const bool traps = rare.traits.signature == "division by zero";
    if (!(is_silent(rare.traits.verdict) || traps) || !is_silent(common.traits.verdict)) return false;
    if (!special_uses(rare.subject, rare.traits.verdict).empty()) return false;
    const Tags more = effects_of(rare.traits.steps);
    const Tags fewer = effects_of(common.traits.steps);
    if (more != fewer) return has_all(more, fewer);
    // To keep the order of a fold is a duty of its own, for every step.
    const auto folds = [](const Case& subject) {
        return std::ranges::count(subject.program.stages, StageKind::Fold, &Stage::kind) > 0;
    };
    return rare.traits.verdict == common.traits.verdict && folds(rare.subject) == folds(common.subject);
}

Key step_key(const Evidence& evidence) {
    const auto& [traits, subject, pass] = evidence;
    if (!pass.empty() || !is_silent(traits.verdict)) return general_key(evidence);
    const auto with_verdict = [&](const std::string& text) {
        return Key{.text = fmt::format("{} [{}]", text, to_string(traits.verdict)), .names_verdict = true};
    };
    if (const Tags uses = special_uses(subject, traits.verdict); !uses.empty()) {
        const std::string text = "silent: " + uses.front();
        // A count can be too high or too low.
        return uses.front().starts_with("pack") ? with_verdict(text) : Key{text, true};
    }
    const std::string chief = chief_step(traits.steps);
    Traits telling = traits;
    std::erase(telling.features, "several outputs");
    // Padding adds a condition to a program that has none.
    if (!rounds_up(chief) && std::ranges::any_of(traits.steps, rounds_up)) {
        telling.features = all_tags(telling.features, {"condition"});
    }
    // A step that only shapes loops never looks at an index. What it can break is an order.
    if (part_of(chief) == Part::Shapes && has_tag(traits.features, "ordered")) telling.features = {"ordered"};
    Key key = general_key({telling, subject, pass});
    const bool has_many_duties = !chief.empty() && part_of(chief) == Part::Rewrites;
    return has_many_duties && telling_feature(telling).empty() ? with_verdict(key.text) : key;
}

}  // namespace loopsmith::keys
