#include "oracles/halide/library/lifter.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include "oracles/halide/library/expression_lifter.h"
#include "oracles/halide/library/sharing.h"

namespace loopsmith::halide {
namespace {

namespace H = Halide::Internal;
using Node = H::IRNodeType;

// Checks of how the pipeline is called, which our calls always pass.
constexpr std::array calling_checks = {"halide_error_buffer_argument_is_null",
                                       "halide_error_host_is_null",
                                       "halide_error_bad_type",
                                       "halide_error_bad_dimensions",
                                       "halide_error_unaligned_host_ptr",
                                       "halide_error_device_dirty_with_no_device_support"};

struct Range {
    Expr min;
    Expr extent;
};

class Lifter {
public:
    Lifter(const Interface& interface, const ExternalBuffers& buffers)
        : names_(interface, buffers), predicates_stores_(interface.predicates_stores) {
        const Program& program = interface.program;
        for (const Tensor& tensor : program.tensors) {
            for (std::size_t column = 0; column < program.columns(); ++column) {
                for (const std::int64_t extent : program.shape_in(tensor, column))
                    longest_extent_ = std::max(longest_extent_, extent);
            }
        }
    }

    void append(const H::Stmt& statement, Body& body) {
        if (!statement.defined()) return;
        switch (statement->node_type) {
            case Node::Block: {
                const auto& block = *statement.as<H::Block>();
                append(block.first, body);
                return append(block.rest, body);
            }
            case Node::ProducerConsumer: return append(statement.as<H::ProducerConsumer>()->body, body);
            case Node::LetStmt: return append_let(*statement.as<H::LetStmt>(), body);
            case Node::For: return append_loop(*statement.as<H::For>(), body);
            case Node::IfThenElse: {
                const auto& branch = *statement.as<H::IfThenElse>();
                body.emplace_back(
                    IfThen{lift_.expr(branch.condition), nested(branch.then_case), nested(branch.else_case)});
                return;
            }
            case Node::Realize: return append_realize(*statement.as<H::Realize>(), body);
            case Node::Provide: return append_provide(*statement.as<H::Provide>(), body);
            case Node::Prefetch: return append_prefetch(*statement.as<H::Prefetch>(), body);
#if HALIDE_VERSION_MAJOR >= 17
            case Node::HoistedStorage: return append(statement.as<H::HoistedStorage>()->body, body);
#endif
            case Node::Store: return append_store(*statement.as<H::Store>(), body);
            case Node::Allocate: return append_allocate(*statement.as<H::Allocate>(), body);
            case Node::Free:
                // An empty buffer hides the freed one, so a later access is out of bounds.
                body.emplace_back(freed(statement.as<H::Free>()->name));
                return;
            case Node::Atomic: return append_atomic(*statement.as<H::Atomic>(), body);
            case Node::AssertStmt: return append_assert(*statement.as<H::AssertStmt>(), body);
            case Node::Evaluate: return append_effect(statement.as<H::Evaluate>()->value, body);
            default: throw Unknown{"an asynchronous task"};
        }
    }

private:
    Body nested(const H::Stmt& statement) {
        Body body;
        append(statement, body);
        return body;
    }

    // A note from one pass to a later one.
    static bool is_marker(const Halide::Expr& value) {
        if (const auto* let = value.as<H::Let>()) return is_marker(let->body);
        const auto* call = value.as<H::Call>();
        return call != nullptr && (call->name.ends_with("_marker") || call->name.starts_with("declare_box_"));
    }

    // Taking a mutex is an atomic store to it, so one outside its array is out of bounds.
    void append_effect(const Halide::Expr& value, Body& body) {
        const auto* call = value.as<H::Call>();
        if (call != nullptr && call->name.starts_with("halide_mutex_array_")) {
            const auto* array = call->args[0].as<H::Variable>();
            if (array == nullptr) throw Unknown{"a mutex"};
            body.emplace_back(Store{names_.buffer(array->name), {lift_.expr(call->args[1])}, literal(0), {}, true});
        } else if (!is_marker(value)) {
            define(lift_.expr(value), body);
        }
    }

    void append_prefetch(const H::Prefetch& prefetch, Body& body) {
        Body address;
        for (const Halide::Range& bounds : prefetch.bounds) define(lift_.expr(bounds.min), address);
        body.emplace_back(IfThen{lift_.expr(prefetch.condition), std::move(address)});
        append(prefetch.body, body);
    }

