#include "oracles/reference.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "ir/error.h"
#include "oracles/reference/formula.h"

namespace loopsmith {
namespace {

using namespace reference;

struct Counter {
    const Iterator* iterator;
    Slot slot;
    Formula limit;
    Cell extent = 0;  // in the current run
};

// Visits every point of these counters' domain, in order.
void for_each_point(std::span<const Counter> counters, Cell* slots, const auto& visit_point) {
    if (counters.empty()) return visit_point();
    for (const Counter& counter : counters) {
        if (counter.extent <= 0) return;
        slots[counter.slot] = 0;
    }
    const Counter inner = counters.back();
    for (std::size_t carried = 1; carried > 0;) {
        for (Cell at = 0; at < inner.extent; ++at) {
            slots[inner.slot] = at;
            visit_point();
        }
        for (carried = counters.size() - 1; carried > 0; --carried) {
            const Counter& outer = counters[carried - 1];
            if (++slots[outer.slot] < outer.extent) break;
            slots[outer.slot] = 0;
        }
    }
}

// For `T[index] += term` and `T[index] *= term`, whose terms a compiler may take in any order, the term.
Expr commuting_term(const Stage& update) {
    const Expr& value = update.body();
    if (update.tensors.size() > 1 || (value->op != Op::Add && value->op != Op::Mul)) return {};
    const auto reads_itself = [&](const Expr& expr) { return reads_tensor(expr, update.tensor()); };
    if (reads_itself(update.where) || std::ranges::any_of(update.index, reads_itself)) return {};
    for (const std::size_t side : {0, 1}) {
        const Expr& old = value[side];
        if (old->op == Op::Read && old->name == update.tensor() && old->args == update.index) {
            return reads_itself(value[1 - side]) ? Expr() : value[1 - side];
        }
    }
    return {};
}

class StageEvaluator {
public:
    StageEvaluator(const Stage& stage, Calculator& calculator)
        : stage_(stage), calculator_(calculator), domain_(stage.body()->type.scalar) {
        counters_.reserve(stage.spatial.size() + stage.reduce.size());
        for (const auto* iterators : {&stage.spatial, &stage.reduce}) {
            for (const Iterator& each : *iterators) {
                counters_.push_back({&each, calculator.slot_of(each.name), calculator.compile(each.extent)});
            }
        }
        if (stage.where) where_ = compile(stage.where);
        if (stage.kind == StageKind::Update) {
            for (const Expr& index : stage.index) index_.push_back(compile(index));
            term_ = commuting_term(stage);
        } else if (stage.kind != StageKind::Map) {
            start_ = compile(start_value(stage));
            accumulator_ = calculator.slot_of(accumulator);
        }
        for (std::size_t part = 0; part < stage.tensors.size(); ++part) {
            parts_.push_back(
                {calculator.position_of(stage.tensors[part]), compile(term_ ? term_ : stage.values[part])});
        }
    }

    // Takes the extents from the current sizes, and returns the work that they mean.
    double prepare() {
        double points = 1;
        for (Counter& counter : counters_) {
            counter.extent = calculator_.value(counter.limit);
            points *= static_cast<double>(std::max<Cell>(counter.extent, 1));
        }
        return points * cost_;
    }

    void run(std::vector<Buffer>& tensors, const Run& run) {
        prepare();
        for (Part& part : parts_) part.cells = tensors[part.tensor].cells.data();
        try {
            if (stage_.kind == StageKind::Map) return map();
            if (stage_.kind == StageKind::Update) return update(tensors[parts_.front().tensor]);
            reduce();
        } catch (const Invalid& invalid) {
            throw UserError(fmt::format("`{}` {}{} ({})", stage_.name, invalid.cause, position(), run.label),
                            stage_.line.number);
        }
    }

private:
    // One tensor of a tuple.
    struct Part {
        std::uint32_t tensor;
        Formula value;
        Cell* cells = nullptr;
    };

    Formula compile(const Expr& expr) {
        const Formula formula = calculator_.compile(expr);
        cost_ += formula.end - formula.begin;
        return formula;
    }

    [[nodiscard]] std::string position() const {
        std::string text;
        for (const Counter& counter :
             std::span(counters_).first(at_start_ ? stage_.spatial.size() : counters_.size())) {
            text += fmt::format("{} {} = {}", text.empty() ? ", at" : ",", counter.iterator->name,
                                calculator_.slots[counter.slot]);
        }
        return text;
    }

    bool skipped() { return stage_.where && calculator_.value(where_) == 0; }

    Cell combine(Op op, Cell total, Cell term, AnyOrder& order) {
        if (op == Op::Add) order.add(domain_, term, calculator_.exact);
        if (op == Op::Mul) order.multiply(domain_, term, calculator_.exact);
        if (is_float(domain_.type)) {
            return on_floats(op, domain_.type, cell_float(total), cell_float(term), calculator_.exact);
        }
        const auto a = static_cast<std::uint64_t>(total);
        const auto b = static_cast<std::uint64_t>(term);
        if (op == Op::Add || op == Op::Mul) {
            return calculator_.fit(domain_, static_cast<Cell>(op == Op::Add ? a + b : a * b), false);
        }
        return op == Op::Max ? std::max(total, term) : std::min(total, term);
    }

    AnyOrder order_from(Op op, Cell start) {
        AnyOrder order;
        if (op == Op::Add) order.add(domain_, start, calculator_.exact);
        if (op == Op::Mul) order.multiply(domain_, start, calculator_.exact);
        return order;
    }

    void map() {
        for (const Part& part : parts_) {
            Cell* next = part.cells;
            for_each_point(counters_, calculator_.slots.data(), [&] { *next++ = calculator_.value(part.value); });
        }
    }

