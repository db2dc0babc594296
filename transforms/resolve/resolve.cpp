#include "transforms/resolve/resolve.h"

#include <algorithm>
#include <ranges>

#include "transforms/resolve/state.h"

namespace loopsmith::engine {
namespace {

// Past this, an inferred bound gives way to a constant one.
constexpr std::uint32_t largest_bound = 96;
// Up to this, storage takes its constant bound rather than its exact length.
constexpr std::int64_t largest_fixed_storage = 4096;

void insert(Nest& nest, Nest::iterator where, Nest nodes) {
    nest.insert(where, std::make_move_iterator(nodes.begin()), std::make_move_iterator(nodes.end()));
}

// A scatter or a scan needs the whole of the dimensions in which it has no spatial iterator.
std::vector<bool> free_dimensions(const Unit& unit) {
    std::vector<bool> free(unit.first_leaf().block->writes.front().index.size(), true);
    each_leaf(unit.top, [&](const Leaf& leaf) {
        for (std::size_t dimension = 0; dimension < free.size(); ++dimension) {
            if (leaf.block->iterator_of(dimension) < 0) free[dimension] = false;
        }
    });
    return free;
}

bool has_loose_tail(const Unit& unit) {
    bool loose = false;
    each_leaf(unit.top, [&](const Leaf& leaf) {
        for (const Relation& relation : leaf.map.relations) loose = loose || relation.tail >= Tail::RoundUp;
    });
    return loose;
}

Interval within(const Interval& wanted, const Interval& whole, const Scope& scope) {
    const Interval exact = simplify(intersect(wanted, whole), scope);
    Interval kept = exact;
    if (exact.low->size > largest_bound)
        kept.low = number(std::max<std::int64_t>(scope.lower_bound(exact.low).value_or(0), 0));
    if (exact.high->size > largest_bound) kept.high = whole.high;
    return kept;
}

class Resolver {
public:
    Resolver(const Plan& plan, const Group& group, Judge& judge) : state_{plan, group, judge} {
        root_ = &state_.levels.emplace_back(Level{.nest = &state_.nest, .scope = judge.sizes});
    }

    // A region follows from the loops and regions of later units, or of the producer that hosts it.
    Resolved run() {
        const std::vector<Group::Member>& members = state_.group.members;
        for (const Group::Member& member : members) {
            if (unit_of(member).computed == Computed::AtRoot) place_at_root(unit_of(member));
        }
        for (const Group::Member& member : members) {
            if (unit_of(member).computed == Computed::AtProducer) place_at_producer(unit_of(member));
        }
        for (const auto& member : std::views::reverse(members)) {
            if (unit_of(member).computed == Computed::AtConsumer)
                place_at_consumer(unit_of(member), member.is_read_outside);
        }
        check_dependences(state_);
        store_the_rest();
        return {std::move(root_storage_), std::move(state_.nest)};
    }

private:
    [[nodiscard]] const Unit& unit_of(const Group::Member& member) const { return plan_.units[member.position]; }

    [[nodiscard]] std::vector<const Level*> sites_of(const Unit& unit) const {
        if (!unit.is_unmerged()) {
            refuse("merge.form", "`{}` is merged with another stage, so it stays at root", unit.first_leaf().stage);
        }
        std::vector<const Level*> sites;
        for (const Level& level : state_.levels) {
            if (level.branch != nullptr && has_item(level.branch->marks, Mark{unit.id, false})) sites.push_back(&level);
        }
        judge_.spend(state_.levels.size() / 8);
        return sites;
    }

    [[nodiscard]] const Tensor& tensor_of(const Unit& unit) const {
        return plan_.tensor(unit.first_leaf().block->writes.front().tensor);
    }

    static void require_stored_outside(const Unit& unit, bool holds) {
        if (holds) return;
        refuse("store_at.not-outside",
               "the storage of `{}` would not be around its computation; use compute_at "
               "first, with that loop or one inside it",
               unit.first_leaf().stage);
    }

    void place_at_root(const Unit& unit) {
        require_stored_outside(unit, unit.stored != Stored::AtLoop);
        insert(state_.nest, state_.nest.end(), instantiate(state_, unit, *root_, {}));
    }

