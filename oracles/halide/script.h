#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/type.h"

// Calls to Halide's C++ API, as data. The worker interprets a script and `export` prints it, so the two cannot differ.
namespace loopsmith::halide {

struct Term {
    enum class Kind : std::uint8_t {
        Name,       // an earlier line's variable, or a constant such as TailStrategy::RoundUp
        Var,        // made on first use
        RVar,       //
        Integer,    // a C++ int
        Literal,    // an Expr of `type`
        Text,       // "name"
        List,       // name{args}
        Call,       // name(args)
        Method,     // args[0].name(args[1..])
        Operator,   // prefix or infix
        Element,    // args[0](args[1..])
        Subscript,  // args[0][args[1]]
    };

    Kind kind = Kind::Name;
    std::string name;
    std::vector<Term> args;
    Scalar type = Scalar::I32;
    Cell value = 0;
    bool operator==(const Term&) const = default;

    [[nodiscard]] Term method(std::string method_name, std::vector<Term> arguments = {}) const;
    [[nodiscard]] Term element(std::vector<Term> indices) const;
    [[nodiscard]] Term subscript(std::size_t index) const;
};

Term named(std::string name);
Term integer(std::int64_t value);
Term text(std::string value);
Term list(std::string type, std::vector<Term> items);
Term call(std::string function, std::vector<Term> args = {});
// An int as an Expr, and anything else as it is.
Term as_expr(Term term);
// Both keep C++ from doing the arithmetic itself.
Term prefix(std::string symbol, Term operand);
Term infix(Term left, std::string symbol, Term right);

// A case's names get a prefix, which keeps them apart from each other, from C++'s and from Halide's.
Term var(std::string_view iterator);
Term rvar(std::string_view iterator);
Term func_variable(std::string_view tensor);
Term input_variable(std::string_view tensor);
Term size_variable(std::string_view size);

// An enumerator from its word in a step: "guard_with_if" is GuardWithIf.
Term enumerator(std::string_view type, std::string_view word);
// Once it is known to divide, `exact` is the tail that assumes so. An RVar may only be guarded.
Term tail_strategy(std::string_view tail, bool reduction);
// Halide lists loops and dimensions from the innermost.
Term loop_list(std::vector<Term> outermost_first);

// `auto variable = value;`, or `value;` if there is no variable.
struct Line {
    std::string variable;
    Term value;
};

using Script = std::vector<Line>;

// The variables that a whole script ends with.
inline constexpr std::string_view pipeline_variable = "pipeline";
inline constexpr std::string_view target_variable = "target";

std::string to_source(const Term& term);
// The body of a C++ function, indented once.
std::string to_source(const Script& script);
// "int16_t", "float" and so on.
std::string_view cpp_type(Scalar type);
// A C++ constant that converts to the type without narrowing.
std::string cpp_constant(Scalar type, Cell value);

}  // namespace loopsmith::halide
