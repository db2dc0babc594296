#include <algorithm>

#include "fuzz/draws/common.h"
#include "ir/arithmetic.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

using Integers = std::vector<std::int64_t>;

// What padding needs to know of a stage.
class Operands {
public:
    explicit Operands(const OutlineStage& stage) : stage_(stage) {
        if (stage.definition != nullptr) reads_ = reads_of(*stage.definition);
    }

    // With the result.
    [[nodiscard]] std::size_t count() const {
        return 1 + (stage_.definition != nullptr ? reads_.size() : stage_.reads.size());
    }

    // Whether the loop's iterators stand alone wherever they index an operand.
    [[nodiscard]] bool is_plain(const OutlineLoop& loop) const {
        for (const Expr& operand : reads_) {
            for (const Expr& index : operand->args) {
                if (index->op == Op::Var) continue;
                if (std::ranges::any_of(loop.drives, [&](const auto& name) { return uses_variable(index, name); }))
                    return false;
            }
        }
        return true;
    }

    // The value that most often suits this kind of stage, or any.
    Number value(Random& random) const {
        if (random.percent(25)) return draw_pad_value(random);
        switch (stage_.kind) {
            case StageKind::Prod: return std::int64_t{1};
            case StageKind::MaxOf: return std::int64_t{-100};
            case StageKind::MinOf: return std::int64_t{100};
            default: return std::int64_t{0};
        }
    }

private:
    const OutlineStage& stage_;
    std::vector<Expr> reads_;
};

bool keeps_its_loops(const OutlineStage& stage) {
    return std::ranges::equal(stage.loops, stage.iterators, [](const OutlineLoop& loop, const OutlineLoop& iterator) {
        return loop.name == iterator.name && loop.mark == LoopKind::Serial;
    });
}

bool can_pad(Draw& draw, const OutlineStage& stage) {
    const bool padded =
        has_had(draw, stage, "pad") || has_had(draw, stage, "pad_einsum") || has_had(draw, stage, "pack");
    return !stage.loops.empty() &&
           draw.allows(!padded && is_only_writer(draw.outline(), stage) && stage.writes.size() == 1);
}

// One entry per extent: a factor where `wanted`, for at least one of those, and `none` for the rest.
Integers draw_entries(Draw& draw, const std::vector<OutlineLoop>& loops, std::int64_t none,
                      FunctionRef<bool(const OutlineLoop&)> wanted) {
    Integers entries(loops.size(), none);
    // An odd step starts at a loop that does not suit it, if one is near.
    std::size_t first = draw.random().below(loops.size());
    if (draw.odd() && wanted(loops[first])) first = draw.random().below(loops.size());
    bool any = false;
    for (std::size_t count = 0; count < loops.size(); ++count) {
        const std::size_t place = (first + count) % loops.size();
        if ((any && draw.random().percent(55)) || !draw.allows(wanted(loops[place]))) continue;
        entries[place] = draw.factor(loops[place].extent);
        any = true;
    }
    return any ? entries : Integers();
}

void draw_pad_einsum(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (stage.iterators.empty() || !can_pad(draw, stage) || !draw.allows(keeps_its_loops(stage))) return;
    const Operands operands(stage);
    const bool zeros_may_do = stage.kind == StageKind::Sum || draw.random().percent(25);
    Integers multiples = draw_entries(draw, stage.iterators, 1, [&](const OutlineLoop& iterator) {
        return operands.is_plain(iterator) && (is_spatial(iterator) || zeros_may_do);
    });
    if (!multiples.empty()) draw.add({stage.name, &spec, {std::move(multiples)}});
}

void draw_pad(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (!can_pad(draw, stage)) return;
    Random& random = draw.random();
    const Operands operands(stage);
    const bool inner_first = random.percent(60);
    const Integers multiples = draw_entries(draw, stage.loops, 0, [&](const OutlineLoop& loop) {
        // An outer half of a split has no tile to pad.
        const auto inwards = std::span(stage.loops).subspan(depth_of(stage, loop) + 1);
        const bool is_outer = std::ranges::count(inwards, loop.drives, &OutlineLoop::drives) > 0;
        return loop.extent && operands.is_plain(loop) && !is_outer && (!inner_first || inwards.size() < 3);
    });
    std::vector<std::string> loops;
    Integers listed;
    for (std::size_t place = 0; place < multiples.size(); ++place) {
        if (multiples[place] == 0) continue;
        loops.push_back(stage.loops[place].name);
        listed.push_back(multiples[place]);
    }
    if (loops.empty()) return;

    Step step = make_step(stage.name, spec.name, {std::move(loops)});
    if (random.percent(keeps_its_loops(stage) ? 85 : 45)) step.arg("multiples") = std::move(listed);
    if (draw.odd() || random.percent(35)) {
        std::vector<Number> values(operands.count());
        for (Number& value : values) value = operands.value(random);
        step.arg("values") = std::move(values);
    }
    if (random.percent(35)) {
        Integers kept(operands.count());
        for (std::int64_t& flag : kept) flag = random.between(0, 1);
        step.arg("nofold") = std::move(kept);
    }
    const Param& copy_back = spec.params.back();
    if (copy_back.name.starts_with(draw.capabilities().family + ".") && random.percent(40)) {
        step.args.back() = std::string(random.pick(copy_back.choices));
    }
    draw.add(std::move(step));
}

