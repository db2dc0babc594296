#pragma once

#include <array>
#include <cstddef>
#include <initializer_list>

#include "fuzz/random.h"

namespace loopsmith {

// A weighted choice, small enough to copy for each case.
template <typename Choice>
class Odds {
public:
    struct Entry {
        Choice choice;
        int weight;
    };

    Odds(std::initializer_list<Entry> entries) {
        for (const Entry& entry : entries) set(entry.choice, entry.weight);
    }

    void set(Choice choice, int weight) {
        std::size_t place = 0;
        while (place < count_ && entries_[place].choice != choice) ++place;
        if (place == count_) ++count_;
        total_ += weight - entries_.at(place).weight;
        entries_[place] = {choice, weight};
    }

    // The first choice, if no weight is left.
    Choice draw(Random& random) const {
        if (total_ == 0) return entries_[0].choice;
        auto ticket = static_cast<int>(random.below(total_));
        std::size_t place = 0;
        while ((ticket -= entries_[place].weight) >= 0) ++place;
        return entries_[place].choice;
    }

    // Leaves each choice out with this chance.
    void thin(Random& random, int percent) {
        for (std::size_t place = 0; place < count_; ++place) {
            if (!random.percent(percent)) continue;
            total_ -= entries_[place].weight;
            entries_[place].weight = 0;
        }
    }

private:
    std::array<Entry, 16> entries_{};
    std::size_t count_ = 0;
    int total_ = 0;
};

}  // namespace loopsmith
