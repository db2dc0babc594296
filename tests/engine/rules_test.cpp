#include <gtest/gtest.h>

#include <algorithm>

#include "fuzz/generator.h"
#include "ir/parse.h"
#include "oracles/target.h"
#include "transforms/rules.h"

namespace loopsmith {
namespace {

Case example_of(const RuleInfo& rule) { return load_case("corpus/rules/" + std::string(rule.name) + ".case"); }

std::unique_ptr<Target> engine_without(const RuleInfo& rule) {
    return open_target("engine", {.waived = {std::string(rule.name)}});
}

TEST(Rules, EachRefusesItsExample) {
    const auto engine = open_target("engine");
    for (const RuleInfo& rule : rule_table()) {
        const Outcome outcome = engine->check_one(example_of(rule));
        if (rule.name.starts_with("plant.")) {
            EXPECT_EQ(outcome.verdict, Verdict::Pass) << rule.name;
        } else {
            EXPECT_EQ(outcome.verdict, Verdict::Refused) << rule.name;
            EXPECT_EQ(std::ranges::count(outcome.refusals, rule.name, &Refusal::rule), 1) << rule.name;
        }
    }
}

TEST(Rules, WaivingOneMakesItsExampleGoWrongSilently) {
    for (const RuleInfo& rule : rule_table()) {
        if (!rule.waivable) continue;
        const Outcome outcome = engine_without(rule)->check_one(example_of(rule));
        // Padding that divides by zero traps.
        EXPECT_TRUE(rule.name == "pad.traps" ? outcome.verdict == Verdict::Crash : is_silent(outcome.verdict))
            << rule.name << ": " << outcome.detail;
    }
}

TEST(Rules, TheGeneratorFindsEachOneThatIsWaived) {
    constexpr int most_cases = 25'000;
    for (const RuleInfo& rule : rule_table()) {
        if (!rule.waivable) continue;
        const auto engine = engine_without(rule);
        Random random(1);
        int cases = 0;
        while (cases < most_cases &&
               !is_finding(engine->check_one(generate_case(random, engine_capabilities())).verdict))
            ++cases;
        EXPECT_LT(cases, most_cases) << rule.name;
    }
}

}  // namespace
}  // namespace loopsmith
