#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <ranges>

#include "fuzz/generator.h"
#include "fuzz/reduce.h"
#include "ir/parse.h"
#include "ir/print.h"
#include "oracles/target.h"
#include "transforms/engine.h"

namespace loopsmith {
namespace {

// RapidCheck draws the seeds, and the reducer shrinks a case that fails.
void expect_of_all_cases(int cases_per_seed, const Predicate& holds) {
    EXPECT_TRUE(rc::check([&] {
        Random random(*rc::gen::noShrink(rc::gen::resize(100, rc::gen::arbitrary<std::uint64_t>())));
        for (int round = 0; round < cases_per_seed; ++round) {
            Case subject = generate_case(random, engine_capabilities());
            if (!holds(subject)) RC_FAIL(to_string(reduce_case(std::move(subject), {std::not_fn(holds)})));
        }
    }));
}

Outcome on_engine(const Case& subject) {
    static const auto engine = open_target("engine");
    return engine->check_one(subject);
}

bool is_right(const Case& subject) { return on_engine(subject).verdict <= Verdict::Refused; }

Case accepted_part(Case subject) {
    const std::vector<Refusal> refusals = schedule(subject).refusals;
    for (const auto& refusal : std::views::reverse(refusals)) subject.steps.erase(subject.steps.begin() + refusal.step);
    return subject;
}

Case with_one_column(Case subject, std::size_t column) {
    for (Size& size : subject.program.sizes) size.values = {size.values[column]};
    return subject;
}

Case with_constant_sizes(Case subject) {
    for (const Size& size : std::exchange(subject.program.sizes, {})) {
        const auto fix = [&](Expr& expr) { expr = substitute(expr, size.name, literal(size.values.front())); };
        const auto fix_extent = [&](Iterator& iterator) { fix(iterator.extent); };
        for (Tensor& tensor : subject.program.tensors) std::ranges::for_each(tensor.shape, fix);
        for (Stage& stage : subject.program.stages) {
            std::ranges::for_each(stage.spatial, fix_extent);
            std::ranges::for_each(stage.reduce, fix_extent);
            std::ranges::for_each(stage.index, fix);
            std::ranges::for_each(stage.values, fix);
            fix(stage.where);
            fix(stage.start);
        }
        for (Step& step : subject.steps) {
            if (step.name() == "split" && step.arg("factor") == Arg(size.name))
                step.arg("factor") = size.values.front();
        }
    }
    return subject;
}

// The exceptions that docs/engine.md states: with constant sizes, a padded or an inferred loop may have another extent.
bool depends_on_derived_extent(const Case& subject, const Outcome& outcome) {
    if (outcome.verdict != Verdict::Refused) return false;
    const Refusal& first = outcome.refusals.front();
    const auto is_among_first = [&](std::string_view name, int count) {
        return std::ranges::count(std::span(subject.steps).first(count), name, &Step::name) > 0;
    };
    return is_among_first("pad", first.step) ||
           (first.rule == "split.not-divisible" && is_among_first("compute_at", first.step + 1));
}

TEST(EngineProperty, PrintThenParseIsTheIdentity) {
    expect_of_all_cases(20, [](const Case& subject) { return parse_case(to_string(subject)) == subject; });
}

TEST(EngineProperty, AnAcceptedScheduleEqualsTheReference) { expect_of_all_cases(100, is_right); }

TEST(EngineProperty, EverySubsequenceOfAScheduleRuns) {
    static constexpr std::size_t longest = 6;
    expect_of_all_cases(1, [](const Case& subject) {
        const std::size_t count = std::min(subject.steps.size(), longest);
        Case part = subject;
        for (unsigned kept = 0; kept < 1U << count; ++kept) {
            part.steps.clear();
            for (std::size_t step = 0; step < subject.steps.size(); ++step) {
                if ((kept >> step % count & 1) != 0) part.steps.push_back(subject.steps[step]);
            }
            if (!is_right(part)) return false;
        }
        return true;
    });
}

TEST(EngineProperty, ARefusedStepLeavesNoTrace) {
    expect_of_all_cases(20, [](const Case& subject) {
        const Scheduled without = schedule(accepted_part(subject));
        return without.refusals.empty() && to_string(without.kernel.body) == to_string(schedule(subject).kernel.body);
    });
}

TEST(EngineProperty, FixingSizesToValuesThatRanKeepsTheScheduleAccepted) {
    expect_of_all_cases(100, [](const Case& subject) {
        for (std::size_t column = 0; !subject.program.sizes.empty() && column < subject.program.columns(); ++column) {
            const Case one_run = with_one_column(accepted_part(subject), column);
            if (on_engine(one_run).verdict != Verdict::Pass) continue;
            const Outcome fixed = on_engine(with_constant_sizes(one_run));
            if (fixed.verdict != Verdict::Pass && !depends_on_derived_extent(one_run, fixed)) return false;
        }
        return true;
    });
}

}  // namespace
}  // namespace loopsmith
