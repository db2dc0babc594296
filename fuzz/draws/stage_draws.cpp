#include <algorithm>

#include "fuzz/draws/common.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

struct Level {
    const OutlineStage* stage;
    const OutlineLoop* loop;
    bool operator==(const Level&) const = default;
};

// The loops around a stage, outermost first, with or without its own.
std::vector<Level> nest_of(const Outline& outline, const OutlineStage& stage, bool own_loops) {
    std::vector<Level> nest;
    const OutlineStage* current = &stage;
    std::size_t count = own_loops ? stage.loops.size() : 0;
    // Odd steps can place stages in a cycle.
    for (std::size_t hops = 0; hops < outline.stages().size(); ++hops) {
        while (count > 0) nest.push_back({current, &current->loops[--count]});
        const OutlineStage* host = outline.find_stage(current->at_stage);
        const OutlineLoop* loop = host != nullptr ? host->find_loop(current->at_loop) : nullptr;
        if (loop == nullptr) break;
        current = host;
        count = depth_of(*host, *loop) + 1;
    }
    std::ranges::reverse(nest);
    return nest;
}

// The stages that read this one's result, less its own updates.
std::vector<const OutlineStage*> readers_of(const Outline& outline, const OutlineStage& stage) {
    auto readers = outline.consumers(stage);
    std::erase_if(readers, [&](const OutlineStage* reader) { return reader->writes == stage.writes; });
    return readers;
}

bool hosts_others(const Outline& outline, const OutlineStage& stage) {
    return std::ranges::count(outline.stages(), stage.name, &OutlineStage::at_stage) > 0;
}

bool is_vector(const Level& level) { return level.loop->mark == LoopKind::Vectorized; }

void add_at(Draw& draw, const StepSpec& spec, const Level& level) {
    draw.add({draw.stage().name, &spec, {level.stage->name, level.loop->name}});
}

void draw_compute_at(Draw& draw, const StepSpec& spec) {
    const Outline& outline = draw.outline();
    const OutlineStage& stage = draw.stage();
    Random& random = draw.random();
    if (!stage.at_stage.empty() && random.percent(85)) return;
    auto readers = readers_of(outline, stage);
    if (draw.odd() && random.percent(15)) readers = {&random.pick(outline.stages())};
    draw.dare_if(!readers.empty() && writes_output(outline, stage));
    if (readers.empty() || !draw.allows(!writes_output(outline, stage) && stage.kind != StageKind::Update)) return;

    const OutlineStage& reader = *random.pick(readers);
    std::vector<Level> nest = nest_of(outline, reader, true);
    std::erase_if(nest, [&](const Level& level) { return level.stage == &stage; });
    auto end = std::ranges::find_if(nest, is_vector);
    for (const OutlineStage* other : readers) {
        if (other != &reader) end = std::min(end, std::ranges::mismatch(nest, nest_of(outline, *other, true)).in1);
    }
    const auto around_all = static_cast<std::size_t>(end - nest.begin());
    const std::size_t choices = draw.odd() ? nest.size() : around_all;
    if (choices == 0) return;
    const std::size_t place = random.below(choices);
    draw.allows(place < around_all);
    const std::string name = stage.name;
    add_at(draw, spec, nest[place]);
    draw.follow_with(name, random.percent(65) ? "store_at" : "split");
}

void draw_reverse_compute_at(Draw& draw, const StepSpec& spec) {
    const Outline& outline = draw.outline();
    const OutlineStage& stage = draw.stage();
    const auto producers = outline.producers(stage);
    if (producers.empty() || !stage.at_stage.empty()) return;
    const OutlineStage& producer = *(draw.odd() ? draw.random().pick(producers) : producers.back());
    if (!draw.allows(producer.at_stage.empty() && is_only_writer(outline, stage) && !hosts_others(outline, stage)))
        return;
    const OutlineLoop* loop = draw.loop(producer, [&](const OutlineLoop& each) {
        return depth_of(producer, each) < spatial_depth(producer) && each.mark != LoopKind::Vectorized;
    });
    if (loop != nullptr) add_at(draw, spec, {&producer, loop});
}

void draw_store_at(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    Random& random = draw.random();
    if (has_had(draw, stage, spec.name) && random.percent(85)) return;
    if (draw.odd() && random.percent(25)) {
        if (auto step = draw.generic_step(spec)) draw.add(*std::move(step));
        return;
    }
    const std::vector<Level> nest = nest_of(draw.outline(), stage, false);
    if (nest.empty() || !draw.allows(!writes_output(draw.outline(), stage))) return;

    // The storage stands inside this many loops, and threads must not share it.
    std::size_t least = 0;
    for (std::size_t place = 0; place < nest.size() && !draw.odd(); ++place) {
        if (nest[place].loop->mark == LoopKind::Parallel) least = place + 1;
    }
    if (least == nest.size()) return;
    const std::size_t depth = least + random.below(nest.size() - least);
    if (depth > 0) return add_at(draw, spec, nest[depth - 1]);
    draw.add({stage.name, &spec, {"root", Arg()}});
}

