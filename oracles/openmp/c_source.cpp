#include "oracles/openmp/c_source.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>
#include <utility>

#include "ir/error.h"
#include "oracles/machine/scope.h"

namespace loopsmith {
namespace {

constexpr std::string_view prelude = R"(typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef float f32;
typedef double f64;

/* Integer division rounds down. */
#define ORDERED(T)                                                          \
    static inline T min_##T(T a, T b) { return b < a ? b : a; }             \
    static inline T max_##T(T a, T b) { return a < b ? b : a; }             \
    static inline T abs_##T(T a) { return a < 0 ? -a : a; }
#define INTEGER(T)                                                          \
    ORDERED(T)                                                              \
    static inline T div_##T(T a, T b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); } \
    static inline T mod_##T(T a, T b) { return a - div_##T(a, b) * b; }
#define FLOATING(T)                                                         \
    ORDERED(T)                                                              \
    static inline T mod_##T(T a, T b) { return a - (T)__builtin_floor(a / b) * b; }
INTEGER(i32)
INTEGER(i64)
INTEGER(u32)
FLOATING(f32)
FLOATING(f64)
)";

[[noreturn]] void no_form(std::string_view what) { throw InternalError(fmt::format("{} has no form in C", what)); }

// C computes on these as ints, so a result must be cast back.
bool is_narrow(Scalar type) { return is_integer(type) && bits(type) < 32; }

std::string_view c_operator(Op op) {
    switch (op) {
        case Op::Add: return "+";
        case Op::Sub: return "-";
        case Op::Mul: return "*";
        case Op::Div:
        case Op::DivTrunc: return "/";
        case Op::ModTrunc: return "%";
        case Op::Eq: return "==";
        case Op::Ne: return "!=";
        case Op::Lt: return "<";
        case Op::Le: return "<=";
        case Op::Gt: return ">";
        case Op::Ge: return ">=";
        case Op::And: return "&&";
        case Op::Or: return "||";
        case Op::BitAnd: return "&";
        case Op::BitOr: return "|";
        case Op::BitXor: return "^";
        default: no_form(to_string(op));
    }
}

class FunctionWriter {
public:
    CFunction write(std::string_view name, const Program& program, const Kernel& kernel) {
        line("void {}(const int* sizes, void* const* inputs, void* const* outputs) {{", name);
        ++depth_;
        for (std::size_t i = 0; i < program.sizes.size(); ++i) {
            line("const i32 {} = sizes[{}];", bind_variable(program.sizes[i].name), i);
        }
        int inputs = 0;
        int outputs = 0;
        for (const Tensor& tensor : program.tensors) {
            if (tensor.role == Role::Temp) continue;
            const bool is_input = tensor.role == Role::Input;
            const std::string identifier = bind_buffer(tensor.name, tensor.shape).identifier;
            line("{}{}* {} = {}puts[{}];", is_input ? "const " : "", c_type(tensor.type), identifier,
                 is_input ? "in" : "out", is_input ? inputs++ : outputs++);
        }
        --depth_;
        body(kernel.body);
        line("}}");
        return std::move(function_);
    }

    void operator()(const For& loop) {
        const std::string_view type = c_type(loop.min->type.scalar);
        const std::string min = named(loop.min, "min");
        const std::string extent = named(loop.extent, "extent");
        // Inside a simd loop, OpenMP allows only another one.
        const LoopKind kind = loop.kind == LoopKind::Parallel && in_simd_ ? LoopKind::Serial : loop.kind;
        if (kind == LoopKind::Parallel) line("#pragma omp parallel for");
        if (kind == LoopKind::Vectorized) line("#pragma omp simd");
        if (kind == LoopKind::Unrolled) line("#pragma {}unroll", in_simd_ ? "" : "omp ");
        const std::size_t mark = variables_.mark();
        line("for ({0} {1} = {2}; {1} < {3}{4}; ++{1}) {{", type, bind_variable(loop.variable), min,
             min == "0" ? "" : min + " + ", extent);
        const bool was_in_simd = std::exchange(in_simd_, in_simd_ || kind == LoopKind::Vectorized);
        const bool was_in_pragma = std::exchange(in_pragma_, in_pragma_ || kind != LoopKind::Serial);
        body(loop.body);
        in_simd_ = was_in_simd;
        in_pragma_ = was_in_pragma;
        variables_.leave(mark);
        line("}}");
    }

