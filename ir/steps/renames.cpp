#include "ir/steps/renames.h"

#include <algorithm>

#include "ir/arithmetic.h"
#include "ir/names.h"

// A compiler may accept a step that makes no sense, so these take any arguments whose names exist.
namespace loopsmith {
namespace {

using Extent = std::optional<std::int64_t>;

std::vector<OutlineLoop>::iterator place_of(OutlineStage& stage, std::string_view loop) {
    return std::ranges::find(stage.loops, loop, &OutlineLoop::name);
}

Extent product(Extent left, Extent right) {
    if (!left || !right || !fits(Scalar::I32, *left) || !fits(Scalar::I32, *right)) return std::nullopt;
    return *left * *right;
}

Extent tiles(Extent extent, Extent factor) {
    return extent && factor > 0 ? Extent(ceil_div(*extent, *factor)) : std::nullopt;
}

bool is_spatial(const OutlineLoop& loop) { return loop.kind == IteratorKind::Spatial; }

// The stage reads `sources` where it read `tensor`.
void redirect(OutlineStage& stage, const std::string& tensor, const std::vector<std::string>& sources) {
    if (std::erase(stage.reads, tensor) == 0) return;
    for (const std::string& source : sources) add_once(stage.reads, source);
}

void drop_stage(Outline& outline, const std::string& name) {
    outline.remove_stage(name);
    for (const OutlineStage& other : outline.stages()) {
        if (other.at_stage != name) continue;
        OutlineStage& moved = outline.stage(other.name);
        moved.at_stage.clear();
        moved.at_loop.clear();
    }
}

}  // namespace

void rename_split(Outline& outline, const Step& step) {
    OutlineStage& stage = outline.stage(step.stage);
    const auto* constant_factor = std::get_if<std::int64_t>(&step.arg("factor"));
    const Extent factor = constant_factor != nullptr && *constant_factor > 0 ? Extent(*constant_factor) : std::nullopt;
    const auto outer = place_of(stage, step.word("v"));
    OutlineLoop inner{step.word("inner"), outer->kind, factor, outer->mark, outer->drives};
    outer->name = step.word("outer");
    outer->extent = tiles(outer->extent, factor);
    stage.loops.insert(outer + 1, std::move(inner));
}

void rename_fuse(Outline& outline, const Step& step) {
    OutlineStage& stage = outline.stage(step.stage);
    const auto outer = place_of(stage, step.word("outer"));
    const auto inner = place_of(stage, step.word("inner"));
    inner->name = step.word("new");
    if (outer == inner) return;
    inner->kind = std::max(inner->kind, outer->kind);
    inner->extent = product(inner->extent, outer->extent);
    for (const std::string& iterator : outer->drives) add_once(inner->drives, iterator);
    stage.loops.erase(outer);
}

void rename_reorder(Outline& outline, const Step& step) {
    OutlineStage& stage = outline.stage(step.stage);
    std::vector<std::size_t> places;
    for (const std::string& name : step.words("loops")) {
        add_once(places, static_cast<std::size_t>(place_of(stage, name) - stage.loops.begin()));
    }
    std::vector<OutlineLoop> moved;
    for (const std::size_t place : places) moved.push_back(std::move(stage.loops[place]));
    std::ranges::sort(places);
    for (std::size_t rank = 0; rank < places.size(); ++rank) stage.loops[places[rank]] = std::move(moved[rank]);
}

void rename_partition(Outline& outline, const Step& step) {
    const auto& lengths = step.integers("lengths");
    if (!lengths.empty() && lengths.front() >= 0)
        place_of(outline.stage(step.stage), step.word("v"))->extent = lengths.front();
}

void rename_placement(Outline& outline, const Step& step) {
    OutlineStage& stage = outline.stage(step.stage);
    stage.at_stage = step.word("stage");
    stage.at_loop = step.word("v");
    if (outline.placement() == Placement::ResetsLoops) stage.loops = stage.iterators;
}

void rename_inline(Outline& outline, const Step& step) {
    const OutlineStage& stage = outline.stage(step.stage);
    for (const OutlineStage* reader : outline.consumers(stage)) {
        OutlineStage& consumer = outline.stage(reader->name);
        for (const std::string& tensor : stage.writes) redirect(consumer, tensor, stage.reads);
        consumer.definition = nullptr;
    }
    drop_stage(outline, step.stage);
}

void rename_reverse_inline(Outline& outline, const Step& step) {
    const OutlineStage& stage = outline.stage(step.stage);
    const auto producers = outline.producers(stage);
    if (!producers.empty()) {
        OutlineStage& producer = outline.stage(producers.back()->name);
        for (const std::string& tensor : stage.reads) {
            if (!has_item(producer.writes, tensor)) add_once(producer.reads, tensor);
        }
        producer.writes = stage.writes;
        producer.definition = nullptr;
    }
    drop_stage(outline, step.stage);
}

void rename_cache_read(Outline& outline, const Step& step) {
    const std::string tensor = step.word("tensor");
    const std::string copy = step.word("new");
    outline.add_temp(copy, tensor);
    std::ranges::replace(outline.stage(step.stage).reads, tensor, copy);
    outline.add_stage_before(step.stage, outline.copy_stage(copy, tensor, copy));
}

void rename_cache_write(Outline& outline, const Step& step) {
    const std::string copy = step.word("new");
    const std::string tensor = std::exchange(outline.stage(step.stage).writes.front(), copy);
    outline.add_temp(copy, tensor);
    outline.add_stage_after(step.stage, outline.copy_stage(copy, copy, tensor));
}

void rename_rfactor(Outline& outline, const Step& step) { factor_loops(outline, step, {step.word("v")}); }

void factor_loops(Outline& outline, const Step& step, const std::vector<std::string>& names) {
    OutlineStage& stage = outline.stage(step.stage);
    const auto is_factored = [&](const OutlineLoop& loop) { return has_item(names, loop.name); };
    stage.definition = nullptr;
    OutlineStage partial = stage;
    partial.name = step.word("new");
    partial.writes = {partial.name};
    OutlineTensor& results = outline.add_temp(partial.name, stage.writes.front());

    stage.reads = {partial.name};
    std::erase_if(stage.loops, [&](auto& loop) { return !is_spatial(loop) && !is_factored(loop); });
    std::erase_if(stage.iterators, [&](auto& loop) { return !is_spatial(loop) || is_factored(loop); });

    // The new stage's iterators: the spatial ones, the factored ones, then one for each reduction loop that is left.
    partial.iterators = stage.iterators;
    for (OutlineLoop& loop : stage.loops) {
        if (!is_factored(loop)) continue;
        loop.drives = {loop.name};
        results.shape.push_back(loop.extent);
        stage.iterators.push_back(loop);
        partial.iterators.emplace_back(loop).kind = IteratorKind::Spatial;
        *partial.find_loop(loop.name) = partial.iterators.back();
    }
    for (OutlineLoop& loop : partial.loops) {
        if (is_spatial(loop)) continue;
        loop.drives = {loop.name};
        partial.iterators.push_back(loop);
    }
    outline.add_stage_before(step.stage, std::move(partial));
}

void rename_decompose(Outline& outline, const Step& step) {
    OutlineStage& stage = outline.stage(step.stage);
    OutlineStage first{.name = step.word("new"), .writes = stage.writes};
    std::ranges::copy_if(stage.iterators, std::back_inserter(first.iterators), is_spatial);
    std::copy_if(place_of(stage, step.word("v")), stage.loops.end(), std::back_inserter(first.loops), is_spatial);
    outline.add_stage_before(step.stage, std::move(first));
}

void rename_pad_einsum(Outline& outline, const Step& step) {
    OutlineStage& stage = outline.stage(step.stage);
    const auto& multiples = step.integers("multiples");
    for (std::size_t position = 0; position < std::min(multiples.size(), stage.iterators.size()); ++position) {
        OutlineLoop& iterator = stage.iterators[position];
        iterator.extent = product(tiles(iterator.extent, multiples[position]), multiples[position]);
        if (OutlineLoop* loop = stage.find_loop(iterator.name)) loop->extent = iterator.extent;
    }
}

void rename_pack(Outline& outline, const Step& step) {
    OutlineStage& stage = outline.stage(step.stage);
    const auto& sizes = step.integers("tiles");
    const std::size_t count = std::min(sizes.size(), stage.iterators.size());
    for (std::size_t position = 0; position < count; ++position) {
        if (sizes[position] <= 0) continue;
        OutlineLoop& iterator = stage.iterators[position];
        iterator.extent = tiles(iterator.extent, sizes[position]);
        if (OutlineLoop* loop = stage.find_loop(iterator.name)) loop->extent = iterator.extent;
        const std::string name = iterator.name + "_in";
        stage.loops.push_back({name, iterator.kind, sizes[position], LoopKind::Serial, {name}});
        stage.iterators.push_back(stage.loops.back());
        stage.definition = nullptr;
    }
}

}  // namespace loopsmith
