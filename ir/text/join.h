#pragma once

#include <string>

#include "ir/print.h"

namespace loopsmith {

// The text of each item, with commas between.
std::string join(const auto& items, const auto& text_of) {
    std::string text;
    const char* separator = "";
    for (const auto& item : items) {
        text.append(separator).append(text_of(item));
        separator = ", ";
    }
    return text;
}

inline std::string join(const std::vector<Expr>& items) {
    return join(items, [](const Expr& item) { return to_string(item); });
}

}  // namespace loopsmith
