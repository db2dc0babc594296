#include "fuzz/reduce.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "fuzz/edit/jury.h"
#include "fuzz/edit/surgery.h"
#include "ir/print.h"
#include "ir/statement.h"

namespace loopsmith {
namespace {

// Every accepted edit lowers this, so a reduction ends. The first field counts most.
struct Complexity {
    std::size_t stages_and_steps = 0;  // a step counts twice
    std::size_t declarations = 0;
    std::size_t dimensions = 0;
    std::size_t reduction_loops = 0;
    std::size_t unusual_types = 0;
    std::size_t parts = 0;  // operators, clauses, arguments, entries of lists
    double extents = 0;
    double numbers = 0;
    auto operator<=>(const Complexity&) const = default;
};

void add_argument(Complexity& complexity, const Param& param, const Arg& arg) {
    const auto add_number = [&](auto number) {
        ++complexity.parts;
        complexity.numbers += std::abs(static_cast<double>(number));
    };
    std::visit(Overloaded{
                   [](std::monostate) {},
                   [&](const std::string& word) {
                       complexity.parts += 2;
                       complexity.numbers +=
                           static_cast<double>(std::ranges::find(param.choices, word) - param.choices.begin());
                   },
                   [&](const std::vector<std::string>& names) { complexity.parts += names.size(); },
                   [&](const std::vector<std::int64_t>& list) { std::ranges::for_each(list, add_number); },
                   [&](const std::vector<Number>& list) {
                       for (const Number& number : list) std::visit(add_number, number);
                   },
                   [&](auto number) { add_number(number); },
               },
               arg);
}

void add_declarations(Complexity& complexity, const Program& program) {
    const auto add_extent = [&](const Expr& extent) {
        ++complexity.dimensions;
        complexity.parts += extent->size;
        complexity.extents += static_cast<double>(as_integer(extent).value_or(0));
    };
    for (const Size& size : program.sizes) {
        complexity.parts += size.values.size() + (size.bound ? 1 : 0);
        complexity.extents += static_cast<double>(size.bound.value_or(0));
        for (const std::int64_t value : size.values) complexity.extents += static_cast<double>(value);
    }
    for (const Tensor& tensor : program.tensors) {
        std::ranges::for_each(tensor.shape, add_extent);
        complexity.unusual_types += tensor.type != Scalar::I32 ? 1 : 0;
        complexity.parts += tensor.range || tensor.values || tensor.role == Role::Output ? 1 : 0;
    }
    for (const Stage& stage : program.stages) {
        std::ranges::for_each(stage.reduce, add_extent, &Iterator::extent);
        complexity.parts += std::min(std::to_underlying(stage.kind), std::to_underlying(StageKind::Prod));
        complexity.reduction_loops += stage.reduce.size();
    }
}

Complexity complexity_of(const Case& subject) {
    const Program& program = subject.program;
    Complexity complexity{program.stages.size() + 2 * subject.steps.size(),
                          program.tensors.size() + program.sizes.size() + subject.options.size()};
    add_declarations(complexity, program);
    visit_places(program, [&](const Place& /*place*/, const Expr& node) {
        complexity.parts += node->op == Op::Const ? 1 : 2;
        if (node->op != Op::Const) return;
        const double value = is_float(node->type.scalar) ? cell_float(node->value) : static_cast<double>(node->value);
        complexity.numbers += std::isfinite(value) ? std::abs(value) + (value < 0 ? 0.5 : 0) : 1e9;
    });
    for (const Step& step : subject.steps) {
        for (std::size_t place = 0; place < step.args.size(); ++place) {
            add_argument(complexity, step.spec->params[place], step.args[place]);
        }
    }
    return complexity;
}

class Reducer {
public:
    Reducer(Case failing, const std::vector<Predicate>& predicates, const ReduceHooks& hooks)
        : best_{std::move(failing.program), std::move(failing.options), std::move(failing.steps)},
          predicates_(predicates),
          hooks_(hooks),
          jury_(predicates.size()) {
        verdicts_[key_of(best_)] = true;
    }

