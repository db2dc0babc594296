#include <algorithm>
#include <ranges>

#include "ir/text/join.h"
#include "transforms/neutral.h"
#include "transforms/operands.h"
#include "transforms/resolve/state.h"

// `pad`, once the extents are known:
//
//     for ko:                                  for ko:
//       for ki:                                  A.pad[ki] = value            for all of the padded ki
//         if ko * 4 + ki < 10:          =>       A.pad[ki] = A[ko * 4 + ki]   where the guard holds
//           S[] += A[ko * 4 + ki]                for ki: S[] += A.pad[ki]     with no guard
namespace loopsmith::engine {

struct PaddedTile {
    struct Copy {
        Expr read;  // for the result, of the block's own tensor
        Cell value;
        Expr in_bounds;
        std::string buffer;
        std::vector<Padding::TileAxis> axes;
    };

    std::vector<IteratorSet> inside;  // per axis, 1 if it comes from the tile's loops
    std::vector<bool> unguarded;
    bool has_excess = false;
    std::vector<Copy> operands;
    std::optional<Copy> result;
};

namespace {

class TilePlanner {
public:
    TilePlanner(Resolution& state, const Visit& visit) : state_(state), visit_(visit) {}

    std::shared_ptr<const PaddedTile> run() {
        require_paddable(block_);
        const std::vector<Expr> reads = reads_of(block_.body);
        require_per_operand("values", padding_.values.size(), reads);
        require_per_operand("nofold", padding_.nofold.size(), reads);
        find_excess();
        const std::vector<Cell> values = pick_values(reads.size() + 1);

        const auto plan_operand = [&](const Expr& operand) {
            if (std::ranges::find(tile_.operands, operand, &PaddedTile::Copy::read) != tile_.operands.end())
                return operand;
            const std::size_t position = std::ranges::find(reads, operand) - reads.begin();
            const Expr condition = in_bounds(operand, block_, state_.plan, state_.judge);
            if (!is_copied(operand, position) && !(condition && tile_.has_excess)) return Expr();
            tile_.operands.push_back(copy_of(operand, values[position], condition));
            return operand;
        };
        replace_reads(block_.body.body(), plan_operand);
        replace_reads(block_.body.where, plan_operand);
        const Expr result = read(block_.body.tensor(), block_.body.body()->type, block_.body.index);
        if (is_copied(result, reads.size())) tile_.result = copy_of(result, values.back(), {});

        if (!tile_.has_excess && tile_.operands.empty() && !tile_.result) {
            state_.judge.note(
                [&] { return fmt::format("every pad of {} has width zero, and disappears", visit_.leaf->stage); });
            return nullptr;
        }
        check_form();
        return std::make_shared<const PaddedTile>(std::move(tile_));
    }

private:
    void require_per_operand(std::string_view list, std::size_t entries, const std::vector<Expr>& reads) const {
        if (entries == 0 || entries == reads.size() + 1) return;
        refuse("pad.bad-list",
               "`{}` has {} entries, but `{}` has {} operands; give one for each of [{}], then one for the result",
               list, entries, visit_.leaf->stage, reads.size() + 1, join(reads));
    }

    // A named loop runs past the end if its pad is wider than zero, or if a split above it has a tail.
    void find_excess() {
        std::vector<IteratorSet> excess(map_.axes.size());
        for (const Relation& relation : map_.relations) {
            if (!visit_.geometry.has_excess(relation) || relation.tail == Tail::Exact) continue;
            excess[relation.to] = 1;
            if (relation.kind == Relation::Kind::Split) excess[relation.second] = 1;
        }
        excess = map_.spread(std::move(excess));
        tile_.unguarded.resize(map_.axes.size());
        for (const auto& [own, padded] : padding_.tile) {
            if (own == padded || excess[padded] == 0) continue;
            tile_.unguarded[padded] = true;
            tile_.has_excess = true;
            padded_ |= drives_[padded];
            may_be_empty_ = may_be_empty_ || !visit_.site->scope.proves_at_most(number(1), visit_.geometry.extent(own));
        }
    }

    std::vector<Cell> pick_values(std::size_t count) {
        if (may_be_empty_ && block_.may_trap) {
            state_.judge.object("pad.traps",
                                "a padded loop of `{}` may be empty, and then nothing says that its divisors are "
                                "not zero; split the loop, and pad the inner half",
                                visit_.leaf->stage);
        }
        std::vector<Cell> values(count);
        if (!padding_.values.empty()) {
            values = typed_values(block_, padded_, [&](std::size_t operand) { return padding_.values[operand]; });
        } else if (auto neutral = neutral_values(block_.body, names_in(padded_, block_))) {
            return std::move(*neutral);
        }
        check_padding(block_, padded_, values, state_.judge);
        return values;
    }

