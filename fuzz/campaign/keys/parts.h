#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "fuzz/campaign/defect_key.h"

// What keys are made of, and the compilers that have keys of their own.
namespace loopsmith::keys {

// What a kind of step does in a failing case, the most innocent first.
enum class Part : std::uint8_t {
    Shapes,        // the loops in which another step goes wrong
    Overlaps,      // iterations in time
    OverComputes,  // points past the end, or twice
    Rewrites,      // stages or storage
};

Part part_of(std::string_view kind);
// Whether this kind of step rounds a whole stage's extents up.
inline bool rounds_up(std::string_view kind) { return kind == "pack" || kind == "pad_einsum"; }
// "silent" for any of the four silent verdicts, and otherwise the verdict.
std::string verdict_class(const Traits& traits);
// Such as " [scaled index]", or empty if the program has no telling feature.
std::string telling_feature(const Traits& traits);
// "KEY in PASS", or the key alone if no pass is blamed.
std::string in_pass(std::string key, std::string_view pass);

// The culprit among the steps, a telling feature and the pass.
Key general_key(const Evidence& evidence);

// For a compiler of which nothing is known. It is finer where no pass is blamed.
Key step_key(const Evidence& evidence);
Tags special_uses(const Case& subject, Verdict verdict);
bool may_show(const Evidence& rare, const Evidence& common);

Key halide_key(const Evidence& evidence);
Key mlir_key(const Evidence& evidence, const Blame* blame);
// Most complaints of its verifier do, together with the pass that they follow.
bool mlir_symptom_names_defect(const Traits& traits);
Key tvm_key(const Evidence& evidence, const Blame* blame);

}  // namespace loopsmith::keys
