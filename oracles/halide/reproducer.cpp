#include "oracles/halide/reproducer.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "ir/print.h"

namespace loopsmith::halide {
namespace {

constexpr std::string_view harness = R"(#include "Halide.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>

using namespace Halide;

int failures = 0;

// The first two rounds put a page that faults after each buffer, then before it. The last checks every index.
enum Round { GuardAfter, GuardBefore, CheckAccesses } current;

void *allocate(size_t bytes, size_t alignment) {
    const size_t guard = 1 << 16, body = (bytes / guard + 1) * guard;
    char *start = (char *)mmap(nullptr, body + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + guard;
    mprotect(start, body, PROT_READ | PROT_WRITE);
    memset(start, 0x5b, body);
    return current == GuardAfter ? start + body - (bytes + alignment - 1) / alignment * alignment : start;
}

template<typename T>
Buffer<T> buffer(int origin, const std::vector<int> &extents, const std::vector<T> &values = {}) {
    size_t count = 1;
    for (int extent : extents) count *= extent;
    T *data = (T *)allocate(count * sizeof(T), sizeof(T));
    std::copy(values.begin(), values.end(), data);
    Buffer<T> result(data, extents);
    result.set_min(std::vector<int>(extents.size(), origin));
    return result;
}

template<typename T>
void check(const char *name, Buffer<T> actual, const std::vector<T> &expected) {
    for (size_t i = 0; i < expected.size(); i++) {
        if (actual.data()[i] == expected[i]) continue;
        printf("Element %zu of %s is %.17g instead of %.17g\n", i, name, (double)actual.data()[i], (double)expected[i]);
        failures++;
        return;
    }
}

// Moves each allocation to the heap, which starts out as garbage, and requires each access to stay in its buffer.
class AccessChecker : public Internal::IRMutator {
    std::map<std::string, Expr> sizes;

    template<typename Node>
    auto padding(const Node *op, int) -> decltype(op->padding) { return op->padding; }
    int padding(const void *, long) { return 0; }

    template<typename Access>
    Expr checked(const Access *op, const Expr &value) {
        using namespace Internal;
        Expr &size = sizes[op->name];
        if (op->param.defined()) size = 1;
        for (int i = 0; op->param.defined() && i < op->param.dimensions(); i++) {
            Expr buffer = Variable::make(type_of<halide_buffer_t *>(), op->name + ".buffer", op->param);
            size *= Call::make(Int(32), Call::buffer_get_extent, {buffer, i}, Call::Extern);
        }
        if (!size.defined()) return value;
        Expr inside = !op->predicate || (op->index >= 0 && op->index < size);
        if (inside.type().is_vector()) inside = VectorReduce::make(VectorReduce::And, inside, 1);
        Expr error = Call::make(Int(32), "halide_error_requirement_failed",
                                {Expr("an access is outside its buffer"), Expr(op->name)}, Call::Extern);
        return Call::make(value.type(), Call::require, {inside, value, error}, Call::Intrinsic);
    }

    using IRMutator::visit;

    Internal::Stmt visit(const Internal::Allocate *op) override {
        if (op->new_expr.defined()) return IRMutator::visit(op);
        Expr size = op->type.lanes();
        for (const Expr &extent : op->extents) size *= cast<int>(extent);
        size = max(size, 0) + padding(op, 0);
        sizes[op->name] = select(op->condition, size, 0);
        return Internal::Allocate::make(op->name, op->type, MemoryType::Heap, {size}, op->condition, mutate(op->body));
    }

    Expr visit(const Internal::Load *op) override { return checked(op, IRMutator::visit(op)); }

    Internal::Stmt visit(const Internal::Store *op) override {
        Internal::Stmt check = Internal::Evaluate::make(checked(op, 0));
        return Internal::Block::make(check, IRMutator::visit(op));
    }

    // Halide recognises an atomic update by its form, so that stays as it is.
    Internal::Stmt visit(const Internal::Atomic *op) override { return op; }
};

void guard_allocations(Pipeline pipeline) {
    pipeline.jit_handlers().custom_malloc = [](JITUserContext *, size_t bytes) -> void * {
        return (char *)allocate(bytes + 128, 64) + 64;  // Halide may read a little beyond both ends
    };
    pipeline.jit_handlers().custom_free = [](JITUserContext *, void *) {};
}

// Halide may turn down a schedule at run time, which is no failure.
bool realize(Pipeline pipeline, std::vector<Buffer<>> outputs, const Target &target) {
    if (current == CheckAccesses && pipeline.custom_lowering_passes().empty()) {
        pipeline.add_custom_lowering_pass(new AccessChecker);
    }
    pipeline.compile_jit(target);
    try {
        pipeline.realize(Realization(outputs), target);
        return true;
    } catch (const RuntimeError &error) {
        const bool outside = strstr(error.what(), "outside its buffer") != nullptr;
        printf("%s%s\n", outside ? "" : "Refused: ", error.what());
        failures += outside;
        return false;
    }
}
)";

std::string cells_of(const Buffer& buffer) {
    constexpr std::size_t per_line = 24;
    std::string source;
    for (std::size_t position = 0; position < buffer.cells.size(); ++position) {
        if (position > 0) source += position % per_line == 0 ? ",\n                    " : ", ";
        source += cpp_constant(buffer.type, buffer.cells[position]);
    }
    return source;
}

std::string allocation(const Buffer& buffer, int origin) {
    return fmt::format("buffer<{}>({}, {{{}}}", cpp_type(buffer.type), origin,
                       fmt::join(buffer.shape.rbegin(), buffer.shape.rend(), ", "));
}

std::string run_source(const Interface& interface, const Run& run) {
    std::string source = fmt::format("        {{  // {}\n", run.label);
    for (std::size_t position = 0; position < run.sizes.size(); ++position) {
        source += fmt::format("            {}.set({});\n", size_variable(interface.program.sizes[position].name).name,
                              run.sizes[position]);
    }
    for (const Buffer& input : run.inputs) {
        source += fmt::format("            {}.set({}, {{{}}}));\n", input_variable(input.name).name,
                              allocation(input, interface.origin), cells_of(input));
    }
    std::vector<std::string> results;
    std::string checks;
    for (const std::string& name : interface.outputs) {
        const Buffer& output = *std::ranges::find(run.outputs, name, &Buffer::name);
        const std::string& result = results.emplace_back("result_" + name);
        source += fmt::format("            auto {} = {});\n", result, allocation(output, interface.origin));
        checks += fmt::format("                check<{}>(\"{}\", {}, {{{}}});\n", cpp_type(output.type), name, result,
                              cells_of(output));
    }
    return source + fmt::format("            if (realize(pipeline, {{{}}}, target)) {{\n{}            }}\n        }}\n",
                                fmt::join(results, ", "), checks);
}

}  // namespace

std::string reproducer(const Request& request, const Script& script, const Interface& interface,
                       const std::string& version) {
    std::string source = fmt::format(
        "// Written by Loopsmith for Halide {}. It exits with status 0 if the results are right.\n"
        "//     c++ -std=c++17 FILE.cpp -I HALIDE/include -L HALIDE/lib -lHalide\n//\n",
        version);
    std::istringstream text(to_string(request.subject));
    for (std::string line; std::getline(text, line);) source += line.empty() ? "//\n" : "// " + line + "\n";
    source += fmt::format("\n{}\nint main() {{\n    setbuf(stdout, nullptr);\n{}\n", harness, to_source(script));
    if (!script.empty() && script.back().variable == target_variable) {
        if (!interface.memoizes) source += "    guard_allocations(pipeline);\n";
        source += "    for (Round round : {GuardAfter, GuardBefore, CheckAccesses}) {\n        current = round;\n";
        for (const Run& run : request.runs) source += run_source(interface, run);
        source += "        if (failures > 0) return 1;\n    }\n";
    }
    return source + "    printf(\"Success!\\n\");\n}\n";
}

}  // namespace loopsmith::halide
