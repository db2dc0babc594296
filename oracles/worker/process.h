#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/function_ref.h"

// Child processes. Each has a process group of its own, which dies with us, however we end and whichever thread
// started it.
namespace loopsmith {

// Where a fork writes its output, if it has some before its body returns.
inline constexpr int fork_output_descriptor = 30;

// For one wait, over the child and its descendants. They are sampled ten times a second.
struct ProcessLimits {
    double cpu_seconds = 60;   // also on the clock; infinity switches every sampled limit off
    double idle_seconds = 60;  // on end, with every thread asleep: a busy machine does not add to it
    double wall_seconds = 900;
    std::int64_t memory_bytes = std::int64_t{2} << 30;  // resident
    std::size_t output_bytes = std::size_t{1} << 30;
};

enum class Ending : std::uint8_t {
    Exited,     // `code` is the status
    Signalled,  // by its own fault; `code` is the signal
    Killed,     // from outside, or by interrupt_processes
    OutOfCpu,
    Stalled,
    OutOfTime,
    OutOfMemory,
    TooMuchOutput,
};

struct ProcessResult {
    Ending ending = Ending::Exited;
    int code = 0;
    std::string output;      // what was not read yet
    std::string error_tail;  // the last 16 KiB of standard error
    double cpu_seconds = 0;

    [[nodiscard]] bool succeeded() const { return ending == Ending::Exited && code == 0; }
    // Such as "exited with status 3" or "died of SIGSEGV".
    [[nodiscard]] std::string summary() const;
};

struct Launch {
    std::vector<std::string> command;      // the first word is looked up in PATH
    std::vector<std::string> environment;  // "NAME=value", over our own
};

// One thread uses it at a time. Destroying it kills the child.
class Process {
public:
    // Throws UserError if the command cannot start.
    explicit Process(const Launch& launch);
    // Runs `body` in a fork, whose output is the text that it returns. What it prints counts as standard error, it has
    // none of our other open files, and an exception aborts it.
    explicit Process(FunctionRef<std::string()> body);
    Process(Process&&) noexcept;
    Process& operator=(Process&&) noexcept;
    ~Process();

    // Writes `input`, then reads one line, without its newline. If none comes, the child is dead and `finish` says why.
    std::optional<std::string> exchange(std::string_view input, const ProcessLimits& limits = {});
    // Writes `input`, closes the child's standard input, and waits for its end.
    ProcessResult finish(std::string_view input = {}, const ProcessLimits& limits = {});

    // What it wrote to standard error since the last `exchange` began.
    [[nodiscard]] const std::string& error_tail() const;
    [[nodiscard]] std::int64_t resident_bytes() const;
    [[nodiscard]] double cpu_seconds() const;

private:
    class Child;
    std::unique_ptr<Child> child_;
};

inline ProcessResult run_process(const Launch& launch, std::string_view input = {}, const ProcessLimits& limits = {}) {
    return Process(launch).finish(input, limits);
}

inline ProcessResult run_forked(FunctionRef<std::string()> body, const ProcessLimits& limits = {}) {
    return Process(body).finish({}, limits);
}

// False if the descriptor takes no more.
bool write_all(int descriptor, std::string_view bytes);

// While on, every wait in every thread ends within a tenth of a second, as Killed. Safe in a signal handler.
void interrupt_processes(bool on = true);
bool processes_interrupted();

// The CPU time of this process, its threads and all its descendants, living or dead.
double total_cpu_seconds();

}  // namespace loopsmith
