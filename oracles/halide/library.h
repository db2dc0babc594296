#pragma once

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program.h"
#include "oracles/halide/script.h"
#include "oracles/protocol.h"

// The Halide that this worker is linked to. Only library/ includes Halide.h, and only it is built once per release.
namespace loopsmith::halide {

// Halide turned down what it was given.
class Rejected : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// One of Halide's own assertions failed.
class Broke : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

inline constexpr std::string_view rule_run_time = "halide.run-time-check";

// How a script's pipeline is called.
struct Interface {
    const Program& program;
    std::vector<std::string> outputs;  // the tensor in each of its output buffers
    int origin = 0;                    // the first coordinate of every buffer
    // The cache outlives a run, and frees with Halide's own allocator, so no other can stand in for that.
    bool memoizes = false;
    bool has_tasks = false;  // asynchronous ones
    bool predicates_stores = false;
};

struct Lifted {
    std::optional<Kernel> kernel;
    std::string unknown;  // the construct that kept it from lifting
};

// The variables of one script. Every member may throw Rejected or Broke.
class Session {
public:
    virtual ~Session() = default;

    virtual void run(const Line& line) = 0;
    // What Halide's messages call this Func.
    virtual std::string func_name(const Term& func) = 0;

    // These need the whole script.
    virtual Lifted lift(const Interface& interface) = 0;
    // Appends a snapshot after each pass that changes the statement, also if a later pass throws.
    virtual void trace(const Interface& interface, std::vector<Snapshot>& into) = 0;
    // It stops after a run that faults.
    virtual std::vector<NativeResult> execute(const Interface& interface, const std::vector<Run>& runs) = 0;
};

struct Library {
    std::string version;
    std::string path;
    std::string host;  // a target string, such as "x86-64-linux-avx-sse41"
};

// Call it once, first.
Library load_library();
// Compiles the runtime that all native runs share, which takes as long as lifting forty cases.
void build_runtime();
// It ends the use of any earlier session.
std::unique_ptr<Session> new_session();
// Whether this release has the method or constant.
bool release_has(std::string_view name);

}  // namespace loopsmith::halide