    void place_at_producer(const Unit& unit) {
        require_stored_outside(unit, unit.stored != Stored::AtLoop);
        const std::vector<const Level*> sites = sites_of(unit);
        if (sites.empty()) refuse_place(unit);
        for (const Level* site : sites) {
            const Task task{ready_part(unit, *site)};
            judge_.note([&] {
                return fmt::format("each {} makes {}{} ready", site->name(), tensor_of(unit).name,
                                   box_text(task.region));
            });
            insert(*site->nest, site->nest->end(), instantiate(state_, unit, *site, task));
        }
    }

    [[noreturn]] static void refuse_form(const Unit& unit, std::string_view cause) {
        refuse("reverse_compute_at.form",
               "`{}` cannot follow its producer's loop, because {}; use compute_at on the "
               "producer instead",
               unit.first_leaf().stage, cause);
    }

    // The part of the unit that matches what the host writes in one iteration. The parts tile its tensor.
    Box ready_part(const Unit& unit, const Level& site) {
        const Visit* producer = nullptr;
        const Leaf* reader = nullptr;
        const Region* read = nullptr;
        for (const Visit& visit : state_.visits) {
            if (!site.encloses(*visit.level) || visit.unit->computed != Computed::AtRoot) continue;
            each_leaf(unit.top, [&](const Leaf& leaf) {
                for (const Region& region : leaf.block->reads) {
                    if (!visit.block().writes_tensor(region.tensor) || producer == &visit) continue;
                    std::tie(producer, reader, read) = std::tuple(&visit, &leaf, &region);
                }
            });
        }
        if (producer == nullptr) refuse_form(unit, "it reads nothing that is written there");

        const Geometry::Bounds written = producer->geometry.bounds(producer->level->scope, site.depth(), true);
        const Box source = whole_of(plan_.tensor(read->tensor));
        const std::vector<bool> free = free_dimensions(unit);
        Box part = whole_of(tensor_of(unit));
        std::vector<bool> followed(part.size());
        for (std::size_t from = 0; from < source.size(); ++from) {
            const int iterator = producer->block().iterator_of(from);
            if (iterator < 0 || (written.moving & only(iterator)) == 0) continue;
            const auto follow = [&](std::size_t to) {
                if (!free[to] || followed[to]) return false;
                const Expr& own = reader->block->writes.front().index[to];
                const std::int64_t sign = Linear(read->index[from]).factor_of(own);
                const Expr offset = difference(read->index[from], own * sign).to_expr();
                const bool plain = std::ranges::none_of(reader->block->iterators,
                                                        [&](auto& name) { return uses_variable(offset, name); });
                if (std::abs(sign) != 1 || !plain || !is_index_arithmetic(offset) || may_divide_by_zero(offset))
                    return false;
                const auto inverse = [&](const Interval& values) {
                    return sign > 0 ? Interval{values.low - offset, values.high - offset}
                                    : Interval{offset - values.high, offset - values.low};
                };
                if (!proves_inside(part[to], inverse(source[from]), judge_.sizes)) return false;
                part[to] = simplify(intersect(inverse(written.iterators[iterator]), part[to]), site.scope);
                followed[to] = true;
                return true;
            };
            std::size_t to = 0;
            while (to < part.size() && !follow(to)) ++to;
            if (to == part.size()) {
                refuse_form(unit,
                            fmt::format("the index `{}` of `{}` is not one of its spatial iterators plus a constant, "
                                        "always in bounds",
                                        to_string(read->index[from]), read->tensor));
            }
        }
        return part;
    }

