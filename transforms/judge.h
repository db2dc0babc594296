#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "ir/analysis/index_math.h"
#include "ir/analysis/interval.h"
#include "ir/analysis/simplify.h"
#include "ir/block.h"
#include "ir/names.h"
#include "ir/print.h"
#include "transforms/rule_table.h"

namespace loopsmith::engine {

using namespace analysis;
using namespace blocks;

// The largest factor, tile, multiple or length.
inline constexpr std::int64_t largest_factor = 1 << 20;
inline constexpr std::uint32_t largest_expression = 4096;

// Thrown to abandon a step. The message gives the cause in the case's own terms, then what would work.
struct Refused {
    Rule rule;
    std::string message;
};

template <typename... Args>
[[noreturn]] void refuse(Rule rule, fmt::format_string<Args...> message, Args&&... args) {
    throw Refused{rule, fmt::format(message, std::forward<Args>(args)...)};
}

// Decides what breaking a waivable rule leads to, and collects what a step leaves to run time.
class Judge {
public:
    Judge(const Waivers& waivers, const std::vector<Size>& sizes) : sizes(sizes), waivers_(waivers) {}

    [[nodiscard]] bool waives(Rule rule) const { return waivers_.contains(rule.index); }
    // 1 if this error is planted, else 0.
    [[nodiscard]] int planted(Rule error) const { return waives(error) ? 1 : 0; }

    // Refuses, unless the rule is waived.
    template <typename... Args>
    void object(Rule rule, fmt::format_string<Args...> message, Args&&... args) const {
        if (!waives(rule)) refuse(rule, message, std::forward<Args>(args)...);
    }

    // Objects unless the condition holds in `scope`. If that depends on the sizes alone, checks it at run time.
    void demand(const Expr& condition, const Scope& scope, Rule rule, FunctionRef<std::string()> message);

    // Tells `explain` what grew, and why.
    void note(FunctionRef<std::string()> text);

    // A hostile schedule must end as inconclusive, not as a hang.
    void spend(std::size_t work);

    const Scope sizes;
    int step = Refusal::whole_schedule;
    std::vector<Assert> checks;
    std::vector<std::string>* notes = nullptr;

private:
    const Waivers& waivers_;
    std::size_t work_ = 0;
};

inline Expr divides(const Expr& factor, const Expr& extent) { return binary(Op::Eq, extent % factor, number(0)); }

}  // namespace loopsmith::engine
