#include <algorithm>

#include "fuzz/draws/schedule.h"
#include "fuzz/edit/surgery.h"
#include "fuzz/generate/draft.h"
#include "fuzz/generator.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

// A long line of mutants stays about as cheap to check as a generated case.
constexpr std::size_t max_steps = 24;
constexpr std::size_t max_nodes = 150;

std::size_t nodes_of(const Program& program) {
    std::size_t nodes = 0;
    for (const Stage& stage : program.stages) {
        for (const Expr* slot : slots_of(stage)) nodes += (*slot)->size;
    }
    return nodes;
}

class Mutator {
public:
    Mutator(const Case& parent, Random& random, const Capabilities& capabilities, const Steering& steering)
        : parent_(parent),
          random_(random),
          capabilities_(capabilities),
          steering_(steering),
          policy_(draws_for(capabilities).policy) {}

    // Absent if this mutation has nothing to work on, or broke the program.
    std::optional<Case> mutate() {
        std::optional<Case> child = draw_child(policy_.mutations.draw(random_));
        if (!child || child->steps.size() > std::max(max_steps, parent_.steps.size())) return std::nullopt;
        if (child->program != parent_.program) return is_acceptable(child->program) ? child : std::nullopt;
        return child->steps != parent_.steps || child->options != parent_.options ? child : std::nullopt;
    }

    // The parent's steps up to `begin`, what `insert` adds, then its steps from `end`.
    Case spliced(std::size_t begin, std::size_t end, FunctionRef<void(Schedule&)> insert) {
        Case child{parent_.program, parent_.options};
        Schedule schedule(child, random_, capabilities_, steering_);
        for (const Step& step : parent_.steps) schedule.reserve_names(step);
        for (std::size_t place = 0; place < begin; ++place) schedule.keep(parent_.steps[place]);
        insert(schedule);
        for (std::size_t place = end; place < parent_.steps.size(); ++place) {
            if (!schedule.keep(parent_.steps[place]) && random_.percent(50)) schedule.draw_like(parent_.steps[place]);
        }
        return child;
    }

private:
    std::optional<Case> draw_child(Mutation mutation) {
        const std::size_t count = parent_.steps.size();
        const std::size_t place = random_.below(count + 1);
        const bool at_step = place < count;
        switch (mutation) {
            case Mutation::InsertSteps:
                return spliced(place, place, [&](Schedule& schedule) { schedule.draw_steps(1 + random_.below(3)); });
            case Mutation::NewEnding: return spliced(place, count, [](Schedule& schedule) { schedule.draw_all(); });
            case Mutation::RedrawStep:
                if (!at_step) break;
                return spliced(place, place + 1, [&](Schedule& schedule) { schedule.draw_like(parent_.steps[place]); });
            case Mutation::MoveStep: return at_step ? std::optional(moved_step(place)) : std::nullopt;
            case Mutation::DropStep:
                return any_of(random_.percent(70) ? drop_steps(parent_, 1) : bypass_steps(parent_));
            case Mutation::NudgeArgument: return at_step ? nudged(place) : std::nullopt;
            case Mutation::Options: return Case{parent_.program, draw_options(random_, capabilities_), parent_.steps};
            case Mutation::Simplify:
                return any_of(random_.pick(std::array{drop_stages, simplify_stages, simplify_expressions,
                                                      drop_dimensions, simplify_sizes, shrink_extents})(parent_));
            case Mutation::AddStage: return with_new_stage();
            case Mutation::Resize: return on_program(&Mutator::change_extent);
            case Mutation::RunTimeSize: return on_program(&Mutator::hide_extent);
            case Mutation::Expression: return on_program(&Mutator::change_expression);
            case Mutation::Reducer: return on_program(&Mutator::change_reducer);
            case Mutation::Type: return on_program(&Mutator::change_type);
            case Mutation::Role: return on_program(&Mutator::change_role);
        }
        return std::nullopt;
    }

