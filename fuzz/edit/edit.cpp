#include "fuzz/edit/edit.h"

#include <algorithm>

#include "fuzz/edit/surgery.h"
#include "fuzz/span.h"
#include "ir/error.h"
#include "oracles/reference.h"

namespace loopsmith {

std::optional<Case> edited(const Case& subject, const Edit& edit) {
    Case changed{subject.program, subject.options, subject.steps};
    try {
        edit.apply(changed);
        if (changed.program != subject.program) {
            drop_unused(changed, subject.program);
            validate(changed.program);
        }
    } catch (const UserError&) {
        return std::nullopt;
    }
    follow_edit(subject, changed, edit.follow);
    return changed;
}

std::int64_t work_of(const Program& program) {
    std::int64_t work = 0;
    for (std::size_t column = 0; column < program.columns(); ++column) {
        for (const Stage& stage : program.stages) {
            std::int64_t iterations = 1;
            for (const auto* iterators : {&stage.spatial, &stage.reduce}) {
                for (const Iterator& each : *iterators) {
                    iterations = saturating_product(iterations,
                                                    std::max<std::int64_t>(program.extent_in(each.extent, column), 1));
                }
            }
            work = std::min(work + iterations, Span::unbounded);
        }
    }
    return work;
}

Validity validity_of(const Program& program) {
    // The reference would only spend its whole budget on more than this.
    constexpr std::int64_t hopeless_work = std::int64_t{1} << 26;
    if (work_of(program) > hopeless_work) return Validity::Invalid;
    try {
        return std::ranges::all_of(evaluate(program, runs_of(program)), &Expected::exact) ? Validity::Exact
                                                                                          : Validity::Inexact;
    } catch (const UserError&) {
        return Validity::Invalid;
    } catch (const LimitReached&) {
        return Validity::Invalid;
    }
}

}  // namespace loopsmith