// With this chance, makes the tiles divide their extents where it can, and says whether they all do.
bool make_divide(Random& random, int chance, Integers& tiles,
                 FunctionRef<std::optional<std::int64_t>(std::size_t)> extent_at) {
    const bool change = random.percent(chance);
    bool all = true;
    for (std::size_t place = 0; place < tiles.size(); ++place) {
        const auto extent = extent_at(place);
        if (tiles[place] == 0) continue;
        if (change && extent) tiles[place] = draw_divisor(random, *extent);
        all &= extent && *extent % tiles[place] == 0;
    }
    return all;
}

bool gives_value(Draw& draw, bool tiles_divide) {
    return tiles_divide ? draw.random().percent(20) : !(draw.odd() && draw.random().percent(50) && draw.allows(false));
}

// The iterator's extent in one run.
std::int64_t some_extent(Draw& draw, const OutlineLoop& iterator) {
    if (iterator.extent) return *iterator.extent;
    const Stage* definition = draw.stage().definition;
    if (definition == nullptr) return 1;
    const Iterator* found = find_named(definition->spatial, iterator.name);
    if (found == nullptr) found = find_named(definition->reduce, iterator.name);
    const Program& program = draw.subject().program;
    return found != nullptr ? program.extent_in(found->extent, draw.random().below(program.columns())) : 1;
}

Integers draw_tile_counts(Draw& draw, const Integers& tiles) {
    const OutlineStage& stage = draw.stage();
    Integers counts;
    for (std::size_t place = 0; place < tiles.size(); ++place) {
        counts.push_back(ceil_div(some_extent(draw, stage.iterators[place]), std::max<std::int64_t>(tiles[place], 1)));
        if (tiles[place] > 0 && draw.odd() && draw.random().percent(60) && draw.allows(false)) {
            counts.back() += draw.random().pick(std::array{1, 1, 2, -1});
        }
    }
    return counts;
}

void draw_pack(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    if (stage.iterators.empty() || !can_pad(draw, stage) || !draw.allows(keeps_its_loops(stage))) return;
    Random& random = draw.random();
    const Operands operands(stage);
    draw.dare_if(ordered_loops(stage) > 1);
    Integers tiles = draw_entries(draw, stage.iterators, 0, [&](const OutlineLoop& iterator) {
        const bool keeps_order = iterator.kind != IteratorKind::Ordered || &iterator == &stage.iterators.back();
        return operands.is_plain(iterator) && keeps_order;
    });
    if (tiles.empty()) return;
    // No value pads a fold.
    const int chance = ordered_loops(stage) > 0 ? 85 : 40;
    const bool divide =
        make_divide(random, chance, tiles, [&](std::size_t place) { return stage.iterators[place].extent; });
    Step step = make_step(stage.name, spec.name, {tiles});
    if (gives_value(draw, divide)) step.arg("value") = std::get<std::int64_t>(operands.value(random));
    if (random.percent(draw.odd() ? 50 : 20)) step.arg("outer") = draw_tile_counts(draw, tiles);
    draw.add(std::move(step));
}

void draw_transform_layout(Draw& draw, const StepSpec& spec) {
    const OutlineStage& stage = draw.stage();
    Random& random = draw.random();
    const bool of_read = !stage.reads.empty() && random.percent(35);
    const OutlineTensor& tensor = *draw.outline().find_tensor(random.pick(of_read ? stage.reads : stage.writes));
    const std::size_t rank = tensor.shape.size();
    if (rank == 0 || !draw.allows(tensor.role == Role::Temp)) return;

    Step step = make_step(stage.name, spec.name, {tensor.name});
    const bool permutes = rank > 1 && random.percent(60);
    const Integers order = permutes ? draw_permutation(random, rank) : Integers();
    if (permutes) step.arg("order") = order;
    if (!permutes || random.percent(40)) {
        const auto extent_at = [&](std::size_t place) { return tensor.shape[place]; };
        Integers tiles(rank);
        const std::size_t certain = random.below(rank);
        for (std::size_t place = 0; place < rank; ++place) {
            if (place == certain || random.percent(35)) tiles[place] = draw.factor(extent_at(place));
        }
        if (gives_value(draw, make_divide(random, 40, tiles, extent_at) && !permutes)) {
            step.arg("value") = std::get<std::int64_t>(draw_pad_value(random));
        }
        step.arg("tiles") = std::move(tiles);
    }
    draw.add(std::move(step));
}

constexpr auto draws = std::to_array<CommonDraw>({
    {"pad_einsum", Phase::Early, draw_pad_einsum},
    {"pad", Phase::Middle, draw_pad},
    {"pack", Phase::Early, draw_pack},
    {"transform_layout", Phase::Any, draw_transform_layout},
});

}  // namespace

std::span<const CommonDraw> padding_draws() { return draws; }

}  // namespace loopsmith
