#include "transforms/steps/retile.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "ir/text/join.h"
#include "transforms/operands.h"

namespace loopsmith::engine {
namespace {

// A list names the iterators in the order in which they came to be.
std::vector<std::size_t> in_listed_order(const LoopMap& map) {
    std::vector<std::size_t> iterators(map.roots.size());
    std::iota(iterators.begin(), iterators.end(), 0);
    std::ranges::sort(iterators, {}, [&](std::size_t iterator) { return map.roots[iterator]; });
    return iterators;
}

class Retiler {
public:
    Retiler(Editor& edit, std::span<const Retiling> retilings, std::string_view purpose)
        : edit_(edit), retilings_(retilings), purpose_(purpose) {
        for (std::size_t iterator = 0; iterator < retilings.size(); ++iterator) {
            const auto& [extent, stored, tile, is_padded] = retilings[iterator];
            const std::string& name = block_->iterators[iterator];
            inner_names_.push_back(tile != 0 ? fresh_iterator(block_->body, name + "_in") : "");
            originals_.push_back(tile != 0 ? variable(name) * tile + variable(inner_names_.back()) : variable(name));
            if (extent) changed_ |= only(iterator);
            if (is_padded) padded_ |= only(iterator);
        }
    }

    void run(Number value) {
        if (changed_ == 0) return;
        values_ = typed_values(*block_, padded_, [&](std::size_t) { return value; });
        check_padding(*block_, padded_, values_, edit_.judge);

        std::vector<std::size_t> all(retilings_.size());
        std::iota(all.begin(), all.end(), 0);
        const std::span spatial = std::span(all).first(block_->body.spatial.size());
        const std::span reduce = std::span(all).subspan(spatial.size());
        Stage stage = block_->body;
        stage.spatial = domain_of(spatial, &Retiling::extent);
        stage.reduce = domain_of(reduce, &Retiling::extent);
        for (Expr* expr : {&stage.values.front(), &stage.where, &stage.start}) *expr = on_copies(*expr);

        std::optional<Stage> copy_back;
        if ((changed_ & (only(spatial.size()) - 1)) != 0) {
            const Stage buffer = new_buffer(stage.tensor(), stage.body()->type.scalar, spatial);
            copy_back = copy_back_from(buffer.tensor(), spatial);
            stage.tensors = buffer.tensors;
            stage.index = buffer.index;
        }
        add_inner_loops(make_block(std::move(stage)));

        Plan& plan = edit_.plan;
        const int unit = edit_.own.unit().id;
        for (Stage& copy : copies_) insert_copy(std::move(copy), unit);
        if (copy_back) plan.insert_beside(unit, Side::After, nest_of(copy_back->name, make_block(*copy_back)));
    }

private:
    // These iterators, then one more for each that is tiled.
    [[nodiscard]] std::vector<Iterator> domain_of(std::span<const std::size_t> iterators,
                                                  Expr Retiling::* length) const {
        std::vector<Iterator> domain;
        for (const std::size_t each : iterators) {
            const Expr& extent = retilings_[each].*length;
            domain.push_back({block_->iterators[each], extent ? extent : block_->extents[each]});
        }
        for (const std::size_t each : iterators) {
            if (retilings_[each].tile != 0) domain.push_back({inner_names_[each], number(retilings_[each].tile)});
        }
        return domain;
    }

    // A map that defines a new temp over these iterators. It has no value yet.
    Stage new_buffer(const std::string& like, Scalar type, std::span<const std::size_t> iterators) {
        const std::string name = edit_.plan.private_name(like, purpose_);
        Stage stage{.name = name, .tensors = {name}, .spatial = domain_of(iterators, &Retiling::stored)};
        std::vector<Expr> shape;
        for (const Iterator& each : stage.spatial) {
            shape.push_back(each.extent);
            stage.index.push_back(variable(each.name));
        }
        edit_.judge.note([&] { return fmt::format("{} gets the copy {}[{}]", like, name, join(shape)); });
        edit_.plan.add_temp(name, type, std::move(shape));
        return stage;
    }

    [[nodiscard]] Expr over_new_iterators(const Expr& expr) const {
        return substitute_all(expr, block_->iterators, originals_);
    }

    // The same value, over the new iterators and the copies.
    Expr on_copies(const Expr& expr) {
        if (!reads_any_tensor(expr)) return over_new_iterators(expr);
        if (expr->op == Op::Read) return operand(expr);
        std::vector<Expr> args;
        for (const Expr& arg : expr->args) args.push_back(on_copies(arg));
        return with_args(expr, std::move(args));
    }

