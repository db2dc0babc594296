#include "transforms/judge.h"

#include <algorithm>

#include "ir/error.h"

namespace loopsmith::engine {

void Judge::demand(const Expr& condition, const Scope& scope, Rule rule, FunctionRef<std::string()> message) {
    const Expr open = simplify(condition, scope);
    if (as_integer(open) == 1 || waives(rule)) return;
    if (open->op == Op::Const || scope.depth_of(open) > sizes.depth()) throw Refused{rule, message()};
    if (std::ranges::find(checks, open, &Assert::condition) != checks.end()) return;
    checks.push_back({open, Verdict::Refused, std::string(rule.name()), message(), step});
}

void Judge::note(FunctionRef<std::string()> text) {
    if (notes != nullptr) add_once(*notes, text());
}

void Judge::spend(std::size_t work) {
    constexpr std::size_t budget = 20'000'000;
    if ((work_ += work) > budget) throw LimitReached("the schedule is past the engine's budget of work");
}

}  // namespace loopsmith::engine
