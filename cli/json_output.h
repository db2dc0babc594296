#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.h"

namespace loopsmith::cli {

using Document = nlohmann::ordered_json;

inline Flag json_flag(bool& json) { return {"--json", &json, "Print one JSON document"}; }

// A path or a compiler's message may hold bytes that are not UTF-8.
inline void print_json(const Document& document) {
    fmt::print("{}\n", document.dump(2, ' ', false, Document::error_handler_t::replace));
}

}  // namespace loopsmith::cli