    // A value that does not lift matters only if something that runs uses it.
    void append_let(const H::LetStmt& let, Body& body) {
        const auto* call = let.value.as<H::Call>();
        if (let.value.type().is_handle() || (call && unpacks_buffer(*call))) {
            return append(let.body, body);
        }
        Expr value = known(let.value);
        const std::string name = names_.variables.enter(let.name);
        if (value) body.emplace_back(Let{name, value});
        if (!value) names_.unlifted.insert(name);
        if (value && depends_on_temp(value)) from_temps_.insert(name);
        append(let.body, body);
        from_temps_.erase(name);
        names_.unlifted.erase(name);
        names_.variables.leave(let.name);
    }

    [[nodiscard]] bool depends_on_temp(const Expr& value) const {
        if (value->op == Op::Var) return from_temps_.contains(value->name);
        const bool reads = value->op == Op::Read || value->op == Op::MaskedRead;
        return (reads && allocated_types_.contains(value->name)) ||
               std::ranges::any_of(value->args, [&](const Expr& arg) { return depends_on_temp(arg); });
    }

    // Absent if the value does not lift.
    Expr known(const Halide::Expr& value) {
        try {
            return lift_.expr(value);
        } catch (const Unknown&) {
            return {};
        }
    }

    // Until its own pass infers them, a realization has no bounds. It then gets ample ones, to judge values alone.
    Range ample_range(std::size_t rank) const {
        constexpr double most_elements = 1 << 18;
        const auto extent = std::min(1024L, std::lround(std::pow(most_elements, 1.0 / static_cast<double>(rank))));
        if (extent < 4 * longest_extent_) throw Unknown{"a realization with no bounds"};
        return {literal(-extent / 4), literal(extent)};
    }

    void append_realize(const H::Realize& realize, Body& body) {
        std::vector<Expr> origin;
        std::vector<Expr> shape;
        for (const Halide::Range& bounds : realize.bounds) {
            Range range{known(bounds.min), known(bounds.extent)};
            if (!range.min || !range.extent) range = ample_range(realize.bounds.size());
            origin.push_back(define(range.min, body));
            shape.insert(shape.begin(), binary(Op::Max, range.extent, literal(0)));
        }
        const std::size_t parts = realize.types.size();
        for (std::size_t part = 0; part < parts; ++part) {
            const std::string name = names_.buffers.enter(part_name(realize.name, part, parts > 1));
            names_.origins[name] = origin;
            body.emplace_back(Allocate{name, type_of(realize.types[part]).scalar, shape});
        }
        append(realize.body, body);
        for (std::size_t part = 0; part < parts; ++part) names_.buffers.leave(part_name(realize.name, part, parts > 1));
    }

    void append_provide(const H::Provide& provide, Body& body) {
        const bool tuple = provide.values.size() > 1;
        std::vector<Expr> values = lift_.exprs(provide.values);
        std::vector<Expr> site = lift_.exprs(provide.args);
        if (tuple) {
            if (atomic_) throw Unknown{"an atomic tuple"};
            for (Expr& each : values) each = define(each, body);
            for (Expr& each : site) each = define(each, body);
        }
        for (std::size_t part = 0; part < values.size(); ++part) {
            const std::string name = names_.buffer(part_name(provide.name, part, tuple));
            body.emplace_back(Store{name, names_.indices(name, site), values[part], mask(provide.predicate), atomic_});
        }
    }

    // A new variable that holds the value.
    Expr define(const Expr& value, Body& body) {
        std::string name = "#" + std::to_string(defined_++);
        body.emplace_back(Let{name, value});
        return variable(std::move(name), value->type);
    }

    void append_loop(const H::For& loop, Body& body) {
        For lifted{.min = lift_.expr(loop.min), .extent = lift_.expr(extent_of(loop))};
        lifted.variable = names_.variables.enter(loop.name);
        lifted.body = nested(loop.body);
        if (loop.for_type == H::ForType::Parallel && !may_seem_to_race(loop, predicates_stores_)) {
            lifted.kind = LoopKind::Parallel;
        }
        names_.variables.leave(loop.name);
        body.emplace_back(std::move(lifted));
    }

    static Halide::Expr extent_of(const auto& loop) {
        if constexpr (requires { loop.max; }) {
            return loop.max - loop.min + 1;
        } else {
            return loop.extent;
        }
    }

