#include "oracles/openmp/reproducer.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "ir/print.h"
#include "oracles/openmp/c_source.h"

namespace loopsmith {
namespace {

constexpr std::string_view introduction =
    R"(// Written by Loopsmith. It exits with 0 only if the scheduled kernel computes what the program below defines.
//
//     clang -O2 -fopenmp -fwrapv -ffp-contract=off case.c -lm && ./a.out
//
// Every buffer touches a guard page, so that an overrun shows. For races, add -fsanitize=thread.
//
)";

constexpr std::string_view hooks = R"(
static void* ls_allocate(long bytes);
static void ls_release(void* memory);
static void ls_fail(int check);

)";

constexpr std::string_view harness = R"(
#include <omp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int flush_with_end, failed_check, wrong_values;

/* The mapping is a page that holds its length, a guard page, the poisoned data, and another guard page. */
static void* ls_allocate(long bytes) {
    const long page = sysconf(_SC_PAGESIZE), usable = (bytes + page - 1) / page * page;
    char* base = mmap(0, usable + 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (base == MAP_FAILED) perror("mmap"), exit(2);
    *(long*)base = usable + 3 * page;
    char* data = memset(base + 2 * page, 0x5b, usable);
    mprotect(data - page, page, PROT_NONE);
    mprotect(data + usable, page, PROT_NONE);
    return flush_with_end ? data + usable - bytes : data;
}

static void ls_release(void* memory) {
    const long page = sysconf(_SC_PAGESIZE);
    char* base = (char*)((long)memory / page * page) - 2 * page;
    munmap(base, *(long*)base);
}

static void ls_fail(int check) {
#pragma omp atomic write
    failed_check = check;
}

static void on_overrun(int signal_number) {
    puts("FAIL: an access was out of bounds");
    exit(1);
}

static void* input(const void* values, long bytes) { return memcpy(ls_allocate(bytes), values, bytes); }

static int stopped(const char* run) {
    if (failed_check >= 0) printf("%s: stopped by a check: %s\n", run, checks[failed_check]);
    return failed_check >= 0;
}

#define COMPARE(run, name, type, actual, expected, count)                                          \
    for (long i = 0; i < count; ++i) {                                                             \
        if (((type*)actual)[i] == expected[i] || ++wrong_values > 10) continue;                    \
        printf("%s: element %ld of %s is %.19Lg, and should be %.19Lg\n", run, i, name,            \
               (long double)((type*)actual)[i], (long double)expected[i]);                         \
    }
)";

constexpr std::string_view main_function = R"(
int main(void) {{
    signal(SIGSEGV, on_overrun);
    for (flush_with_end = 0; flush_with_end < 2; ++flush_with_end) {{
        omp_set_num_threads(flush_with_end ? 4 : 1);
{}    }}
    puts(wrong_values ? "FAIL" : "PASS");
    return wrong_values != 0;
}}
)";

std::string quoted(const std::string& text) { return '"' + absl::CEscape(text) + '"'; }

// C has no empty arrays.
std::string initializer(const std::vector<std::string>& items) {
    constexpr std::size_t per_line = 16;
    std::string text = items.empty() ? "{0" : "{";
    for (std::size_t i = 0; i < items.size(); ++i)
        text += (i == 0 ? "" : i % per_line == 0 ? ",\n        " : ", ") + items[i];
    return text + "}";
}

std::string array(std::string_view name, Scalar type, const std::vector<Cell>& cells) {
    std::vector<std::string> literals;
    for (const Cell cell : cells) literals.push_back(c_literal(type, cell));
    return fmt::format("    static const {} {}[] = {};\n", c_type(type), name, initializer(literals));
}

std::string run_function(std::size_t number, const Run& run, const Expected& expected) {
    std::string text = fmt::format("\nstatic void run{}(const char* label) {{\n", number);
    text += array("sizes", Scalar::I32, run.sizes);
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::string comparisons;
    for (const Buffer& input : run.inputs) {
        const std::string name = fmt::format("input{}", inputs.size());
        text += array(name, input.type, input.cells);
        inputs.push_back(fmt::format("input({}, {} * sizeof({}))", name, input.cells.size(), c_type(input.type)));
    }
    for (const Buffer& output : expected.outputs) {
        const std::size_t index = outputs.size();
        outputs.push_back(fmt::format("ls_allocate({} * sizeof({}))", output.cells.size(), c_type(output.type)));
        if (!expected.exact) continue;
        text += array(fmt::format("expected{}", index), output.type, output.cells);
        comparisons += fmt::format("    COMPARE(label, {0}, {1}, outputs[{2}], expected{2}, {3})\n",
                                   quoted(output.name), c_type(output.type), index, output.cells.size());
    }
    if (!expected.exact)
        comparisons = "    printf(\"%s: the floats are inexact, so no value is compared\\n\", label);\n";
    return text + fmt::format(
                      "    void* inputs[] = {};\n    void* outputs[] = {};\n    failed_check = -1;\n"
                      "    kernel(sizes, inputs, outputs);\n    if (stopped(label)) return;\n{}}}\n",
                      initializer(inputs), initializer(outputs), comparisons);
}

}  // namespace

std::string c_reproducer(const Case& subject, const Kernel& kernel, const std::vector<Run>& runs,
                         const std::vector<Expected>& expected) {
    std::string text(introduction);
    for (const absl::string_view line : absl::StrSplit(to_string(subject), '\n', absl::SkipEmpty())) {
        text += fmt::format("//     {}\n", std::string(line));
    }
    const CFunction function = c_function("kernel", subject.program, kernel);
    std::vector<std::string> checks;
    for (const Assert& check : function.checks) checks.push_back(quoted(check.rule + ": " + check.message));
    text += fmt::format("\n{}{}{}\nstatic const char* const checks[] = {};\n{}", c_prelude(), hooks, function.text,
                        initializer(checks), harness);
    std::string calls;
    for (std::size_t i = 0; i < runs.size(); ++i) {
        text += run_function(i, runs[i], expected[i]);
        calls += fmt::format("        run{}({});\n", i, quoted(runs[i].label));
    }
    return text + fmt::format(main_function, calls);
}

}  // namespace loopsmith