    // A read that only a condition keeps in bounds needs a copy too: padding may satisfy that condition.
    Expr operand(const Expr& original) {
        const auto known = std::ranges::find(copied_, original);
        if (known != copied_.end()) return element_of(copies_[known - copied_.begin()]);
        const Expr inside = in_bounds(original, *block_, edit_.plan, edit_.judge);
        if ((iterator_set(original, *block_) & changed_) == 0 && (!inside || padded_ == 0)) return original;

        const std::vector<std::size_t> iterators = iterators_in(original, *block_);
        Expr is_real;
        for (const std::size_t each : iterators) {
            if (retilings_[each].is_padded)
                is_real = both(is_real, below(variable(block_->iterators[each]), block_->extents[each]));
        }
        is_real = both(is_real, inside);
        const Scalar type = original->type.scalar;
        const Expr fill = constant(type, values_[std::ranges::find(reads_, original) - reads_.begin()]);
        Stage copy = new_buffer(original->name, type, iterators);
        copy.values = {over_new_iterators(is_real ? if_then_else(is_real, original, fill) : original)};
        copied_.push_back(original);
        return element_of(copies_.emplace_back(std::move(copy)));
    }

    static Expr element_of(const Stage& copy) { return read(copy.tensor(), copy.body()->type, copy.index); }

    [[nodiscard]] Stage copy_back_from(const std::string& buffer, std::span<const std::size_t> spatial) const {
        const Stage& old = block_->body;
        std::vector<Expr> index;
        std::vector<Expr> within_tile;
        for (const std::size_t each : spatial) {
            const Expr iterator = variable(block_->iterators[each]);
            const std::int64_t tile = retilings_[each].tile;
            index.push_back(tile != 0 ? iterator / number(tile) : iterator);
            if (tile != 0) within_tile.push_back(iterator % number(tile));
        }
        index.insert(index.end(), within_tile.begin(), within_tile.end());
        return {.name = buffer + ".back",
                .tensors = old.tensors,
                .spatial = old.spatial,
                .index = old.index,
                .values = {read(buffer, old.body()->type, std::move(index))}};
    }

    void add_inner_loops(const BlockRef& block) {
        std::vector<std::pair<std::size_t, Axis>> added;
        const LoopMap& own = edit_.own.leaf().map;
        for (const std::size_t each : in_listed_order(own)) {
            if (retilings_[each].tile == 0) continue;
            const std::string name = own.axes[own.roots[each]].name + "_in";
            added.emplace_back(each, Axis{name, edit_.own.fresh_variable(name), block_->kinds[each]});
        }
        std::vector<Branch*> leaves;
        each_branch(edit_.own.unit().top, [&](Branch& each) {
            if (each.leaf) leaves.push_back(&each);
        });
        for (Branch* branch : leaves) {
            Leaf& leaf = branch->edit();
            std::vector<int> roots(block->iterators.size());
            const auto root_of = [&](const std::string& name) -> int& {
                return roots[std::ranges::find(block->iterators, name) - block->iterators.begin()];
            };
            for (std::size_t each = 0; each < retilings_.size(); ++each)
                root_of(block_->iterators[each]) = leaf.map.roots[each];
            for (auto [each, axis] : added) {
                axis.name = edit_.name_in(leaf, axis.name, axis.variable);
                root_of(inner_names_[each]) = leaf.map.add(std::move(axis));
            }
            leaf.block = block;
            leaf.map.roots = std::move(roots);
            for (const auto& each : std::views::reverse(added))
                *branch = around(std::move(*branch), each.second.variable);
        }
    }

    // A copy of something that is computed inside a loop goes there too.
    void insert_copy(Stage copy, int unit) {
        Plan& plan = edit_.plan;
        const std::string name = copy.name;
        const int id = plan.insert(plan.position(plan.unit(unit)), nest_of(name, make_block(std::move(copy))));
        for (const Unit& source : plan.units) {
            if (source.computed == Computed::AtConsumer && plan.unit(id).reads_from(source))
                return plan.place_like(id, source.id);
        }
    }

    Editor& edit_;
    std::span<const Retiling> retilings_;
    std::string_view purpose_;
    const BlockRef block_ = edit_.own.leaf().block;
    const std::vector<Expr> reads_ = reads_of(block_->body);
    std::vector<std::string> inner_names_;
    std::vector<Expr> originals_;  // each old iterator, in terms of the new ones
    IteratorSet changed_ = 0;
    IteratorSet padded_ = 0;
    std::vector<Cell> values_;
    std::vector<Expr> copied_;
    std::vector<Stage> copies_;
};

}  // namespace

std::vector<std::size_t> listed_iterators(const Editor& edit, std::string_view list) {
    const Leaf& leaf = edit.own.leaf();
    const std::vector<std::size_t> iterators = in_listed_order(leaf.map);
    if (const std::size_t entries = edit.step.integers(list).size(); entries != iterators.size()) {
        refuse("pad.bad-list", "`{}` has {} entries, but `{}` has {} iterators; give one for each of [{}]", list,
               entries, leaf.stage, iterators.size(),
               join(iterators, [&](std::size_t each) { return leaf.map.axes[leaf.map.roots[each]].name; }));
    }
    edit.own.require_one_block(edit.step.name());
    require_paddable(*leaf.block);
    if (any_leaf(edit.own.unit().top, [](const Leaf& each) { return each.padding.has_value(); })) {
        refuse("stage.not-whole", "`{}` is padded by `pad`; use {} before it", leaf.stage, edit.step.name());
    }
    return iterators;
}

void retile(Editor& edit, std::span<const Retiling> retilings, Number value, std::string_view purpose) {
    Retiler(edit, retilings, purpose).run(value);
}

}  // namespace loopsmith::engine
