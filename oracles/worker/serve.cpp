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

std::string answer(Compiler& compiler, std::string_view line, Isolation isolation) {
    const Request request = decode_request(line);
    const bool isolated =
        isolation == Isolation::Every || (isolation == Isolation::Native && request.task == Task::Native);
    return (isolated ? answer_in_fork : answer_here)(compiler, request);
}

// A compiler that has gone wrong may have corrupted its memory, and would then fail on later, sound cases.
class WatchedCompiler final : public Compiler {
public:
    explicit WatchedCompiler(Compiler& compiler) : compiler_(compiler) {}

    TargetInfo describe() override { return compiler_.describe(); }

    Reply answer(const Request& request) override {
        is_suspect_ = true;
        Reply reply = compiler_.answer(request);
        // A trace or an export does not say how its case ended.
        is_suspect_ = request.task != Task::Lift || is_finding(reply.status) || reply.status == Verdict::Inconclusive;
        return reply;
    }

    [[nodiscard]] bool is_suspect() const { return is_suspect_; }

private:
    Compiler& compiler_;
    bool is_suspect_ = false;
};

std::string answer_in_standing_fork(Compiler& compiler, std::string_view line, std::optional<Process>& standing) {
    constexpr char replace_me = '!';
    const auto answer_all = [&] {
        WatchedCompiler watched(compiler);
        for (std::string next; std::getline(std::cin, next);) {
            std::string reply = answer(watched, next, Isolation::Native);
            if (watched.is_suspect()) reply += replace_me;
            write_all(fork_output_descriptor, reply += '\n');
        }
        return std::string();
    };
    if (!standing) standing.emplace(answer_all);
    if (std::optional<std::string> reply = standing->exchange(line, unlimited)) {
        if (reply->ends_with(replace_me)) {
            reply->pop_back();
            standing.reset();
        }
        return std::move(*reply);
    }
    const ProcessResult death = std::exchange(standing, std::nullopt)->finish();
    return encode_reply(reply_for_death(death, decode_request(line).subject));
}

int serve_on(FunctionRef<Compiler&()> load, Isolation isolation, std::optional<double> lift_seconds) {
    Wire wire;
    try {
        Compiler& compiler = load();
        const std::string greeting = encode_greeting({.info = compiler.describe(), .lift_seconds = lift_seconds});
        // After loading, because some compilers install handlers of their own.
        print_stack_on_fault();
        if (!wire.send(greeting)) return exit_broken;
        std::optional<Process> standing;
        while (const std::optional<std::string_view> line = wire.receive()) {
            std::string reply = isolation == Isolation::Standing ? answer_in_standing_fork(compiler, *line, standing)
                                                                 : answer(compiler, *line, isolation);
            if (!wire.send(std::move(reply))) return exit_broken;
        }
        return 0;
    } catch (const std::exception& error) {
        if (!wire.send(encode_failure(error.what()))) fmt::print(stderr, "{}\n", error.what());
        return exit_broken;
    }
}

}  // namespace

int serve(Compiler& compiler, Isolation isolation) {
    return serve_on([&]() -> Compiler& { return compiler; }, isolation, {});
}

int serve(FunctionRef<std::unique_ptr<Compiler>()> load, Isolation isolation, std::optional<double> lift_seconds) {
    std::unique_ptr<Compiler> compiler;
    return serve_on([&]() -> Compiler& { return *(compiler = load()); }, isolation, lift_seconds);
}

}  // namespace loopsmith
