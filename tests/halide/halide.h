#pragma once

#include <gmock/gmock.h>

#include "ir/parse.h"
#include "oracles/target.h"

namespace loopsmith {

// Every case runs both lifted and natively.
inline Target& halide() {
    static const std::unique_ptr<Target> target = open_target("halide@21", {.mode = Mode::Both});
    return *target;
}

// Two stencils and a sum, with extents that few factors divide.
inline Case blur(const std::string& schedule, const std::string& options = "") {
    return parse_case(
        "size n = 5, 2\ninput A: i16[n + 2, 13]\ntemp X: i16[n + 2, 11]\ntemp Y: i16[n, 11]\noutput S: i16[n, 11]\n"
        "X[y, x] = A[y, x] + 2 * A[y, x + 2]\nY[y, x] = sum(k < 3) X[y + k, x]\nS[y, x] = Y[y, x] - i16(x * y)\n" +
        options + "\nschedule:\n" + schedule);
}

}  // namespace loopsmith
