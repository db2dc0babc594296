#include <algorithm>

#include "fuzz/edit/edit.h"
#include "fuzz/params.h"

// Some steps do what another does, and more. A defect that lies in the shared part shows under both.
namespace loopsmith {
namespace {

// The iterators that a `pad_einsum` or `pack` rounds up, and to which multiples.
struct Rounded {
    std::vector<std::string> loops;
    std::vector<std::int64_t> multiples;
};

Rounded rounded_by(const Step& step, const Stage& stage) {
    const std::vector<std::int64_t>& entries = step.integers(step.name() == "pack" ? "tiles" : "multiples");
    std::vector<Iterator> iterators = stage.spatial;
    iterators.insert(iterators.end(), stage.reduce.begin(), stage.reduce.end());
    Rounded rounded;
    for (std::size_t place = 0; place < std::min(entries.size(), iterators.size()); ++place) {
        if (entries[place] <= 1) continue;
        rounded.loops.push_back(iterators[place].name);
        rounded.multiples.push_back(entries[place]);
    }
    return rounded;
}

// A `pad` adds the same terms, and a `split` makes the same loops as a `pack` of one iterator.
std::vector<Step> stand_ins(const Step& step, const Stage& stage) {
    const bool packs = step.name() == "pack";
    const auto [loops, multiples] = rounded_by(step, stage);
    const Number value = packs && step.has("value") ? step.number("value") : Number(std::int64_t{0});
    std::vector steps = {
        make_step(step.stage, "pad", {loops, multiples, std::vector(reads_of(stage).size() + 1, value)})};
    if (packs && loops.size() == 1) {
        steps.push_back(
            make_step(step.stage, "split", {loops[0], loops[0], loops[0] + std::string(packed_suffix), multiples[0]}));
    }
    return steps;
}

}  // namespace

bool has_plainer_step(std::string_view name) { return name == "pack" || name == "pad_einsum"; }

Edits plainer_steps(const Case& subject) {
    Edits edits;
    for (std::size_t place = 0; place < subject.steps.size(); ++place) {
        const Step& step = subject.steps[place];
        const Stage* stage = subject.program.find_stage(step.stage);
        if (!has_plainer_step(step.name()) || stage == nullptr) continue;
        for (const Step& plainer : stand_ins(step, *stage)) {
            edits.push_back({[=](Case& changed) { changed.steps[place] = plainer; }, Follow::Drop});
        }
    }
    return edits;
}

}  // namespace loopsmith
