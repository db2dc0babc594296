#include <Halide.h>
#include <absl/strings/strip.h>
#include <dlfcn.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <utility>

#include "ir/error.h"
#include "oracles/halide/library.h"
#include "oracles/halide/library/interpreter.h"
#include "oracles/halide/library/lifter.h"
#include "oracles/halide/library/names.h"
#include "oracles/halide/library/passes.h"
#include "oracles/native/fault.h"
#include "oracles/worker/process.h"

namespace loopsmith::halide {
namespace {

namespace H = Halide;

std::string message_of(const H::Error& error) {
    return std::string(absl::StripPrefix(absl::StripAsciiWhitespace(error.what()), "Error: "));
}

// In release 21 only the exception's type tells a user's error from an internal one.
template <typename Action>
auto translating_errors(Action action) {
    try {
        return action();
    } catch (const H::InternalError& error) {
        // This one is a deliberate refusal, with advice, in all but its type.
        if (message_of(error).contains("cannot be scheduled compute_cached")) throw Rejected(message_of(error));
        const std::string place = place_of_last_error();
        throw Broke(place.empty() ? message_of(error) : "Internal error at " + place + ": " + message_of(error));
    } catch (const H::Error& error) {
        throw Rejected(message_of(error));
    }
}

// Runs Halide's lowering, and leaves it in a custom pass: there, parallel loops are not closures yet.
H::Internal::Stmt lowered_statement(const std::vector<H::Internal::Function>& outputs, const H::Target& target) {
    struct Reached {
        H::Internal::Stmt statement;
    };
    struct Leave : H::Internal::IRMutator {
        using IRMutator::mutate;
        H::Internal::Stmt mutate(const H::Internal::Stmt& statement) override { throw Reached{statement}; }
    } leave;
    try {
        H::Internal::lower(outputs, "lifted", target, {}, H::LinkageType::External, {}, false, {&leave});
    } catch (const Reached& reached) {
        return reached.statement;
    }
    throw InternalError("Halide did not run the custom lowering pass");
}

// Stands in for halide_malloc, with poisoned memory between guard pages.
class Heap {
public:
    void reset(Flush flush) {
        blocks_.clear();
        flush_ = flush;
        overrun_ = false;
    }

    void* allocate(std::size_t bytes) {
        const std::lock_guard lock(mutex_);
        // Halide's allocator must allow reads a little way beyond both ends.
        constexpr std::size_t slack = alignment;
        try {
            GuardedMemory block((bytes + alignment - 1) / alignment * alignment + 2 * slack, flush_, alignment);
            void* address = static_cast<std::byte*>(block.data()) + slack;
            blocks_.insert_or_assign(address, std::move(block));
            return address;
        } catch (const LimitReached&) {
            return nullptr;
        }
    }

    void release(void* address) {
        const std::lock_guard lock(mutex_);
        if (const auto block = blocks_.extract(address)) overrun_ |= block.mapped().overrun();
    }

    [[nodiscard]] bool overrun() const { return overrun_; }

private:
    static constexpr std::size_t alignment = 64;

    std::mutex mutex_;
    std::map<void*, GuardedMemory> blocks_;
    Flush flush_ = Flush::End;
    bool overrun_ = false;
} heap;

H::Buffer<> wrap(const Buffer& buffer, void* data, int origin) {
    const int width = bits(buffer.type);
    const H::Type type = is_float(buffer.type)    ? H::Float(width)
                         : is_signed(buffer.type) ? H::Int(width)
                                                  : H::UInt(width);
    H::Buffer<> wrapped(type, data, std::vector<int>(buffer.shape.rbegin(), buffer.shape.rend()));
    wrapped.set_min(std::vector<int>(buffer.shape.size(), origin));
    return wrapped;
}

// A pipeline never waits for a timer, so once all of its threads sleep there is no need to sit out the usual limit.
bool deadlocks(FunctionRef<void()> work) {
    const auto body = [&] {
        work();
        return std::string();
    };
    return run_forked(body, {.idle_seconds = 0.15}).ending == Ending::Stalled;
}

class LinkedSession : public Session {
public:
    void run(const Line& line) override {
        translating_errors([&] { script_.run(line); });
    }

    std::string func_name(const Term& func) override { return script_.variable<H::Func>(func.name).name(); }

    Lifted lift(const Interface& interface) override {
        return translating_errors([&] { return lift_statement(lower(), interface, buffers_of(interface)); });
    }

    void trace(const Interface& interface, std::vector<Snapshot>& into) override {
        const ExternalBuffers buffers = buffers_of(interface);
        const PassWatcher watcher([&](const std::string& pass, const H::Internal::Stmt& statement) {
            std::string text = essential_text(statement);
            if (!into.empty() && text == into.back().text) return;
            into.push_back({pass, std::move(text), lift_statement(statement, interface, buffers).kernel});
        });
        translating_errors([&] { lower(); });
    }

