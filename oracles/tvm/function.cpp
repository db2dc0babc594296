#include "oracles/tvm/function.h"

#include <algorithm>
#include <span>
#include <utility>

#include "oracles/tvm/expressions.h"
#include "oracles/tvm/nodes.h"
#include "oracles/tvm/python.h"

namespace loopsmith::tvm {
namespace {

constexpr int infer_reads_and_writes = 3;

Value realize(const std::vector<Value>& bindings, const Value& block) {
    return make("SBlockRealize", {bindings, make_constant(Scalar::Bool, 1), block});
}

class FunctionBuilder {
public:
    FunctionBuilder(const Case& subject, BlockNames given)
        : program_(subject.program),
          where_is_branch_(subject.option("tvm.where") == "branch"),
          selects_(subject.option("tvm.choice") == "select"),
          blocks_(std::move(given)) {
        globals_.index_type = subject.option("tvm.index") == "i64" ? Scalar::I64 : Scalar::I32;
    }

    Function build() {
        std::vector<Value> sizes;
        for (const Size& size : program_.sizes) {
            sizes.push_back(make_variable(names_.claim(size.name), globals_.index_type));
            globals_.variables[size.name] = sizes.back();
        }
        std::vector<Value> parameters = declare(Role::Input);
        std::ranges::move(declare(Role::Output), std::back_inserter(parameters));
        const std::vector<Value> temps = declare(Role::Temp);
        for (const Stage& stage : program_.stages) add(stage);
        const Value root = make(
            "SBlock", {array(), array(), array(), "root", make_sequence(nests_), {}, temps, array(), dictionary()});
        return {make_function(sizes, parameters, realize({}, root)), std::move(globals_.buffers), std::move(blocks_)};
    }

private:
    // One block and its loops, while they are built.
    struct Nest {
        ExpressionBuilder scope;
        PythonNames names;
        std::vector<Value> loop_variables, extents, iterators;
    };

    std::vector<Value> declare(Role role) {
        std::vector<Value> buffers;
        for (const Tensor& tensor : program_.tensors) {
            if (tensor.role != role) continue;
            buffers.push_back(make_buffer(names_.claim(tensor.name), tensor.type, globals_.indices(tensor.shape)));
            globals_.buffers[tensor.name] = buffers.back();
        }
        return buffers;
    }

    [[nodiscard]] Value zero() const { return make_constant(globals_.index_type, 0); }

    void add_axes(Nest& nest, std::span<const Iterator> iterators, IterType type) const {
        for (const Iterator& iterator : iterators) {
            const Value variable = make_variable(nest.names.claim("v" + iterator.name), globals_.index_type);
            nest.loop_variables.push_back(make_variable(nest.names.claim(iterator.name), globals_.index_type));
            nest.extents.push_back(globals_.index(iterator.extent));
            const Value domain = make("Range_from_min_extent", {zero(), nest.extents.back()});
            nest.iterators.push_back(make("IterVar", {domain, variable, static_cast<int>(type), ""}));
            nest.scope.variables[iterator.name] = variable;
        }
    }

    // Whether each index is an iterator with the extent of its dimension.
    [[nodiscard]] bool walks_whole_tensor(const Stage& stage, const Expr& read) const {
        const auto walks = [&](const Expr& index, const Expr& dimension) {
            const auto is_it = [&](const Iterator& each) {
                return each.name == index->name && each.extent == dimension;
            };
            return index->op == Op::Var &&
                   (std::ranges::any_of(stage.spatial, is_it) || std::ranges::any_of(stage.reduce, is_it));
        };
        return std::ranges::equal(read->args, program_.find_tensor(read->name)->shape, walks);
    }

    [[nodiscard]] Nest spatial_nest(const Stage& stage) const {
        Nest nest{globals_, names_};
        if (selects_)
            nest.scope.is_always_in_bounds = [&](const Expr& read) { return walks_whole_tensor(stage, read); };
        add_axes(nest, stage.spatial, SpatialIter);
        return nest;
    }

    void finish(const Nest& nest, const std::string& name, const Value& body, const Value& init = {}) {
        const Value annotations =
            dictionary({"tirx.script_parsing_detect_access", make_constant(Scalar::I32, infer_reads_and_writes)});
        Value statement = realize(nest.loop_variables, make("SBlock", {nest.iterators, array(), array(), name, body,
                                                                       init, array(), array(), annotations}));
        for (std::size_t axis = nest.extents.size(); axis-- > 0;) {
            statement = make("For", {nest.loop_variables[axis],
                                     zero(),
                                     nest.extents[axis],
                                     static_cast<int>(SerialFor),
                                     statement,
                                     {},
                                     {},
                                     {}});
        }
        nests_.push_back(std::move(statement));
    }