    Case reduce() && {
        // A round that adopts nothing has tried every edit on the best case.
        for (std::size_t before = SIZE_MAX; before != adopted_;) {
            before = adopted_;
            run_round();
        }
        for (const bool inputs_too : {true, false}) {
            std::vector<Candidate> renamed;
            renamed.push_back(candidate_for(with_usual_names(best_, inputs_too)));
            if (stopped() || renamed.front().subject == best_ || adopt_first(renamed)) break;
        }
        return std::move(best_);
    }

private:
    using Pass = FunctionRef<Edits(const Case&)>;

    struct Candidate {
        Case subject;
        std::size_t key;
        std::size_t edit = 0;
        std::optional<bool> fails;
    };

    static std::size_t key_of(const Case& subject) { return std::hash<std::string>()(to_string(subject)); }
    [[nodiscard]] bool stopped() const { return hooks_.should_stop && hooks_.should_stop(); }

    // The passes that remove most for each call of the predicate go first.
    void run_round() {
        run(shrink_large_shapes);
        for (std::size_t at_once = std::bit_floor(std::max<std::size_t>(best_.steps.size() / 2, 1)); at_once > 0;
             at_once /= 2) {
            // With fewer steps, smaller shapes may now keep the defect.
            if (run([&](const Case& subject) { return drop_steps(subject, at_once); })) run(shrink_large_shapes);
        }
        for (const auto pass : {drop_stages, bypass_steps, absorb_steps, drop_options, simplify_sizes, simplify_stages,
                                simplify_expressions, drop_dimensions, simplify_types, simplify_inputs, shrink_extents,
                                simplify_arguments}) {
            run(pass);
        }
    }

    [[nodiscard]] Candidate candidate_for(Case subject) const {
        Candidate candidate{std::move(subject)};
        candidate.key = key_of(candidate.subject);
        if (const auto known = verdicts_.find(candidate.key); known != verdicts_.end()) candidate.fails = known->second;
        return candidate;
    }

    // Tries the pass's edits in order. After a success it lists them again, and goes on from the same position.
    bool run(Pass pass) {
        const std::size_t adopted_before = adopted_;
        Edits edits = pass(best_);
        Complexity bar = complexity_of(best_);
        for (std::size_t next = 0; next < edits.size() && !stopped();) {
            std::vector<Candidate> batch;
            for (; next < edits.size() && batch.size() < predicates_.size(); ++next) {
                std::optional<Case> changed = edited(best_, edits[next]);
                if (!changed || !(complexity_of(*changed) < bar)) continue;
                Candidate candidate = candidate_for(*std::move(changed));
                candidate.edit = next;
                if (candidate.fails != false && std::ranges::count(batch, candidate.key, &Candidate::key) == 0)
                    batch.push_back(std::move(candidate));
            }
            if (const Candidate* adopted = adopt_first(batch)) {
                next = adopted->edit;
                edits = pass(best_);
                bar = complexity_of(best_);
            }
        }
        return adopted_ > adopted_before;
    }

    // The first of the batch that still fails becomes the best case, whatever the later ones do.
    const Candidate* adopt_first(std::vector<Candidate>& batch) {
        jury_.run([&](std::size_t seat) {
            if (seat >= batch.size() || batch[seat].fails) return;
            const Case& subject = batch[seat].subject;
            const bool valid = subject.program == best_.program || validity_of(subject.program) != Validity::Invalid;
            batch[seat].fails = valid && predicates_[seat](subject);
        });
        for (const Candidate& candidate : batch) verdicts_[candidate.key] = *candidate.fails;
        const auto first = std::ranges::find(batch, std::optional(true), &Candidate::fails);
        if (first == batch.end()) return nullptr;
        best_ = std::move(first->subject);
        ++adopted_;
        if (hooks_.on_smaller) hooks_.on_smaller(best_);
        return &*first;
    }

    Case best_;
    const std::vector<Predicate>& predicates_;
    const ReduceHooks& hooks_;
    std::unordered_map<std::size_t, bool> verdicts_;
    std::size_t adopted_ = 0;
    Jury jury_;
};

}  // namespace

Case reduce_case(Case failing, const std::vector<Predicate>& predicates, const ReduceHooks& hooks) {
    return predicates.empty() ? failing : Reducer(std::move(failing), predicates, hooks).reduce();
}

}  // namespace loopsmith
