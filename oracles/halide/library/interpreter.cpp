#include "oracles/halide/library/interpreter.h"

#include <Halide.h>

#include <optional>
#include <span>
#include <unordered_map>

#include "ir/error.h"
#include "oracles/halide/library.h"

namespace loopsmith::halide {
namespace {

namespace H = Halide;
using Values = std::vector<std::any>;

// The implicit conversions that C++ would apply to the printed script.
template <typename To, typename... From>
struct FirstOf {
    static std::optional<To> from(const std::any& value) {
        std::optional<To> result;
        const auto take = [&](const auto* held) {
            if (held != nullptr) result.emplace(To(*held));
        };
        (take(value.type() == typeid(From) ? std::any_cast<From>(&value) : nullptr), ...);
        return result;
    }
};

template <typename T>
struct Convert : FirstOf<T, T> {};
template <>
struct Convert<H::Expr>
    : FirstOf<H::Expr, H::Expr, int, H::Var, H::FuncRef, H::RVar, H::Param<int>, H::FuncTupleElementRef> {};
template <>
struct Convert<H::VarOrRVar> : FirstOf<H::VarOrRVar, H::Var, H::RVar> {};
template <>
struct Convert<H::Stage> : FirstOf<H::Stage, H::Stage, H::Func> {};
template <>
struct Convert<H::OutputImageParam> : FirstOf<H::OutputImageParam, H::OutputImageParam, H::ImageParam> {};

template <typename First, typename Second>
struct Convert<std::pair<First, Second>> {
    static std::optional<std::pair<First, Second>> from(const std::any& value) {
        const auto* items = std::any_cast<Values>(&value);
        if (items == nullptr || items->size() != 2) return std::nullopt;
        const std::optional<First> first = Convert<First>::from(items->front());
        const std::optional<Second> second = Convert<Second>::from(items->back());
        return first && second ? std::optional(std::pair(*first, *second)) : std::nullopt;
    }
};

template <typename T>
std::optional<std::vector<T>> convert_all(std::span<const std::any> values) {
    std::vector<T> items;
    for (const std::any& value : values) {
        std::optional<T> item = Convert<T>::from(value);
        if (!item) return std::nullopt;
        items.push_back(std::move(*item));
    }
    return items;
}

template <typename T>
struct Convert<std::vector<T>> {
    static std::optional<std::vector<T>> from(const std::any& value) {
        const auto* items = std::any_cast<Values>(&value);
        return items ? convert_all<T>(*items) : FirstOf<std::vector<T>, std::vector<T>>::from(value);
    }
};

// Returns nothing if the arguments are not of its types.
using Overload = std::optional<std::any> (*)(const Values&);

template <typename Body, typename... Params>
std::optional<std::any> overload(const Values& args) {
    if (args.size() != sizeof...(Params)) return std::nullopt;
    const auto call = [](std::optional<Params>... converted) -> std::optional<std::any> {
        if (!(converted && ...)) return std::nullopt;
        if constexpr (std::is_void_v<std::invoke_result_t<Body, Params&...>>) {
            Body{}(*converted...);
            return std::any();
        } else {
            return std::any(Body{}(*converted...));
        }
    };
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return call(Convert<Params>::from(args[I])...);
    }(std::index_sequence_for<Params...>());
}

struct Api {
    std::unordered_multimap<std::string, Overload> overloads;
    std::unordered_map<std::string, std::any> constants;

