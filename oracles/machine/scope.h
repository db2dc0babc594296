#pragma once

#include <absl/container/flat_hash_map.h>

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace loopsmith::machine {

// Names that may hide outer ones.
template <typename Meaning>
class Scope {
public:
    Scope() {
        constexpr std::size_t usual_names = 14;
        current_.reserve(usual_names);
        hidden_.reserve(usual_names);
    }

    void bind(std::string_view name, Meaning meaning) {
        hidden_.emplace_back(name, std::exchange(current_[name], meaning));
    }

    [[nodiscard]] std::optional<Meaning> find(std::string_view name) const {
        const auto entry = current_.find(name);
        return entry == current_.end() ? std::nullopt : entry->second;
    }

    [[nodiscard]] std::size_t mark() const { return hidden_.size(); }

    // Undoes every binding since `mark`.
    void leave(std::size_t mark) {
        for (; hidden_.size() > mark; hidden_.pop_back()) current_[hidden_.back().first] = hidden_.back().second;
    }

private:
    absl::flat_hash_map<std::string_view, std::optional<Meaning>> current_;
    std::vector<std::pair<std::string_view, std::optional<Meaning>>> hidden_;
};

}  // namespace loopsmith::machine
