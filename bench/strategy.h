#pragma once

#include <cstdint>
#include <string>
#include <unordered_set>
#include <vector>

#include "fuzz/generator.h"
#include "oracles/outcome.h"

namespace loopsmith::bench {

// plain      every kind of stage and step in every case
// subsets    each case does without a random subset of them
// favourite  the same, and one kind of step weighs eight times as much
// pairs      subsets, and a quarter are mutants of cases that applied a new pair of steps
// shapes     the same for cases that the engine lowers to a new shape of code
// near       the same for the cases that last showed a new defect
std::vector<std::string> strategy_names();

// One way of choosing cases.
class Strategy {
public:
    Strategy(std::string name, std::uint64_t seed, const Capabilities& capabilities);

    Case draw();
    void learn(const Case& subject, const Outcome& outcome);
    void learn_of_finding(const Case& subject);

private:
    std::string name_;
    Random random_;
    const Capabilities& capabilities_;
    std::vector<Case> parents_;
    std::unordered_set<std::uint64_t> covered_;
};

}  // namespace loopsmith::bench
