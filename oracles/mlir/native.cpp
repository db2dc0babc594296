#include "oracles/mlir/native.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "ir/error.h"
#include "oracles/mlir/api/jit.h"
#include "oracles/mlir/emit/payload.h"
#include "oracles/native/fault.h"

namespace loopsmith::mlir_target {
namespace {

// The kernel frees nothing, and a loop may allocate in every iteration. Only so many mappings fit in a process.
constexpr std::size_t most_guarded = 4096;
constexpr std::size_t most_bytes = std::size_t{1} << 30;

// What the kernel has allocated in one run.
struct Heap {
    Flush flush = Flush::End;
    std::deque<GuardedMemory> guarded;
    std::deque<std::vector<std::byte>> others;
    std::size_t bytes = 0;
};

Heap* current_heap = nullptr;

void* allocate(std::size_t bytes) {
    Heap& heap = *current_heap;
    // A null pointer makes the kernel fault, and `run_once` then reports the limit.
    heap.bytes += std::min(bytes, most_bytes + 1);
    if (heap.bytes > most_bytes) return nullptr;
    if (heap.guarded.size() < most_guarded) return heap.guarded.emplace_back(bytes, heap.flush).data();
    return heap.others.emplace_back(bytes + 1, std::byte{0xA5}).data();
}

// The lowering of vectors leaves allocations on the stack in loops, so a right kernel can use all of it.
bool has_filled_stack() {
    constexpr std::uintptr_t margin = std::uintptr_t{1} << 17;
    pthread_attr_t attributes;
    void* lowest = nullptr;
    std::size_t bytes = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &lowest, &bytes);
    pthread_attr_destroy(&attributes);
    // A stack is mapped only as far as it has grown.
    return msync(static_cast<std::byte*>(lowest) + margin, 1, MS_ASYNC) == 0;
}

// A memref is passed as two pointers, an offset, its sizes and its strides.
constexpr std::size_t header_words = 3;

void add_descriptor(Integers& words, void* data, const Integers& shape) {
    const auto address = reinterpret_cast<std::intptr_t>(data);
    words.insert(words.end(), {address, address, 0});
    words.insert(words.end(), shape.begin(), shape.end());
    Integers strides(shape.size(), 1);
    for (std::size_t dimension = shape.size(); dimension-- > 1;)
        strides[dimension - 1] = strides[dimension] * shape[dimension];
    words.insert(words.end(), strides.begin(), strides.end());
}

// The elements of a returned memref, as a caller that MLIR compiled would read them: a stride comes from the descriptor
// only if the type leaves it open.
std::vector<std::byte> elements_of(std::span<const std::int64_t> descriptor, const Buffer& output,
                                   const Tensor& declared) {
    const std::size_t rank = output.shape.size();
    const std::int64_t width = bits(output.type) / 8;
    std::vector<std::byte> bytes;
    for (std::int64_t element = 0; element < std::ssize(output.cells); ++element) {
        std::int64_t offset = 0;
        std::int64_t dense = 1;
        bool is_open = false;
        for (std::size_t dimension = rank; dimension-- > 0;) {
            offset += element / dense % output.shape[dimension] *
                      (is_open ? descriptor[header_words + rank + dimension] : dense);
            dense *= output.shape[dimension];
            is_open = is_open || uses_any_variable(declared.shape[dimension]);
        }
        const std::byte* start = reinterpret_cast<const std::byte*>(descriptor[1]) + offset * width;
        bytes.insert(bytes.end(), start, start + width);
    }
    return bytes;
}

// Copies the returned memrefs to the outputs. One may lie in another's output.
NativeResult take_results(std::span<const std::int64_t> words, const Program& program, const Run& run,
                          std::span<void* const> outputs) {
    std::vector<std::vector<std::byte>> contents;
    for (const Buffer& output : run.outputs) {
        if (!std::ranges::equal(words.subspan(header_words, output.shape.size()), output.shape)) {
            return {.verdict = Verdict::WrongValue, .message = "a result has the wrong shape"};
        }
        contents.push_back(elements_of(words, output, *program.find_tensor(output.name)));
        words = words.subspan(header_words + 2 * output.shape.size());
    }
    for (std::size_t output = 0; output < outputs.size(); ++output) {
        std::ranges::copy(contents[output], static_cast<std::byte*>(outputs[output]));
    }
    return {};
}

NativeResult run_once(const Jit& jit, const Program& program, const Run& run, Flush flush) {
    Heap heap{flush};
    current_heap = &heap;
    Integers words = run.sizes;
    Integers results;
    std::vector<void*> arguments;
    NativeResult result =
        run_guarded(run, flush, 1, [&](std::span<void* const> inputs, std::span<void* const> outputs) {
            for (std::size_t input = 0; input < inputs.size(); ++input)
                add_descriptor(words, inputs[input], run.inputs[input].shape);
            for (std::size_t output = 0; output < outputs.size(); ++output) {
                add_descriptor(words, outputs[output], run.outputs[output].shape);
                add_descriptor(results, nullptr, run.outputs[output].shape);
            }
            for (std::int64_t& word : words) arguments.push_back(&word);
            arguments.push_back(results.data());
            jit.call(arguments.data());
            return take_results(results, program, run, outputs);
        });
    if (heap.bytes > most_bytes) throw LimitReached("the kernel allocates more than 1 GiB");
    if (result.verdict == Verdict::Crash && has_filled_stack()) throw LimitReached("the kernel uses up its stack");
    if (result.verdict == Verdict::Pass && std::ranges::any_of(heap.guarded, &GuardedMemory::overrun)) {
        return {.verdict = Verdict::OutOfBounds, .message = "a store beside an allocation"};
    }
    return result;
}

}  // namespace

std::optional<std::vector<NativeResult>> run_natively(const Module& module, const Request& request) {
    const Jit jit(module, std::string(kernel_name), allocate, request.confirms);
    if (!jit.ok()) return std::nullopt;
    std::vector<NativeResult> results;
    for (const Run& run : request.runs) {
        const Flush flush = results.size() % 2 == 0 ? Flush::End : Flush::Start;
        results.push_back(run_once(jit, request.subject.program, run, flush));
    }
    return results;
}

}  // namespace loopsmith::mlir_target
