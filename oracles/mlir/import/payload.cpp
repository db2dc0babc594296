// The functions, their arguments and their results.
#include "oracles/mlir/import/payload.h"

#include <algorithm>
#include <cmath>

#include "ir/names.h"

namespace loopsmith::mlir_target {
namespace {

constexpr std::size_t most_written_values = 256;

bool is_stage(const Node* node) {
    return node->is_structured() || node->name == "tensor.pad" || node->name == "linalg.pack" ||
           node->name == "linalg.unpack";
}

}  // namespace

void PayloadReader::read() {
    for (const Node* node : nodes_in(tree_.top)) {
        if (node->name == "func.func" && std::ranges::any_of(nodes_in(node->body()), is_stage)) read_function(*node);
    }
    if (program_.stages.empty()) throw UserError("no function has a linalg op or a `tensor.pad`");
    finish();
}

std::string PayloadReader::new_tensor(Role role, Scalar type, const Index& shape, const Node& node) {
    if (type == Scalar::Bool) cannot_state(node, "a case has no tensors of i1");
    const std::size_t number = tensor_count_++;
    const std::string name = number < 26 ? std::string(1, static_cast<char>('A' + number)) : fmt::format("T{}", number);
    return program_.tensors.emplace_back(name, role, type, shape).name;
}

TensorTerm PayloadReader::whole(const std::string& name, Scalar type, Index shape) {
    return {type, std::move(shape), [=](const Index& index) { return loopsmith::read(name, type, index); }};
}

TensorTerm PayloadReader::new_input(Scalar type, const Index& shape, const Node& node) {
    return whole(new_tensor(Role::Input, type, shape, node), type, shape);
}

ValueId PayloadReader::before_casts(ValueId value) const {
    const Node* node = tree_.values[value].definition;
    return node != nullptr && node->name.ends_with(".cast") ? before_casts(node->operands[0]) : value;
}

const Node* PayloadReader::constant_behind(ValueId value) const {
    const Node* node = tree_.values[before_casts(value)].definition;
    return node != nullptr && node->name == "arith.constant" ? node : nullptr;
}

// Gives the newest tensor a constant's values, where they are few and exact.
void PayloadReader::take_values(const Node& constant) {
    Tensor& tensor = program_.tensors.back();
    const Attribute& dense = *constant.find("value");
    const auto is_exact = [&](Cell cell) {
        const double real = dense.is_float ? cell_float(cell) : static_cast<double>(cell);
        return real == std::trunc(real) && std::abs(real) <= 1000;
    };
    const auto is_fixed = [](const Expr& extent) { return extent->op == Op::Const; };
    if (dense.cells.size() > 1 && dense.cells.size() <= most_written_values &&
        std::ranges::all_of(dense.cells, is_exact) && std::ranges::all_of(tensor.shape, is_fixed)) {
        tensor.values = {tree_.type(constant.results[0]).shape, dense.cells};
    } else {
        source_.note(constant, fmt::format("small integers that vary stand in for the values of {}", tensor.name));
    }
}

void PayloadReader::read_argument(const Node& function, std::size_t position, const std::vector<const Node*>& calls) {
    const ValueId argument = function.body().arguments[position];
    const ValueType& type = tree_.type(argument);
    if (tree_.values[argument].uses == 0) return;
    const auto given = [&](FunctionRef<std::int64_t(ValueId)> value_of) {
        Integers values;
        for (const Node* call : calls) values.push_back(value_of(before_casts(call->operands[position])));
        return values;
    };
    if (type.kind == Kind::Scalar && type.is_index) {
        const auto value_of = [&](ValueId value) {
            const Node* constant = constant_behind(value);
            return constant != nullptr ? constant->integer("value") : dynamic;
        };
        values_.scalars[argument] = new_size(given(value_of), function);
        return;
    }
    Index shape;
    for (const std::int64_t extent : type.shape) {
        const auto extent_of = [&](ValueId value) {
            const Integers& passed = tree_.type(value).shape;
            return shape.size() < passed.size() ? passed[shape.size()] : dynamic;
        };
        shape.push_back(extent == dynamic ? new_size(given(extent_of), function) : literal(extent));
    }
    const TensorTerm input = new_input(values_.element_type(argument, function), shape, function);
    if (const Node* constant = calls.size() == 1 ? constant_behind(calls[0]->operands[position]) : nullptr)
        take_values(*constant);
    if (type.kind == Kind::Scalar) {
        values_.scalars[argument] = input.at({});
    } else {
        values_.tensors[argument] = input;
    }
}

void PayloadReader::read_function(const Node& function) {
    std::vector<const Node*> calls = nodes_in(tree_.top);
    std::erase_if(calls, [&](const Node* node) {
        return node->name != "func.call" || node->text("callee") != function.text("sym_name");
    });
    function_ = std::make_shared<Entity>(Entity{.kind = Entity::Kind::Function, .op = "func.func", .node = &function});
    for (std::size_t position = 0; position < function.body().arguments.size(); ++position)
        read_argument(function, position, calls);
    for (const Node& node : function.body().nodes) read_op(node);
    source_.entities.push_back(function_);
}

void PayloadReader::read_op(const Node& node) {
    using Reader = void (PayloadReader::*)(const Node&);
    static const std::map<std::string_view, Reader> readers = {
        {"arith.constant", &PayloadReader::read_constant},
        {"tensor.empty", &PayloadReader::read_empty},
        {"bufferization.alloc_tensor", &PayloadReader::read_empty},
        {"memref.alloc", &PayloadReader::read_empty},
        {"memref.alloca", &PayloadReader::read_empty},
        {"tensor.cast", &PayloadReader::read_cast},
        {"tensor.extract_slice", &PayloadReader::read_slice},
        {"tensor.insert_slice", &PayloadReader::read_insert},
        {"tensor.expand_shape", &PayloadReader::read_reshape},
        {"tensor.collapse_shape", &PayloadReader::read_reshape},
        {"tensor.pad", &PayloadReader::read_pad},
        {"linalg.pack", &PayloadReader::read_pack},
        {"linalg.unpack", &PayloadReader::read_unpack},
        {"func.return", &PayloadReader::read_results},
        {"func.call", &PayloadReader::read_results},
    };
    const auto is_memref = [&](ValueId value) { return tree_.type(value).kind == Kind::Memref; };
    const auto inner = node.regions.empty() ? std::vector<const Node*>() : nodes_in(node.body());
    if (node.is_structured()) {
        read_structured(node);
    } else if (const auto reader = readers.find(node.name); reader != readers.end()) {
        (this->*reader->second)(node);
    } else if (std::ranges::any_of(inner, is_stage)) {
        cannot_state(node, "a case starts from whole ops, and this one is already in a loop or a branch");
    } else if (node.name == "memref.dim" || node.name == "memref.dealloc" || node.name == "memref.cast") {
        // None changes what a buffer holds.
    } else if (std::ranges::any_of(node.operands, is_memref) || std::ranges::any_of(inner, [&](const Node* each) {
                   return std::ranges::any_of(each->operands, is_memref);
               })) {
        cannot_state(node, "a case has no form for this use of a buffer");
    } else if (node.results.empty()) {
        source_.note(node, fmt::format("{} is left out: the reference checks every output", node.name));
    }
}

void PayloadReader::read_results(const Node& node) {
    if (node.name == "func.call") source_.note(node, "the call is left out, and the tensors that it takes are outputs");
    for (const ValueId operand : node.operands) {
        const ValueId value = before_casts(operand);
        if (tree_.type(value).kind != Kind::Tensor && tree_.type(value).kind != Kind::Memref) continue;
        if (const auto& producer = values_.tensor(value, node).producer) results_.insert(producer->stage);
    }
}

void PayloadReader::read_constant(const Node& node) {
    const ValueId result = node.results[0];
    if (tree_.type(result).kind != Kind::Tensor) return;
    values_.tensors[result] =
        new_input(values_.element_type(result, node), values_.mixed(tree_.type(result).shape, {}), node);
    take_values(node);
}

void PayloadReader::read_empty(const Node& node) {
    const ValueId result = node.results[0];
    if (node.name.starts_with("bufferization") && !node.segment(1).empty()) {
        values_.tensors[result] = values_.tensor(node.segment(1)[0], node);
    } else {
        values_.tensors[result] = {values_.element_type(result, node),
                                   values_.mixed(tree_.type(result).shape, node.operands)};
    }
}

// The default data could divide by zero, or overflow a product or a narrow sum.
void PayloadReader::narrow_inputs() {
    for (const Stage& stage : program_.stages) {
        bool divides = false;
        for (const Expr& value : stage.values) {
            visit(value, [&](const Expr& node) {
                divides = divides || ((node->op == Op::Div || node->op == Op::Mod) && reads_any_tensor(node[1]));
            });
        }
        if (!divides && stage.kind != StageKind::Prod && bits(stage.body()->type.scalar) >= 32) continue;
        const ValueRange range = divides ? ValueRange{1, 9} : ValueRange{-1, 1};
        for (const Expr& each : reads_of(stage)) {
            Tensor& tensor = *find_named(program_.tensors, each->name);
            if (tensor.role != Role::Input || tensor.values || tensor.range) continue;
            tensor.range = range;
            source_.changes.push_back(
                {stage.line.number, fmt::format("{} is kept within {}..{}", tensor.name, range.low, range.high)});
        }
    }
}

void PayloadReader::finish() {
    resolve_sizes();
    align_columns();
    narrow_inputs();
    std::set<std::string> is_read;
    for (const Stage& stage : program_.stages) {
        for (const Expr& each : reads_of(stage)) is_read.insert(each->name);
    }
    std::erase_if(program_.tensors,
                  [&](const Tensor& tensor) { return tensor.role == Role::Input && !is_read.contains(tensor.name); });
    for (Tensor& tensor : program_.tensors) {
        if (tensor.role == Role::Temp && (results_.contains(tensor.name) || !is_read.contains(tensor.name)))
            tensor.role = Role::Output;
    }
}

}  // namespace loopsmith::mlir_target
