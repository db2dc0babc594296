#include "fuzz/campaign/keys/parts.h"

namespace loopsmith::keys {

// MLIR's checkpoints say what a pass stumbled on, as in "tiling, on an irregular indexing map": see culprit_name.
Key mlir_key(const Evidence& evidence) {
    const auto& [traits, subject, pass] = evidence;
    if (pass.contains(", given ")) return {std::string(pass), true};
    if (!pass.contains(", on ")) return general_key(evidence);
    // IR that is broken crashes the verifier about as often as it fails it, and each time in another place.
    return {in_pass(traits.verdict == Verdict::Crash ? "invalid-ir" : verdict_class(traits), pass), true};
}

}  // namespace loopsmith::keys
