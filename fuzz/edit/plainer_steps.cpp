#include <algorithm>

#include "fuzz/edit/edit.h"
#include "ir/outline.h"

// Some steps do what another does, and more. A defect that lies in the shared part shows under both.
namespace loopsmith {
namespace {

// The `pad` that adds the same terms as this `pad_einsum` or `pack`.
Step as_pad(const Stage& stage, const Step& step) {
    const bool packs = step.name() == "pack";
    const std::vector<std::int64_t>& entries = step.integers(packs ? "tiles" : "multiples");
    std::vector<Iterator> iterators = stage.spatial;
    iterators.insert(iterators.end(), stage.reduce.begin(), stage.reduce.end());
    std::vector<std::string> loops;
    std::vector<std::int64_t> multiples;
    for (std::size_t place = 0; place < std::min(entries.size(), iterators.size()); ++place) {
        if (entries[place] <= 1) continue;
        loops.push_back(iterators[place].name);
        multiples.push_back(entries[place]);
    }
    const Number value = packs && step.has("value") ? step.number("value") : Number(std::int64_t{0});
    return make_step(step.stage, "pad", {loops, multiples, std::vector(reads_of(stage).size() + 1, value)});
}

}  // namespace

bool has_plainer_step(std::string_view name) { return name == "pack" || name == "pad_einsum"; }

Edits plainer_steps(const Case& subject) {
    Edits edits;
    for (std::size_t place = 0; place < subject.steps.size(); ++place) {
        const Step& step = subject.steps[place];
        const Stage* stage = subject.program.find_stage(step.stage);
        if (!has_plainer_step(step.name()) || stage == nullptr) continue;
        edits.push_back(
            {[place, pad = as_pad(*stage, step)](Case& changed) { changed.steps[place] = pad; }, Follow::Drop});
    }
    return edits;
}

}  // namespace loopsmith
