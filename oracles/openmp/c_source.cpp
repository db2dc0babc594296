#include "oracles/openmp/c_source.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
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

// How loosely a piece of C binds.
enum class Level : std::uint8_t { Primary, Unary, Product, Sum, Comparison, Loose };

struct Text {
    std::string code;
    Level level = Level::Primary;

    [[nodiscard]] std::string at(Level loosest) const { return level > loosest ? "(" + code + ")" : code; }
};

Text infix(Op op, const Text& left, const Text& right) {
    const auto spell = [&](std::string_view symbol, Level level, Level on_left, Level on_right) {
        return Text{fmt::format("{} {} {}", left.at(on_left), symbol, right.at(on_right)), level};
    };
    const auto sum = [&](std::string_view symbol) { return spell(symbol, Level::Sum, Level::Sum, Level::Product); };
    const auto product = [&](std::string_view symbol) {
        return spell(symbol, Level::Product, Level::Product, Level::Unary);
    };
    const auto comparison = [&](std::string_view symbol) {
        return spell(symbol, Level::Comparison, Level::Sum, Level::Sum);
    };
    const auto logic = [&](std::string_view symbol) {
        return spell(symbol, Level::Loose, Level::Comparison, Level::Comparison);
    };
    const auto bitwise = [&](std::string_view symbol) {
        return spell(symbol, Level::Loose, Level::Unary, Level::Unary);
    };
    switch (op) {
        case Op::Add: return left.code == "0" ? right : right.code == "0" ? left : sum("+");
        case Op::Sub: return right.code == "0" ? left : sum("-");
        case Op::Mul: {
            const bool stays_zero = left.code == "0" && !right.code.contains('[');
            return stays_zero || right.code == "1" ? left : product("*");
        }
        case Op::Div:
        case Op::DivTrunc: return product("/");
        case Op::ModTrunc: return product("%");
        case Op::Eq: return comparison("==");
        case Op::Ne: return comparison("!=");
        case Op::Lt: return comparison("<");
        case Op::Le: return comparison("<=");
        case Op::Gt: return comparison(">");
        case Op::Ge: return comparison(">=");
        case Op::And: return logic("&&");
        case Op::Or: return logic("||");
        case Op::BitAnd: return bitwise("&");
        case Op::BitOr: return bitwise("|");
        case Op::BitXor: return bitwise("^");
        default: no_form(to_string(op));
    }
}

// It reads nothing and cannot trap, so it may be computed before the condition that guards it.
bool is_index_arithmetic(const Expr& expr) {
    const Op op = expr->op;
    const bool divides = (op == Op::Div || op == Op::Mod) && as_integer(expr[1]).value_or(0) > 0;
    const bool harmless = divides || op == Op::Const || op == Op::Var || op == Op::Add || op == Op::Sub ||
                          op == Op::Mul || op == Op::Min || op == Op::Max;
    return harmless && expr->type == Type(Scalar::I32) && std::ranges::all_of(expr->args, is_index_arithmetic);
}

// Finds the index arithmetic that a kernel repeats. The C compiler's time goes with the length of the text.
class Repeats {
public:
    explicit Repeats(const Body& body) {
        visit(body, [&](const Statement& statement) {
            if (const auto* branch = std::get_if<IfThen>(&statement)) count(branch->condition);
            if (const auto* store = std::get_if<Store>(&statement)) {
                for (const Expr& index : store->indices) count(index);
                count(store->value);
            }
        });
    }

    [[nodiscard]] bool contains(const Expr& expr) const {
        const auto entry = expr->size < smallest ? counts_.end() : counts_.find(expr->hash);
        return entry != counts_.end() && entry->second > 1 && is_index_arithmetic(expr);
    }

private:
    static constexpr std::uint32_t smallest = 5;

    void count(const Expr& expr) {
        if (expr->size < smallest || (++counts_[expr->hash] > 1 && is_index_arithmetic(expr))) return;
        for (const Expr& operand : expr->args) count(operand);
    }

