#include "fuzz/policy.h"

namespace loopsmith {

ProgramPolicy ProgramPolicy::varied(Random& random) const {
    ProgramPolicy subset = *this;
    using P = ProgramPolicy;
    for (const auto chance :
         {&P::empty_extent,  &P::rank_zero,        &P::mixed_types, &P::input_range, &P::extra_output,
          &P::branch,        &P::smaller_consumer, &P::transposed,  &P::classic,     &P::reduction,
          &P::fold,          &P::update,           &P::tuple,       &P::where,       &P::start,
          &P::constant_body, &P::odd_index,        &P::data_index,  &P::condition,   &P::iterator_value,
          &P::division,      &P::conversion,       &P::negative,    &P::full_range}) {
        const auto ticket = static_cast<int>(random.below(100));
        if (ticket < left_out) subset.*chance = 0;
        if (ticket >= 100 - left_out) subset.*chance *= 2;
    }
    const auto thin = [&](auto&... odds) { (odds.thin(random, left_out), ...); };
    thin(subset.forms, subset.walks, subset.reducing_walks, subset.indices, subset.layers, subset.reducers,
         subset.operators, subset.operands, subset.tests, subset.folds, subset.updates, subset.destinations);
    if (random.percent(large)) subset.work = large_work;
    return subset;
}

}  // namespace loopsmith
