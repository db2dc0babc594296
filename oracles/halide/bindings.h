#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "oracles/halide/library.h"

// What the names in a lowered statement stand for on the checked machine.
namespace loopsmith::halide {

// A construct that the checked machine has no form for. The case then runs natively.
struct Unknown {
    std::string what;
};

// The program's inputs and outputs, by the names of Halide's buffers.
using ExternalBuffers = std::map<std::string, const Tensor*>;

// Halide's names in scope. Ours last to the end of their body, so one that hides another gets a prime.
class Scope {
public:
    void reserve(const std::string& name) { depth_[name] = 1; }
    std::string enter(const std::string& name) { return name + std::string(depth_[name]++, '\''); }
    void leave(const std::string& name) { --depth_[name]; }
    [[nodiscard]] bool has(const std::string& name) const;
    [[nodiscard]] std::string find(const std::string& name) const;

private:
    std::unordered_map<std::string, std::size_t> depth_;
};

// Each part of a tuple has a buffer of its own.
std::string part_name(const std::string& func, std::size_t part, bool tuple);

// Every look-up may throw Unknown.
class Bindings {
public:
    Bindings(const Interface& interface, const ExternalBuffers& external);

    [[nodiscard]] Expr value(const std::string& name, Type type) const;
    [[nodiscard]] bool has_buffer(const std::string& name) const;
    [[nodiscard]] std::string buffer(const std::string& name) const;
    // Ours start at 0, and with the outermost.
    [[nodiscard]] std::vector<Expr> indices(const std::string& our_buffer, std::vector<Expr> site) const;
    // The min, max, extent or stride of an input or output, whichever `field` ends with.
    [[nodiscard]] Expr measure(const std::string& name, const std::string& field, std::int64_t position) const;

    Scope variables;
    Scope buffers;
    // These two go by our names.
    std::unordered_set<std::string> unlifted;
    std::unordered_map<std::string, std::vector<Expr>> origins;  // of buffers that have dimensions, innermost first

private:
    const ExternalBuffers& external_;
    Expr origin_;
    std::unordered_map<std::string, Expr> sizes_;
};

}  // namespace loopsmith::halide
