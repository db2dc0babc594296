#include <algorithm>

#include "fuzz/generate/domain.h"
#include "fuzz/generate/scope.h"

namespace loopsmith {
namespace {

// The greatest term for which a reduction's partial results fit in any order. Below 1 if there is none.
std::int64_t term_limit(StageKind kind, Scalar type, std::int64_t terms) {
    const std::int64_t limit = magnitude_limit(type);
    if (is_unsigned(type)) return limit;
    // The start counts as one more term.
    if (kind == StageKind::Sum) return limit / (terms + 1);
    if (kind != StageKind::Prod) return limit;
    std::int64_t factor = 1;
    for (std::int64_t next = 2; saturating_power(next, terms + 1) <= limit; next += 1 + next / 8) factor = next;
    return factor;
}

Span reduced_span(StageKind kind, const Value& term, std::int64_t terms, std::optional<Span> start) {
    if (kind == StageKind::Sum) {
        const Span total = span_of(Op::Mul, term.span, {0, terms});
        return wrapped(span_of(Op::Add, total, start.value_or(Span{})), term.type());
    }
    if (kind == StageKind::Prod) {
        const std::int64_t first = start ? start->magnitude() : 1;
        return wrapped(Span::around_zero(saturating_product(first, saturating_power(term.span.magnitude(), terms))),
                       term.type());
    }
    return hull(term.span, start.value_or(term.span));
}

// Draws one definition around a source: the tensor whose shape gives the stage its iterators.
class StageDraw {
public:
    StageDraw(Draft& draft, bool last) : draft_(draft), random_(draft.random), policy_(draft.policy), last_(last) {}

    void add() {
        if (random_.percent(policy_.classic)) form_ = policy_.forms.draw(random_);
        kind_ = draw_kind();
        const bool tuple = draft_.capabilities.tuples && random_.percent(policy_.tuple);
        source_ = &draw_source();
        type_ = random_.percent(policy_.mixed_types) ? draft_.draw_type() : source_->declared.type;
        draw_domain();
        if (kind_ == StageKind::Map) return add_map(tuple);
        if (kind_ == StageKind::Fold) return add_fold();
        if (tuple && draft_.capabilities.updates && !domain_.reduce.empty()) return add_argmax();
        add_reduction();
    }

private:
    StageKind draw_kind() {
        switch (form_) {
            case Form::Contraction:
            case Form::Convolution: return StageKind::Sum;
            case Form::Pooling: return random_.pick(std::array{StageKind::MaxOf, StageKind::MinOf, StageKind::Sum});
            case Form::Reduce: return policy_.reducers.draw(random_);
            case Form::Free:
                if (draft_.capabilities.folds && random_.percent(policy_.fold)) return StageKind::Fold;
                return random_.percent(policy_.reduction) ? policy_.reducers.draw(random_) : StageKind::Map;
            default: return StageKind::Map;
        }
    }

    DraftTensor& draw_source() {
        if (!draft_.stages().empty()) {
            if (last_ || !random_.percent(policy_.branch))
                return draft_.tensor(random_.pick(draft_.stages().back().tensors));
            DraftTensor& earlier = draft_.tensors()[random_.below(draft_.tensors().size())];
            if (random_.percent(80)) return earlier;
        }
        std::size_t rank = random_.pick(std::array{1, 1, 1, 2, 2, 2, 2, 2, 3});
        if (rank == 1 && (kind_ != StageKind::Map || form_ == Form::Transpose) && random_.percent(60)) rank = 2;
        if (rank == 3 && random_.percent(20)) rank = 4;
        if (random_.percent(policy_.rank_zero)) rank = 0;
        const bool widens = form_ == Form::Contraction || form_ == Form::Convolution;
        const Scalar type = draft_.draw_type();
        return draft_.add_input(type, draft_.draw_shape(rank, widens ? policy_.work / 2 : policy_.work));
    }

