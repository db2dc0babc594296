// Usage: mock_worker fork|standing|plain|broken [MARKER]
// It copies correctly, unless the first step makes a loop that is named after a way to misbehave.

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "ir/error.h"
#include "oracles/worker/serve.h"
#include "tests/workers/copier.h"

int* volatile nowhere = nullptr;

[[gnu::noinline]] void fault_in_a_pass() { *nowhere = 1; }

[[gnu::noinline, clang::disable_tail_calls]] void recurse_forever() {
    if (nowhere == nullptr) recurse_forever();
}

[[gnu::noinline, clang::disable_tail_calls]] void fault_at_depth(int depth) {
    depth > 0 ? fault_at_depth(depth - 1) : fault_in_a_pass();
}

namespace loopsmith {
namespace {

class Mock final : public Compiler {
public:
    explicit Mock(const char* marker) : marker_(marker) {}

    TargetInfo describe() override { return copier::info(); }

    Reply answer(const Request& request) override {
        std::puts("chatter that must not reach the protocol");
        std::fflush(stdout);
        const std::vector<Step>& steps = request.subject.steps;
        const std::string fault = steps.empty() ? "" : steps.front().word("outer");
        if (fault == "segv" || (fault == "once" && open(marker_, O_CREAT | O_EXCL | O_WRONLY, 0600) >= 0))
            fault_in_a_pass();
        if (fault == "taint") tainted_ = true;
        if (fault == "if_tainted" && tainted_) throw std::runtime_error("an earlier case broke a table");
        if (fault == "deep_segv") fault_at_depth(100);
        if (fault == "recurse") recurse_forever();
        if (fault == "abort") {
            std::fputs("/src/Pass.cpp:42: the bounds of B are empty: 17\n", stderr);
            std::abort();
        }
        if (fault == "killed") raise(SIGKILL);
        if (fault == "throws") throw std::runtime_error("the simplifier gave up");
        if (fault == "no_memory") throw std::bad_alloc();
        if (fault == "adapter") throw InternalError("a name is missing");
        if (fault == "leak") {
            constexpr std::size_t bytes = std::size_t{12} << 20;
            nowhere = static_cast<int*>(std::memset(std::malloc(bytes), 1, bytes));
        }
        Reply reply = copier::answer(request);
        reply.message = std::to_string(getpid());
        return reply;
    }

private:
    const char* marker_;
    bool tainted_ = false;
};

}  // namespace
}  // namespace loopsmith

int main(int /*argc*/, char** argv) {
    using namespace loopsmith;
    const std::string_view mode = argv[1];
    const auto load = [&]() -> std::unique_ptr<Compiler> {
        std::puts("loading");
        if (mode == "broken") throw UserError("libmock.so is missing");
        return std::make_unique<Mock>(argv[2]);
    };
    if (mode == "standing") {
        Mock compiler(argv[2]);
        return serve(compiler, Isolation::Standing);
    }
    return serve(load, mode == "fork" ? Isolation::Every : Isolation::None);
}
