#include "oracles/worker/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstring>
#include <ctime>
#include <utility>

#include "ir/error.h"
#include "oracles/worker/fault_handler.h"
#include "oracles/worker/usage.h"

namespace loopsmith {
namespace {

constexpr double sample_seconds = 0.1;
constexpr std::size_t error_tail_bytes = std::size_t{16} << 10;
constexpr int lifeline_descriptor = 31;  // above those that shell scripts take for themselves

std::atomic<bool> interrupted{false};

double now() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

int checked(int result, std::string_view what) {
    if (result < 0) throw UserError(fmt::format("cannot {}: {}", what, std::strerror(errno)));
    return result;
}

class Descriptor {
public:
    Descriptor() = default;
    // Moves it above the numbers that a child's descriptors get, so that giving those out overwrites none.
    explicit Descriptor(int number) : number_(fcntl(number, F_DUPFD_CLOEXEC, lifeline_descriptor + 1)) {
        ::close(number);
        checked(number_, "open a pipe");
    }
    Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
    ~Descriptor() { close(); }

    void close() {
        if (is_open()) ::close(std::exchange(number_, -1));
    }
    [[nodiscard]] bool is_open() const { return number_ >= 0; }
    [[nodiscard]] int number() const { return number_; }

private:
    int number_ = -1;
};

struct Channel {
    Descriptor ours;
    Descriptor theirs;
};

Channel open_pipe(bool we_read) {
    std::array<int, 2> ends{};
    checked(pipe2(ends.data(), O_CLOEXEC), "open a pipe");
    return {Descriptor(ends[we_read ? 0 : 1]), Descriptor(ends[we_read ? 1 : 0])};
}

// Nothing is ever written to a lifeline. When our end closes, however we end, the kernel signals the owner of the
// other end. Unlike PR_SET_PDEATHSIG, that reaches the whole group, and does not depend on the thread that forked.
void arm_lifeline(int descriptor, pid_t group) {
    fcntl(descriptor, F_SETOWN, -group);
    fcntl(descriptor, F_SETSIG, SIGKILL);
    fcntl(descriptor, F_SETFL, O_ASYNC);
}

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
    return pointers;
}

std::vector<char*> environment_with(const std::vector<std::string>& settings) {
    std::vector<char*> merged = c_strings(settings);
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
        if (std::ranges::none_of(settings, [&](const std::string& set) { return set.starts_with(name); })) {
            merged.push_back(*entry);
        }
    }
    merged.push_back(nullptr);
    return merged;
}

Ending ending_by_signal(int signal) {
    return std::ranges::count(fault_signals, signal) > 0 ? Ending::Signalled : Ending::Killed;
}

// Holds one wait to its limits. It first looks after a tenth of a second, so a quick reply costs no look at /proc.
class Watch {
public:
    Watch(pid_t process, const ProcessLimits& limits) : process_(process), limits_(limits) {}

    std::optional<Ending> breach() {
        if (interrupted) return Ending::Killed;
        const double time = now();
        if (time - sampled_ < sample_seconds || std::isinf(limits_.cpu_seconds)) return std::nullopt;
        // After we were suspended ourselves, the time that passed says nothing about the child.
        const double passed = std::min(time - sampled_, 10 * sample_seconds);
        sampled_ = time;
        const Usage usage = usage_of(process_);
        if (!first_cpu_) first_cpu_ = busy_cpu_ = usage.cpu_seconds;
        wall_ += passed;
        if (usage.asleep) idle_ += passed;
        if (usage.cpu_seconds - busy_cpu_ > idle_share * (1 + idle_)) {
            idle_ = 0;
            busy_cpu_ = usage.cpu_seconds;
        }
        if (usage.resident_bytes > limits_.memory_bytes) return Ending::OutOfMemory;
        if (std::min(usage.cpu_seconds - *first_cpu_, wall_) > limits_.cpu_seconds) return Ending::OutOfCpu;
        if (idle_ > limits_.idle_seconds) return Ending::Stalled;
        if (wall_ > limits_.wall_seconds) return Ending::OutOfTime;
        return std::nullopt;
    }

private:
    static constexpr double idle_share = 0.02;  // of a core, which timers may use while nothing happens

    pid_t process_;
    const ProcessLimits& limits_;
    double sampled_ = now();
    double wall_ = 0;
    double idle_ = 0;
    double busy_cpu_ = 0;
    std::optional<double> first_cpu_;
};

}  // namespace