    // The walk for the dimensions that make the form what it is.
    Walk telling_walk() {
        switch (form_) {
            case Form::Contraction:
            case Form::Reduce: return Walk::Reduced;
            case Form::Convolution:
            case Form::Pooling: return random_.percent(12) ? Walk::PaddedWindow : Walk::Window;
            case Form::Stencil: return Walk::Stencil;
            case Form::Border: return Walk::Border;
            case Form::Concatenation: return Walk::Longer;
            case Form::Resample: return policy_.walks.draw(random_);
            case Form::Free:
                return kind_ != StageKind::Map && random_.percent(80) ? policy_.reducing_walks.draw(random_)
                                                                      : other_walk();
            default: return Walk::Same;
        }
    }

    Walk other_walk() {
        if (form_ == Form::Free && random_.percent(policy_.odd_index)) return policy_.walks.draw(random_);
        return !source_->is_input() && random_.percent(policy_.smaller_consumer) ? Walk::Smaller : Walk::Same;
    }

    [[nodiscard]] int chance_to_widen() const {
        if (form_ == Form::Contraction) return 80;
        if (domain_.spatial.empty()) return last_ ? 45 : 70;
        return form_ == Form::Convolution || form_ == Form::Free ? 18 : 0;
    }

    void draw_domain() {
        const std::size_t rank = source_->shape.size();
        const std::size_t telling = rank == 0 || random_.percent(55) ? rank - 1 : random_.below(rank);
        // Only a fold over several iterators shows whether they keep their order.
        const bool one_is_usual = form_ == Form::Contraction || form_ == Form::Reduce || form_ == Form::Free;
        int more = one_is_usual && kind_ != StageKind::Fold ? 12 : 45;
        if (form_ == Form::Concatenation) more = 0;
        std::vector<Walk> walks;
        for (std::size_t place = 0; place < rank; ++place) {
            Walk walk = place == telling || random_.percent(more) ? telling_walk() : other_walk();
            if (walk == Walk::Reduced && rank == 1 && !last_ && form_ != Form::Contraction && random_.percent(50))
                walk = Walk::Window;
            walks.push_back(walk);
        }
        domain_ = walk_over(draft_, *source_, walks);

        const auto room = [&] {
            return std::min<std::int64_t>(2 * policy_.work / domain_.iterations(), policy_.work / 10);
        };
        const bool reduces = kind_ != StageKind::Map;
        // `sum() e from s`, with no iterator, stays possible.
        if (reduces && domain_.reduce.empty() && random_.percent(75)) domain_.add_reduce(draft_.draw_extent(room()));
        if (kind_ == StageKind::Fold && domain_.reduce.size() == 1 && room() >= 2 && random_.percent(40)) {
            domain_.add_reduce(draft_.draw_extent(std::min<std::int64_t>(room(), 4)));
        }
        if (domain_.spatial.size() < 3 && room() >= 2 && random_.percent(chance_to_widen())) {
            added_ = domain_.add_spatial(draft_.draw_extent(room()));
        }
        if (form_ == Form::Transpose) {
            std::ranges::reverse(domain_.spatial);
        } else if (form_ != Form::Copy && random_.percent(policy_.transposed)) {
            random_.shuffle(domain_.spatial);
        }
    }

    // The source's taps, summed if there are several.
    Guarded read_source(Scope& scope, std::int64_t limit) {
        if (form_ == Form::Concatenation)
            return {scope.read_concatenated(*source_, domain_.source_index, type_, limit)};
        const bool wraps = is_unsigned(type_);
        std::int64_t taps = 1;
        for (const std::int64_t reach : domain_.taps) taps += std::min<std::int64_t>(reach, 2);
        const std::int64_t share = wraps ? limit : std::max<std::int64_t>(limit / taps, 1);
        Guarded first = scope.read(*source_, domain_.source_index, type_, share, form_ == Form::Border);
        if (taps == 1) return first;

        Value sum = scope.or_constant(first, share);
        for (std::size_t place = 0; place < domain_.taps.size(); ++place) {
            const std::int64_t reach = domain_.taps[place];
            for (std::int64_t offset = std::max<std::int64_t>(reach - (random_.percent(60) ? 1 : 0), 1);
                 offset <= reach; ++offset) {
                std::vector<Index> index = domain_.source_index;
                index[place] = index[place].plus(offset);
                sum = scope.combine(random_.percent(85) ? Op::Add : Op::Sub, sum, limit, [&](std::int64_t room) {
                    return scope.or_constant(scope.read(*source_, index, type_, room), room);
                });
            }
        }
        return {sum};
    }

