#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"
#include "ir/step.h"
#include "ir/verdict.h"

namespace loopsmith {

struct Option {
    std::string name;  // such as "tvm.index"
    std::string value;
    bool operator==(const Option&) const = default;
};

// `expect TARGET [VERSION]: VERDICT [RULE]`
struct VerdictExpectation {
    std::string target;
    std::string version;             // empty: every version
    std::optional<Verdict> verdict;  // absent: any finding
    std::string rule;                // for a refusal; may be empty
    SourceLine line;
    bool operator==(const VerdictExpectation&) const = default;
};

// `expect C = [[1, 2], [3, 4]]`
struct ValueExpectation {
    std::string tensor;
    Literals values;
    SourceLine line;
    bool operator==(const ValueExpectation&) const = default;
};

struct Case {
    Program program;
    std::vector<Option> options;
    std::vector<Step> steps;
    std::vector<ValueExpectation> expected_values;
    std::vector<VerdictExpectation> expected_verdicts;
    bool operator==(const Case&) const = default;

    // The value that the case picks, or the option's default.
    [[nodiscard]] std::string_view option(std::string_view name) const;
};

}  // namespace loopsmith
