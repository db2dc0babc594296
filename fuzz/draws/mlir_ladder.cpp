#include "fuzz/draws/mlir_ladder.h"

#include <array>

#include "fuzz/draws/common.h"
#include "fuzz/draws/mlir_common.h"
#include "ir/steps/mlir_rewrites.h"

namespace loopsmith::mlir_draw {
namespace {

using enum MlirLevel;

// With its flags drawn.
void add_step(Draw& draw, std::string_view name) { common_draw(draw, *find_step(name)); }

// One of the pattern sets and passes that work on this level.
void add_rewrite(Draw& draw, MlirLevel level) {
    Random& random = draw.random();
    std::vector<std::pair<const char*, const MlirRewrite*>> choices;
    for (const auto& [name, table] : {std::pair("mlir.apply_patterns", mlir_pattern_sets()),
                                      std::pair("mlir.apply_registered_pass", mlir_passes())}) {
        for (const MlirRewrite& rewrite : table) {
            if (rewrite.level == level) choices.emplace_back(name, &rewrite);
        }
    }
    const auto [name, rewrite] = random.pick(choices);
    Step step = make_step(draw.stage().name, name, {std::string(rewrite->name)});
    if (rewrite->options.contains("{0}")) step.arg("size") = draw.factor(std::nullopt);
    std::vector<std::string> strategies;
    for (const MlirStrategy& strategy : mlir_strategies()) {
        if (strategy.rewrite == rewrite->name) strategies.emplace_back(strategy.name);
    }
    if (const std::size_t picked = random.below(strategies.size() + 1); picked < strategies.size()) {
        step.arg("strategy") = strategies[picked];
    }
    draw.add(std::move(step));
}

void canonicalize(Draw& draw) { add_pass(draw, "canonicalize"); }

void add_rewrites(Draw& draw, MlirLevel level, std::int64_t least, std::int64_t most) {
    for (std::int64_t left = draw.random().between(least, most); left > 0; --left) {
        add_rewrite(draw, level);
        if (draw.random().percent(15)) canonicalize(draw);
    }
}

void finish_on_loops(Draw& draw) {
    Random& random = draw.random();
    // The affine passes take no views, and so no tiles.
    const bool has_views = has_tiles(draw) || has_pads(draw) || has_packs(draw) ||
                           any_had(draw, {"partition", "unroll", "fuse", "rfactor", "mlir.unroll", "mlir.peel"});
    const MlirLevel level =
        has_views || random.percent(15) ? random.pick(std::array{Loops, ParallelLoops}) : AffineLoops;
    const char* conversion = level == Loops           ? "convert_linalg_to_loops"
                             : level == ParallelLoops ? "convert_linalg_to_parallel_loops"
                                                      : "convert_linalg_to_affine_loops";
    if (level != AffineLoops && random.percent(15)) add_step(draw, "mlir.convert_to_loops");
    add_pass(draw, conversion);
    if (random.percent(35))
        add_pass(draw, level == AffineLoops ? "affine_fold_memref_alias_ops" : "fold_memref_alias_ops");
    add_rewrites(draw, level, 1, level == Loops ? 1 : 4);
    if (random.percent(40)) add_rewrites(draw, Tiles, 1, 2);
}

}  // namespace

void add_pass(Draw& draw, const char* name) {
    draw.add(make_step(draw.stage().name, "mlir.apply_registered_pass", {name}));
}

void draw_rewrite(Draw& draw, const StepSpec& /*spec*/) {
    Random& random = draw.random();
    if (random.percent(25)) return random.percent(70) ? canonicalize(draw) : add_rewrite(draw, Any);
    std::vector<MlirLevel> levels = {Tensors};
    if (is_contraction(draw)) levels.push_back(Contractions);
    if (has_tiles(draw)) levels.push_back(Tiles);
    if (has_pads(draw) || draw.subject().option("mlir.border") != "generic") levels.push_back(Pads);
    if (has_packs(draw)) levels.push_back(Packs);
    if (has_vectors(draw)) levels.insert(levels.end(), 2, Vectors);
    if (any_had(draw, {"mlir.bufferize"})) levels = {Buffers, Transfers, Loops, ParallelLoops, AffineLoops};
    add_rewrite(draw, random.pick(levels));
}

void finish(Draw& draw) {
    Random& random = draw.random();
    if (has_packs(draw) && random.percent(30)) {
        add_step(draw, "mlir.lower_packs");
        add_rewrites(draw, random.pick(std::array{Tensors, Tiles, Pads}), 1, 2);
    }
    if (!has_vectors(draw) && random.percent(20)) add_step(draw, "mlir.vectorize_children_and_apply_patterns");
    const bool vectors = has_vectors(draw);
    if (random.percent(25)) canonicalize(draw);
    if (vectors && has_tiles(draw)) {
        if (random.percent(20)) draw_on_tile_loop(draw, *find_step("mlir.pipeline"));
        if (random.percent(25)) add_rewrites(draw, Tiles, 1, 2);
        if (random.percent(8)) add_step(draw, "mlir.hoist_redundant_vector_broadcasts");
    }
    if (vectors && random.percent(55)) add_rewrites(draw, Vectors, 1, 4);
    if (!random.percent(has_tiles(draw) || vectors ? 45 : 70)) return;
    add_step(draw, "mlir.bufferize");
    if (!vectors && random.percent(15)) add_step(draw, "mlir.promote");
    if (random.percent(40)) canonicalize(draw);
    if (random.percent(45)) add_rewrites(draw, Buffers, 1, 2);
    if (has_tiles(draw) && random.percent(10)) {
        draw.add(make_step(draw.stage().name, "mlir.multibuffer", {random.between(2, 3)}));
    }
    if (!vectors) return finish_on_loops(draw);
    for (const char* step : {"mlir.hoist_redundant_vector_transfers", "mlir.erase_dead_alloc_and_stores"}) {
        if (random.percent(30)) add_step(draw, step);
    }
    add_rewrites(draw, Transfers, 0, 2);
    add_rewrites(draw, Vectors, 0, 2);
}

}  // namespace loopsmith::mlir_draw
