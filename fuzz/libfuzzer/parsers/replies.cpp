#include <cstdint>

#include "ir/error.h"
#include "ir/parse.h"
#include "oracles/compare.h"
#include "oracles/machine/machine.h"
#include "oracles/worker/codec.h"
#include "oracles/worker/signature.h"

namespace loopsmith {
namespace {

void run_on_machine(const Program& program, const Kernel& kernel, const Run& run) {
    constexpr std::int64_t little = 1 << 14;
    try {
        Machine(program, kernel, {little, little, little}).run(run);
    } catch (const InternalError&) {  // the kernel is malformed
    } catch (const LimitReached&) {
    }
}

void receive(std::string_view line) {
    static const Case subject =
        parse_case("input A: i32[4] = [1, 2, 3, 4]\noutput B: i32[4]\nB[i] = A[i]\nschedule:\nB.unroll(i)\n");
    static const std::vector<Run> runs = runs_of(subject.program);
    static const std::vector<Expected> expected = evaluate(subject.program, runs);
    signature_of(line, subject);
    if (line.contains("\"protocol\"")) {
        decode_greeting(line);
        return;
    }
    const Reply reply = decode_reply(line, {line.contains("\"results\"") ? Task::Native : Task::Lift, subject, runs});
    if (!reply.results.empty()) judge_native(reply.results, runs, expected);
    if (reply.kernel) run_on_machine(subject.program, *reply.kernel, runs.front());
}

}  // namespace

// Whatever a worker prints is judged, or rejected with one of the errors that the client expects.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    try {
        receive({reinterpret_cast<const char*>(data), size});
    } catch (const ProtocolError&) {
    } catch (const UserError&) {
    }
    return 0;
}

}  // namespace loopsmith
