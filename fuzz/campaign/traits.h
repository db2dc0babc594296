#pragma once

#include <array>
#include <string>
#include <vector>

#include "ir/case.h"
#include "oracles/outcome.h"

namespace loopsmith {

// Sorted, with no repeats.
using Tags = std::vector<std::string>;

Tags to_tags(std::vector<std::string> words);
bool has_tag(const Tags& tags, std::string_view tag);
bool has_all(const Tags& tags, const Tags& wanted);
Tags common_tags(const Tags& left, const Tags& right);
Tags all_tags(const Tags& left, const Tags& right);

// The step's name, and each word argument that is not the default: "fuse", "split", "split:round_up".
std::string step_kind(const Step& step);
Tags step_kinds(const std::vector<Step>& steps);
// "split" for "split:round_up".
std::string_view step_name(std::string_view kind);
// The name under which the generator weighs a kind of step.
std::string steering_name(const std::string& kind);
// The steps that no refusal names.
std::vector<Step> accepted_steps(const Case& subject, const Outcome& outcome);
// What the program has beyond a plain copy, such as "ordered" or "divided index", and the options that the case sets.
Tags features_of(const Case& subject);

// What a failing case has, and how it fails, with none of its names or numbers.
struct Traits {
    Verdict verdict = Verdict::Pass;
    std::string signature;
    Tags steps;
    Tags features;
    bool operator==(const Traits&) const = default;

    // Whether `other` has each of these steps and features.
    [[nodiscard]] bool within(const Traits& other) const;
    [[nodiscard]] bool same_symptom(const Traits& other) const;
    // Less for fewer kinds of step, then for plainer ones, then for fewer features. An iterator as a value is
    // only data.
    [[nodiscard]] std::array<std::size_t, 3> weight() const;
};

Traits traits_of(const Case& subject, const Outcome& outcome);
// Of a case that is not checked yet, with all of its steps.
Traits traits_of(const Case& subject);

}  // namespace loopsmith