    void operator()(const IfThen& branch) {
        line("if ({}) {{", bare(branch.condition));
        body(branch.then_body);
        if (!branch.else_body.empty()) {
            line("}} else {{");
            body(branch.else_body);
        }
        line("}}");
    }

    void operator()(const Let& let) {
        const std::string value = bare(let.value);
        line("const {} {} = {};", c_type(let.value->type.scalar), bind_variable(let.variable), value);
    }

    void operator()(const Allocate& allocation) {
        const BufferName buffer = bind_buffer(allocation.buffer, allocation.shape);
        std::string bytes = fmt::format("(long)sizeof({})", c_type(allocation.type));
        for (const std::string& extent : buffer.extents) {
            bytes += absl::ascii_isdigit(extent.front()) ? " * " + extent : fmt::format(" * max_i64({}, 0)", extent);
        }
        line("{}* {} = ls_allocate({});", c_type(allocation.type), buffer.identifier, bytes);
        allocated_.push_back(buffer.identifier);
    }

    void operator()(const Store& store) {
        if (store.mask || store.atomic) no_form("a masked or atomic store");
        line("{} = {};", element(store.buffer, store.indices), bare(store.value));
    }

    void operator()(const Assert& check) {
        // Nothing may leave an OpenMP loop early. Once a check has failed, whatever else the run does is ignored.
        line("if (!{}) {{ ls_fail({}); {}; }}", operand(check.condition), function_.checks.size(),
             in_pragma_ ? "continue" : "return");
        function_.checks.push_back(&check);
    }

private:
    struct BufferName {
        std::string identifier;
        std::vector<std::string> extents;
    };

    template <typename... Args>
    void line(fmt::format_string<Args...> format, Args&&... args) {
        function_.text.append(4 * depth_, ' ');
        fmt::format_to(std::back_inserter(function_.text), format, std::forward<Args>(args)...);
        function_.text += '\n';
    }