bool can_vanish(const Outline& outline, const OutlineStage& stage) {
    return stage.kind == StageKind::Map && is_only_writer(outline, stage) && !hosts_others(outline, stage);
}

void draw_compute_inline(Draw& draw, const StepSpec& spec) {
    const Outline& outline = draw.outline();
    const OutlineStage& stage = draw.stage();
    if (outline.consumers(stage).empty()) return;
    draw.dare_if(writes_output(outline, stage));
    if (draw.allows(can_vanish(outline, stage) && !writes_output(outline, stage))) draw.add({stage.name, &spec});
}

void draw_reverse_compute_inline(Draw& draw, const StepSpec& spec) {
    const Outline& outline = draw.outline();
    const OutlineStage& stage = draw.stage();
    const auto producers = outline.producers(stage);
    if (producers.empty()) return;
    const OutlineStage& producer = *producers.back();
    const bool is_pair = producers.size() == 1 && outline.consumers(producer).size() == 1 && producer.at_stage.empty();
    const bool fits = producer.kind == StageKind::Map && !writes_output(outline, producer) &&
                      producer.iterators.size() == stage.iterators.size();
    draw.dare_if(stage.kind == StageKind::Map && stage.iterators.size() == spatial_depth(producer));
    if (draw.allows(is_pair && fits && can_vanish(outline, stage))) draw.add({stage.name, &spec});
}

void draw_cache_read(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (stage.reads.empty()) return;
    const std::string& tensor = draw.random().pick(stage.reads);
    if (!draw.allows(!has_item(stage.writes, tensor))) return;
    const std::string copy = draw.new_name(tensor + "c");
    if (draw.add({stage.name, &spec, {tensor, copy}})) draw.follow_with(copy, "compute_at");
}

void draw_cache_write(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (!draw.allows(stage.writes.size() == 1 && is_only_writer(draw.outline(), stage))) return;
    const std::string name = stage.name;
    const std::string copy = draw.new_name(name + "w");
    if (!draw.add({name, &spec, {copy}})) return;
    draw.random().percent(50) ? draw.follow_with(copy, "reverse_compute_at") : draw.follow_with(name, "compute_at");
}

// Adds a step that takes a loop that fits, and makes a stage. Gives that stage's name.
std::string add_with_new_stage(Draw& draw, const StepSpec& spec, const char* suffix,
                               FunctionRef<bool(const OutlineLoop&)> fits) {
    const OutlineStage& stage = draw.stage();
    const OutlineLoop* loop = draw.loop(stage, fits);
    if (loop == nullptr) return {};
    std::string made = draw.new_name(stage.name + suffix);
    return draw.add({stage.name, &spec, {loop->name, made}}) ? made : "";
}

void draw_rfactor(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (stage.kind == StageKind::Map && draw.random().percent(90)) return;
    draw.dare_if(stage.kind == StageKind::Fold);
    if (!draw.allows(is_reduction(stage.kind) && is_only_writer(draw.outline(), stage))) return;
    const std::string partial =
        add_with_new_stage(draw, spec, "r", [](const OutlineLoop& loop) { return loop.kind == IteratorKind::Reduce; });
    if (!partial.empty())
        draw.follow_with(partial, draw.random().pick(std::array{"compute_at", "vectorize", "parallel"}));
}

void draw_decompose_reduction(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (stage.kind == StageKind::Map && draw.random().percent(90)) return;
    const bool has_init = stage.kind != StageKind::Map && stage.kind != StageKind::Update;
    if (!draw.allows(has_init && is_only_writer(draw.outline(), stage))) return;
    add_with_new_stage(draw, spec, "z",
                       [&](const OutlineLoop& loop) { return depth_of(stage, loop) <= spatial_depth(stage); });
}

void draw_decompose_padding(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (stage.definition == nullptr || stage.definition->body()->op != Op::If) return;
    const Expr& body = stage.definition->body();
    const bool is_border = stage.kind == StageKind::Map && body[2]->op == Op::Const && !reads_any_tensor(body[0]);
    if (!draw.allows(is_border && is_only_writer(draw.outline(), stage))) return;
    add_with_new_stage(draw, spec, "z", [](const OutlineLoop& /*any*/) { return true; });
}

constexpr auto draws = std::to_array<CommonDraw>({
    {"compute_at", Phase::Middle, draw_compute_at},
    {"reverse_compute_at", Phase::Middle, draw_reverse_compute_at},
    {"store_at", Phase::Any, draw_store_at},
    {"compute_inline", Phase::Early, draw_compute_inline},
    {"reverse_compute_inline", Phase::Early, draw_reverse_compute_inline},
    {"cache_read", Phase::Early, draw_cache_read},
    {"cache_write", Phase::Early, draw_cache_write},
    {"rfactor", Phase::Middle, draw_rfactor},
    {"decompose_reduction", Phase::Late, draw_decompose_reduction},
    {"decompose_padding", Phase::Any, draw_decompose_padding},
});

}  // namespace

std::span<const CommonDraw> stage_draws() { return draws; }

}  // namespace loopsmith
