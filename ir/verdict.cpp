#include "ir/verdict.h"

#include <array>

#include "ir/names.h"

namespace loopsmith {
namespace {

constexpr std::array<std::string_view, verdict_count> names{
    "pass", "refused",       "unsupported", "inconclusive", "wrong-value", "uninitialized",
    "race", "out-of-bounds", "invalid-ir",  "hang",         "crash"};

}  // namespace

std::string_view to_string(Verdict verdict) { return names[std::to_underlying(verdict)]; }

std::optional<Verdict> verdict_named(std::string_view name) { return enum_named<Verdict>(names, name); }

}  // namespace loopsmith