    // The other operand of a classic form.
    Value partner(Scope& scope, std::int64_t limit) {
        if (DraftTensor* unread = scope.unread_result()) return scope.read_somewhere(*unread, type_, limit);
        std::vector<Axis> axes = form_ == Form::Elementwise || form_ == Form::Bias ? domain_.spatial : domain_.reduce;
        if (form_ == Form::Bias && axes.size() > 1 && random_.percent(65)) axes.erase(axes.begin(), axes.end() - 1);
        if (form_ == Form::Contraction && domain_.spatial.size() > 2 && random_.percent(60)) {
            axes.insert(axes.begin(), domain_.spatial.front());
        }
        if (added_ && kind_ != StageKind::Map) axes.insert(random_.percent(70) ? axes.end() : axes.begin(), *added_);
        return scope.read_input_over(axes, source_->declared.type, type_, limit);
    }

    // The guard, if one is left, covers the whole value.
    Guarded draw_term(Scope& scope, std::int64_t limit) {
        const bool is_fresh = source_->is_input() && !source_->read;
        if (form_ == Form::Free && !is_fresh && random_.percent(policy_.constant_body))
            return {scope.small_constant(type_, limit)};

        const bool multiplies = form_ == Form::Contraction || form_ == Form::Convolution;
        const std::int64_t share =
            is_unsigned(type_) ? limit : std::max<std::int64_t>(limit / (multiplies && limit > 16 ? 4 : 2), 1);
        Guarded term = read_source(scope, share);
        if (form_ != Form::Border && random_.percent(60)) term = {scope.or_constant(term, share)};
        Value& value = term.value;

        const auto with_partner = [&](Op op) {
            value = scope.combine(op, value, limit, [&](std::int64_t room) { return partner(scope, room); });
        };
        int growth = 0;
        if (multiplies) {
            with_partner(Op::Mul);
        } else if (form_ == Form::Elementwise) {
            with_partner(random_.pick(std::array{Op::Add, Op::Add, Op::Sub, Op::Mul, Op::Max}));
        } else if (form_ == Form::Bias) {
            with_partner(Op::Add);
            if (random_.percent(30)) value = apply(Op::Max, value, Value::fixed(0, type_));
        } else if (form_ == Form::Free) {
            growth = random_.pick(std::array{0, 1, 1, 1, 1, 2, 2, 3});
        } else if (random_.percent(20)) {
            growth = 1;
        }
        if (scope.unread_result() != nullptr && random_.percent(last_ ? 70 : 35)) {
            value = scope.combine(Op::Add, value, limit, [&](std::int64_t room) { return scope.operand(type_, room); });
        }
        for (; growth > 0; --growth) value = scope.grow(value, limit);
        return term;
    }

    Stage define(StageKind kind, const Value& result) {
        Stage stage = domain_.stage(kind, draft_.add_result(result, domain_.spatial).declared.name);
        stage.values = {result.expr};
        return stage;
    }

    void add_to_tuple(Stage& stage, const Value& value) {
        stage.tensors.push_back(draft_.add_result(value, domain_.spatial).declared.name);
        stage.values.push_back(value.expr);
    }

    void add_map(bool tuple) {
        Scope scope(draft_, domain_.spatial);
        const std::int64_t limit = magnitude_limit(type_);
        const Value value = scope.or_constant(draw_term(scope, limit), limit);
        Value second;
        if (tuple) {
            const Scalar type = draft_.draw_type();
            second = scope.operand(type, magnitude_limit(type));
        }
        Stage stage = define(StageKind::Map, value);
        if (tuple) add_to_tuple(stage, second);
        draft_.add_stage(std::move(stage));
    }

    Value draw_start(std::int64_t limit) {
        Scope scope(draft_, domain_.spatial);
        return random_.percent(60) ? scope.small_constant(type_, limit) : scope.operand(type_, limit);
    }

    [[nodiscard]] int unless_classic(int chance) const { return form_ == Form::Free ? chance : chance / 3; }

