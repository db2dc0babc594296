#include "oracles/tvm/native.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <vector>

#include "ir/error.h"
#include "oracles/native/fault.h"
#include "oracles/tvm/nodes.h"
#include "oracles/worker/codec.h"
#include "oracles/worker/process.h"

namespace loopsmith::tvm {
namespace {

constexpr std::size_t alignment = 64;  // which TVM's code assumes
constexpr std::uint64_t most_guarded_bytes = std::uint64_t{1} << 28;

// The temps of the run in progress that are too large for the stack.
struct Workspaces {
    Flush flush = Flush::End;
    std::vector<GuardedMemory> live;
    bool overrun = false;
} workspaces;

NativeResult call_kernel(const Value& kernel, const Run& run, std::span<void* const> inputs,
                         std::span<void* const> outputs) {
    std::deque<abi::Tensor> tensors;
    std::vector<Value> arguments(run.sizes.begin(), run.sizes.end());
    const auto pass = [&](const std::vector<Buffer>& buffers, std::span<void* const> addresses) {
        for (std::size_t position = 0; position < buffers.size(); ++position) {
            const Buffer& buffer = buffers[position];
            tensors.push_back({.data = addresses[position],
                               .rank = static_cast<std::int32_t>(buffer.shape.size()),
                               .type = dtype_of(buffer.type),
                               .shape = buffer.shape.data()});
            arguments.emplace_back(&tensors.back());
        }
    };
    pass(run.inputs, inputs);
    pass(run.outputs, outputs);
    try {
        kernel(arguments);
    } catch (const Error& error) {
        return {.verdict = Verdict::Crash, .message = fmt::format("the generated code fails: {}", error.what())};
    }
    if (workspaces.overrun) return {.verdict = Verdict::OutOfBounds, .message = "a store beside a temp"};
    return {};
}

std::string run_all(const Value& kernel, const Request& request) {
    Reply reply;
    for (const Run& run : request.runs) {
        workspaces = {.flush = reply.results.size() % 2 == 0 ? Flush::End : Flush::Start};
        reply.results.push_back(run_guarded(run, workspaces.flush, alignment, [&](auto inputs, auto outputs) {
            return call_kernel(kernel, run, inputs, outputs);
        }));
    }
    return encode_reply(reply);
}

}  // namespace

// These two take the place of TVM's pool, whose whole pages hide overruns.
extern "C" void* TVMBackendAllocWorkspace(int /*device_type*/, int /*device*/, std::uint64_t bytes, int /*code*/,
                                          int /*bits*/) {
    // TVM can ask for gigabytes, and then touch a few elements. The fork's end frees them.
    if (bytes > most_guarded_bytes) {
        void* untouched =
            mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (untouched == MAP_FAILED) std::_Exit(EXIT_FAILURE);
        return untouched;
    }
    try {
        return workspaces.live.emplace_back(bytes, workspaces.flush, alignment).data();
    } catch (const LimitReached&) {
        std::_Exit(EXIT_FAILURE);
    }
}

extern "C" int TVMBackendFreeWorkspace(int /*device_type*/, int /*device*/, void* address) {
    const auto memory = std::ranges::find(workspaces.live, address, &GuardedMemory::data);
    if (memory == workspaces.live.end()) return 0;
    workspaces.overrun = workspaces.overrun || memory->overrun();
    workspaces.live.erase(memory);
    return 0;
}

Reply run_natively(const Value& module, const Request& request) {
    const Value kernel = call("ffi.ModuleGetFunction", {module, "main", false});
    const ProcessResult ended = run_forked([&] { return run_all(kernel, request); });
    if (ended.succeeded()) return decode_reply(ended.output, request);
    return {.status = ended.ending == Ending::Signalled ? Verdict::Crash : Verdict::Inconclusive,
            .message = fmt::format("the generated code {}", ended.summary())};
}

}  // namespace loopsmith::tvm
