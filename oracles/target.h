#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/case.h"
#include "oracles/capabilities.h"
#include "oracles/outcome.h"

namespace loopsmith {

enum class Mode : std::uint8_t {
    Auto,    // lift, run a share natively too, and confirm findings
    Lift,    // the same without that share
    Native,  //
    Both,    // every case both ways, to test the lifter
};

struct TargetSettings {
    Mode mode = Mode::Auto;
    std::vector<std::string> waived;
};

// The IR at one point on the way to machine code, and its verdict there if it can be checked.
struct Checkpoint {
    std::string pass;  // "schedule" for the first
    std::string text;
    std::optional<Verdict> verdict;
};

// Whether a failure looks so much like a known defect that it is only to be counted.
using Familiar = FunctionRef<bool(const Outcome&)>;

// Checks cases against the reference. One thread uses it at a time.
class Target {
public:
    virtual ~Target() = default;

    [[nodiscard]] virtual const TargetInfo& info() const = 0;
    // How many cases to pass to `check` at once for the best rate.
    [[nodiscard]] virtual std::size_t batch_size() const { return 1; }
    // One outcome per case. Throws UserError if the reference rejects a program, or if the set-up is broken.
    virtual std::vector<Outcome> check(std::span<const Case> cases) = 0;
    // Like `check`, but a familiar failure may come back unconfirmed.
    virtual Outcome screen(const Case& subject, Familiar /*familiar*/) { return check_one(subject); }
    // Like `check`, but skips confirmation and repetition. For the many candidates of a reduction.
    virtual Outcome probe(const Case& subject, const Outcome& /*original*/) { return check_one(subject); }
    // Empty if the target cannot show its IR.
    virtual std::vector<Checkpoint> trace(const Case& subject) = 0;
    // A standalone, self-checking reproducer, if the target can write one.
    virtual std::optional<std::string> reproducer(const Case& subject) = 0;

    Outcome check_one(const Case& subject) { return std::move(check({&subject, 1}).front()); }
};

// Takes "engine", "halide@19", "exec:COMMAND" and so on. Throws UserError if the target is unknown or missing.
std::unique_ptr<Target> open_target(const std::string& name, const TargetSettings& settings = {});
// The names of the targets that are installed.
std::vector<std::string> available_targets();

}  // namespace loopsmith