    // The number keeps it apart from keywords, macros and the names that it hides.
    std::string fresh(std::string_view name) {
        std::string identifier(name);
        std::ranges::replace_if(identifier, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
        const bool starts_well = !identifier.empty() && absl::ascii_isalpha(identifier.front());
        return fmt::format("{}{}_{}", starts_well ? "" : "v", identifier, ++names_);
    }

    std::string bind_variable(std::string_view name) {
        std::string identifier = fresh(name);
        variables_.bind(name, identifier);
        return identifier;
    }

    BufferName bind_buffer(std::string_view name, const std::vector<Expr>& shape) {
        BufferName buffer{fresh(name), {}};
        for (const Expr& extent : shape) buffer.extents.push_back(named(extent, "extent"));
        buffers_.bind(name, buffer);
        return buffer;
    }

    // A literal or a variable with the value, so that it is evaluated once.
    std::string named(const Expr& value, std::string_view hint) {
        if (value->op == Op::Const || value->op == Op::Var) return operand(value);
        std::string identifier = fresh(hint);
        line("const {} {} = {};", c_type(value->type.scalar), identifier, bare(value));
        return identifier;
    }

    void body(const Body& statements) {
        const std::size_t variables = variables_.mark();
        const std::size_t buffers = buffers_.mark();
        const std::size_t allocated = allocated_.size();
        ++depth_;
        for (const Statement& statement : statements) std::visit(*this, statement);
        for (; allocated_.size() > allocated; allocated_.pop_back()) line("ls_release({});", allocated_.back());
        --depth_;
        variables_.leave(variables);
        buffers_.leave(buffers);
    }

    std::string element(const std::string& name, const std::vector<Expr>& indices) {
        const auto buffer = buffers_.find(name);
        if (!buffer || (indices.size() != 1 && indices.size() != buffer->extents.size())) no_form("an unknown buffer");
        std::string offset = indices.empty() ? "0" : indices.size() == 1 ? bare(indices[0]) : operand(indices[0]);
        for (std::size_t axis = 1; axis < indices.size(); ++axis) {
            if (axis > 1) offset = "(" + offset + ")";
            offset += fmt::format(" * {} + {}", buffer->extents[axis], operand(indices[axis]));
        }
        return fmt::format("{}[{}]", buffer->identifier, offset);
    }

    static std::string call(std::string_view helper, Scalar type, std::string_view arguments) {
        return fmt::format("{}_{}({})", helper, c_type(is_narrow(type) ? Scalar::I32 : type), arguments);
    }

    // Text that needs no parentheses as an operand.
    std::string operand(const Expr& expr) {
        auto [text, is_compound] = translate(expr);
        return is_compound ? "(" + text + ")" : text;
    }

    std::string bare(const Expr& expr) { return translate(expr).first; }

    std::pair<std::string, bool> translate(const Expr& expr) {
        auto result = compute(expr);
        const bool may_not_fit = expr->op >= Op::Neg && expr->op <= Op::Div;
        if (!may_not_fit || !is_narrow(expr->type.scalar)) return result;
        return {fmt::format("({})({})", c_type(expr->type.scalar), result.first), false};
    }

    std::pair<std::string, bool> compute(const Expr& expr) {
        const Scalar type = expr->type.scalar;
        if (expr->type.lanes != 1) no_form("a vector");
        switch (expr->op) {
            case Op::Const: {
                std::string text = c_literal(type, expr->value);
                const bool negative = text.starts_with('-');
                return {std::move(text), negative};
            }
            case Op::Var:
                if (auto identifier = variables_.find(expr->name)) return {*std::move(identifier), false};
                no_form("an unknown variable");
            case Op::Read: return {element(expr->name, expr->args), false};
            case Op::Cast: return {fmt::format("({}){}", c_type(type), operand(expr[0])), false};
            case Op::Neg: return {"-" + operand(expr[0]), true};
            case Op::Not: return {"!" + operand(expr[0]), false};
            case Op::Abs: return {call("abs", type, bare(expr[0])), false};
            case Op::Clamp:
                return {
                    call("max", type, call("min", type, bare(expr[0]) + ", " + bare(expr[2])) + ", " + bare(expr[1])),
                    false};
            case Op::If:
            case Op::Select:
                return {fmt::format("{} ? {} : {}", operand(expr[0]), operand(expr[1]), operand(expr[2])), true};
            case Op::Div:
                if (is_float(type)) break;
                [[fallthrough]];
            case Op::Mod:
            case Op::Min:
            case Op::Max: return {call(to_string(expr->op), type, bare(expr[0]) + ", " + bare(expr[1])), false};
            default: break;
        }
        const std::string_view symbol = c_operator(expr->op);
        return {fmt::format("{} {} {}", operand(expr[0]), symbol, operand(expr[1])), true};
    }

    CFunction function_;
    machine::Scope<std::string> variables_;
    machine::Scope<BufferName> buffers_;
    std::vector<std::string> allocated_;
    std::size_t depth_ = 0;
    int names_ = 0;
    bool in_simd_ = false;
    bool in_pragma_ = false;
};

}  // namespace

std::string_view c_prelude() { return prelude; }

std::string_view c_type(Scalar type) {
    if (type == Scalar::U64) no_form("u64");
    return type == Scalar::Bool ? "_Bool" : to_string(type);
}

std::string c_literal(Scalar type, Cell value) {
    if (is_float(type)) {
        const double real = cell_float(value);
        if (std::isnan(real)) return "__builtin_nanf(\"\")";
        if (std::isinf(real)) return real < 0 ? "-__builtin_inff()" : "__builtin_inff()";
        std::string text = fmt::to_string(real);
        if (text.find_first_of(".e") == std::string::npos) text += ".0";
        return type == Scalar::F32 ? text + "f" : text;
    }
    const std::string_view suffix = type == Scalar::I64 ? "LL" : type == Scalar::U32 ? "u" : "";
    // C has no literal for the lowest value, only the negation of one that is too large.
    if (is_signed(type) && value == lowest(type) && !is_narrow(type)) return fmt::format("{}{} - 1", value + 1, suffix);
    return fmt::format("{}{}", value, suffix);
}

CFunction c_function(std::string_view name, const Program& program, const Kernel& kernel) {
    return FunctionWriter().write(name, program, kernel);
}

}  // namespace loopsmith
