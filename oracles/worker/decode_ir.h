#pragma once

#include <fmt/format.h>

#include <algorithm>

#include "ir/statement.h"
#include "oracles/worker/json_reader.h"

// The parts that requests and replies share.
namespace loopsmith {

// The value of an enumeration, by one of the tables in spellings.h.
template <typename Enum>
Enum decode_enum(Json json, const auto& names) {
    const auto found = std::ranges::find(names, json.view());
    if (found == names.end()) json.fail(fmt::format("one of {}", fmt::join(names, ", ")));
    return static_cast<Enum>(found - names.begin());
}

Scalar decode_scalar(Json json);
// Of an object that may lack the key.
Verdict decode_verdict(Json object, std::string_view key, Verdict otherwise);
std::vector<Cell> decode_cells(Json json, Scalar type);
// Checks each node's number of operands. Their types are the checked machine's to judge.
Expr decode_expr(Json json);
Expr decode_optional_expr(Json object, std::string_view key);
// `steps` is the length of the schedule, which a refusal may point into.
Refusal decode_refusal(Json json, std::size_t steps);
Kernel decode_kernel(Json json, std::size_t steps);

}  // namespace loopsmith
