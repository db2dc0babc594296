#include "fuzz/campaign/defect_key.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace loopsmith {
namespace {

// Steps that mostly shape the loops in which another step goes wrong, the most innocent first.
constexpr std::array<std::string_view, 4> enablers = {"split", "split:exact", "reorder", "fuse"};

std::ptrdiff_t suspicion(std::string_view step) { return std::ranges::find(enablers, step) - enablers.begin(); }

}  // namespace

bool symptom_names_defect(const Traits& traits) {
    if (traits.verdict != Verdict::Crash || traits.signature.contains("generated code")) return false;
    // A source line, or functions from the stack: see signature_of and reply_for_death.
    const std::string& text = traits.signature;
    const auto before_line_number = [](char left, char right) { return left == ':' && right >= '0' && right <= '9'; };
    return std::ranges::adjacent_find(text, before_line_number) != text.end() ||
           (text.starts_with("died of") && text.contains(" in "));
}

std::string defect_key(const Example& reduced) {
    const Traits& traits = reduced.traits;
    if (symptom_names_defect(traits)) return "crash: " + traits.signature;
    const std::string symptom =
        is_silent(traits.verdict) ? "silent" : fmt::format("{} {}", to_string(traits.verdict), traits.signature);
    return fmt::format("{}: {} in {}", symptom, fmt::join(traits.steps, " + "),
                       reduced.blame ? reduced.blame->pass : "");
}

std::string chief_step(const Tags& steps) {
    return steps.empty() ? std::string() : *std::ranges::max_element(steps, {}, suspicion);
}

}  // namespace loopsmith
