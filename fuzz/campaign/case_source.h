#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fuzz/campaign/corpus.h"
#include "fuzz/campaign/traits.h"
#include "fuzz/generator.h"

namespace loopsmith {

struct SourceSettings {
    std::optional<Case> around;
    // Names of steps, or "split:TAIL".
    std::vector<std::string> focus;
    std::vector<std::string> skip;
};

// Throws UserError for a name that is no step, and for one that is both focused on and skipped.
void validate(const SourceSettings& settings);

// Where one target's cases come from. With no corpus and nothing to avoid, a case depends only on its seed and index.
class CaseSource {
public:
    // Names the steps of a known defect that this case is too likely to show.
    using Avoid = std::function<std::optional<Tags>(const Case&, Random&)>;

    CaseSource(SourceSettings settings, Capabilities capabilities, Corpus* corpus, Avoid avoid);

    [[nodiscard]] Case draw(std::uint64_t seed, std::uint64_t index) const;
    // The case that stands at this place in a run before anything is drawn: the one of --around, or the corpus's.
    [[nodiscard]] std::optional<Case> given(std::uint64_t place) const;

private:
    [[nodiscard]] Case draw_once(Random& random, const Steering& steering) const;
    [[nodiscard]] Case draw_focused(Random& random, const Steering& steering) const;
    [[nodiscard]] Case without_skipped(Case subject) const;

    SourceSettings settings_;
    Capabilities capabilities_;
    Corpus* corpus_;
    Avoid avoid_;
    Steering steering_;
};

}  // namespace loopsmith
