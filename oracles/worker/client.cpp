#include "oracles/worker/client.h"

#include <fmt/format.h>

#include "ir/error.h"
#include "oracles/worker/death.h"

namespace loopsmith {
namespace {

constexpr std::int64_t memory_bytes = std::int64_t{4} << 30;
constexpr ProcessLimits greeting_limits{
    .cpu_seconds = 120, .idle_seconds = 10, .memory_bytes = memory_bytes, .output_bytes = std::size_t{1} << 20};

ProcessLimits limits_for(Task task, const Greeting& greeting, double patience) {
    double seconds =
        patience * (task == Task::Lift ? greeting.lift_seconds.value_or(greeting.seconds) : greeting.seconds);
    // The clock alone gives no verdict, so it is generous: it only ends a wait on a machine that has all but stopped.
    constexpr double wall_per_cpu = 60;
    if (task == Task::Native) seconds *= 2;
    if (task == Task::Trace || task == Task::Export) seconds *= 10;
    return {.cpu_seconds = seconds,
            .idle_seconds = seconds,
            .wall_seconds = seconds * wall_per_cpu,
            .memory_bytes = memory_bytes,
            .output_bytes = protocol_line_bytes};
}

// Passes over a byte-order mark and a few blank lines.
std::optional<std::string> next_message(Process& worker, std::string_view input, const ProcessLimits& limits) {
    constexpr int most_blank_lines = 8;
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    std::optional<std::string> line = worker.exchange(input, limits);
    for (int blank = 0; blank < most_blank_lines && line && line->find_first_not_of(" \t\r") == std::string::npos;
         ++blank) {
        line = worker.exchange({}, limits);
    }
    if (line && line->starts_with(byte_order_mark)) line->erase(0, byte_order_mark.size());
    return line;
}

}  // namespace

WorkerClient::WorkerClient(std::string name, Launch launch) : name_(std::move(name)), launch_(std::move(launch)) {
    if (!start()) throw UserError(fmt::format("target {}: the worker was killed while it started", name_));
}

bool WorkerClient::start() {
    answered_ = 0;
    try {
        process_.emplace(launch_);
        if (const std::optional<std::string> line = next_message(*process_, {}, greeting_limits)) {
            greeting_ = decode_greeting(*line);
            greeting_.info.name = name_;
            return true;
        }
        const ProcessResult death = process_->finish();
        process_.reset();
        if (death.ending == Ending::Killed) return false;
        const bool waits = death.ending == Ending::Stalled;
        throw UserError(fmt::format("the worker {} before its greeting{}{}{}", death.summary(),
                                    waits ? ". A worker speaks first: print one line, with its newline, and flush" : "",
                                    death.error_tail.empty() ? "" : "\n",
                                    death.error_tail.substr(0, death.error_tail.find_last_not_of('\n') + 1)));
    } catch (const ProtocolError& error) {
        process_.reset();
        throw UserError(fmt::format("target {}: the worker's greeting is malformed: {}", name_, error.what()));
    } catch (const UserError& error) {
        process_.reset();
        throw UserError(fmt::format("target {}: {}", name_, error.what()));
    }
}

void WorkerClient::restart() {
    if (answered_ > 0 && !greeting_.isolates) process_.reset();
}

Reply WorkerClient::answer(const Request& request, double patience) {
    if ((request.task == Task::Trace && !greeting_.traces) || (request.task == Task::Export && !greeting_.exports)) {
        return {.status = Verdict::Unsupported, .message = "the worker does not offer this task"};
    }
    const std::string question = encode_request(request) + '\n';
    if (!process_ && !start()) return reply_for_death({.ending = Ending::Killed}, request.subject);
    const std::optional<std::string> line =
        next_message(*process_, question, limits_for(request.task, greeting_, patience));
    ++answered_;
    if (!line) {
        const ProcessResult death = process_->finish();
        process_.reset();
        // It may have left, or been killed, before this request came.
        const bool blameless = death.succeeded() || (death.ending == Ending::Killed && !processes_interrupted());
        if (blameless && answered_ > 1) return answer(request, patience);
        return reply_for_death(death, request.subject);
    }
    restart_if_grown();
    const bool is_fresh = answered_ == 1;
    try {
        return decode(*line, request);
    } catch (const UserError&) {
        // A worker whose memory an earlier case corrupted may say anything. A broken set-up says it again.
        if (is_fresh) throw;
    }
    return answer(request, patience);
}

Reply WorkerClient::decode(std::string_view line, const Request& request) {
    try {
        Reply reply = decode_reply(line, request);
        has_replied_ = true;
        return reply;
    } catch (const ProtocolError& error) {
        // More lines may follow, which would pass for the next replies.
        process_.reset();
        const std::string cause = fmt::format("the worker's reply is malformed: {}", error.what());
        if (!has_replied_) throw UserError(fmt::format("target {}: {}", name_, cause));
        return {.status = Verdict::Inconclusive, .message = cause};
    } catch (const UserError& error) {
        process_.reset();
        throw UserError(fmt::format("target {}: {}", name_, error.what()));
    }
}

void WorkerClient::restart_if_grown() {
    constexpr std::int64_t requests_between_looks = 32;
    constexpr std::int64_t allowed_growth = std::int64_t{256} << 20;
    if (answered_ % requests_between_looks != 1) return;
    const std::int64_t bytes = process_->resident_bytes();
    if (answered_ == 1) settled_bytes_ = bytes;
    if (bytes > settled_bytes_ + allowed_growth) process_.reset();
}

}  // namespace loopsmith
