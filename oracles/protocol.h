#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/case.h"
#include "ir/statement.h"
#include "oracles/capabilities.h"
#include "oracles/data.h"

// What passes between Loopsmith and a compiler. A compiler never parses case files, and never judges.
namespace loopsmith {

enum class Task : std::uint8_t {
    Lift,    // stop after lowering, and return statements
    Native,  // generate code, and run it
    Trace,   // return the IR once it is scheduled, and after each pass
    Export,  // return a standalone, self-checking reproducer
};

struct Request {
    Task task = Task::Lift;
    Case subject;
    std::vector<Run> runs;  // for Native; for Export, their outputs hold the expected values
    std::vector<std::string> waived;
    bool confirms = false;  // a native run of what failed when lifted, so it needs no optimised code
};

struct NativeResult {
    // Refused for a deliberate run-time check, OutOfBounds for a guard page, Crash for a trap.
    Verdict verdict = Verdict::Pass;
    std::string rule;
    std::string message;
    std::vector<Buffer> outputs;
};

struct Snapshot {
    std::string pass;  // "schedule" for the first
    std::string text;
    std::optional<Kernel> kernel;  // where the IR at this point lifts
};

struct Reply {
    // Pass if there is a result. Otherwise Refused (the whole schedule), Unsupported, Inconclusive, InvalidIr or Crash.
    Verdict status = Verdict::Pass;
    std::string message;
    std::string signature;  // see Outcome::signature; derived from the message if empty
    std::vector<Refusal> refusals;
    std::optional<Kernel> kernel;  // absent if the lifter met a construct that it does not know, named in `message`
    std::vector<NativeResult> results;
    std::vector<Snapshot> snapshots;
    std::string source;  // for Export
};

// A compiler, on either side of the pipe: an adapter implements it, and so does the client of a worker process.
class Compiler {
public:
    virtual ~Compiler() = default;

    virtual TargetInfo describe() = 0;
    virtual Reply answer(const Request& request) = 0;
};

}  // namespace loopsmith
