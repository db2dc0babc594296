#pragma once

#include <algorithm>
#include <optional>

namespace loopsmith {

// Holds the examination of failures to a quarter of the jobs' time. Every figure is in seconds.
class Quota {
public:
    Quota(int jobs, std::optional<double> duration) : jobs_(jobs), duration_(duration) {}

    // Failures that look like known defects get only what the campaign has earned so far.
    [[nodiscard]] bool allows_routine(double spent, double elapsed) const {
        return spent < routine_share * jobs_ * elapsed;
    }
    // The others may borrow from the time to come, but for a little that is kept for the last ones.
    [[nodiscard]] bool allows_urgent(double spent, double elapsed) const {
        const double horizon = std::min(elapsed + borrowed_seconds, duration_.value_or(elapsed + borrowed_seconds));
        return spent < (winding_down(elapsed) ? whole_share : urgent_share) * jobs_ * horizon;
    }
    // A reduction that is under way must end.
    [[nodiscard]] bool exhausted(double spent) const { return duration_ && spent >= whole_share * jobs_ * *duration_; }
    // A failure that is met now could not be reduced in time.
    [[nodiscard]] bool winding_down(double elapsed) const {
        return duration_ && *duration_ - elapsed < std::min(wind_down_share * *duration_, longest_wind_down);
    }

private:
    static constexpr double routine_share = 0.16;
    static constexpr double urgent_share = 0.22;
    static constexpr double whole_share = 0.245;
    static constexpr double borrowed_seconds = 300;
    static constexpr double wind_down_share = 0.03;
    static constexpr double longest_wind_down = 20;

    double jobs_;
    std::optional<double> duration_;
};

}  // namespace loopsmith
