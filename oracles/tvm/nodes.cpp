#include "oracles/tvm/nodes.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include "ir/error.h"

namespace loopsmith::tvm {
namespace {

// In 0.25 a buffer is an object that points at its data. In 0.27 it is a variable, with the shape in its type.
bool buffers_are_variables() {
    static const bool answer = !Value::function("tirx.BufferType").is_none();
    return answer;
}

const Value& constructor(std::string_view name) {
    static auto& known = *new absl::flat_hash_map<std::string, Value>;  // TVM may be unloaded before it would die
    Value& function = known[std::string(name)];
    for (const char* space : {"prim", "s_tir", "tirx", "ir"}) {
        if (function.is_none()) function = Value::function(fmt::format("{}.{}", space, name));
    }
    if (function.is_none()) {
        throw UserError(fmt::format("this TVM has no `{}`. Loopsmith knows releases 0.25 to 0.27", name));
    }
    return function;
}

Value scalar_type(std::string_view name) { return call("ir.PrimType", {name}); }

}  // namespace

std::string dtype_name(Scalar type) {
    if (type == Scalar::Bool) return "bool";
    return fmt::format("{}{}", is_float(type) ? "float" : is_signed(type) ? "int" : "uint", bits(type));
}

abi::DataType dtype_of(Scalar type) {
    using enum abi::TypeCode;
    return {is_float(type) ? Float : is_signed(type) ? Int : UInt, static_cast<std::uint8_t>(bits(type)), 1};
}

Value make(std::string_view name, std::initializer_list<Value> arguments) {
    std::vector<Value> with_span;
    with_span.reserve(arguments.size() + 1);
    with_span.assign(arguments);
    with_span.emplace_back();
    return constructor(name)(with_span);
}

Value make_variable(std::string_view name, Scalar type) { return make("Var", {name, scalar_type(dtype_name(type))}); }

Value make_constant(Scalar type, Cell value) {
    return is_float(type) ? make("FloatImm", {dtype_name(type), cell_float(value)})
                          : make("IntImm", {dtype_name(type), value});
}

Value make_buffer(std::string_view name, Scalar type, const std::vector<Value>& shape) {
    const std::string dtype = dtype_name(type);
    if (buffers_are_variables()) {
        return make("BufferVar",
                    {name, make("BufferType", {"global", scalar_type(dtype), shape, array(), {}, -1, 0, {}, array()})});
    }
    const Value data = make("Var", {name, call("ir.PointerType", {scalar_type(dtype), "global"})});
    return call("tirx.Buffer", {data, dtype, shape, array(), {}, name, -1, 0, "", array(), {}, {}});
}

Value make_load(const Value& buffer, const std::vector<Value>& indices) {
    return buffers_are_variables() ? make("BufferLoad", {buffer, indices}) : make("BufferLoad", {buffer, indices, {}});
}

Value make_store(const Value& buffer, const Value& value, const std::vector<Value>& indices) {
    return buffers_are_variables() ? make("BufferStore", {buffer, value, indices})
                                   : make("BufferStore", {buffer, value, indices, {}});
}

Value make_sequence(const std::vector<Value>& statements) {
    return statements.size() == 1 ? statements.front() : make("SeqStmt", {statements});
}

Value make_function(const std::vector<Value>& sizes, const std::vector<Value>& buffers, const Value& body) {
    const Value attributes =
        call("ffi.MakeObjectFromPackedArgs",
             {"ir.DictAttrs", "__dict__", dictionary({"global_symbol", "main", "s_tir", true, "tirx.noalias", true})});
    std::vector<Value> parameters = sizes;
    Value function;
    if (buffers_are_variables()) {
        parameters.insert(parameters.end(), buffers.begin(), buffers.end());
        function = make("PrimFunc", {parameters, body, make("TupleType", {array()}), attributes});
    } else {
        std::vector<Value> entries;
        for (const Value& buffer : buffers) {
            parameters.push_back(make("Var", {buffer["name"].text() + "_handle", scalar_type("handle")}));
            entries.insert(entries.end(), {parameters.back(), buffer});
        }
        function = make("PrimFunc", {parameters, body, {}, call("ffi.Map", entries), attributes});
    }
    return call("script.Complete", {function, array(), true});
}

std::optional<Type> type_of(const Value& expr_or_buffer) {
    Value holder = expr_or_buffer;
    while (holder.has("dtype") || holder.has("ty")) holder = holder[holder.has("dtype") ? "dtype" : "ty"];
    if (holder.is_none() || !holder.kind().empty()) return std::nullopt;
    const abi::DataType dtype = holder.data_type();
    if (dtype.lanes < 1) return std::nullopt;
    if (dtype.code == abi::TypeCode::Bool) return Type(Scalar::Bool, dtype.lanes);
    for (auto index = static_cast<int>(Scalar::I8); index <= static_cast<int>(Scalar::F64); ++index) {
        const auto scalar = static_cast<Scalar>(index);
        if (dtype_of(scalar).code == dtype.code && bits(scalar) == dtype.bits) return Type(scalar, dtype.lanes);
    }
    return std::nullopt;
}

std::optional<std::int64_t> constant_of(const Value& expr) {
    if (expr.kind() != "IntImm") return std::nullopt;
    const Value value = expr["value"];
    return value.is_integer() ? std::optional(value.integer()) : std::nullopt;
}

Value buffer_of(const Value& access) { return access[access.has("source") ? "source" : "buffer"]; }

Value layout_of(const Value& buffer) { return buffers_are_variables() ? buffer["ty"] : buffer; }

Value storage_of(const Value& buffer) { return buffers_are_variables() ? buffer : buffer["data"]; }

std::vector<Value> parameters_of(const Value& function) {
    std::vector<Value> parameters;
    for (const Value& parameter : function["params"].items()) {
        const bool is_handle = !buffers_are_variables() && !type_of(parameter);
        parameters.push_back(is_handle ? call("ffi.MapGetItem", {function["buffer_map"], parameter}) : parameter);
    }
    return parameters;
}

Value main_of(const Value& module) { return call("ir.Module_Lookup_str", {module, "main"}); }

std::vector<Value> children_of(const Value& statement) {
    if (statement.kind() == "SeqStmt") {
        const auto items = statement["seq"].items();
        return {items.begin(), items.end()};
    }
    std::vector<Value> children;
    for (const char* field : {"block", "init", "body", "then_case", "else_case"}) {
        if (statement.has(field) && !statement[field].is_none()) children.push_back(statement[field]);
    }
    return children;
}

std::string script_of(const Value& node) { return call("node.TVMScriptPrinterScript", {node, {}}).text(); }

}  // namespace loopsmith::tvm
