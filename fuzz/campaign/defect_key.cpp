#include "fuzz/campaign/defect_key.h"

#include <fmt/format.h>

#include <algorithm>

#include "fuzz/campaign/keys/parts.h"

namespace loopsmith {
namespace {

bool has_own_keys(std::string_view compiler) { return compiler == "halide" || compiler == "mlir" || compiler == "tvm"; }

}  // namespace

bool symptom_names_defect(const Traits& traits) {
    if (keys::mlir_symptom_names_defect(traits)) return true;
    const std::string& text = traits.signature;
    if (traits.verdict != Verdict::Crash || text.contains("generated code")) return false;
    if (text.contains(" deep in ") || text.ends_with("(many causes)")) return false;
    // A source line, or functions from the stack: see signature_of and reply_for_death.
    const auto before_line_number = [](char left, char right) { return left == ':' && right >= '0' && right <= '9'; };
    return std::ranges::adjacent_find(text, before_line_number) != text.end() ||
           (text.starts_with("died of") && text.contains(" in ")) || text.starts_with("a check fails in ");
}

Key defect_key(Evidence evidence, std::string_view compiler, const Blame* blame) {
    // Which of the earlier passes can be checked depends on the case, so only the last of a range counts.
    constexpr std::string_view range = " to ";
    if (evidence.pass.contains(range)) evidence.pass.remove_prefix(evidence.pass.rfind(range) + range.size());
    if (compiler == "halide") return keys::halide_key(evidence);
    if (compiler == "mlir") return keys::mlir_key(evidence, blame);
    if (compiler == "tvm") return keys::tvm_key(evidence, blame);
    return keys::step_key(evidence);
}

Tags special_uses(const Case& subject, Verdict verdict, std::string_view compiler) {
    return has_own_keys(compiler) ? Tags() : keys::special_uses(subject, verdict);
}

bool may_show(const Evidence& rare, const Evidence& common, std::string_view compiler) {
    return !has_own_keys(compiler) && keys::may_show(rare, common);
}

bool keeps_culprit(const std::vector<Step>& steps, const std::vector<Step>& fewer, std::string_view compiler) {
    return compiler != "tvm" || steps.empty() || (!fewer.empty() && steps.back().name() == fewer.back().name());
}

std::string narrow_key(const std::string& key, const Traits& traits) {
    return fmt::format("{}; {}", key, fmt::join(traits.steps, " + "));
}

}  // namespace loopsmith