    [[nodiscard]] bool is_acceptable(const Program& program) const {
        const auto has_known_type = [&](const Tensor& tensor) {
            return capabilities_.types.empty() || has_item(capabilities_.types, tensor.type) ||
                   std::ranges::count(parent_.program.tensors, tensor.type, &Tensor::type) > 0;
        };
        const auto within = [&](auto measure, auto limit) {
            return measure(program) <= std::max<decltype(measure(program))>(limit, measure(parent_.program));
        };
        return std::ranges::all_of(program.tensors, has_known_type) && within(work_of, policy_.program.large_work) &&
               within(nodes_of, max_nodes) && validity_of(program) == Validity::Exact;
    }

    std::optional<Case> any_of(const Edits& edits) {
        return edits.empty() ? std::nullopt : edited(parent_, random_.pick(edits));
    }

    std::optional<Case> on_program(void (Mutator::*change)(Program&)) {
        const Follow follow = random_.percent(30) ? Follow::Rescale : Follow::Trim;
        return edited(parent_, {[&](Case& changed) { (this->*change)(changed.program); }, follow});
    }

    Case moved_step(std::size_t place) {
        Case child{parent_.program, parent_.options, parent_.steps};
        const std::size_t other = random_.below(child.steps.size());
        child.steps.erase(child.steps.begin() + static_cast<std::ptrdiff_t>(place));
        child.steps.insert(child.steps.begin() + static_cast<std::ptrdiff_t>(other), parent_.steps[place]);
        return child;
    }

    std::int64_t near(std::int64_t value, std::int64_t least) {
        value = std::clamp<std::int64_t>(value, -1000, 1000);
        return std::max(
            random_.pick(std::array{value + 1, value - 1, value + 2, std::min<std::int64_t>(value * 2, 64), value / 2}),
            least);
    }

    std::optional<Case> nudged(std::size_t place) {
        Case child{parent_.program, parent_.options, parent_.steps};
        Step& step = child.steps[place];
        if (step.args.empty()) return std::nullopt;
        const std::size_t param = random_.below(step.args.size());
        if (auto* list = std::get_if<std::vector<std::int64_t>>(&step.args[param]); list != nullptr && !list->empty()) {
            std::int64_t& entry = (*list)[random_.below(list->size())];
            entry = near(entry, 0);
        } else if (auto* number = std::get_if<std::int64_t>(&step.args[param])) {
            *number = near(*number, step.spec->params[param].kind == ParamKind::Factor ? 1 : -9);
        } else if (step.name() == "split") {
            Case scratch{parent_.program};
            step.arg("tail") = Schedule(scratch, random_, capabilities_, steering_).tail();
        }
        return child;
    }

    std::optional<Case> with_new_stage() {
        if (parent_.program.stages.size() >= static_cast<std::size_t>(policy_.program.max_stages)) return std::nullopt;
        const auto extend = [&](Case& changed) {
            changed.program = extend_program(changed.program, random_, capabilities_, policy_.program);
        };
        const std::optional<Case> longer = edited(parent_, {extend, Follow::Drop});
        if (!longer) return std::nullopt;
        const std::size_t place = random_.below(longer->steps.size() + 1);
        return Mutator(*longer, random_, capabilities_, steering_).spliced(place, place, [](Schedule& schedule) {
            schedule.draw_steps(2);
        });
    }

    std::optional<std::int64_t> some_extent(Program& program) {
        std::vector<Expr> extents;
        visit_extents(program, [&](Expr& extent) { extents.push_back(extent); });
        return extents.empty() ? std::nullopt : as_integer(random_.pick(extents));
    }

    void change_extent(Program& program) {
        const std::int64_t least = capabilities_.empty_extents && random_.percent(20) ? 0 : 1;
        if (const auto extent = some_extent(program)) {
            resize(program, *extent, near(*extent, least));
            grow_to_reads(program);
        } else if (!program.sizes.empty()) {
            Size& size = program.sizes[random_.below(program.sizes.size())];
            std::int64_t& value = size.values[random_.below(size.values.size())];
            value = near(value, least);
            if (size.bound) size.bound = std::max(*size.bound, value);
        }
    }

    // A constant extent becomes a run-time size with the same value.
    void hide_extent(Program& program) {
        const auto hidden = some_extent(program);
        if (!hidden || !capabilities_.run_time_sizes || program.sizes.size() > 1) return;
        const std::string name = program.find_size("n") == nullptr ? "n" : "m";
        const std::vector<std::int64_t> values(program.columns(), *hidden);
        program.sizes.push_back({name, random_.percent(35) ? hidden : std::nullopt, values});
        visit_extents(program, [&](Expr& extent) {
            if (as_integer(extent) == hidden) extent = variable(name);
        });
    }

