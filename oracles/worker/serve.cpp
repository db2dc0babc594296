#include "oracles/worker/serve.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <limits>
#include <utility>

#include "ir/error.h"
#include "oracles/worker/codec.h"
#include "oracles/worker/death.h"
#include "oracles/worker/process.h"

namespace loopsmith {
namespace {

constexpr int exit_broken = 2;
// The client holds the limits, over this process and its forks together.
constexpr ProcessLimits unlimited{.cpu_seconds = std::numeric_limits<double>::infinity()};

// Takes standard input and output for the protocol, and leaves the compiler harmless ones.
class Wire {
public:
    Wire() {
        const int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
        dup2(nothing, STDIN_FILENO);
        close(nothing);
        dup2(STDERR_FILENO, STDOUT_FILENO);
    }
    Wire(const Wire&) = delete;
    ~Wire() { std::free(line_); }

    std::optional<std::string_view> receive() {
        const ssize_t length = getline(&line_, &capacity_, requests_);
        if (length <= 0) return std::nullopt;
        return std::string_view(line_, length);
    }

    [[nodiscard]] bool send(std::string line) const { return write_all(replies_, line += '\n'); }

private:
    static constexpr int first_free_descriptor = 10;

    std::FILE* requests_ = fdopen(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, first_free_descriptor), "r");
    int replies_ = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, first_free_descriptor);
    char* line_ = nullptr;
    std::size_t capacity_ = 0;
};

std::string answer_here(Compiler& compiler, const Request& request) {
    try {
        return encode_reply(compiler.answer(request));
    } catch (const UserError& error) {
        return encode_failure(error.what());
    } catch (const LimitReached& limit) {
        return encode_reply({.status = Verdict::Inconclusive, .message = limit.what()});
    } catch (const InternalError& error) {
        return encode_reply(
            {.status = Verdict::Inconclusive, .message = fmt::format("a fault in the adapter: {}", error.what())});
    } catch (const std::exception& error) {
        return encode_reply({.status = tells_of_exhaustion(error.what()) ? Verdict::Inconclusive : Verdict::Crash,
                             .message = error.what()});
    }
}

std::string answer_in_fork(Compiler& compiler, const Request& request) {
    try {
        ProcessResult result = run_forked([&] { return answer_here(compiler, request); }, unlimited);
        if (result.succeeded() && !result.output.empty()) return std::move(result.output);
        return encode_reply(reply_for_death(result, request.subject));
    } catch (const UserError& cannot_fork) {
        return encode_reply({.status = Verdict::Inconclusive, .message = cannot_fork.what()});
    }
}

// A compiler that has gone wrong may have corrupted its memory, and would then fail on later, sound cases.
class WatchedCompiler final : public Compiler {
public:
    explicit WatchedCompiler(Compiler& compiler) : compiler_(compiler) {}

    TargetInfo describe() override { return compiler_.describe(); }

    Reply answer(const Request& request) override {
        is_suspect_ = true;
        Reply reply = compiler_.answer(request);
        is_suspect_ = is_finding(reply.status) || reply.status == Verdict::Inconclusive;
        return reply;
    }

    [[nodiscard]] bool is_suspect() const { return is_suspect_; }

private:
    Compiler& compiler_;
    bool is_suspect_ = false;
};

// Sends each request to the process that the isolation picks for it.
class Dispatcher {
public:
    Dispatcher(Compiler& compiler, Isolation isolation, void (*before_native)())
        : compiler_(compiler), isolation_(isolation), before_native_(before_native) {}

    std::string answer(std::string_view line) {
        const Request request = decode_request(line);
        const bool native = request.task == Task::Native;
        if (native && before_native_ != nullptr) std::exchange(before_native_, nullptr)();
        if (isolation_ == Isolation::Standing && request.task == Task::Lift) return ask_standing_fork(line, request);
        const bool here = isolation_ == Isolation::None || (isolation_ == Isolation::Native && !native);
        return (here ? answer_here : answer_in_fork)(compiler_, request);
    }

private:
    static constexpr char replace_me = '!';

    std::string answer_all() {
        WatchedCompiler watched(compiler_);
        for (std::string line; std::getline(std::cin, line);) {
            std::string reply = answer_here(watched, decode_request(line));
            if (watched.is_suspect()) reply += replace_me;
            write_all(fork_output_descriptor, reply += '\n');
        }
        return {};
    }

    std::string ask_standing_fork(std::string_view line, const Request& request) {
        if (!standing_) standing_.emplace([&] { return answer_all(); });
        if (std::optional<std::string> reply = standing_->exchange(line, unlimited)) {
            if (reply->ends_with(replace_me)) {
                reply->pop_back();
                standing_.reset();
            }
            return std::move(*reply);
        }
        const ProcessResult death = std::exchange(standing_, std::nullopt)->finish();
        return encode_reply(reply_for_death(death, request.subject));
    }

    Compiler& compiler_;
    Isolation isolation_;
    void (*before_native_)();
    std::optional<Process> standing_;
};

int serve_on(FunctionRef<Compiler&()> load, Isolation isolation, std::optional<double> lift_seconds,
             void (*before_native)()) {
    Wire wire;
    try {
        Compiler& compiler = load();
        const std::string greeting =
            encode_greeting({.info = compiler.describe(),
                             .isolates = isolation == Isolation::Every || isolation == Isolation::Standing,
                             .lift_seconds = lift_seconds});
        // After loading, because some compilers install handlers of their own.
        print_stack_on_fault();
        if (!wire.send(greeting)) return exit_broken;
        Dispatcher dispatcher(compiler, isolation, before_native);
        while (const std::optional<std::string_view> line = wire.receive()) {
            if (!wire.send(dispatcher.answer(*line))) return exit_broken;
        }
        return 0;
    } catch (const std::exception& error) {
        if (!wire.send(encode_failure(error.what()))) fmt::print(stderr, "{}\n", error.what());
        return exit_broken;
    }
}

}  // namespace

int serve(FunctionRef<std::unique_ptr<Compiler>()> load, Isolation isolation, std::optional<double> lift_seconds,
          void (*before_native)()) {
    std::unique_ptr<Compiler> compiler;
    return serve_on([&]() -> Compiler& { return *(compiler = load()); }, isolation, lift_seconds, before_native);
}

int serve(Compiler& compiler, Isolation isolation) {
    return serve_on([&]() -> Compiler& { return compiler; }, isolation, {}, nullptr);
}

}  // namespace loopsmith
