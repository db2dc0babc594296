#include "oracles/halide/culprit.h"

#include <algorithm>
#include <cctype>
#include <tuple>
#include <vector>

namespace loopsmith::halide {
namespace {

struct Complaint {
    std::string_view phrase;
    std::vector<std::string_view> steps;  // the likeliest first
};

const std::vector<Complaint> complaints = {
    {"is stored outside the parallel", {"store_at"}},
    {"is hoisted outside the parallel", {"halide.hoist_storage"}},
    {"invalid location", {"halide.hoist_storage", "store_at", "compute_at", "pad"}},
    {"compute_with", {"merge"}},
    {"computed with", {"merge"}},
    {"Can only unroll", {"unroll"}},
    {"Can only vectorize", {"vectorize"}},
    {"is an output", {"compute_at", "store_at"}},
    {"ring_buffer", {"halide.ring_buffer"}},
    {"inline", {"compute_inline"}},
    {"Partition Policy", {"halide.partition"}},
    {"refetch", {"halide.prefetch"}},
    {"which has not been allocated", {"halide.prefetch"}},
    {"emoiz", {"halide.memoize"}},
    {"async Func", {"halide.async"}},
    {"atomic()", {"halide.atomic"}},
    {"Explicit storage bound", {"halide.bound_storage"}},
    {"registers", {"halide.store_in"}},
    {"upper bound on extent of realization", {"halide.store_in"}},
    {"Cannot wrap", {"cache_read", "halide.clone_in"}},
};

// Where the whole name first stands in the message, or npos.
std::size_t mention(std::string_view message, std::string_view name) {
    const auto continues = [&](std::size_t at) {
        return at < message.size() &&
               (std::isalnum(static_cast<unsigned char>(message[at])) || message[at] == '_' || message[at] == '$');
    };
    std::size_t at = name.empty() ? std::string_view::npos : message.find(name);
    while (at != std::string_view::npos && (continues(at - 1) || continues(at + name.size())))
        at = message.find(name, at + 1);
    return at;
}

}  // namespace

std::optional<int> culprit_of(std::string_view message, std::span<const AppliedStep> steps) {
    const auto complaint = std::ranges::find_if(complaints, [&](auto& each) { return message.contains(each.phrase); });
    if (complaint == complaints.end()) return std::nullopt;
    std::vector<AppliedStep> suspects;
    std::ranges::copy_if(steps, std::back_inserter(suspects),
                         [&](const AppliedStep& step) { return std::ranges::count(complaint->steps, step.name) > 0; });
    if (suspects.empty()) return std::nullopt;
    // The Func named first, then a loop that is named at all, the likeliest kind, and the latest step.
    return std::ranges::min(suspects, {},
                            [&](const AppliedStep& step) {
                                return std::tuple(mention(message, step.func),
                                                  mention(message, step.loop) == std::string_view::npos,
                                                  std::ranges::find(complaint->steps, step.name), -step.index);
                            })
        .index;
}

}  // namespace loopsmith::halide