    [[nodiscard]] bool is_copied(const Expr& operand, std::size_t position) const {
        return (iterator_set(operand, block_) & padded_) != 0 ||
               (!padding_.nofold.empty() && padding_.nofold[position] != 0);
    }

    PaddedTile::Copy copy_of(const Expr& operand, Cell value, Expr condition) {
        PaddedTile::Copy copy{operand, value, std::move(condition), operand->name + ".tile"};
        while (std::ranges::find(tile_.operands, copy.buffer, &PaddedTile::Copy::buffer) != tile_.operands.end())
            copy.buffer += "'";
        IteratorSet covered = 0;
        for (const std::size_t iterator : iterators_in(operand, block_)) {
            for (const Padding::TileAxis& axis : padding_.tile) {
                if ((drives_[axis.own] & only(iterator)) != 0 && (drives_[axis.own] & covered) == 0)
                    copy.axes.push_back(axis);
            }
            covered |= only(iterator);
        }
        return copy;
    }

    void check_form() {
        std::vector<IteratorSet>& inside = tile_.inside = std::vector<IteratorSet>(map_.axes.size());
        for (const Padding::TileAxis& axis : padding_.tile) inside[axis.own] = 1;
        const IteratorSet spatial = only(block_.body.spatial.size()) - 1;
        bool mixed = false;
        for (const Padding::TileAxis& axis : padding_.tile) {
            mixed = mixed || ((drives_[axis.own] & spatial) != 0 && (drives_[axis.own] & ~spatial) != 0);
        }
        inside = map_.spread(std::move(inside));
        for (const Relation& relation : map_.relations) {
            if (relation.kind == Relation::Kind::Slice && inside[relation.from] != 0) {
                refuse("pad.form", "a partition would cut the padded tile of `{}`; partition first, then pad",
                       visit_.leaf->stage);
            }
            mixed =
                mixed || (relation.kind == Relation::Kind::Fuse && inside[relation.from] != inside[relation.second]);
        }
        if (mixed || visit_.geometry.over_computes()) {
            refuse("pad.form",
                   "the tile of `{}` has an over-computing tail, or a loop fused with one of another kind or from "
                   "outside the tile; use guards, and keep those loops apart",
                   visit_.leaf->stage);
        }
    }

    Resolution& state_;
    const Visit& visit_;
    const Block& block_ = visit_.block();
    const LoopMap& map_ = visit_.leaf->map;
    const Padding& padding_ = *visit_.leaf->padding;
    const std::vector<IteratorSet> drives_ = map_.drives();
    PaddedTile tile_;
    IteratorSet padded_ = 0;
    bool may_be_empty_ = false;
};

class TileBuilder {
public:
    TileBuilder(Resolution& state, const PaddedTile& tile, const Visit& visit, const Level& level, BoundBlock& bound)
        : state_(state), tile_(tile), visit_(visit), bound_(bound), outer_values_(map_.axes.size()) {
        for (const Level* around = &level; around != visit.site; around = around->outer) {
            outer_values_[map_.loop_of(around->loop->variable)] = around->loop->variable;
        }
    }

    void run(Nest& nest) {
        Node compute = std::move(nest.back());
        nest.pop_back();
        for (const PaddedTile::Copy& operand : tile_.operands) copy_in(operand, nest);
        if (tile_.result) block().defines ? allocate(*tile_.result, nest) : copy_in(*tile_.result, nest);
        nest.push_back(std::move(compute));
        if (tile_.result) {
            const PaddedTile::Copy& result = *tile_.result;
            nest.push_back(transfer(result, result.read, element(result)));
        }
        redirect_block();
    }

private:
    [[nodiscard]] const Block& block() const { return visit_.block(); }
    [[nodiscard]] const Expr& extent(int axis) const { return visit_.geometry.extent(axis); }
    // The iterator that holds a tile axis's value.
    [[nodiscard]] std::string coordinate(const Padding::TileAxis& axis) const {
        return map_.axes[axis.own].name + "@tile";
    }

    [[nodiscard]] Expr element(const PaddedTile::Copy& copy) const {
        std::vector<Expr> index;
        for (const Padding::TileAxis& axis : copy.axes) index.push_back(variable(coordinate(axis)));
        return read(copy.buffer, copy.read->type, std::move(index));
    }

    void allocate(const PaddedTile::Copy& copy, Nest& nest) {
        Storage storage{copy.buffer, copy.read->type.scalar, std::vector(copy.axes.size(), number(0))};
        for (const Padding::TileAxis& axis : copy.axes) storage.shape.push_back(extent(axis.padded));
        state_.judge.note([&] {
            return fmt::format("{} gets the tile {}[{}], padded with {}", to_string(copy.read), copy.buffer,
                               join(storage.shape), cell_text(storage.type, copy.value));
        });
        nest.emplace_back(std::move(storage));
    }

