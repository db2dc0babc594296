#include "bench/strategy.h"

#include <utility>

#include "fuzz/campaign/corpus.h"
#include "fuzz/campaign/traits.h"
#include "transforms/engine.h"

namespace loopsmith::bench {
namespace {

constexpr int mutant_percent = 25;
constexpr int favourite_percent = 800;
constexpr std::size_t recent_findings = 8;

// Each kind of statement, inside each kind of statement, with each operator at the top of a bound or an index.
void add_shapes(const Body& body, std::uint64_t outer, std::vector<std::uint64_t>& marks) {
    for (const Statement& statement : body) {
        const auto* loop = std::get_if<For>(&statement);
        const std::uint64_t kind = 4 * statement.index() + (loop != nullptr ? std::to_underlying(loop->kind) : 0);
        const auto mark = [&](const Expr& expr) {
            marks.push_back(outer << 24 | kind << 16 | std::to_underlying(expr->op) << 8 |
                            (expr->args.empty() ? 0 : std::to_underlying(expr[0]->op)));
        };
        if (loop != nullptr) {
            mark(loop->extent);
            add_shapes(loop->body, kind, marks);
        } else if (const auto* branch = std::get_if<IfThen>(&statement)) {
            mark(branch->condition);
            add_shapes(branch->then_body, kind, marks);
        } else if (const auto* store = std::get_if<Store>(&statement)) {
            for (const Expr& index : store->indices) mark(index);
        } else if (const auto* allocation = std::get_if<Allocate>(&statement)) {
            for (const Expr& extent : allocation->shape) mark(extent);
        }
    }
}

}  // namespace

std::vector<std::string> strategy_names() { return {"plain", "subsets", "favourite", "pairs", "shapes", "near"}; }

Strategy::Strategy(std::string name, std::uint64_t seed, const Capabilities& capabilities)
    : name_(std::move(name)), random_(Random(seed).next()), capabilities_(capabilities) {}

Case Strategy::draw() {
    if (!parents_.empty() && random_.percent(mutant_percent)) {
        Case mutant = random_.pick(parents_);
        for (std::int64_t left = random_.between(1, 4); left > 0; --left) {
            mutant = mutate_case(mutant, random_, capabilities_);
        }
        return mutant;
    }
    Steering steering{.subsets = name_ != "plain"};
    if (name_ == "favourite") steering.step_percent[random_.pick(capabilities_.steps)] = favourite_percent;
    return generate_case(random_, capabilities_, steering);
}

void Strategy::learn(const Case& subject, const Outcome& outcome) {
    if ((name_ != "pairs" && name_ != "shapes") || outcome.verdict > Verdict::Refused) return;
    Case applied{subject.program, subject.options, accepted_steps(subject, outcome)};
    std::vector<std::uint64_t> marks;
    if (name_ == "pairs") marks = coverage_of(applied);
    if (name_ == "shapes") add_shapes(schedule(applied).kernel.body, 0, marks);
    const std::size_t before = covered_.size();
    covered_.insert(marks.begin(), marks.end());
    if (covered_.size() > before) parents_.push_back(std::move(applied));
}

void Strategy::learn_of_finding(const Case& subject) {
    if (name_ != "near") return;
    parents_.push_back(subject);
    if (parents_.size() > recent_findings) parents_.erase(parents_.begin());
}

}  // namespace loopsmith::bench