    void reduce() {
        const std::span<const Counter> counters = counters_;
        const bool folds = stage_.kind == StageKind::Fold;
        const Op op = folds ? Op::Const : combiner(stage_.kind);
        const Formula term = parts_.front().value;
        Cell* next = parts_.front().cells;
        Cell* const slots = calculator_.slots.data();
        Cell& total = slots[accumulator_];
        for_each_point(counters.first(stage_.spatial.size()), slots, [&] {
            at_start_ = true;
            total = calculator_.value(start_);
            AnyOrder order = order_from(op, total);
            at_start_ = false;
            for_each_point(counters.last(stage_.reduce.size()), slots, [&] {
                if (skipped()) return;
                const Cell value = calculator_.value(term);
                total = folds ? value : combine(op, total, value, order);
            });
            *next++ = total;
        });
    }

    void update(const Buffer& target) {
        const Op op = stage_.body()->op;
        std::vector<AnyOrder> orders;
        if (term_) {
            orders.reserve(target.cells.size());
            for (const Cell start : target.cells) orders.push_back(order_from(op, start));
        }
        std::vector<Slot> index;
        for (const Formula& formula : index_) index.push_back(formula.result);
        for_each_point(counters_, calculator_.slots.data(), [&] {
            if (skipped()) return;
            for (const Part& part : parts_) calculator_.value(part.value);
            for (const Formula& formula : index_) calculator_.value(formula);
            const auto at = calculator_.offset(parts_.front().tensor, index.data(), index.size(), "writes");
            for (const Part& part : parts_) {
                const Cell value = calculator_.slots[part.value.result];
                part.cells[at] =
                    term_ ? combine(op, part.cells[at], value, orders[static_cast<std::size_t>(at)]) : value;
            }
        });
    }

    const Stage& stage_;
    Calculator& calculator_;
    Domain domain_;
    std::vector<Counter> counters_;  // spatial, then reduce
    std::vector<Part> parts_;
    std::vector<Formula> index_;
    Formula where_;
    Formula start_;
    Slot accumulator_ = 0;
    Expr term_;  // of an update, which then stands in for its value
    double cost_ = 1;
    bool at_start_ = false;
};

class Evaluator {
public:
    explicit Evaluator(const Program& program)
        : program_(program), calculator_(program), tensors_(program.tensors.size()) {
        stages_.reserve(program.stages.size());
        for (const Stage& stage : program.stages) stages_.emplace_back(stage, calculator_);
        for (const Size& size : program.sizes) sizes_.push_back(calculator_.slot_of(size.name));
        for (const Tensor& tensor : program.tensors) {
            if (tensor.role != Role::Temp) continue;
            for (const Expr& extent : tensor.shape) temp_extents_.push_back(calculator_.compile(extent));
        }
    }

    void check_budget(const std::vector<Run>& runs) {
        double work = 0;
        for (const Run& run : runs) {
            set_sizes(run);
            for (StageEvaluator& stage : stages_) work += stage.prepare();
        }
        if (work > static_cast<double>(reference_budget)) {
            throw LimitReached(fmt::format("the reference would take {:.0f} operations, and its budget is {}", work,
                                           reference_budget));
        }
    }

    Expected evaluate(const Run& run) {
        set_sizes(run);
        lay_out(run);
        calculator_.exact = true;
        calculator_.wraps_u32 = false;
        for (StageEvaluator& stage : stages_) stage.run(tensors_, run);
        Expected expected{.exact = calculator_.exact, .wraps_u32 = calculator_.wraps_u32};
        expected.outputs.reserve(run.outputs.size());
        for (std::size_t i = 0; i < tensors_.size(); ++i) {
            if (program_.tensors[i].role == Role::Output) expected.outputs.push_back(std::move(tensors_[i]));
        }
        return expected;
    }

private:
    void set_sizes(const Run& run) {
        for (std::size_t i = 0; i < sizes_.size(); ++i) calculator_.slots[sizes_[i]] = run.sizes[i];
    }

    void lay_out(const Run& run) {
        auto input = run.inputs.begin();
        auto output = run.outputs.begin();
        auto extent = temp_extents_.begin();
        for (std::size_t i = 0; i < tensors_.size(); ++i) {
            const Tensor& tensor = program_.tensors[i];
            Buffer& own = tensors_[i];
            if (tensor.role == Role::Output) own = *output++;
            if (tensor.role == Role::Temp) {
                own.shape.resize(tensor.shape.size());
                for (std::int64_t& length : own.shape) length = calculator_.value(*extent++);
                own.cells.resize(static_cast<std::size_t>(element_count(own.shape)));
            }
            const Buffer& buffer = tensor.role == Role::Input ? *input++ : own;
            calculator_.views[i] = {buffer.shape.data(), buffer.cells.data()};
        }
    }

    const Program& program_;
    Calculator calculator_;
    std::vector<StageEvaluator> stages_;
    std::vector<Slot> sizes_;
    std::vector<Formula> temp_extents_;
    std::vector<Buffer> tensors_;  // the temps and outputs, at their positions in the program
};

}  // namespace

std::vector<Expected> evaluate(const Program& program, const std::vector<Run>& runs) {
    Evaluator evaluator(program);
    std::vector<Expected> results;
    results.reserve(runs.size());
    try {
        evaluator.check_budget(runs);
        for (const Run& run : runs) results.push_back(evaluator.evaluate(run));
    } catch (const Invalid& invalid) {
        throw UserError("an extent " + invalid.cause);
    }
    return results;
}

}  // namespace loopsmith