    void append_store(const H::Store& store, Body& body) {
        body.emplace_back(Store{names_.buffer(store.name),
                                {lift_.expr(store.index)},
                                lift_.expr(store.value),
                                mask(store.predicate),
                                atomic_});
    }

    Expr mask(const Halide::Expr& predicate) { return H::is_const_one(predicate) ? Expr() : lift_.expr(predicate); }

    static int padding_of(const auto& allocate) {
        if constexpr (requires { allocate.padding; }) {
            return allocate.padding;
        } else {
            return 0;
        }
    }

    void append_allocate(const H::Allocate& allocate, Body& body) {
        const auto* maker = allocate.new_expr.as<H::Call>();
        const bool mutexes = maker != nullptr && maker->name == "halide_mutex_array_create";
        if (allocate.new_expr.defined() && !mutexes) throw Unknown{"a custom allocation"};
        const Type type = mutexes ? Type(Scalar::I32) : type_of(allocate.type);
        Expr size = mutexes ? converted(lift_.expr(maker->args[0]), Scalar::I32) : literal(type.lanes);
        for (const Halide::Expr& extent : allocate.extents)
            size = binary(Op::Mul, size, converted(lift_.expr(extent), Scalar::I32));
        size = binary(Op::Add, binary(Op::Max, size, literal(0)), literal(padding_of(allocate)));
        // Where a tail over-computes, garbage in a temp may decide whether a stage is skipped, and that does no harm.
        if (const Expr needed = mask(allocate.condition); needed && !depends_on_temp(needed)) {
            size = if_then_else(needed, size, literal(0));
        }
        const std::string name = names_.buffers.enter(allocate.name);
        allocated_types_[name] = type.scalar;
        body.emplace_back(Allocate{name, type.scalar, {std::move(size)}});
        append(allocate.body, body);
        names_.buffers.leave(allocate.name);
    }

    Allocate freed(const std::string& halide_name) {
        const std::string name = names_.buffers.find(halide_name);
        return {name, allocated_types_.at(name), {literal(0)}};
    }

    void append_atomic(const H::Atomic& atomic, Body& body) {
        // Until its own pass has made the mutexes, or found that none is needed, a race could not be told.
        if (!atomic.mutex_name.empty() && !names_.buffers.has(atomic.mutex_name)) throw Unknown{"a mutex"};
        const bool outer = std::exchange(atomic_, true);
        append(atomic.body, body);
        atomic_ = outer;
    }

    void append_assert(const H::AssertStmt& check, Body& body) {
        Halide::Expr message = check.message;
        while (const auto* let = message.as<H::Let>()) message = let->body;
        const auto* error = message.as<H::Call>();
        constexpr std::string_view error_prefix = "halide_error_";
        if (error == nullptr || !error->name.starts_with(error_prefix)) throw Unknown{"a call into the runtime"};
        if (std::ranges::find(calling_checks, error->name) != calling_checks.end()) return;
        std::string text = error->name;
        for (const Halide::Expr& arg : error->args) {
            if (const auto* word = arg.as<H::StringImm>()) text += ", " + word->value;
        }
        body.emplace_back(Assert{
            .condition = lift_.expr(check.condition), .rule = std::string(rule_run_time), .message = std::move(text)});
    }

    Bindings names_;
    ExpressionLifter lift_{names_};
    bool predicates_stores_;
    std::unordered_map<std::string, Scalar> allocated_types_;
    std::unordered_set<std::string> from_temps_;
    std::int64_t longest_extent_ = 1;
    int defined_ = 0;
    bool atomic_ = false;
};

}  // namespace

std::string essential_text(const H::Stmt& lowered) {
    std::stringstream whole;
    whole << lowered;
    std::string text;
    for (std::string line; std::getline(whole, line);) {
        const auto in_line = [&](std::string_view word) { return line.contains(word); };
        if (!in_line("_halide_buffer_") && std::ranges::none_of(calling_checks, in_line)) text += line + '\n';
    }
    return text;
}

Lifted lift_statement(const H::Stmt& lowered, const Interface& interface, const ExternalBuffers& buffers) {
    try {
        // Overflow wraps, although Halide leaves it undefined from 32 bits on: its simplifier regroups sums freely.
        Kernel kernel;
        Lifter(interface, buffers).append(lowered, kernel.body);
        return {.kernel = std::move(kernel)};
    } catch (const Unknown& unknown) {
        return {.unknown = unknown.what};
    }
}

}  // namespace loopsmith::halide
