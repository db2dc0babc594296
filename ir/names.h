#pragma once

#include <iterator>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

// Look-ups in short lists.
namespace loopsmith {

// The enumerator whose name stands at its position in `names`.
template <typename Enum>
std::optional<Enum> enum_named(std::span<const std::string_view> names, std::string_view name) {
    for (std::size_t position = 0; position < names.size(); ++position) {
        if (names[position] == name) return static_cast<Enum>(position);
    }
    return std::nullopt;
}

// The first item with this name, or null.
template <typename Items>
auto find_named(Items& items, std::string_view name) -> decltype(&*std::begin(items)) {
    for (auto& item : items) {
        if (item.name == name) return &item;
    }
    return nullptr;
}

bool has_item(const auto& items, const auto& wanted) {
    for (const auto& item : items) {
        if (item == wanted) return true;
    }
    return false;
}

void add_once(auto& items, const auto& item) {
    if (!has_item(items, item)) items.push_back(item);
}

}  // namespace loopsmith
