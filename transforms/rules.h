#pragma once

#include <bitset>
#include <span>
#include <string>
#include <string_view>

namespace loopsmith {

// A legality rule of the engine, or a planted error (named `plant.*`), which waiving switches on.
struct RuleInfo {
    std::string_view name;
    std::string_view summary;
    bool waivable;
};

std::span<const RuleInfo> rule_table();

// The rules that `--waive` named.
class Waivers {
public:
    Waivers() = default;
    // Throws UserError for a rule that is unknown or not waivable.
    explicit Waivers(std::span<const std::string> names);

    [[nodiscard]] bool empty() const { return waived_.none(); }
    [[nodiscard]] bool contains(std::string_view name) const;
    [[nodiscard]] bool contains(std::size_t table_index) const { return waived_[table_index]; }

private:
    std::bitset<128> waived_;
};

}  // namespace loopsmith
