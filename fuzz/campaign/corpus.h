#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "fuzz/random.h"
#include "ir/case.h"
#include "oracles/outcome.h"

namespace loopsmith {

// One number for each kind of step, each pair of them on one stage, and each of them with each feature.
std::vector<std::uint64_t> coverage_of(const Case& subject);

// A flat folder of cases, each of which applied a pair of steps, or a step to a feature, that no smaller one did.
// It may be libFuzzer's folder too: any file that holds a valid case counts, and only our own are ever removed.
class Corpus {
public:
    // Makes the folder if need be, and prunes it. Throws UserError for a bad `.case` file that is not our own.
    explicit Corpus(std::string folder);

    // The cases that were there at the start, in turn, then nothing.
    [[nodiscard]] std::optional<Case> initial(std::uint64_t index);
    [[nodiscard]] std::optional<Case> pick(Random& random);
    // Keeps the case, with only the steps that were applied, if it adds something.
    void offer(const Case& subject, const Outcome& outcome);

private:
    bool adds_coverage(const std::vector<std::uint64_t>& marks);

    std::string folder_;
    std::mutex mutex_;
    std::vector<std::string> texts_;
    std::size_t initial_count_ = 0;
    std::unordered_set<std::uint64_t> covered_;
};

}  // namespace loopsmith
