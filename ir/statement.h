#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/expr.h"
#include "ir/verdict.h"

// What blocks lower to, and what compilers' output is lifted to.
namespace loopsmith {

struct Statement;
// Runs in order. A Let or an Allocate lasts to the end of its body, and may hide an outer name.
using Body = std::vector<Statement>;

// The iterations of a Parallel or Vectorized loop must be independent.
enum class LoopKind : std::uint8_t { Serial, Unrolled, Vectorized, Parallel };

std::string_view to_string(LoopKind kind);

// The variable has the type of `min`. An extent below 1 means no trips.
struct For {
    std::string variable;
    Expr min;
    Expr extent;
    LoopKind kind = LoopKind::Serial;
    Body body;
};

struct IfThen {
    Expr condition;
    Body then_body;
    Body else_body;
};

struct Let {
    std::string variable;
    Expr value;
};

// Holds garbage until it is written, afresh each time that the statement runs.
struct Allocate {
    std::string buffer;
    Scalar type = Scalar::I32;
    std::vector<Expr> shape;
};

// A vector store evaluates all of its lanes, then writes them in order. Scalar indices may stand beside vector ones.
struct Store {
    std::string buffer;
    std::vector<Expr> indices;  // one per dimension, or one flat offset
    Expr value;
    Expr mask;            // optional
    bool atomic = false;  // covers the store, and its value's reads of the same buffer
};

// Stops the run with `verdict` unless the condition holds. A compiler's deliberate check gives Refused.
struct Assert {
    Expr condition;
    Verdict verdict = Verdict::Refused;
    std::string rule;
    std::string message;
    int step = Refusal::whole_schedule;
};

struct Statement : std::variant<For, IfThen, Let, Allocate, Store, Assert> {
    using variant::variant;
};

// Its free names are the program's sizes (i32), inputs and outputs, which are dense and row-major.
struct Kernel {
    Body body;
    // Signed overflow makes garbage in types at least this wide, and wraps in the others. 0: it always wraps.
    int undefined_overflow_bits = 0;
};

// Calls `visitor` on every statement, outer ones first.
void visit(const Body& body, FunctionRef<void(const Statement&)> visitor);

// Builds one visitor for std::visit from lambdas.
template <typename... Cases>
struct Overloaded : Cases... {
    using Cases::operator()...;
};

}  // namespace loopsmith
