#include "fuzz/generator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <set>

#include "fuzz/campaign/files.h"
#include "fuzz/edit/edit.h"
#include "ir/parse.h"
#include "ir/print.h"
#include "transforms/engine.h"

namespace loopsmith {
namespace {

Case generated(std::uint64_t seed, const Capabilities& capabilities = engine_capabilities(),
               const Steering& steering = {}) {
    Random random(seed);
    return generate_case(random, capabilities, steering);
}

// Every step, tail and option that a compiler has in the tables.
Capabilities capabilities_of(const std::string& family) {
    Capabilities capabilities = engine_capabilities();
    capabilities.family = family;
    const auto add_own = [&](std::vector<std::string>& list, std::string_view name) {
        if (name.starts_with(family + ".")) list.emplace_back(name);
    };
    for (const StepSpec& spec : step_table()) add_own(capabilities.steps, spec.name);
    for (const std::string_view tail : find_step("split")->params.back().choices) add_own(capabilities.tails, tail);
    for (const OptionSpec& spec : option_table()) add_own(capabilities.options, spec.name);
    return capabilities;
}

const std::vector<Capabilities>& all_families() {
    static const std::vector all = {engine_capabilities(), capabilities_of("halide"), capabilities_of("tvm"),
                                    capabilities_of("mlir")};
    return all;
}

void require_sound(const Case& subject) {
    const std::string text = to_string(subject);
    RC_LOG(text);
    RC_ASSERT(parse_case(text) == subject);
    RC_ASSERT(validity_of(subject.program) == Validity::Exact);
}

RC_GTEST_PROP(Generator, MakesExactProgramsThatSurvivePrinting, (std::uint64_t seed)) {
    for (const Capabilities& capabilities : all_families()) {
        for (std::uint64_t offset = 0; offset < 10; ++offset) require_sound(generated(seed + offset, capabilities));
    }
}

RC_GTEST_PROP(Mutator, KeepsCasesSoundOverManyGenerations, (std::uint64_t seed)) {
    Random random(seed);
    const Capabilities& capabilities = random.pick(all_families());
    Case subject = generate_case(random, capabilities);
    for (int generation = 0; generation < 25; ++generation) {
        const Case child = mutate_case(subject, random, capabilities);
        RC_ASSERT(child != subject);
        require_sound(child);
        subject = child;
    }
    require_sound(cross_cases(subject, generate_case(random, capabilities), random, capabilities));
}

TEST(Mutator, DropsExpectationsAndCopesWithWrittenValues) {
    const Case parent = parse_case(R"(
        input A: i32[2, 3] = [[1, 2, 3], [4, 5, 6]]
        output S: i32[2]
        S[i] = sum(k < 3) A[i, k]
        expect S = [6, 15]
        expect engine: pass
    )");
    Random random(1);
    int new_programs = 0;
    for (int count = 0; count < 500; ++count) {
        const Case child = mutate_case(parent, random, engine_capabilities());
        ASSERT_TRUE(child.expected_values.empty() && child.expected_verdicts.empty());
        ASSERT_EQ(validity_of(parse_case(to_string(child)).program), Validity::Exact) << to_string(child);
        new_programs += child.program != parent.program ? 1 : 0;
    }
    EXPECT_GT(new_programs, 100);
    EXPECT_LT(new_programs, 400);
}

// A change to the generator changes this digest too. It must not depend on the compiler or its standard library.
TEST(Generator, GivesTheSameCasesForASeedEverywhere) {
    std::string text;
    for (std::uint64_t seed = 0; seed < 200; ++seed) text += to_string(generated(seed));
    EXPECT_EQ(digest(text), "a53c00b2bd3d33d1");
}

using Features = std::set<std::string>;

void note_index(Features& features, const Expr& index) {
    std::string form(to_string(index->op));
    if (index->op == Op::Add || index->op == Op::Sub) form += index[1]->op == Op::Const ? " constant" : " iterator";
    const auto is_compound = [](const Expr& operand) { return !operand->args.empty(); };
    if (index->op == Op::Mod && std::ranges::any_of(index[0]->args, is_compound)) features.insert("nested index");
    if (index->op == Op::Div && as_integer(index[1]).value_or(0) < 0) features.insert("negative divisor");
    if (index->op == Op::Div && index[1]->op != Op::Const) features.insert("varying divisor");
    if (index->op == Op::Cast) features.insert(is_float(index[0]->type.scalar) ? "float index" : "narrow index");
    features.insert("index " + (reads_any_tensor(index) ? "from data" : form));
}

void note_read(Features& features, const Stage& stage, const Expr& read) {
    for (const Expr& index : read->args) note_index(features, index);
    if (read->args.size() != 2 || stage.index.size() != 2) return;
    if (read[0] == stage.index[1] && read[1] == stage.index[0]) features.insert("transposed read");
    if (read[0]->op == Op::Var && read[0] == read[1]) features.insert("repeated index");
}

void note_stage(Features& features, const Stage& stage) {
    const auto note_if = [&](bool holds, const char* feature) {
        if (holds) features.insert(feature);
    };
    const Expr& body = stage.body();
    features.insert(std::string(to_string(stage.kind)));
    for (const Expr& read : reads_of(stage)) note_read(features, stage, read);
    note_if(stage.tensors.size() > 1 && stage.kind == StageKind::Update, "tuple update");
    note_if(is_reduction(stage.kind) && stage.where, "where");
    note_if(is_reduction(stage.kind) && stage.start, "start");
    note_if(is_reduction(stage.kind) && body->op == Op::Const, "constant body");
    note_if(stage.kind == StageKind::Sum && body->op == Op::Mul && body[0]->op == Op::Read && body[1]->op == Op::Read,
            "contraction");
    note_if(body->op == Op::If && body[1]->op == Op::Read && body[2]->op == Op::Const, "border");
    note_if(body->op == Op::If && body[1]->op == Op::Read && body[2]->op == Op::Read, "concatenation");
    note_if(body->op == Op::Read && body->args == stage.index && stage.kind == StageKind::Map, "copy");
    note_if(body->op == Op::Div && body[1]->op == Op::Read, "divisor from data");
    note_if(body->op == Op::Add && body[1]->op == Op::Var, "iterator as a value");
    note_if(body->op == Op::Cast && body[0]->op == Op::Clamp && body[0][0]->op == Op::Add, "saturating sum");
    if (stage.kind != StageKind::Update) return;
    note_if(std::ranges::any_of(stage.index, reads_any_tensor), "scatter");
    note_if(std::ranges::any_of(
                reads_of(stage),
                [&](const Expr& read) { return read->name == stage.tensor() && read->args != stage.index; }),
            "scan");
    note_if(stage.where && reads_tensor(stage.where, stage.tensor()), "where on its own tensor");
    note_if(stage.name.ends_with("_2"), "second update");
}

void note_program(Features& features, const Program& program) {
    const Outline outline(program);
    for (const OutlineStage& stage : outline.stages()) {
        note_stage(features, *stage.definition);
        if (stage.kind == StageKind::Map && outline.consumers(stage).size() > 1) features.insert("several consumers");
        if (outline.producers(stage).size() > 1) features.insert("several producers");
    }
    for (const OutlineTensor& tensor : outline.tensors()) {
        features.insert({std::string(to_string(tensor.type)), "rank " + std::to_string(tensor.shape.size())});
        for (const auto& extent : tensor.shape)
            features.insert(extent ? "extent " + std::to_string(*extent) : "run-time size");
    }
    if (std::ranges::count(program.tensors, Role::Output, &Tensor::role) > 1) features.insert("several outputs");
}

void note_schedule(Features& features, const Case& subject) {
    Outline outline(subject.program);
    for (const Step& step : subject.steps) {
        if (outline.missing_name(step)) continue;
        features.emplace(step.name());
        if (subject.program.find_stage(step.stage) == nullptr) features.insert("step on a new stage");
        if (step.name() == "split") {
            const auto extent = outline.find_stage(step.stage)->find_loop(step.word("v"))->extent;
            const auto* factor = std::get_if<std::int64_t>(&step.arg("factor"));
            features.insert(step.word("tail"));
            features.insert(factor == nullptr                    ? "size factor"
                            : *factor > extent.value_or(*factor) ? "factor above the extent"
                                                                 : "factor " + std::to_string(*factor));
            if (step.word("v") == "f" || step.word("v") == "io") features.insert("split of " + step.word("v"));
        }
        outline.apply(step);
    }
}

TEST(Generator, ReachesEveryKindOfProgramAndStep) {
    Features features;
    for (std::uint64_t seed = 0; seed < 6000; ++seed) {
        const Case subject = generated(seed);
        note_program(features, subject.program);
        note_schedule(features, subject);
    }
    // clang-format off
    std::vector<std::string> wanted = {
        "sum", "prod", "maxof", "minof", "fold", "where", "start", "constant body", "contraction", "border", "copy",
        "divisor from data", "iterator as a value", "scatter", "scan", "second update", "tuple update",
        "where on its own tensor", "several consumers", "several producers", "several outputs",
        "index add constant", "index add iterator", "index sub iterator", "index mul", "index div", "index mod",
        "index clamp", "index const", "index from data", "transposed read", "repeated index",
        "index abs", "index if", "nested index", "concatenation",
        "negative divisor", "varying divisor", "float index", "narrow index", "saturating sum",
        "rank 0", "rank 4", "extent 0", "extent 1", "extent 32", "run-time size",
        "factor 0", "factor 1", "factor above the extent", "size factor", "split of f", "split of io",
        "step on a new stage"};
    // clang-format on
    const Capabilities& able = engine_capabilities();
    wanted.insert(wanted.end(), able.steps.begin(), able.steps.end());
    wanted.insert(wanted.end(), able.tails.begin(), able.tails.end());
    for (const Scalar type : able.types) wanted.emplace_back(to_string(type));
    for (const std::string& feature : wanted) EXPECT_TRUE(features.contains(feature)) << feature;
}

TEST(Generator, KeepsToWhatATargetCanState) {
    const Capabilities plain{.steps = {"split", "unroll"},
                             .tails = {"exact"},
                             .types = {Scalar::F32},
                             .run_time_sizes = false,
                             .folds = false,
                             .empty_extents = false};
    Features features;
    for (std::uint64_t seed = 0; seed < 1000; ++seed) {
        const Case subject = generated(seed, plain);
        note_program(features, subject.program);
        note_schedule(features, subject);
    }
    EXPECT_THAT(features, testing::IsSupersetOf({"split", "unroll", "exact", "f32"}));
    for (const char* absent : {"reorder", "vectorize", "guard", "i32", "run-time size", "fold", "update", "extent 0"}) {
        EXPECT_FALSE(features.contains(absent)) << absent;
    }
}

TEST(Generator, FollowsSteering) {
    const auto count = [](const Steering& steering, std::string_view kind) {
        int steps = 0;
        for (std::uint64_t seed = 0; seed < 500; ++seed) {
            for (const Step& step : generated(seed, engine_capabilities(), steering).steps) {
                steps += step.name() == kind || (step.name() == "split" && step.word("tail") == kind) ? 1 : 0;
            }
        }
        return steps;
    };
    EXPECT_EQ(count({{{"reorder", 0}}}, "reorder"), 0);
    EXPECT_EQ(count({{{"split:guard", 0}}}, "guard"), 0);
    EXPECT_GT(count({{{"pack", 1000}}}, "pack"), 2 * count({}, "pack"));
}

TEST(Generator, DrawsSchedulesThatTheEngineMostlyApplies) {
    constexpr int cases = 500;
    int applied = 0;
    int with_refusal = 0;
    for (std::uint64_t seed = 0; seed < cases; ++seed) {
        const Scheduled scheduled = schedule(generated(seed));
        applied += scheduled.steps_changed;
        with_refusal += scheduled.refusals.empty() ? 0 : 1;
    }
    EXPECT_GE(applied, 5 * cases);
    EXPECT_GE(with_refusal, cases / 10);
}

}  // namespace
}  // namespace loopsmith
