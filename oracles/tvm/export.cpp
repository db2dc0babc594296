#include "oracles/tvm/export.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>

#include <cmath>
#include <memory>

#include "ir/error.h"
#include "oracles/tvm/lowering.h"
#include "oracles/tvm/nodes.h"
#include "oracles/tvm/steps.h"
#include "oracles/worker/process.h"

namespace loopsmith::tvm {
namespace {

constexpr std::string_view script_template =
    R"("""A schedule must not change the result. Written by Loopsmith, for TVM {version}."""

from __future__ import annotations

import numpy as np
import tvm
from tvm.script import tirx as T


{function}


def schedule():
{schedule}
    return sch


{ranges}# Each run has its sizes, its inputs and the expected outputs.
RUNS = [
{runs}]


def guarded(values):
    """An aligned copy, and the margins around it, where a stray store shows."""
    memory = np.full(values.nbytes + 8192, 0x5A, "uint8")
    start = 4096 - memory.ctypes.data % 64
    end = start + values.nbytes
    copy = np.ndarray(values.shape, values.dtype, memory, start)
    copy[...] = values
    return copy, (memory[:start], memory[end:])


def check(kernel, sizes, inputs, expected):
    arguments = [guarded(values) for values in inputs + [np.full_like(values, 113) for values in expected]]
    kernel(*sizes, *(tvm.runtime.from_dlpack(copy) for copy, _ in arguments))
    for position, ((copy, margins), wanted) in enumerate(zip(arguments, inputs + expected)):
        assert all((margin == 0x5A).all() for margin in margins), f"a store beside buffer {{position}}"
        np.testing.assert_array_equal(copy, wanted)


def test_schedule():
    sch = schedule()
    print(sch.mod.script())
    # LLVM can optimise a stray access away, so level 0 runs too.
    for target in [{targets}]:
        with tvm.transform.PassContext(config={config}):
            kernel = tvm.compile(sch.mod, target=tvm.target.Target(target))
        for sizes, inputs, expected in RUNS:
            check(kernel["main"], sizes, inputs, expected)


if __name__ == "__main__":
    test_schedule()
)";

// A step may kill the process or never end, and its script is wanted most of all. So the steps run in a fork, which
// keeps the script so far in shared memory.
std::string schedule_script(const Request& request, const TargetInfo& info, const Function& function) {
    constexpr std::size_t capacity = std::size_t{16} << 20;
    void* shared = mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) throw LimitReached("there is no memory left for the script");
    const auto unmap = [](char* address) { munmap(address, capacity); };
    const std::unique_ptr<char, decltype(unmap)> text(static_cast<char*>(shared), unmap);
    const auto keep = [&](const std::string& script) { text.get()[script.copy(text.get(), capacity - 1)] = '\0'; };
    run_forked(
        [&] {
            Schedule schedule;
            schedule.start(function.prim_func, checks_for(request.subject), keep);
            apply_steps(request, info, function, schedule);
            keep(schedule.script());
            return std::string();
        },
        {.cpu_seconds = 2});
    return text.get();
}

std::string number_text(Scalar type, Cell cell) {
    if (!is_float(type)) return std::to_string(cell);
    const double value = cell_float(cell);
    return std::isfinite(value) ? fmt::to_string(value) : fmt::format("float(\"{}\")", value);
}

std::string arrays_text(const std::vector<Buffer>& buffers) {
    std::vector<std::string> arrays;
    for (const Buffer& buffer : buffers) {
        std::vector<std::string> numbers;
        for (const Cell cell : buffer.cells) numbers.push_back(number_text(buffer.type, cell));
        arrays.push_back(fmt::format("np.array([{}], \"{}\")", fmt::join(numbers, ", "), dtype_name(buffer.type)));
        if (buffer.shape.size() != 1) arrays.back() += fmt::format(".reshape([{}])", fmt::join(buffer.shape, ", "));
    }
    return fmt::format("[{}]", fmt::join(arrays, ", "));
}

std::string runs_text(const std::vector<Run>& runs) {
    std::string text;
    for (const Run& run : runs) {
        text += fmt::format("    (  # {}\n        [{}],\n        {},\n        {},\n    ),\n", run.label,
                            fmt::join(run.sizes, ", "), arrays_text(run.inputs), arrays_text(run.outputs));
    }
    return text;
}

// With these, `import` gives the inputs the same data again.
std::string ranges_text(const Program& program) {
    std::vector<std::string> entries;
    for (const Tensor& tensor : program.tensors) {
        if (!tensor.range) continue;
        entries.push_back(fmt::format("\"{}\": ({}, {})", tensor.name, tensor.range->low, tensor.range->high));
    }
    if (entries.empty()) return {};
    return fmt::format("# The inputs come from these inclusive ranges.\nRANGES = {{{}}}\n\n", fmt::join(entries, ", "));
}

// Without the imports, which TVM's printer writes as comments.
std::string function_text(const Function& function) {
    std::string text = script_of(function.prim_func);
    while (text.starts_with('#') || text.starts_with('\n')) text.erase(0, text.find('\n') + 1);
    return text;
}

}  // namespace

std::string export_script(const Request& request, const TargetInfo& info, const Function& function) {
    const std::string_view llvm = request.subject.option("tvm.llvm");
    std::string targets = target_settings(llvm).text;
    if (llvm != "O0") targets += ", " + target_settings("O0").text;
    std::string schedule = "    " + schedule_script(request, info, function);
    schedule.pop_back();
    return fmt::format(
        script_template, fmt::arg("version", info.version), fmt::arg("function", function_text(function)),
        fmt::arg("schedule", absl::StrReplaceAll(schedule, {{"\n", "\n    "}})),
        fmt::arg("ranges", ranges_text(request.subject.program)), fmt::arg("runs", runs_text(request.runs)),
        fmt::arg("targets", targets), fmt::arg("config", pass_settings(request.subject).text));
}

}  // namespace loopsmith::tvm
