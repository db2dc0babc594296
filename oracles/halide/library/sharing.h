#pragma once

#include <Halide.h>

namespace loopsmith::halide {

// Whether the checked machine could find a race in this parallel loop that is none.
//
// A strided load becomes a dense one and a shuffle, and PredicateStores loads for stores that it then skips. What they
// drop may be another thread's, if the threads load and store one buffer. That is no race, nor is a load under a mutex.
bool may_seem_to_race(const Halide::Internal::For& loop, bool predicates_stores);

}  // namespace loopsmith::halide