    template <typename... Params, typename Body>
    void bind(const char* name, Body /*body*/) {
        overloads.emplace(name, overload<Body, Params...>);
    }
};

// Each entry spells its name once, so what a script calls is what its printed form says.
#define METHOD(Class, name, ...) \
    api.bind<Class __VA_OPT__(, ) __VA_ARGS__>(#name, [](auto& self, auto&... args) { return self.name(args...); })
#define FUNCTION(name, ...) api.bind<__VA_ARGS__>(#name, [](auto&... args) { return H::name(args...); })
#define INFIX(symbol) \
    api.bind<H::Expr, H::Expr>(#symbol, [](const H::Expr& left, const H::Expr& right) { return left symbol right; })
#define CONSTANT(name) api.constants.emplace(#name, H::name)

void bind_expressions(Api& api) {
    using H::Expr;
    INFIX(+), INFIX(-), INFIX(*), INFIX(/), INFIX(%), INFIX(&&), INFIX(||);
    INFIX(==), INFIX(!=), INFIX(<), INFIX(<=), INFIX(>), INFIX(>=);
    api.bind<Expr>("-", [](const Expr& operand) { return -operand; });
    api.bind<Expr>("!", [](const Expr& operand) { return !operand; });
    FUNCTION(min, Expr, Expr);
    FUNCTION(max, Expr, Expr);
    FUNCTION(abs, Expr);
    FUNCTION(likely, Expr);
    FUNCTION(clamp, Expr, Expr, Expr);
    FUNCTION(select, Expr, Expr, Expr);
    FUNCTION(cast, H::Type, Expr);
    FUNCTION(Int, int);
    FUNCTION(UInt, int);
    FUNCTION(Float, int);
}

void bind_definitions(Api& api) {
    using H::Expr, H::Func, H::OutputImageParam, H::Internal::Dimension;
    // Func(name) would add a suffix once an earlier case had used the name, and names affect the lowered code.
    api.bind<std::string>("Func", [](const std::string& name) { return Func(H::Internal::Function(name)); });
    FUNCTION(Var::implicit, int);
    FUNCTION(Var::outermost);
    FUNCTION(Param<int>, std::string);
    FUNCTION(ImageParam, H::Type, int, std::string);
    FUNCTION(Range, Expr, Expr);
    FUNCTION(RDom, std::vector<H::Range>, std::string);
    FUNCTION(Tuple, std::vector<Expr>);
    FUNCTION(Pipeline, std::vector<Func>);
    api.bind<H::FuncRef, Expr>("=", [](H::FuncRef& element, const Expr& value) { element = value; });
    api.bind<H::FuncRef, H::Tuple>("=", [](H::FuncRef& element, const H::Tuple& value) { element = value; });
    const auto subscript = [](auto& self, int index) { return self[index]; };
    api.bind<H::FuncRef, int>("[]", subscript);
    api.bind<H::RDom, int>("[]", subscript);
    api.bind<std::vector<OutputImageParam>, int>("[]", subscript);
    METHOD(Func, output_buffers);
    METHOD(H::RDom, where, Expr);
    METHOD(H::Param<int>, set_range, Expr, Expr);
    METHOD(OutputImageParam, dim, int);
    METHOD(Dimension, set_bounds, Expr, Expr);
    METHOD(Dimension, set_stride, Expr);
}

void bind_loop_directives(Api& api) {
    using H::Expr, H::Stage;
    using Loop = H::VarOrRVar;
    METHOD(H::Func, update, int);
    METHOD(Stage, split, Loop, Loop, Loop, Expr, H::TailStrategy);
    METHOD(Stage, fuse, Loop, Loop, Loop);
    METHOD(Stage, reorder, std::vector<Loop>);
    METHOD(Stage, rename, Loop, Loop);
    METHOD(Stage, serial, Loop);
    METHOD(Stage, unroll, Loop);
    METHOD(Stage, vectorize, Loop);
    METHOD(Stage, parallel, Loop);
    METHOD(Stage, atomic);
    METHOD(Stage, rfactor, H::RVar, H::Var);
    METHOD(Stage, rfactor, std::vector<std::pair<H::RVar, H::Var>>);
    METHOD(Stage, specialize, Expr);
    METHOD(Stage, compute_with, Stage, Loop, H::LoopAlignStrategy);
    METHOD(Stage, prefetch, H::Func, Loop, Loop, Expr, H::PrefetchBoundStrategy);
    METHOD(Stage, prefetch, H::ImageParam, Loop, Loop, Expr, H::PrefetchBoundStrategy);
    CONSTANT(TailStrategy::Auto), CONSTANT(TailStrategy::GuardWithIf), CONSTANT(TailStrategy::RoundUp);
    CONSTANT(TailStrategy::ShiftInwards), CONSTANT(TailStrategy::Predicate);
    CONSTANT(TailStrategy::PredicateLoads), CONSTANT(TailStrategy::PredicateStores);
    CONSTANT(LoopAlignStrategy::Auto), CONSTANT(LoopAlignStrategy::NoAlign);
    CONSTANT(LoopAlignStrategy::AlignStart), CONSTANT(LoopAlignStrategy::AlignEnd);
    CONSTANT(PrefetchBoundStrategy::GuardWithIf), CONSTANT(PrefetchBoundStrategy::Clamp);
    CONSTANT(PrefetchBoundStrategy::NonFaulting);
#if HALIDE_VERSION_MAJOR >= 17
    METHOD(Stage, partition, Loop, H::Partition);
    CONSTANT(Partition::Auto), CONSTANT(Partition::Never), CONSTANT(Partition::Always);
    CONSTANT(TailStrategy::ShiftInwardsAndBlend), CONSTANT(TailStrategy::RoundUpAndBlend);
#endif
}

void bind_func_directives(Api& api) {
    using H::Expr, H::Func, H::LoopLevel, H::Var;
    FUNCTION(LoopLevel, Func, H::VarOrRVar);
    METHOD(Func, compute_root);
    METHOD(Func, compute_inline);
    METHOD(Func, compute_at, LoopLevel);
    METHOD(Func, store_root);
    METHOD(Func, store_at, LoopLevel);
    METHOD(Func, store_in, H::MemoryType);
    METHOD(Func, reorder_storage, std::vector<Var>);
    METHOD(Func, fold_storage, Var, Expr, bool);
    METHOD(Func, bound_storage, Var, Expr);
    METHOD(Func, align_storage, Var, Expr);
    METHOD(Func, bound, Var, Expr, Expr);
    METHOD(Func, bound_extent, Var, Expr);
    METHOD(Func, align_bounds, Var, Expr, Expr);
    METHOD(Func, align_extent, Var, Expr);
    METHOD(Func, async);
    METHOD(Func, memoize);
    METHOD(Func, in);
    METHOD(Func, in, Func);
    METHOD(H::ImageParam, in, Func);
    METHOD(Func, clone_in, Func);
    CONSTANT(MemoryType::Auto), CONSTANT(MemoryType::Heap), CONSTANT(MemoryType::Stack), CONSTANT(MemoryType::Register);
    api.constants.emplace("true", true);
    api.constants.emplace("false", false);
#if HALIDE_VERSION_MAJOR >= 17
    METHOD(Func, hoist_storage, LoopLevel);
    METHOD(Func, hoist_storage_root);
#endif
#if HALIDE_VERSION_MAJOR >= 18
    METHOD(Func, ring_buffer, Expr);
#endif
}

void bind_targets(Api& api) {
    FUNCTION(get_host_target);
    FUNCTION(Target, std::string);
    METHOD(H::Target, with_feature, H::Target::Feature);
    CONSTANT(Target::StrictFloat), CONSTANT(Target::NoBoundsQuery), CONSTANT(Target::LargeBuffers);
}

const Api& api() {
    static const Api bound = [] {
        Api api;
        for (const auto bind :
             {bind_expressions, bind_definitions, bind_loop_directives, bind_func_directives, bind_targets}) {
            bind(api);
        }
        return api;
    }();
    return bound;
}

H::Expr literal_of(const Term& term) {
    const int width = bits(term.type);
    if (is_float(term.type)) return H::Internal::make_const(H::Float(width), cell_float(term.value));
    return H::Internal::make_const(is_signed(term.type) ? H::Int(width) : H::UInt(width), term.value);
}

std::any element_of(const Values& args) {
    const std::vector<H::Expr> indices = convert_all<H::Expr>(std::span(args).subspan(1)).value();
    if (const auto* func = std::any_cast<H::Func>(&args.front())) return (*func)(indices);
    return std::any_cast<const H::ImageParam&>(args.front())(indices);
}

}  // namespace

bool release_has(std::string_view name) {
    return api().overloads.contains(std::string(name)) || api().constants.contains(std::string(name));
}

void Interpreter::run(const Line& line) {
    std::any value = evaluate(line.value);
    if (!line.variable.empty()) variables_[line.variable] = std::move(value);
}

std::any Interpreter::evaluate(const Term& term) {
    Values args;
    for (const Term& arg : term.args) args.push_back(evaluate(arg));
    switch (term.kind) {
        using enum Term::Kind;
        case Name:
            if (const auto found = variables_.find(term.name); found != variables_.end()) return found->second;
            if (const auto found = api().constants.find(term.name); found != api().constants.end())
                return found->second;
            break;
        case Var: return H::Var(term.name);
        case RVar: return H::RVar(term.name);
        case Integer: return static_cast<int>(term.value);
        case Literal: return literal_of(term);
        case Text: return term.name;
        case List: return args;
        case Element: return element_of(args);
        default:
            for (auto [candidate, end] = api().overloads.equal_range(term.name); candidate != end; ++candidate) {
                if (std::optional<std::any> result = candidate->second(args)) return std::move(*result);
            }
    }
    throw InternalError("the Halide adapter has no binding for " + to_source(term));
}

}  // namespace loopsmith::halide
