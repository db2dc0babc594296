// MLIR's checkpoints say what a pass stumbled on, as in "tiling, on tensor.pad": see culprit_name. One cause shows
// under many steps and in several ways, so a key is that pass and one of a few kinds of failure.
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>

#include "fuzz/campaign/blame.h"
#include "fuzz/campaign/keys/parts.h"
#include "ir/steps/mlir_families.h"

namespace loopsmith::keys {
namespace {

bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases, [&](std::string_view phrase) { return text.contains(phrase); });
}

// What the verifier said and after which pass, from a signature such as "in tiling: null operand found".
struct Complaint {
    std::string_view pass;
    std::string_view words;
};

Complaint complaint_of(const Traits& traits) {
    constexpr std::string_view start = "in ";
    constexpr std::string_view separator = ": ";
    const std::string_view signature = traits.signature;
    const std::size_t end = signature.find(separator);
    if (traits.verdict != Verdict::InvalidIr || !signature.starts_with(start) || end == std::string_view::npos)
        return {};
    return {signature.substr(start.size(), end - start.size()), signature.substr(end + separator.size())};
}

// The verifier sees these where shapes are constant. Where they are not, the same fault is silent. And a value of the
// wrong shape draws another complaint from each kind of op that uses it.
bool is_about_shapes(std::string_view words) {
    return mentions(words, {"inferred operand", "inferred input", "out bounds", "non negative", "expected operand",
                            "input rank", "inferred mask", "expand_shape", "collapse_shape", "unexpected result less",
                            "expected position attribute", "expected type operand", "control flow edge"});
}

// IR that points to freed memory crashes the verifier about as often as it fails it, and each time in another place.
bool is_about_dangling(std::string_view words) { return mentions(words, {"null operand", "TypedAttr", "unlinked"}); }

// Several ops share the checks of their sizes, indices and types.
std::string_view without_op(std::string_view words) {
    for (const std::string_view check :
         {"incorrect number", "operand cannot used", "basis element", "requires permutation_map",
          "expected result type", "the same type", "linearize_index operand"}) {
        if (words.contains(check)) return check;
    }
    const bool is_named_op = mentions(words, {"linalg reduce", "linalg map", "linalg transpose", "linalg broadcast"});
    return is_named_op ? "the shapes of a named op" : words;
}

// A kernel that traps is wrong code, and no crash of the compiler's.
Verdict verdict_of(const Traits& traits) {
    const bool traps =
        traits.verdict == Verdict::Crash && mentions(traits.signature, {"division by zero", "the kernel"});
    return traps ? Verdict::WrongValue : traits.verdict;
}

// In any other pass, a parallel loop only turns a wrong value into a race.
bool decides_what_is_parallel(std::string_view family) { return mentions(family, {"parallel", "bufferize", "tiling"}); }

// For a crash that a trace did not repeat, as one from stray memory may not. Empty if the step names no transform.
std::string family_of_step(const Step& step) {
    constexpr std::string_view own = "mlir.";
    if (!step.name().starts_with(own)) return "";
    std::string transform = fmt::format("structured.{}", step.name().substr(own.size()));
    if (step.name() == "mlir.apply_patterns") transform = step.word("name");
    if (step.name() == "mlir.apply_registered_pass") transform = absl::StrReplaceAll(step.word("name"), {{"_", "-"}});
    return std::string(mlir_family_of(transform));
}

// A crash is seldom about what an op computes, which is only left over from the reduction.
bool can_explain_crash(std::string_view pass) {
    const bool has_many_paths = mentions(pass, {"tiling,", "vectorization,", "canonicalize,"});
    return has_many_paths && mentions(pass, {"on tensor.pad", "on a pack", "on vectors", "on a gather"});
}

// These use memory that is freed or not theirs, so how they fail is chance. Empty for any other.
std::string_view wild_transform(const Evidence& evidence, std::string_view family) {
    if (family == "scf-for-loop-specialization" && !is_silent(evidence.traits.verdict)) return family;
    // A wrong value is more likely from the `structured.pack` that it calls.
    const bool is_greedy = (family == "structured.pack" || evidence.pass.empty()) &&
                           verdict_of(evidence.traits) != Verdict::WrongValue &&
                           std::ranges::count(evidence.subject.steps, "mlir.pack_greedily", &Step::name) > 0;
    return is_greedy ? "structured.pack_greedily" : "";
}

}  // namespace

bool mlir_symptom_names_defect(const Traits& traits) {
    const Complaint complaint = complaint_of(traits);
    return !complaint.pass.empty() && !is_about_shapes(complaint.words) && !is_about_dangling(complaint.words);
}

Key mlir_key(const Evidence& evidence, const Blame* blame) {
    const auto& [traits, subject, pass] = evidence;
    const Verdict verdict = verdict_of(traits);
    const Complaint complaint = complaint_of(traits);
    const bool is_traced = mentions(pass, {", on ", ", given "});
    // A trace of IR that points to freed memory may not fail as the case did.
    std::string family(is_traced ? pass.substr(0, pass.rfind(", ")) : complaint.pass);
    const std::size_t step = blame == nullptr ? subject.steps.size() : blame->step_number;
    if (pass.empty() && verdict == Verdict::Crash && step > 0) family = family_of_step(subject.steps.at(step - 1));
    if (family.empty()) {
        Traits plain = traits;
        plain.verdict = verdict;
        return general_key({plain, subject, pass});
    }
    if (const std::string_view wild = wild_transform(evidence, family); !wild.empty())
        return {in_pass("crash", wild), true};
    if (verdict == Verdict::Hang || (verdict == Verdict::Race && decides_what_is_parallel(family))) {
        return {in_pass(std::string(to_string(verdict)), family), true};
    }
    // Otherwise an earlier pass made wrong code, and this one only brought that to the verifier's notice. No wrong code
    // breaks the rules for affine operands, whichever pass meets them first.
    const bool is_own = complaint.pass == family || complaint.words.contains("operand cannot used");
    const bool is_dangling = is_own && is_about_dangling(complaint.words);
    if (is_own && mlir_symptom_names_defect(traits)) {
        return {fmt::format("invalid-ir in {}: {}", family, without_op(complaint.words)), true};
    }
    if (pass.contains(", given ")) return {std::string(pass), true};
    if (verdict == Verdict::Crash || is_dangling) {
        return {in_pass("crash", can_explain_crash(pass) ? pass : family), true};
    }
    return {in_pass("wrong code", is_traced ? pass : family), true};
}

}  // namespace loopsmith::keys
