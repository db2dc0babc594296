#pragma once

#include <string>

#include "ir/parse.h"
#include "oracles/protocol.h"

// A compiler for one program, a copy of four elements, to build misbehaving ones from.
namespace loopsmith::copier {

inline Case with_schedule(const std::string& steps = "") {
    return parse_case("input A: i32[4]\noutput B: i32[4]\nB[i] = A[i]\nschedule:\n" + steps + "\n");
}

inline TargetInfo info() {
    return {.name = "mock",
            .family = "mock",
            .version = "1.2",
            .capabilities = {.steps = {"split", "unroll"}, .tails = {"guard"}, .types = {Scalar::I32}, .lifts = true}};
}

inline Kernel kernel(int trips = 4, int error = 0) {
    const Expr i = variable("i");
    const Store store{"B", {i}, binary(Op::Add, read("A", Scalar::I32, {i}), literal(error))};
    return {{For{"i", literal(0), literal(trips), LoopKind::Serial, {store}}}};
}

inline Reply answer(const Request& request, int error = 0) {
    if (request.task == Task::Lift) return {.kernel = kernel(4, error)};
    Reply reply;
    for (const Run& run : request.runs) {
        Buffer output = run.outputs.front();
        output.cells = run.inputs.front().cells;
        output.cells.front() += error;
        reply.results.push_back({.outputs = {output}});
    }
    return reply;
}

}  // namespace loopsmith::copier