    void copy_in(const PaddedTile::Copy& copy, Nest& nest) {
        allocate(copy, nest);
        if (tile_.has_excess && !state_.judge.waives("plant.pad-unfilled")) {
            auto fill = assignment(copy, element(copy), constant(copy.read->type.scalar, copy.value), {}, {});
            nest.push_back(in_loops(copy, &Padding::TileAxis::padded, std::move(fill)));
        }
        nest.push_back(transfer(copy, element(copy), copy.read));
    }

    // Assigns wherever the block would have run without padding.
    Node transfer(const PaddedTile::Copy& copy, const Expr& to, const Expr& from) {
        std::vector<Expr> values = outer_values_;
        for (const Padding::TileAxis& axis : copy.axes) values[axis.own] = map_.axes[axis.own].variable;
        Geometry::Binding binding = visit_.geometry.bind(std::move(values));
        auto bound = assignment(copy, to, from, copy.in_bounds, binding.iterators);
        std::ranges::move(binding.guards, std::back_inserter(bound->guards));
        return in_loops(copy, &Padding::TileAxis::own, std::move(bound));
    }

    std::unique_ptr<BoundBlock> assignment(const PaddedTile::Copy& copy, const Expr& to, const Expr& from,
                                           const Expr& where, const std::vector<Expr>& iterators) {
        Stage body{.name = to->name,
                   .kind = StageKind::Update,
                   .tensors = {to->name},
                   .index = to->args,
                   .values = {from},
                   .where = where};
        auto bound = std::make_unique<BoundBlock>();
        bound->guards = bound_.guards;
        for (std::size_t iterator = 0; iterator < iterators.size(); ++iterator) {
            if (!iterators[iterator]) continue;
            body.spatial.push_back({block().iterators[iterator], block().extents[iterator]});
            bound->bindings.push_back(iterators[iterator]);
        }
        for (const Padding::TileAxis& axis : copy.axes) {
            body.spatial.push_back({coordinate(axis), extent(axis.padded)});
            bound->bindings.push_back(map_.axes[axis.own].variable);
        }
        bound->block = make_block(std::move(body));
        return bound;
    }

    Node in_loops(const PaddedTile::Copy& copy, int Padding::TileAxis::* length, Node inner) {
        for (const auto& axis : std::views::reverse(copy.axes)) {
            auto loop = std::make_unique<Loop>(map_.axes[axis.own].variable, extent(axis.*length), LoopKind::Serial,
                                               visit_.leaf->trimmed);
            loop->body.push_back(std::move(inner));
            inner = std::move(loop);
        }
        return inner;
    }

    void redirect_block() {
        std::vector<Expr> values;
        for (const Axis& axis : map_.axes) values.push_back(axis.is_loop ? axis.variable : Expr());
        Geometry::Binding binding = visit_.geometry.bind(std::move(values), tile_.unguarded);
        std::ranges::move(binding.guards, std::back_inserter(bound_.guards));
        bound_.bindings = std::move(binding.iterators);

        const auto from_tile = [&](const Expr& operand) {
            const auto copy = std::ranges::find(tile_.operands, operand, &PaddedTile::Copy::read);
            return copy == tile_.operands.end() ? Expr() : element(*copy);
        };
        Stage body = block().body;
        body.values = {replace_reads(body.body(), from_tile)};
        body.where = replace_reads(body.where, from_tile);
        if (tile_.result) {
            body.tensors = {tile_.result->buffer};
            body.index = element(*tile_.result)->args;
        }
        for (const Padding::TileAxis& axis : visit_.leaf->padding->tile) {
            body.reduce.push_back({coordinate(axis), extent(axis.padded)});
            bound_.bindings.push_back(binding.axes[axis.own]);
        }
        bound_.block = make_block(std::move(body));
    }

    Resolution& state_;
    const PaddedTile& tile_;
    const Visit& visit_;
    BoundBlock& bound_;
    const LoopMap& map_ = visit_.leaf->map;
    std::vector<Expr> outer_values_;
};

}  // namespace

std::shared_ptr<const PaddedTile> plan_tile(Resolution& state, const Visit& visit) {
    return TilePlanner(state, visit).run();
}

bool starts_tile(const PaddedTile& tile, int axis) { return tile.inside[axis] != 0; }

void add_tile_copies(Resolution& state, const PaddedTile& tile, const Visit& visit, const Level& level, Nest& nest,
                     BoundBlock& bound) {
    TileBuilder(state, tile, visit, level, bound).run(nest);
}

}  // namespace loopsmith::engine
