#pragma once

#include <gmock/gmock.h>

#include "ir/parse.h"
#include "oracles/target.h"

namespace loopsmith {

// Every case runs both lifted and natively.
inline Target& mlir() {
    static const std::unique_ptr<Target> target = open_target("mlir@22", {.mode = Mode::Both});
    return *target;
}

// A matmul and a bias, with extents that few factors divide.
inline Case dense_layer(const std::string& schedule, const std::string& options = "") {
    return parse_case(
        "input A: i32[5, 6]\ninput B: i32[6, 7]\ninput V: i32[7]\ntemp C: i32[5, 7]\noutput D: i32[5, 7]\n"
        "C[i, j] = sum(k < 6) A[i, k] * B[k, j]\nD[i, j] = C[i, j] + V[j]\n" +
        options + "\nschedule:\n" + schedule);
}

}  // namespace loopsmith