    void add_reduction() {
        const std::int64_t terms = domain_.terms();
        if (kind_ == StageKind::Prod && term_limit(kind_, type_, terms) < 2) kind_ = StageKind::Sum;
        if (term_limit(kind_, type_, terms) < 1) kind_ = StageKind::MaxOf;
        const std::int64_t limit = term_limit(kind_, type_, terms);

        Scope scope(draft_, domain_.axes());
        auto [term, where] = draw_term(scope, limit);
        if (random_.percent(unless_classic(policy_.where))) where = both(where, scope.condition());

        // With no term, a maximum is the type's lowest value, which no later stage could compute with.
        const bool may_be_empty =
            where || std::ranges::any_of(domain_.reduce, [](const Axis& axis) { return axis.extent.least() == 0; });
        const bool needs_start = domain_.reduce.empty() || (may_be_empty && !last_ && kind_ >= StageKind::MaxOf);
        std::optional<Value> start;
        if (needs_start || random_.percent(unless_classic(policy_.start))) start = draw_start(limit);

        Stage stage = define(
            kind_, {term.expr,
                    reduced_span(kind_, term, terms, start.transform([](const Value& value) { return value.span; }))});
        stage.where = where;
        if (start) stage.start = start->expr;
        draft_.add_stage(std::move(stage));
    }

    void add_fold() {
        const Value start = draw_start(is_unsigned(type_) ? magnitude_limit(type_) : 9);
        const Value so_far{variable(std::string(accumulator), type_), start.span};
        Scope scope(draft_, domain_.axes());
        Expr where;
        const Recurring step =
            scope.recur(policy_.folds.draw(random_), so_far, domain_.terms(), [&](std::int64_t limit) {
                const Guarded term = draw_term(scope, limit);
                where = term.guard;
                return term.value;
            });
        if (random_.percent(policy_.where)) {
            where = both(
                where, random_.percent(30) ? scope.compare_with_constant({so_far.expr, step.span}) : scope.condition());
        }
        Stage stage = define(StageKind::Fold, {step.next, step.span});
        stage.where = where;
        stage.start = start.expr;
        draft_.add_stage(std::move(stage));
    }

    // A tuple of the best term and its place, then the update that searches for them.
    void add_argmax() {
        const std::int64_t limit = magnitude_limit(type_);
        Scope scope(draft_, domain_.axes());
        const auto [term, where] = draw_term(scope, limit);
        const bool greatest = kind_ != StageKind::MinOf;
        const Index& place = domain_.reduce.back().index;
        const Value found =
            scope.converted({place.expr, place.span()}, draft_.has_type(Scalar::I32) ? Scalar::I32 : type_, 100);

        Stage update = domain_.stage(StageKind::Update, "");
        domain_.reduce.clear();
        Stage first = define(StageKind::Map, {literal(greatest ? term.span.low : term.span.high, type_), term.span});
        add_to_tuple(first, {literal(0, found.type()), hull(found.span, {})});

        const Expr best = read(first.tensors[0], type_, first.index);
        const Expr best_place = read(first.tensors[1], found.type(), first.index);
        const bool strict = random_.percent(70);
        const Expr better = binary(greatest ? (strict ? Op::Gt : Op::Ge) : (strict ? Op::Lt : Op::Le), term.expr, best);
        update.name = first.name + "_1";
        update.tensors = first.tensors;
        if (random_.percent(30)) {
            update.values = {term.expr, found.expr};
            update.where = both(where, better);
        } else {
            update.values = {random_.percent(50) ? binary(greatest ? Op::Max : Op::Min, best, term.expr)
                                                 : if_then_else(better, term.expr, best),
                             if_then_else(better, found.expr, best_place)};
            update.where = where;
        }
        draft_.add_stage(std::move(first));
        draft_.add_stage(std::move(update));
    }

    Draft& draft_;
    Random& random_;
    const ProgramPolicy& policy_;
    bool last_;  // nothing will read or update the result
    Form form_ = Form::Free;
    StageKind kind_ = StageKind::Map;
    Scalar type_ = Scalar::I32;
    DraftTensor* source_ = nullptr;
    Domain domain_;
    std::optional<Axis> added_;  // a spatial iterator that the source does not have
};

}  // namespace

void add_stage(Draft& draft, bool last) { StageDraw(draft, last).add(); }

}  // namespace loopsmith