    void place_at_consumer(const Unit& unit, bool is_read_outside) {
        const Tensor& tensor = tensor_of(unit);
        const std::vector<const Level*> sites = sites_of(unit);
        const bool stays_at_root = check_readers(unit, sites, is_read_outside);
        const std::vector<bool> free = free_dimensions(unit);

        std::vector<std::pair<const Level*, Box>> storage;
        std::optional<Window> window;
        for (const Level* site : sites) {
            const Level& store = storage_level(unit, *site);
            const bool may_slide = &store != site && sites.size() == 1 && !has_loose_tail(unit);
            const std::optional<Box> needed = needed_part(unit, *site, free, may_slide);
            if (!needed) continue;

            judge_.note(
                [&] { return fmt::format("each {} reads {}{}", site->name(), tensor.name, box_text(*needed)); });

            Task task{*needed};
            if (may_slide && (window = find_window(*needed, free, *site, store, judge_))) {
                task.wanted = *needed;
                task.region[window->dimension] = window->fresh;
                judge_.note(
                    [&] { return fmt::format("{} slides: only {} is new", tensor.name, box_text(task.region)); });
            }
            insert(*site->nest, site->nest->begin(), instantiate(state_, unit, *site, task));
            if (stays_at_root) continue;

            Box box = written_part(unit, tensor, *needed, *site, store);
            const auto shared = std::ranges::find(storage, &store, &std::pair<const Level*, Box>::first);
            if (shared != storage.end()) {
                std::ranges::transform(box, shared->second, shared->second.begin(), hull);
            } else if (window) {
                allocate(unit, store, box, window->dimension,
                         site->scope.upper_bound(length((*needed)[window->dimension], site->scope)));
            } else {
                storage.emplace_back(&store, std::move(box));
            }
        }

        for (const auto& [level, box] : storage) allocate(unit, *level, box);
    }

    // True if a waived rule leaves a reader outside the loop.
    bool check_readers(const Unit& unit, const std::vector<const Level*>& sites, bool is_read_by_other_group) {
        const Block& writer = *unit.first_leaf().block;
        for (const Region& written : writer.writes) {
            if (plan_.tensor(written.tensor).role != Role::Output) continue;
            judge_.object("compute_at.output",
                          "`{}` is an output, so all of it must be computed; use cache_write, "
                          "or reverse_compute_at on its consumer",
                          written.tensor);
        }
        bool is_read_inside = false;
        const Unit* outsider = nullptr;
        judge_.spend(state_.visits.size() / 4);
        for (const Visit& visit : state_.visits) {
            if (std::ranges::none_of(writer.writes,
                                     [&](const Region& written) { return visit.block().reads_tensor(written.tensor); }))
                continue;
            const bool is_inside =
                std::ranges::any_of(sites, [&](const Level* site) { return site->encloses(*visit.level); });
            is_read_inside = is_read_inside || is_inside;
            if (!is_inside) outsider = visit.unit;
        }
        if (!is_read_inside) refuse_place(unit);
        for (const Unit& other : is_read_by_other_group ? std::span(plan_.units) : std::span<const Unit>()) {
            const auto& members = state_.group.members;
            const bool is_member =
                std::ranges::find(members, plan_.position(other), &Group::Member::position) != members.end();
            if (!is_member && other.reads_from(unit)) outsider = &other;
        }
        if (outsider == nullptr) return false;
        judge_.object("compute_at.other-consumer",
                      "`{}` reads `{}` outside the loop {}; compute it further out, or move that reader in first",
                      outsider->first_leaf().stage, writer.writes.front().tensor, sites.front()->name());
        return true;
    }

    const Level& storage_level(const Unit& unit, const Level& site) {
        if (unit.stored == Stored::WhereComputed) return site;
        const Level* level = &site;
        for (; level != root_ && !has_item(level->branch->marks, Mark{unit.id, true}); level = level->outer) {
            if (!level->is_concurrent()) continue;
            judge_.object("store_at.race",
                          "the iterations of {} would share the storage of `{}`; store it inside that loop",
                          level->name(), unit.first_leaf().stage);
        }
        require_stored_outside(unit, level != root_ || unit.stored == Stored::AtRoot);
        return *level;
    }

    // A window over what a consumer wants, rather than over what it has left to compute, moves evenly.
    std::optional<Box> needed_part(const Unit& unit, const Level& site, const std::vector<bool>& free, bool unslid) {
        const Block& writer = *unit.first_leaf().block;
        std::optional<Box> needed;
        for (const Visit& visit : state_.visits) {
            for (const Region& read : visit.block().reads) {
                if (visit.unit == &unit || !writer.writes_tensor(read.tensor) || !site.encloses(*visit.level)) continue;
                if (needed && judge_.waives("plant.ignored-read")) continue;
                Box box = region_at(state_, visit, read, site, unslid);
                if (needed)
                    std::ranges::transform(box, *needed, box.begin(), [&](auto& left, auto& right) {
                        return simplify(hull(left, right), site.scope);
                    });
                needed = std::move(box);
            }
        }
        if (!needed) return needed;
        const Box whole = whole_of(tensor_of(unit));
        for (std::size_t dimension = 0; dimension < whole.size(); ++dimension) {
            Interval& part = (*needed)[dimension];
            part = free[dimension] ? within(part, whole[dimension], site.scope) : whole[dimension];
            if (free[dimension]) part.high = part.high - judge_.planted("plant.region-short");
        }
        return needed;
    }

