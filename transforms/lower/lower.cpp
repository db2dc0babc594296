#include "transforms/lower/lower.h"

#include <algorithm>

#include "ir/error.h"
#include "transforms/lower/buffers.h"
#include "transforms/lower/trim.h"

namespace loopsmith::engine {
namespace {

// Past these, a condition stays where it is.
constexpr int most_cuts = 512;
constexpr std::uint32_t largest_cut_bound = 48;

bool does_nothing(const Body& body) {
    return std::ranges::all_of(body, [](const Statement& each) {
        return std::holds_alternative<Allocate>(each) || std::holds_alternative<Let>(each);
    });
}

class Lowerer {
public:
    Lowerer(const Plan& plan, Judge& judge) : plan_(plan), judge_(judge), buffers_(plan, judge) {}

    void lower(const Nest& nest, const Scope& scope, Body& body) {
        for (const Node& node : nest) {
            std::visit(Overloaded{
                           [&](const Storage& storage) { buffers_.open(storage, scope, body); },
                           [&](const std::unique_ptr<BoundBlock>& bound) { lower_block(*bound, scope, body); },
                           [&](const std::unique_ptr<Loop>& loop) {
                               lower_loop(*loop, first(simplify(loop->extent, scope)), scope, body);
                           },
                       },
                       node);
        }
    }

private:
    void lower_loop(const Loop& loop, const Interval& values, const Scope& scope, Body& body) {
        judge_.spend(4);
        const Expr trips = length(values, scope);
        if (as_integer(trips) == 0) return;
        require_no_overflow(trips, scope);
        const Scope inner = scope.with(loop.variable, values.low, values.high);

        const bool may_cut =
            loop.trimmed && cuts_ < most_cuts && values.low->size + values.high->size < largest_cut_bound;
        if (const Expr cut = may_cut ? find_cut(loop, inner, judge_) : Expr()) {
            ++cuts_;
            const Expr resume = cut + judge_.planted("plant.trim-gap");
            lower_loop(loop, {values.low, simplify(smaller(values.high, cut - 1), scope)}, scope, body);
            return lower_loop(loop, {simplify(larger(values.low, resume), scope), values.high}, scope, body);
        }
        For lowered{loop.variable->name, values.low, trips, loop.kind};
        const std::size_t outer_storage = buffers_.open_count();
        lower(loop.body, inner, lowered.body);
        buffers_.close(outer_storage);
        if (!does_nothing(lowered.body)) body.emplace_back(std::move(lowered));
    }

    // A fused extent is a product, which the case's sizes could take past i32.
    void require_no_overflow(const Expr& trips, const Scope& scope) const {
        if (trips->op != Op::Mul) return;
        Expr largest = trips;
        for (const Size& size : plan_.program->sizes)
            largest = substitute(largest, size.name, number(std::ranges::max(size.values)));
        const std::int64_t high = scope.range_of(largest).high;
        if (high < unbounded && !fits(Scalar::I32, high)) throw LimitReached("a loop's extent would overflow i32");
    }

    // A sliding window's start is a long expression, which each access would repeat.
    Expr with_start_named(const Expr& binding, const std::string& stage, Scope& scope, Body& body) {
        if (binding->depth < 4) return binding;
        Linear form(binding);
        const auto start =
            std::ranges::find(form.terms, Op::If, [](const Linear::Term& term) { return term.atom->op; });
        if (start == form.terms.end()) return binding;
        const Expr name = variable(fmt::format("{}.start{}", stage, values_++));
        body.emplace_back(Let{name->name, start->atom});
        scope = scope.with(name, start->atom, start->atom);
        start->atom = name;
        return form.to_expr();
    }

    void lower_block(const BoundBlock& bound, Scope scope, Body& body) {
        const Block& block = *bound.block;
        const Stage& stage = block.body;
        judge_.spend(stage.body()->size);
        std::vector<Expr> bindings;
        bindings.reserve(bound.bindings.size());
        for (const Expr& binding : bound.bindings)
            bindings.push_back(with_start_named(simplify(binding, scope), stage.name, scope, body));
        const auto lowered = [&](const Expr& expr) {
            return simplify(buffers_.addressed(substitute_all(expr, block.iterators, bindings)), scope);
        };
        const auto element = [&](std::size_t tensor) {
            return lowered(read(stage.tensors[tensor], stage.values[tensor]->type, stage.index));
        };

        const Expr own = element(0);
        const auto with_own = [&](const Expr& expr) {
            return stage.kind == StageKind::Fold ? substitute(expr, accumulator, own) : expr;
        };
        Expr condition;
        bool never = false;
        const auto require = [&](const Expr& part) {
            never = never || as_integer(part) == 0;
            if (part->op != Op::Const) condition = both(condition, part);
        };
        for (const Expr& guard : bound.guards) require(simplify(guard, scope));
        if (stage.where) require(with_own(lowered(stage.where)));
        if (never) return;

        Body& stores = condition ? std::get<IfThen>(body.emplace_back(IfThen{condition})).then_body : body;
        if (stage.tensors.size() == 1) {
            const Expr value = with_own(lowered(stage.body()));
            stores.emplace_back(Store{own->name, own->args,
                                      is_reduction(stage.kind) ? binary(combiner(stage.kind), own, value) : value});
            return;
        }
        // A tuple may read what it overwrites, so everything is evaluated before the first store.
        Body tuple;
        const auto evaluated = [&](const Expr& value) {
            if (!reads_any_tensor(value)) return value;
            const Expr name = variable(fmt::format("value.{}", values_++), value->type);
            stores.emplace_back(Let{name->name, value});
            return name;
        };
        for (std::size_t tensor = 0; tensor < stage.tensors.size(); ++tensor) {
            std::vector<Expr> index = element(tensor)->args;
            std::ranges::transform(index, index.begin(), evaluated);
            tuple.emplace_back(
                Store{stage.tensors[tensor], std::move(index), evaluated(lowered(stage.values[tensor]))});
        }
        std::ranges::move(tuple, std::back_inserter(stores));
    }

    const Plan& plan_;
    Judge& judge_;
    Buffers buffers_;
    int cuts_ = 0;
    int values_ = 0;
};

}  // namespace

Kernel lower(std::span<const Resolved* const> groups, const Plan& plan, Judge& judge) {
    Kernel kernel{{judge.checks.begin(), judge.checks.end()}};
    Lowerer lowerer(plan, judge);
    for (const Resolved* group : groups) lowerer.lower(group->storage, judge.sizes, kernel.body);
    for (const Resolved* group : groups) lowerer.lower(group->nest, judge.sizes, kernel.body);
    return kernel;
}

}  // namespace loopsmith::engine
