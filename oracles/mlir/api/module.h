#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "oracles/mlir/api/tree.h"

namespace mlir {
class Operation;
}

// What the adapter asks of MLIR. Text goes in, and text or a Tree comes out.
namespace loopsmith::mlir_target {

// One thing to do to a payload. The same action is applied in process and written into a reproducer.
struct Action {
    enum class Kind : std::uint8_t { Transform, Passes };

    Kind kind = Kind::Transform;
    std::string label;  // the step or pass, for people
    std::string text;   // transform ops that start from the handle `%root`, or a pipeline for a module
    // If the transform only runs a pass, a pipeline that does the same. It is built once, and not for each case.
    std::string shortcut;
};

struct Status {
    enum class Kind : std::uint8_t {
        Done,
        Malformed,  // the text did not parse
        Failed,     // MLIR said no, and may have left the payload half changed
        Invalid,    // MLIR said yes, and the payload fails the verifier
    };

    Kind kind = Kind::Done;
    std::string message;
    int line = 0;

    [[nodiscard]] bool ok() const { return kind == Kind::Done; }
};

// An op that carries some tag.
struct TaggedOp {
    std::string_view name;
    // For a structured op, one entry per iterator. For any other, one per dimension of its result.
    Integers extents;
    std::vector<bool> reductions;
    const void* indexing = nullptr;  // equal for structured ops with the same indexing maps; null for other ops
    std::vector<std::string_view> enclosing_tags;
};

// It keeps every type and attribute that it has seen, so replace it now and then.
class Context {
public:
    Context();
    ~Context();

    static std::string version();
    static std::string library();
    [[nodiscard]] bool has_op(const std::string& name) const;

private:
    friend class Module;
    struct State;
    std::unique_ptr<State> state_;
};

// The context must outlive it.
class Module {
public:
    explicit Module(Context& context) : context_(&context) {}
    Module(const Module& other);
    Module(Module&& other) noexcept;
    Module& operator=(Module other) noexcept;
    ~Module();

    // Parses, and verifies.
    Status load(std::string_view text);
    // Applies, and verifies.
    Status apply(const Action& action);

    [[nodiscard]] std::vector<TaggedOp> tagged(std::string_view tag) const;
    [[nodiscard]] std::vector<TaggedOp> structured_ops() const;
    // The ops whose names start so.
    [[nodiscard]] int count(std::string_view prefix) const;
    [[nodiscard]] bool holds(std::string_view prefix) const { return count(prefix) > 0; }
    [[nodiscard]] Tree tree() const;
    [[nodiscard]] std::string text() const;
    [[nodiscard]] const Context& context() const { return *context_; }
    [[nodiscard]] mlir::Operation* operation() const { return operation_; }

private:
    Status transform(const std::string& ops);
    Status run_passes(const std::string& pipeline);
    [[nodiscard]] Status verify() const;

    Context* context_;
    mlir::Operation* operation_ = nullptr;
};

}  // namespace loopsmith::mlir_target