    Expr variant_of(const Expr& node, const Stage& stage, bool in_index) {
        const Scalar type = node->type.scalar;
        if (is_comparison(node->op))
            return binary(random_.pick(std::array{Op::Eq, Op::Ne, Op::Lt, Op::Le, Op::Gt, Op::Ge}), node[0], node[1]);
        if (type == Scalar::Bool) return unary(Op::Not, node);
        if (const auto value = as_integer(node))
            return literal(std::clamp(near(*value, -9), lowest(type), highest(type)), type);
        if (node->op >= Op::Add && node->op <= Op::Max && !in_index && random_.percent(60)) {
            return binary(random_.pick(std::array{Op::Add, Op::Sub, Op::Mul, Op::Min, Op::Max}), node[0], node[1]);
        }
        const auto& iterators = stage.reduce.empty() || random_.percent(60) ? stage.spatial : stage.reduce;
        const Expr other = iterators.empty() || random_.percent(50)
                               ? literal(random_.between(1, 3), type)
                               : cast(type, variable(random_.pick(iterators).name));
        if (node->op == Op::Var && other->op == Op::Var && random_.percent(50)) return other;
        const bool divides = is_integer(type) && other->op == Op::Const && random_.percent(40);
        return binary(
            divides ? random_.pick(std::array{Op::Div, Op::Mod}) : random_.pick(std::array{Op::Add, Op::Add, Op::Mul}),
            node, other);
    }

    void change_expression(Program& program) {
        std::vector<std::pair<Place, Expr>> nodes;
        visit_places(program, [&](const Place& place, const Expr& node) { nodes.emplace_back(place, node); });
        const auto& [place, node] = random_.pick(nodes);
        replace(program, place, variant_of(node, program.stages[place.stage], place.in_index));
    }

    void change_reducer(Program& program) {
        Stage& stage = program.stages[random_.below(program.stages.size())];
        if (!is_reduction(stage.kind)) return;
        if (random_.percent(35)) {
            stage.start = literal(random_.between(1, 5), stage.body()->type.scalar);
        } else {
            stage.kind = policy_.program.reducers.draw(random_);
        }
    }

    void change_type(Program& program) {
        const Scalar from = random_.pick(program.tensors).type;
        const Scalar to =
            capabilities_.types.empty() ? random_.pick(tensor_types()) : random_.pick(capabilities_.types);
        bool divides = false;
        visit_places(program, [&](const Place& place, const Expr& node) {
            divides |= !place.in_index && (node->op == Op::Div || node->op == Op::Mod);
        });
        if (from != to && !(divides && is_float(to))) retype(program, from, to);
    }

    void change_role(Program& program) {
        for (const std::string& name : std::vector(random_.pick(program.stages).tensors)) {
            Role& role = tensor_in(program, name).role;
            role = role == Role::Output ? Role::Temp : Role::Output;
        }
    }

    const Case& parent_;
    Random& random_;
    const Capabilities& capabilities_;
    const Steering& steering_;
    const Policy& policy_;
};

}  // namespace

Case mutate_case(const Case& parent, Random& random, const Capabilities& capabilities, const Steering& steering) {
    Mutator mutator(parent, random, capabilities, steering);
    for (int tries = 0; tries < 64; ++tries) {
        if (std::optional<Case> child = mutator.mutate()) return *std::move(child);
    }
    return {parent.program, parent.options, parent.steps};
}

Case cross_cases(const Case& parent, const Case& donor, Random& random, const Capabilities& capabilities) {
    const Steering none;
    const std::size_t kept = random.below(std::min(parent.steps.size(), max_steps / 2) + 1);
    const std::size_t first = random.below(donor.steps.size() + 1);
    return Mutator(parent, random, capabilities, none).spliced(kept, parent.steps.size(), [&](Schedule& schedule) {
        for (std::size_t place = first; place < donor.steps.size() && schedule.subject().steps.size() < max_steps;
             ++place) {
            if (!schedule.keep(donor.steps[place])) schedule.draw_like(donor.steps[place]);
        }
    });
}

}  // namespace loopsmith