class Process::Child {
public:
    explicit Child(const Launch& launch) {
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, input_.theirs.number(), STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions, output_.theirs.number(), STDOUT_FILENO);
        posix_spawn_file_actions_adddup2(&actions, errors_.theirs.number(), STDERR_FILENO);
        posix_spawn_file_actions_adddup2(&actions, lifeline_.theirs.number(), lifeline_descriptor);
        posix_spawn_file_actions_addclosefrom_np(&actions, lifeline_descriptor + 1);
        posix_spawnattr_t attributes;
        posix_spawnattr_init(&attributes);
        posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
        std::vector<char*> words = c_strings(launch.command);
        words.push_back(nullptr);
        const int error = posix_spawnp(&pid_, words[0], &actions, &attributes, words.data(),
                                       environment_with(launch.environment).data());
        posix_spawnattr_destroy(&attributes);
        posix_spawn_file_actions_destroy(&actions);
        if (error != 0) throw UserError(fmt::format("cannot run {}: {}", words[0], std::strerror(error)));
        adopt();
    }

    explicit Child(FunctionRef<std::string()> body) {
        std::fflush(nullptr);
        pid_ = checked(fork(), "start a process");
        if (pid_ == 0) run_in_fork(body);
        setpgid(pid_, pid_);
        adopt();
    }

    Child(const Child&) = delete;
    ~Child() { end(Ending::Killed); }

    std::optional<std::string> exchange(std::string_view input, const ProcessLimits& limits) {
        if (ended_) return std::nullopt;
        result_.error_tail.clear();
        std::size_t searched = 0;
        const auto has_line = [&] {
            searched = std::min(result_.output.find('\n', searched), result_.output.size());
            return searched < result_.output.size();
        };
        pump(input, false, limits, has_line);
        if (!has_line()) return std::nullopt;
        std::string line = result_.output.substr(0, searched);
        result_.output.erase(0, searched + 1);
        return line;
    }

    ProcessResult finish(std::string_view input, const ProcessLimits& limits) {
        pump(input, true, limits, [] { return false; });
        return result_;
    }

    [[nodiscard]] const std::string& error_tail() const { return result_.error_tail; }
    [[nodiscard]] Usage usage() const { return ended_ ? Usage{result_.cpu_seconds} : usage_of(pid_); }