    std::vector<NativeResult> execute(const Interface& interface, const std::vector<Run>& runs) override {
        translating_errors([&] { pipeline().compile_jit(target()); });
        if (!interface.memoizes) {
            H::JITHandlers& handlers = pipeline().jit_handlers();
            handlers.custom_malloc = [](H::JITUserContext*, std::size_t bytes) { return heap.allocate(bytes); };
            handlers.custom_free = [](H::JITUserContext*, void* address) { heap.release(address); };
        }
        if (interface.has_tasks && deadlocks([&] { run_all(interface, runs); })) {
            return {{.verdict = Verdict::Hang, .message = "the pipeline's threads all wait for each other"}};
        }
        return run_all(interface, runs);
    }

private:
    std::vector<NativeResult> run_all(const Interface& interface, const std::vector<Run>& runs) {
        std::vector<NativeResult> results;
        for (const Run& run : runs) {
            NativeResult result;
            for (const Flush flush : {Flush::End, Flush::Start}) {
                heap.reset(flush);
                NativeResult latest = run_guarded(run, flush, 1, [&](auto input_data, auto output_data) {
                    return realize(interface, run, input_data, output_data);
                });
                if (flush == Flush::End || is_finding(latest.verdict)) result = std::move(latest);
                if (result.verdict != Verdict::Pass) break;
            }
            // A fault may have left the runtime's locks held, so it stands for the remaining runs too.
            if (is_finding(result.verdict)) results.resize(runs.size() - 1, result);
            results.push_back(std::move(result));
            if (results.size() == runs.size()) break;
        }
        return results;
    }

    H::Pipeline& pipeline() { return script_.variable<H::Pipeline>(pipeline_variable); }
    H::Target& target() { return script_.variable<H::Target>(target_variable); }

    H::Internal::Stmt lower() {
        std::vector<H::Internal::Function> functions;
        for (const H::Func& func : pipeline().outputs()) functions.push_back(func.function());
        return lowered_statement(functions, target());
    }

    ExternalBuffers buffers_of(const Interface& interface) {
        ExternalBuffers buffers;
        for (const Tensor& tensor : interface.program.tensors) {
            if (tensor.role == Role::Input) buffers[input_variable(tensor.name).name] = &tensor;
        }
        auto output = interface.outputs.begin();
        for (const H::Func& func : pipeline().outputs()) {
            for (const auto& buffer : func.output_buffers())
                buffers[buffer.name()] = interface.program.find_tensor(*output++);
        }
        return buffers;
    }

    NativeResult realize(const Interface& interface, const Run& run, std::span<void* const> input_data,
                         std::span<void* const> output_data) {
        for (std::size_t i = 0; i < run.sizes.size(); ++i) {
            script_.variable<H::Param<int>>(size_variable(interface.program.sizes[i].name).name)
                .set(static_cast<int>(run.sizes[i]));
        }
        for (std::size_t i = 0; i < run.inputs.size(); ++i) {
            const Buffer& input = run.inputs[i];
            script_.variable<H::ImageParam>(input_variable(input.name).name)
                .set(wrap(input, input_data[i], interface.origin));
        }
        std::vector<H::Buffer<>> buffers;
        for (const std::string& name : interface.outputs) {
            const auto output = std::ranges::find(run.outputs, name, &Buffer::name);
            buffers.push_back(wrap(*output, output_data[output - run.outputs.begin()], interface.origin));
        }
        try {
            pipeline().realize(H::Realization(buffers), target());
        } catch (const H::Error& error) {
            return {.verdict = Verdict::Refused, .rule = std::string(rule_run_time), .message = message_of(error)};
        }
        if (heap.overrun()) return {.verdict = Verdict::OutOfBounds, .message = "a store landed beside an allocation"};
        return {};
    }

    Interpreter script_;
};

// Halide would map a fresh stack for every lowering. The main thread's can be as deep, and stays warm.
void lower_on_main_stack() {
    rlimit stack{};
    getrlimit(RLIMIT_STACK, &stack);
    stack.rlim_cur = std::max<rlim_t>(stack.rlim_cur, H::default_compiler_stack_size);
    if (setrlimit(RLIMIT_STACK, &stack) == 0) H::set_compiler_stack_size(0);
}

}  // namespace

Library load_library() {
    if (!H::exceptions_enabled())
        throw UserError("this Halide was built without exceptions, so it cannot refuse a step");
    // The same number of threads on every machine.
    setenv("HL_NUM_THREADS", "3", 1);
    // Halide warns about most unusual schedules.
    std::cerr.rdbuf(nullptr);
    lower_on_main_stack();
    Dl_info loaded{};
    dladdr(dlsym(RTLD_DEFAULT, "_ZN6Halide18exceptions_enabledEv"), &loaded);
    return {.version = std::to_string(HALIDE_VERSION_MAJOR) + "." + std::to_string(HALIDE_VERSION_MINOR) + "." +
                       std::to_string(HALIDE_VERSION_PATCH),
            .path = loaded.dli_fname,
            .host = H::get_host_target().to_string()};
}

void build_runtime() {
    H::Func first("first");
    first() = 0;
    first.compile_jit(H::get_host_target());
}

std::unique_ptr<Session> new_session() {
    restart_names();
    return std::make_unique<LinkedSession>();
}

}  // namespace loopsmith::halide