    absl::flat_hash_map<std::uint64_t, int> counts_;
};

class FunctionWriter {
public:
    explicit FunctionWriter(const Kernel& kernel) : kernel_(kernel), repeats_(kernel.body) {}

    CFunction write(std::string_view name, const Program& program) {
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
        scope(kernel_.body);
        --depth_;
        line("}}");
        return std::move(function_);
    }

    void operator()(const For& loop) {
        const Text min = named(loop.min, "min");
        const Text extent = named(loop.extent, "extent");
        const std::size_t mark = variables_.mark();
        if (extent.code == "1") {
            variables_.bind(loop.variable, min.at(Level::Primary));
            scope(loop.body);
        } else {
            write_loop(loop, min, infix(Op::Add, min, extent));
        }
        variables_.leave(mark);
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
            if (extent == "1") continue;
            bytes += absl::ascii_isdigit(extent.front()) ? " * " + extent : fmt::format(" * max_i64({}, 0)", extent);
        }
        line("{}* {} = ls_allocate({});", c_type(allocation.type), buffer.identifier, bytes);
        allocated_.push_back(buffer.identifier);
    }

    void operator()(const Store& store) {
        if (store.mask || store.atomic) no_form("a masked or atomic store");
        const std::string place = element(store.buffer, store.indices);
        line("{} = {};", place, bare(store.value));
    }

    void operator()(const Assert& check) {
        // Nothing may leave an OpenMP loop early. Once a check has failed, whatever else the run does is ignored.
        line("if (!{}) {{ ls_fail({}); {}; }}", translate(check.condition).at(Level::Unary), function_.checks.size(),
             in_pragma_ ? "continue" : "return");
        function_.checks.push_back(check);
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

    void write_loop(const For& loop, const Text& min, const Text& end) {
        // Inside a simd loop, OpenMP allows only another one.
        const LoopKind kind = loop.kind == LoopKind::Parallel && in_simd_ ? LoopKind::Serial : loop.kind;
        if (kind == LoopKind::Parallel) line("#pragma omp parallel for");
        if (kind == LoopKind::Vectorized) line("#pragma omp simd");
        if (kind == LoopKind::Unrolled) line("#pragma {}unroll", in_simd_ ? "" : "omp ");
        line("for ({0} {1} = {2}; {1} < {3}; ++{1}) {{", c_type(loop.min->type.scalar), bind_variable(loop.variable),
             min.code, end.code);
        const bool was_in_simd = std::exchange(in_simd_, in_simd_ || kind == LoopKind::Vectorized);
        const bool was_in_pragma = std::exchange(in_pragma_, in_pragma_ || kind != LoopKind::Serial);
        body(loop.body);
        in_simd_ = was_in_simd;
        in_pragma_ = was_in_pragma;
        line("}}");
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
        for (const Expr& extent : shape) buffer.extents.push_back(named(extent, "extent").at(Level::Primary));
        buffers_.bind(name, buffer);
        return buffer;
    }

    // A literal or a variable with the value, so that it is evaluated once.
    Text named(const Expr& value, std::string_view hint) {
        Text text = translate(value);
        return value->args.empty() && value->op != Op::Read ? text : Text{define(hint, value->type.scalar, text.code)};
    }

    std::string define(std::string_view hint, Scalar type, std::string_view code) {
        std::string identifier = fresh(hint);
        line("const {} {} = {};", c_type(type), identifier, code);
        return identifier;
    }

    Text shared(Text text) {
        if (!text.code.contains(' ')) return text;
        if (auto identifier = shared_.find(text.code)) return {*std::move(identifier)};
        std::string identifier = define("t", Scalar::I32, text.code);
        shared_.bind(shared_code_.emplace_back(std::move(text.code)), identifier);
        return {std::move(identifier)};
    }

    // Statements between braces.
    void body(const Body& statements) {
        const std::size_t shared = shared_.mark();
        ++depth_;
        scope(statements);
        --depth_;
        shared_.leave(shared);
    }

    void scope(const Body& statements) {
        const std::size_t variables = variables_.mark();
        const std::size_t buffers = buffers_.mark();
        const std::size_t allocated = allocated_.size();
        for (const Statement& statement : statements) std::visit(*this, statement);
        for (; allocated_.size() > allocated; allocated_.pop_back()) line("ls_release({});", allocated_.back());
        variables_.leave(variables);
        buffers_.leave(buffers);
    }

    std::string element(const std::string& name, const std::vector<Expr>& indices) {
        const auto buffer = buffers_.find(name);
        if (!buffer || (indices.size() != 1 && indices.size() != buffer->extents.size())) no_form("an unknown buffer");
        Text offset = indices.empty() ? Text{"0"} : translate(indices[0]);
        for (std::size_t axis = 1; axis < indices.size(); ++axis) {
            offset = infix(Op::Add, infix(Op::Mul, offset, {buffer->extents[axis]}), translate(indices[axis]));
        }
        return fmt::format("{}[{}]", buffer->identifier, offset.code);
    }

    static Text call(std::string_view helper, Scalar type, std::initializer_list<std::string> arguments) {
        return {
            fmt::format("{}_{}({})", helper, c_type(is_narrow(type) ? Scalar::I32 : type), fmt::join(arguments, ", "))};
    }

    static Text converted(Scalar type, const Text& value) {
        return {fmt::format("({}){}", c_type(type), value.at(Level::Unary)), Level::Unary};
    }

    std::string bare(const Expr& expr) { return translate(expr).code; }

    Text translate(const Expr& expr) {
        Text text = compute(expr);
        if (repeats_.contains(expr)) return shared(std::move(text));
        const bool may_not_fit = expr->op >= Op::Neg && expr->op <= Op::Div;
        return may_not_fit && is_narrow(expr->type.scalar) ? converted(expr->type.scalar, text) : text;
    }

    Text compute(const Expr& expr) {
        const Scalar type = expr->type.scalar;
        if (expr->type.lanes != 1) no_form("a vector");
        switch (expr->op) {
            case Op::Const: {
                std::string code = c_literal(type, expr->value);
                const Level level = code.contains(' ')      ? Level::Sum
                                    : code.starts_with('-') ? Level::Unary
                                                            : Level::Primary;
                return {std::move(code), level};
            }
            case Op::Var:
                if (auto identifier = variables_.find(expr->name)) return {*std::move(identifier)};
                no_form("an unknown variable");
            case Op::Read: return {element(expr->name, expr->args)};
            case Op::Cast: return converted(type, translate(expr[0]));
            case Op::Neg: return {"-" + translate(expr[0]).at(Level::Primary), Level::Unary};
            case Op::Not: return {"!" + translate(expr[0]).at(Level::Unary), Level::Unary};
            case Op::Abs: return call("abs", type, {bare(expr[0])});
            case Op::Clamp:
                return call("max", type, {call("min", type, {bare(expr[0]), bare(expr[2])}).code, bare(expr[1])});
            case Op::If:
            case Op::Select: {
                const std::array parts{translate(expr[0]), translate(expr[1]), translate(expr[2])};
                return {fmt::format("{} ? {} : {}", parts[0].at(Level::Comparison), parts[1].at(Level::Sum),
                                    parts[2].at(Level::Sum)),
                        Level::Loose};
            }
            case Op::Div:
                if (is_float(type)) break;
                [[fallthrough]];
            case Op::Mod:
            case Op::Min:
            case Op::Max: return call(to_string(expr->op), type, {bare(expr[0]), bare(expr[1])});
            default: break;
        }
        if (expr->args.size() != 2) no_form(to_string(expr->op));
        const Text left = translate(expr[0]);
        return infix(expr->op, left, translate(expr[1]));
    }

    const Kernel& kernel_;
    Repeats repeats_;
    machine::Scope<std::string> shared_;  // the variable that holds a piece of code
    std::deque<std::string> shared_code_;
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
    return FunctionWriter(kernel).write(name, program);
}

}  // namespace loopsmith