private:
    [[noreturn]] void run_in_fork(FunctionRef<std::string()> body) noexcept {
        setpgid(0, 0);
        arm_lifeline(lifeline_.theirs.number(), getpid());
        dup2(input_.theirs.number(), STDIN_FILENO);
        dup2(errors_.theirs.number(), STDOUT_FILENO);
        dup2(errors_.theirs.number(), STDERR_FILENO);
        dup2(output_.theirs.number(), fork_output_descriptor);
        dup2(lifeline_.theirs.number(), lifeline_descriptor);
        close_range(STDERR_FILENO + 1, fork_output_descriptor - 1, 0);
        closefrom(lifeline_descriptor + 1);
        const std::string output = body();
        std::fflush(stdout);
        _exit(write_all(fork_output_descriptor, output) ? 0 : 1);
    }

    void adopt() {
        arm_lifeline(lifeline_.theirs.number(), pid_);
        // We keep both ends of its input, so that writing to a child that has died raises no SIGPIPE.
        for (Channel* channel : {&output_, &errors_, &lifeline_}) channel->theirs.close();
        for (const Channel* channel : {&input_, &output_, &errors_}) fcntl(channel->ours.number(), F_SETFL, O_NONBLOCK);
    }

    // Moves bytes both ways until the input is sent and `has_answer`, or until the child has ended.
    void pump(std::string_view input, bool last_input, const ProcessLimits& limits, FunctionRef<bool()> has_answer) {
        const auto done = [&] { return input.empty() && has_answer(); };
        Watch watch(pid_, limits);
        long nap_nanoseconds = 20'000;
        while (!ended_) {
            send_some(input);
            if (input.empty() && last_input) input_.ours.close();
            if (done()) return;
            std::array<pollfd, 3> waits{{{input.empty() ? -1 : input_.ours.number(), POLLOUT, 0},
                                         {output_.ours.number(), POLLIN, 0},
                                         {errors_.ours.number(), POLLIN, 0}}};
            // Its output closes just before it can be waited for.
            const bool leaving = !output_.ours.is_open();
            constexpr auto longest_nap = static_cast<long>(sample_seconds * 1e9);
            if (leaving) nap_nanoseconds = std::min(2 * nap_nanoseconds, longest_nap);
            const timespec timeout{0, leaving ? nap_nanoseconds : longest_nap};
            ppoll(waits.data(), waits.size(), &timeout, nullptr);
            if (waits[1].revents != 0) receive(output_.ours, result_.output);
            if (waits[2].revents != 0) receive_errors();
            if ((leaving || waits[1].revents == 0) && has_exited()) {
                end(std::nullopt);
            } else if (result_.output.size() > limits.output_bytes) {
                result_.output.clear();
                end(Ending::TooMuchOutput);
            } else if (const std::optional<Ending> breach = done() ? std::nullopt : watch.breach()) {
                end(breach);
            }
        }
    }

    void send_some(std::string_view& input) {
        if (input.empty()) return;
        const ssize_t sent = write(input_.ours.number(), input.data(), input.size());
        if (sent > 0) input.remove_prefix(sent);
    }

    // False if nothing was waiting.
    static bool receive(Descriptor& from, std::string& into) {
        std::array<char, std::size_t{1} << 16> bytes;
        const ssize_t count = read(from.number(), bytes.data(), bytes.size());
        if (count == 0) from.close();
        if (count > 0) into.append(bytes.data(), count);
        return count > 0;
    }

    void receive_errors() {
        std::string& tail = result_.error_tail;
        receive(errors_.ours, tail);
        if (tail.size() > error_tail_bytes) tail.erase(0, tail.size() - error_tail_bytes);
    }

    // Leaves it a zombie, so that the number of its group stays taken until that is killed.
    [[nodiscard]] bool has_exited() const {
        siginfo_t info{};
        return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
    }

    void end(std::optional<Ending> imposed) {
        if (std::exchange(ended_, true)) return;
        // The descendants that die with it are never waited for, so their time is read first.
        const double tree_seconds = imposed ? usage_of(pid_).cpu_seconds : 0;
        kill(-pid_, SIGKILL);
        kill(pid_, SIGKILL);
        int status = 0;
        rusage usage{};
        while (wait4(pid_, &status, 0, &usage) < 0 && errno == EINTR) {
        }
        // A pipe holds no more than one read takes.
        if (!imposed) receive(output_.ours, result_.output);
        receive_errors();
        result_.code = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
        result_.ending = imposed.value_or(WIFSIGNALED(status) ? ending_by_signal(result_.code) : Ending::Exited);
        result_.cpu_seconds = std::max(cpu_seconds_in(usage), tree_seconds);
        count_unwaited_cpu(result_.cpu_seconds - cpu_seconds_in(usage));
    }

    Channel input_ = open_pipe(false);
    Channel output_ = open_pipe(true);
    Channel errors_ = open_pipe(true);
    Channel lifeline_ = open_pipe(false);
    pid_t pid_ = 0;
    bool ended_ = false;
    ProcessResult result_;
};

Process::Process(const Launch& launch) : child_(std::make_unique<Child>(launch)) {}
Process::Process(FunctionRef<std::string()> body) : child_(std::make_unique<Child>(body)) {}
Process::Process(Process&&) noexcept = default;
Process& Process::operator=(Process&&) noexcept = default;
Process::~Process() = default;

std::optional<std::string> Process::exchange(std::string_view input, const ProcessLimits& limits) {
    return child_->exchange(input, limits);
}

ProcessResult Process::finish(std::string_view input, const ProcessLimits& limits) {
    return child_->finish(input, limits);
}

const std::string& Process::error_tail() const { return child_->error_tail(); }
std::int64_t Process::resident_bytes() const { return child_->usage().resident_bytes; }
double Process::cpu_seconds() const { return child_->usage().cpu_seconds; }

std::string ProcessResult::summary() const {
    switch (ending) {
        case Ending::Exited: return fmt::format("exited with status {}", code);
        case Ending::Signalled: return fmt::format("died of SIG{}", sigabbrev_np(code));
        case Ending::Killed: return "was killed";
        case Ending::OutOfCpu: return "ran past its limit on CPU time";
        case Ending::Stalled: return "stalled, with every thread asleep";
        case Ending::OutOfTime: return "ran past its limit on the clock";
        case Ending::OutOfMemory: return "ran past its limit on memory";
        case Ending::TooMuchOutput: return "ran past its limit on output";
    }
    std::unreachable();
}

bool write_all(int descriptor, std::string_view bytes) {
    while (!bytes.empty()) {
        const ssize_t written = write(descriptor, bytes.data(), bytes.size());
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) bytes.remove_prefix(written);
    }
    return true;
}

void interrupt_processes(bool on) { interrupted = on; }
bool processes_interrupted() { return interrupted; }

}  // namespace loopsmith