    static Value store(const Nest& nest, const Stage& stage, const Expr& value) {
        return make_store(nest.scope.buffers.at(stage.tensor()), nest.scope.value(value),
                          nest.scope.indices(stage.index));
    }

    static Value guarded(const Nest& nest, const Expr& condition, const Value& statement) {
        return condition ? make("IfThenElse", {nest.scope.value(condition), statement, {}}) : statement;
    }

    // An update of a tuple evaluates its index and all of its values before it stores any.
    static Value stores(Nest& nest, const Stage& stage) {
        std::vector<Value> statements;
        const auto settled = [&](const Expr& source, Value value) {
            const bool changes = stage.tensors.size() > 1 && std::ranges::any_of(stage.tensors, [&](const auto& own) {
                                     return reads_tensor(source, own);
                                 });
            if (!changes) return value;
            Value variable = make_variable(nest.names.claim("next"), type_of(value)->scalar);
            statements.push_back(make("Bind", {variable, value}));
            return variable;
        };
        std::vector<Value> index;
        std::vector<Value> values;
        for (const Expr& position : stage.index) index.push_back(settled(position, nest.scope.index(position)));
        for (const Expr& value : stage.values) values.push_back(settled(value, nest.scope.value(value)));
        for (std::size_t member = 0; member < values.size(); ++member) {
            statements.push_back(make_store(nest.scope.buffers.at(stage.tensors[member]), values[member], index));
        }
        return make_sequence(statements);
    }

    // The stage's next value, given its running one.
    static Expr next_value(const Stage& stage, const Expr& running, const Expr& where) {
        if (stage.kind == StageKind::Fold) {
            return substitute(where ? if_then_else(where, stage.body(), running) : stage.body(), accumulator, running);
        }
        const Scalar type = running->type.scalar;
        const Expr term =
            where ? if_then_else(where, stage.body(), constant(type, identity(stage.kind, type))) : stage.body();
        return binary(combiner(stage.kind), running, term);
    }

    [[nodiscard]] bool may_be_empty(const Stage& stage) const {
        for (std::size_t column = 0; column < program_.columns(); ++column) {
            for (const Iterator& iterator : stage.reduce) {
                if (program_.extent_in(iterator.extent, column) == 0) return true;
            }
        }
        return false;
    }

    void add_accumulation(const Stage& stage, const std::string& name) {
        const bool is_fold = stage.kind == StageKind::Fold;
        // T.init runs where every reduce iterator is 0: never in an empty reduction, and always in a scan.
        const bool has_init = !is_fold && !may_be_empty(stage);
        if (!has_init) {
            const Nest start = spatial_nest(stage);
            finish(start, block_names_.claim(name + "_start"), store(start, stage, start_value(stage)));
        }
        Nest nest = spatial_nest(stage);
        const Value init = has_init ? store(nest, stage, start_value(stage)) : Value();
        add_axes(nest, stage.reduce, is_fold ? ScanIter : ReduceIter);
        const Expr running = read(stage.tensor(), stage.body()->type, stage.index);
        const Expr branch = where_is_branch_ && stage.where ? substitute(stage.where, accumulator, running) : Expr();
        const Value update = store(nest, stage, next_value(stage, running, branch ? Expr() : stage.where));
        finish(nest, name, guarded(nest, branch, update), init);
    }

    void add(const Stage& stage) {
        const std::string& name = blocks_.try_emplace(stage.name, block_names_.claim(stage.name)).first->second;
        if (stage.kind == StageKind::Map || stage.kind == StageKind::Update) {
            Nest nest = spatial_nest(stage);
            add_axes(nest, stage.reduce, ScanIter);
            const Value body = stores(nest, stage);
            finish(nest, name, guarded(nest, stage.where, body));
        } else if (stage.reduce.empty()) {
            const Nest nest = spatial_nest(stage);
            finish(nest, name, store(nest, stage, next_value(stage, start_value(stage), stage.where)));
        } else {
            add_accumulation(stage, name);
        }
    }

    const Program& program_;
    bool where_is_branch_;
    bool selects_;
    ExpressionBuilder globals_;
    PythonNames names_;
    PythonNames block_names_;
    std::vector<Value> nests_;
    BlockNames blocks_;
};

}  // namespace

Function build_function(const Case& subject, BlockNames given) {
    try {
        return FunctionBuilder(subject, std::move(given)).build();
    } catch (const Error& error) {
        // Its operators reject a few constants, such as a zero divisor in an arm that never runs.
        throw Unstatable(std::string("TVM cannot build this program: ") + error.what());
    }
}

}  // namespace loopsmith::tvm
