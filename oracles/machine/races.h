#pragma once

#include <cstdint>

namespace loopsmith::machine {

// A parallel loop that is running. The clock ticks whenever an iteration of any parallel loop begins.
struct ParallelFrame {
    std::uint64_t loop_began = 0;
    std::uint64_t iteration_began = 0;
    int loop = 0;  // in Code::loops
};

// What the iterations of one parallel loop have done to one element. It never needs clearing: a history that is
// older than the loop counts as empty.
class History {
public:
    // Each returns whether the loop now has a race on this element.
    bool read(const ParallelFrame& frame, bool atomic) {
        std::uint64_t facts = facts_for(frame, atomic);
        if ((facts & stored_by_this_iteration) == 0) facts |= read_before_own_store;
        return record(frame, facts);
    }

    bool store(const ParallelFrame& frame, bool atomic, bool changes_value) {
        std::uint64_t facts = facts_for(frame, atomic);
        if (changes_value && (facts & stored) != 0) facts |= stores_differ;
        return record(frame, facts | stored | stored_by_this_iteration);
    }

    [[nodiscard]] bool has_differing_stores() const { return (bits_ & stores_differ) != 0; }

private:
    static constexpr std::uint64_t stored = 1;
    static constexpr std::uint64_t stored_by_this_iteration = 2;
    static constexpr std::uint64_t several_iterations = 4;
    static constexpr std::uint64_t not_all_atomic = 8;
    static constexpr std::uint64_t stores_differ = 16;
    static constexpr std::uint64_t read_before_own_store = 32;
    static constexpr int fact_bits = 6;

    [[nodiscard]] std::uint64_t facts_for(const ParallelFrame& frame, bool atomic) const {
        const std::uint64_t last_access = bits_ >> fact_bits;
        std::uint64_t facts = bits_ & ((1 << fact_bits) - 1);
        if (last_access < frame.loop_began) {
            facts = 0;
        } else if (last_access < frame.iteration_began) {
            facts = (facts & ~stored_by_this_iteration) | several_iterations;
        }
        return atomic ? facts : facts | not_all_atomic;
    }

    bool record(const ParallelFrame& frame, std::uint64_t facts) {
        bits_ = frame.iteration_began << fact_bits | facts;
        constexpr std::uint64_t conflict = stored | several_iterations | not_all_atomic;
        return (facts & conflict) == conflict && (facts & (stores_differ | read_before_own_store)) != 0;
    }

    std::uint64_t bits_ = 0;  // the time of the last access, then the facts
};

}  // namespace loopsmith::machine