    // What is stored while `store` stands still: the region, and what tails compute beyond it.
    Box written_part(const Unit& unit, const Tensor& tensor, Box box, const Level& site, const Level& store) {
        if (&store != &site) {
            const Box whole = whole_of(tensor);
            for (std::size_t dimension = 0; dimension < box.size(); ++dimension) {
                box[dimension] =
                    within(relax(box[dimension], site.scope, store.depth()), whole[dimension], store.scope);
            }
        }
        if (!has_loose_tail(unit)) return box;
        for (const Visit& visit : state_.visits) {
            if (visit.unit != &unit || !site.encloses(*visit.site) || !visit.block().writes_tensor(tensor.name) ||
                !visit.geometry.over_computes()) {
                continue;
            }
            const Box reached = region_at(state_, visit, visit.block().writes.front(), store);
            const Box before = box;
            for (std::size_t dimension = 0; dimension < box.size(); ++dimension) {
                if (visit.block().iterator_of(dimension) < 0) continue;
                box[dimension] = simplify(hull(box[dimension], reached[dimension]), store.scope);
                if (box[dimension].low && box[dimension].high) continue;
                refuse("stage.too-large", "there is no bound on what the tail of `{}` writes; use tail=guard",
                       tensor.name);
            }
            if (box == before) continue;
            judge_.note([&] {
                return fmt::format("the storage of {} grows from {} to {} for an over-computing tail", tensor.name,
                                   box_text(before), box_text(box));
            });
        }
        return box;
    }

    Storage storage_for(const Tensor& tensor, const Level& level, const Box& box) {
        Storage storage{tensor.name, tensor.type};
        for (const Interval& interval : box) {
            const Expr exact = length(interval, level.scope);
            const bool varies = level.scope.depth_of(exact) > root_->depth();
            const auto bound = varies ? level.scope.upper_bound(exact) : std::nullopt;
            storage.origin.push_back(interval.low);
            storage.shape.push_back(bound && *bound <= largest_fixed_storage ? number(*bound) : exact);
        }
        return storage;
    }

    void allocate(const Unit& unit, const Level& level, const Box& box, int sliding = -1,
                  std::optional<std::int64_t> window = {}) {
        for (const Region& written : unit.first_leaf().block->writes) {
            const Tensor& tensor = plan_.tensor(written.tensor);
            if (tensor.role != Role::Temp) continue;
            Storage storage = storage_for(tensor, level, box);
            if (window > 0 && !level.scope.proves_at_most(storage.shape[sliding], number(*window))) {
                storage.folded = sliding;
                storage.origin[sliding] = number(0);
                storage.shape[sliding] =
                    number(std::max<std::int64_t>(*window - judge_.planted("plant.fold-too-small"), 1));
                judge_.note(
                    [&] { return fmt::format("dimension {} of {} folds to {}", sliding, tensor.name, *window); });
            }
            level.nest->insert(level.nest->begin(), std::move(storage));
            stored_.push_back(&tensor);
        }
    }

    // Every other temp that the group writes lives at root.
    void store_the_rest() {
        for (const Group::Member& member : state_.group.members) {
            each_leaf(unit_of(member).top, [&](const Leaf& leaf) {
                for (const Region& written : leaf.block->writes) {
                    const Tensor& tensor = plan_.tensor(written.tensor);
                    if (tensor.role != Role::Temp || has_item(stored_, &tensor)) continue;
                    stored_.push_back(&tensor);
                    root_storage_.emplace_back(storage_for(
                        tensor, *root_, written_part(unit_of(member), tensor, whole_of(tensor), *root_, *root_)));
                }
            });
        }
    }

    Resolution state_;
    const Plan& plan_ = state_.plan;
    Judge& judge_ = state_.judge;
    const Level* root_ = nullptr;
    std::vector<const Tensor*> stored_;
    Nest root_storage_;
};

}  // namespace

Resolved resolve(const Plan& plan, const Group& group, Judge& judge) { return Resolver(plan, group, judge).run(); }

}  // namespace loopsmith::engine
