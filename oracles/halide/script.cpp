#include "oracles/halide/script.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <limits>
#include <set>
#include <span>
#include <utility>

namespace loopsmith::halide {
namespace {

using enum Term::Kind;

Term with_receiver(Term::Kind kind, std::string name, const Term& receiver, std::vector<Term> args) {
    args.insert(args.begin(), receiver);
    return {kind, std::move(name), std::move(args)};
}

std::string joined(std::span<const Term> terms) {
    std::string source;
    for (const Term& term : terms) source += (source.empty() ? "" : ", ") + to_source(term);
    return source;
}

std::string operand(const Term& term) { return term.kind == Operator ? "(" + to_source(term) + ")" : to_source(term); }

std::string operation(const Term& term) {
    if (term.args.size() == 1) return term.name + operand(term.args[0]);
    const std::string right = term.name == "=" ? to_source(term.args[1]) : operand(term.args[1]);
    return fmt::format("{} {} {}", operand(term.args[0]), term.name, right);
}

void collect_variables(const Term& term, Term::Kind kind, std::set<std::string>& names) {
    if (term.kind == kind) names.insert(term.name);
    for (const Term& arg : term.args) collect_variables(arg, kind, names);
}

std::string declarations(const Script& script, Term::Kind kind, std::string_view type) {
    std::set<std::string> names;
    for (const Line& line : script) collect_variables(line.value, kind, names);
    std::string source;
    for (const std::string& name : names) source += fmt::format("{}{}(\"{}\")", source.empty() ? "" : ", ", name, name);
    return names.empty() ? "" : fmt::format("    {} {};\n", type, source);
}

}  // namespace

Term Term::method(std::string method_name, std::vector<Term> arguments) const {
    return with_receiver(Method, std::move(method_name), *this, std::move(arguments));
}

Term Term::element(std::vector<Term> indices) const { return with_receiver(Element, "()", *this, std::move(indices)); }

Term Term::subscript(std::size_t index) const {
    return with_receiver(Subscript, "[]", *this, {integer(static_cast<std::int64_t>(index))});
}

Term named(std::string name) { return {Name, std::move(name)}; }
Term integer(std::int64_t value) { return {.kind = Integer, .value = value}; }
Term text(std::string value) { return {Text, std::move(value)}; }
Term list(std::string type, std::vector<Term> items) { return {List, std::move(type), std::move(items)}; }
Term call(std::string function, std::vector<Term> args) { return {Call, std::move(function), std::move(args)}; }

Term as_expr(Term term) {
    if (term.kind == Integer) term.kind = Literal;
    return term;
}

Term prefix(std::string symbol, Term operand) {
    Term result{Operator, std::move(symbol)};
    result.args.push_back(as_expr(std::move(operand)));
    return result;
}

Term infix(Term left, std::string symbol, Term right) {
    Term result{Operator, std::move(symbol)};
    result.args.push_back(right.kind == Integer ? as_expr(std::move(left)) : std::move(left));
    result.args.push_back(std::move(right));
    return result;
}

Term var(std::string_view iterator) { return {Var, fmt::format("v_{}", iterator)}; }
Term rvar(std::string_view iterator) { return {RVar, fmt::format("r_{}", iterator)}; }
Term func_variable(std::string_view tensor) { return named(fmt::format("f_{}", tensor)); }
Term input_variable(std::string_view tensor) { return named(fmt::format("in_{}", tensor)); }
Term size_variable(std::string_view size) { return named(fmt::format("p_{}", size)); }

Term enumerator(std::string_view type, std::string_view word) {
    std::string name = fmt::format("{}::", type);
    for (std::size_t position = 0; position < word.size(); ++position) {
        const bool starts_word = position == 0 || word[position - 1] == '_';
        if (word[position] != '_')
            name += starts_word ? static_cast<char>(std::toupper(word[position])) : word[position];
    }
    return named(name);
}

Term tail_strategy(std::string_view tail, bool reduction) {
    if (tail == "guard" || tail == "exact") tail = tail == "guard" || reduction ? "guard_with_if" : "round_up";
    return enumerator("TailStrategy", tail.substr(tail.find('.') + 1));
}

Term loop_list(std::vector<Term> outermost_first) {
    std::ranges::reverse(outermost_first);
    return list({}, std::move(outermost_first));
}

std::string_view cpp_type(Scalar type) {
    constexpr std::array names = {"bool",     "int8_t",   "int16_t",  "int32_t", "int64_t", "uint8_t",
                                  "uint16_t", "uint32_t", "uint64_t", "float",   "double"};
    return names[std::to_underlying(type)];
}

std::string cpp_constant(Scalar type, Cell value) {
    if (is_float(type)) {
        const double number = cell_float(value);
        if (std::isnan(number)) return "NAN";
        if (std::isinf(number)) return number < 0 ? "-INFINITY" : "INFINITY";
        return fmt::format("{:#}", number);
    }
    // In C++ these are a minus and a number that is one too large.
    if (value == std::numeric_limits<std::int64_t>::min()) return "INT64_MIN";
    if (value == std::numeric_limits<std::int32_t>::min()) return "INT32_MIN";
    return std::to_string(value);
}

std::string to_source(const Term& term) {
    const std::span<const Term> args = term.args;
    switch (term.kind) {
        case Name:
        case Var:
        case RVar: return term.name;
        case Integer: return cpp_constant(Scalar::I32, term.value);
        case Literal:
            if (term.type == Scalar::I32) return fmt::format("Expr({})", cpp_constant(term.type, term.value));
            return fmt::format("Expr({}({}))", cpp_type(term.type), cpp_constant(term.type, term.value));
        case Text: return fmt::format("\"{}\"", term.name);
        case List: return fmt::format("{}{{{}}}", term.name, joined(args));
        case Call: return fmt::format("{}({})", term.name, joined(args));
        case Method: return fmt::format("{}.{}({})", operand(args[0]), term.name, joined(args.subspan(1)));
        case Operator: return operation(term);
        case Element: return fmt::format("{}({})", operand(args[0]), joined(args.subspan(1)));
        case Subscript: return fmt::format("{}[{}]", operand(args[0]), to_source(args[1]));
    }
    std::unreachable();
}

std::string to_source(const Script& script) {
    std::string source = declarations(script, Var, "Var") + declarations(script, RVar, "RVar");
    for (const Line& line : script) {
        const std::string declared = line.variable.empty() ? "" : fmt::format("auto {} = ", line.variable);
        source += fmt::format("    {}{};\n", declared, to_source(line.value));
    }
    return source;
}

}  // namespace loopsmith::halide
