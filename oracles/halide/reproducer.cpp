#include "oracles/halide/reproducer.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "ir/print.h"

namespace loopsmith::halide {
namespace {

constexpr std::string_view harness = R"(#include "Halide.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

using namespace Halide;

int failures = 0;

// Memory starts out as this byte, and has a margin of it on both sides.
const int poison = 0x5b;
const size_t margin = 4096;

void *allocate(JITUserContext *, size_t bytes) {
    char *block = (char *)aligned_alloc(margin, (bytes / margin + 4) * margin);
    memset(block, poison, bytes + 3 * margin);
    memcpy(block, &bytes, sizeof bytes);
    return block + 2 * margin;
}

void release(JITUserContext *, void *data) {
    char *start = (char *)data, *block = start - 2 * margin, *end = start + *(size_t *)block;
    if (std::count(start - margin, start, poison) + std::count(end, end + margin, poison) != 2 * margin) {
        printf("A store landed beside a buffer\n");
        failures++;
    }
    free(block);
}

template<typename T>
Buffer<T> buffer(const std::vector<int> &extents, const std::vector<T> &values = {}) {
    size_t count = 1;
    for (int extent : extents) count *= extent;
    T *data = (T *)allocate(nullptr, count * sizeof(T));
    std::copy(values.begin(), values.end(), data);
    return Buffer<T>(data, extents);
}

template<typename T>
void check(const char *name, Buffer<T> actual, const std::vector<T> &expected) {
    for (size_t i = 0; i < expected.size(); i++) {
        if (actual.data()[i] == expected[i]) continue;
        printf("Element %zu of %s is %.17g instead of %.17g\n", i, name, (double)actual.data()[i], (double)expected[i]);
        failures++;
        break;
    }
    release(nullptr, actual.data());
}

// Halide may turn down a schedule at run time, which is no failure.
bool realize(Pipeline pipeline, std::vector<Buffer<>> outputs, const Target &target) {
    pipeline.compile_jit(target);
    pipeline.jit_handlers().custom_malloc = allocate;
    pipeline.jit_handlers().custom_free = release;
    try {
        pipeline.realize(Realization(outputs), target);
        return true;
    } catch (const RuntimeError &error) {
        printf("Refused: %s\n", error.what());
        return false;
    }
}
)";

std::string cells_of(const Buffer& buffer) {
    constexpr std::size_t per_line = 24;
    std::string source;
    for (std::size_t position = 0; position < buffer.cells.size(); ++position) {
        if (position > 0) source += position % per_line == 0 ? ",\n            " : ", ";
        source += cpp_constant(buffer.type, buffer.cells[position]);
    }
    return source;
}

std::string allocation(const Buffer& buffer) {
    return fmt::format("buffer<{}>({{{}}}", cpp_type(buffer.type),
                       fmt::join(buffer.shape.rbegin(), buffer.shape.rend(), ", "));
}

std::string run_source(const Program& program, const Run& run, std::span<const std::string> outputs) {
    std::string source = fmt::format("    {{  // {}\n", run.label);
    for (std::size_t position = 0; position < run.sizes.size(); ++position) {
        source +=
            fmt::format("        {}.set({});\n", size_variable(program.sizes[position].name).name, run.sizes[position]);
    }
    for (const Buffer& input : run.inputs) {
        source += fmt::format("        {}.set({}, {{{}}}));\n", input_variable(input.name).name, allocation(input),
                              cells_of(input));
    }
    std::vector<std::string> results;
    std::string checks;
    for (const std::string& name : outputs) {
        const Buffer& output = *std::ranges::find(run.outputs, name, &Buffer::name);
        const std::string& result = results.emplace_back("result_" + name);
        source += fmt::format("        auto {} = {});\n", result, allocation(output));
        checks += fmt::format("            check<{}>(\"{}\", {}, {{{}}});\n", cpp_type(output.type), name, result,
                              cells_of(output));
    }
    return source + fmt::format("        if (realize(pipeline, {{{}}}, target)) {{\n{}        }}\n    }}\n",
                                fmt::join(results, ", "), checks);
}

}  // namespace

std::string reproducer(const Request& request, const Script& script, std::span<const std::string> outputs,
                       const std::string& version) {
    std::string source = fmt::format(
        "// Written by Loopsmith for Halide {}. It exits with status 0 if the results are right.\n"
        "//     c++ -std=c++17 FILE.cpp -I HALIDE/include -L HALIDE/lib -lHalide\n//\n",
        version);
    std::istringstream text(to_string(request.subject));
    for (std::string line; std::getline(text, line);) source += line.empty() ? "//\n" : "// " + line + "\n";
    source += fmt::format("\n{}\nint main() {{\n{}\n", harness, to_source(script));
    if (!script.empty() && script.back().variable == target_variable) {
        for (const Run& run : request.runs) source += run_source(request.subject.program, run, outputs);
    }
    return source + "    if (failures == 0) printf(\"Success!\\n\");\n    return failures == 0 ? 0 : 1;\n}\n";
}

}  // namespace loopsmith::halide
