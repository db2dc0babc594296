#include "oracles/worker/death.h"

#include <cxxabi.h>
#include <execinfo.h>
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <sstream>

#include "oracles/worker/fault_handler.h"
#include "oracles/worker/signature.h"

namespace loopsmith {
namespace {

constexpr std::string_view stack_heading = "\nStack, innermost first:\n";
constexpr std::string_view overflow_mark = "... and thousands more\n";
// Naming a frame searches a whole symbol table. Only a recursion needs many, to show its cycle.
constexpr int named_frames = 16;
constexpr int named_recursive_frames = 48;

void print_stack(int signal, siginfo_t* /*info*/, void* /*context*/) {
    // A visitor of IR recurses too, and may fault at any depth. Only a stack as deep as this has overflowed.
    std::array<void*, 2000> frames{};
    const int count = backtrace(frames.data(), frames.size());
    const bool overflowed = count == std::ssize(frames);
    write_all(STDERR_FILENO, stack_heading);
    // Where a runaway recursion stops is chance. Further out there is only its cycle.
    const int first = overflowed ? count - named_recursive_frames : 1;
    backtrace_symbols_fd(frames.data() + first, (overflowed ? count : std::min(count, named_frames)) - first,
                         STDERR_FILENO);
    if (overflowed) write_all(STDERR_FILENO, overflow_mark);
    raise(signal);
}

// A function's name, with no parameters or template arguments.
std::string plain_name(const std::string& symbol) {
    const std::unique_ptr<char, void (*)(void*)> full(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                      std::free);
    std::string name;
    int depth = 0;
    for (const char c : full ? std::string_view(full.get()) : std::string_view(symbol)) {
        if (c == '<' || c == '(') ++depth;
        if (depth == 0) name += c;
        if ((c == '>' || c == ')') && depth > 0) --depth;
    }
    if (name.ends_with(" const")) name.resize(name.rfind(' '));
    return name.substr(name.rfind(' ') + 1);
}

// Lines look like "/lib/libfoo.so(symbol+0x1f)[0x7f...]". A local function has no symbol, but its offset is the same
// in every process. Generated code has no module.
std::vector<std::string> frames_in(std::string_view stack) {
    constexpr std::array runtime{"libc.so", "libstdc++.so", "libgcc_s.so", "libpthread.so", "linux-vdso.so"};
    std::vector<std::string> frames;
    std::istringstream lines{std::string(stack)};
    for (std::string line; std::getline(lines, line);) {
        const std::size_t open = line.rfind('(');
        const std::size_t plus = line.rfind('+');
        const std::size_t close = line.rfind(')');
        if (line.starts_with("[0x")) {
            frames.emplace_back("generated code");
            break;
        }
        if (open >= plus || plus >= close || close == std::string::npos) continue;
        const std::size_t file = line.rfind('/', open) + 1;
        const std::string module = line.substr(file, open - file);
        if (std::ranges::any_of(runtime, [&](const char* name) { return module.starts_with(name); })) continue;
        frames.push_back(plus > open + 1 ? plain_name(line.substr(open + 1, plus - open - 1))
                                         : module + line.substr(plus, close - plus));
    }
    return frames;
}

bool is_named(const std::string& frame) { return !frame.contains("+0x"); }

// One function of a cycle, wherever the frames enter it.
std::string recursion_in(const std::vector<std::string>& frames) {
    return std::ranges::min(frames, {}, [](const std::string& frame) { return std::pair(!is_named(frame), frame); });
}

std::string_view last_lines(std::string_view text, int count) {
    text = text.substr(0, text.find_last_not_of(" \r\n") + 1);
    std::size_t start = text.size();
    for (; count > 0 && start != std::string_view::npos && start > 0; --count) start = text.rfind('\n', start - 1);
    return text.substr(count == 0 ? start + 1 : 0);
}

bool mentions(std::string_view text, std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases, [&](std::string_view phrase) { return text.contains(phrase); });
}

std::string crash_signature(const ProcessResult& death, std::string_view last_words, std::vector<std::string> frames,
                            const Case& subject) {
    if (mentions(last_words, {"malloc(): ", "free(): ", "double free", "corrupted ", "munmap_chunk(): "})) {
        return "corrupt heap";
    }
    if (death.ending == Ending::Exited || death.code == SIGABRT) {
        const std::string words = signature_of(last_words, subject);
        if (!words.empty()) return fmt::format("{}: {}", death.summary(), words);
    }
    if (frames.empty()) return death.summary();
    if (death.error_tail.contains(overflow_mark)) {
        return fmt::format("{} deep in {}", death.summary(), recursion_in(frames));
    }
    // mimalloc does not check its lists, and faults where the C library would complain.
    const std::string& innermost = frames.front();
    if (innermost.starts_with("libmimalloc") || innermost == "new" || innermost == "new[]") return "corrupt heap";
    // Local functions call each other in many ways. The nearest name above them is steadier.
    if (const auto named = std::find_if(frames.begin() + 1, frames.end(), is_named); named != frames.end()) {
        frames[1] = *named;
    }
    frames.resize(std::min<std::size_t>(frames.size(), 2));
    return fmt::format("{} in {}", death.summary(), fmt::join(frames, " under "));
}

}  // namespace

void print_stack_on_fault() {
    // The first call loads the unwinder, which a corrupt heap would prevent.
    void* frame = nullptr;
    backtrace(&frame, 1);
    // Thousands of crashes are expected, and none should leave a core file.
    const rlimit no_core{0, 0};
    setrlimit(RLIMIT_CORE, &no_core);
    handle_faults(print_stack, SA_RESETHAND);
}

bool tells_of_exhaustion(std::string_view text) {
    return mentions(text, {"bad_alloc", "out of memory", "Out of memory", "MemoryError", "Cannot allocate memory",
                           "No space left on device", "Disk quota exceeded", "Too many open files",
                           "Resource temporarily unavailable"});
}

Reply reply_for_death(const ProcessResult& death, const Case& subject) {
    constexpr int shown_lines = 12;
    constexpr std::size_t shown_frames = 8;
    constexpr int shell_signal_base = 128;
    const std::string_view tail = death.error_tail;
    const std::size_t heading = std::min(tail.rfind(stack_heading), tail.size());
    const std::string_view printed = last_lines(tail.substr(0, heading), shown_lines);
    const std::vector<std::string> frames = frames_in(tail.substr(heading));

    Reply reply{.status = Verdict::Inconclusive, .message = "the compiler " + death.summary()};
    if (!printed.empty()) reply.message += fmt::format("\n{}", printed);
    for (std::size_t index = 0; index < std::min(frames.size(), shown_frames); ++index) {
        reply.message += "\n  in " + frames[index];
    }
    // A wrapper script passes its child's death on as an exit status.
    const bool exited = death.ending == Ending::Exited && death.code != shell_signal_base + SIGKILL &&
                        death.code != shell_signal_base + SIGTERM;
    if (death.ending == Ending::OutOfCpu || death.ending == Ending::Stalled) {
        reply.status = Verdict::Hang;
        reply.signature = death.summary();
    } else if ((exited || death.ending == Ending::Signalled) && !tells_of_exhaustion(printed)) {
        reply.status = Verdict::Crash;
        reply.signature = crash_signature(death, last_lines(printed, 1), frames, subject);
    }
    return reply;
}

}  // namespace loopsmith
