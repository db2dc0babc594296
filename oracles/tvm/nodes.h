#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/type.h"
#include "oracles/tvm/ffi.h"

// Makes and reads TensorIR nodes. Whatever differs between releases is here.
namespace loopsmith::tvm {

// TVM's numbers for its kinds of loop and of block iterator.
enum ForKind : std::uint8_t { SerialFor, ParallelFor, VectorizedFor, UnrolledFor };
enum IterType : std::uint8_t { SpatialIter = 0, ReduceIter = 2, ScanIter = 3 };

// Such as "int32". NumPy spells them the same.
std::string dtype_name(Scalar type);
abi::DataType dtype_of(Scalar type);

// Calls the constructor or operator with this name, in whichever namespace holds it, with no source span.
Value make(std::string_view name, std::initializer_list<Value> arguments);
Value make_variable(std::string_view name, Scalar type);
Value make_constant(Scalar type, Cell value);
Value make_buffer(std::string_view name, Scalar type, const std::vector<Value>& shape);
Value make_load(const Value& buffer, const std::vector<Value>& indices);
Value make_store(const Value& buffer, const Value& value, const std::vector<Value>& indices);
Value make_sequence(const std::vector<Value>& statements);
// A schedulable `main` that takes the sizes, then the buffers. Its blocks' regions are inferred, as by TVMScript.
Value make_function(const std::vector<Value>& sizes, const std::vector<Value>& buffers, const Value& body);

// Absent for a type that Loopsmith lacks.
std::optional<Type> type_of(const Value& expr_or_buffer);
std::optional<std::int64_t> constant_of(const Value& expr);
// Of a load, a store or a region.
Value buffer_of(const Value& access);
// Has the buffer's `shape`, `strides` and `elem_offset`.
Value layout_of(const Value& buffer);
// What the views of one allocation share, where the buffer itself says so.
Value storage_of(const Value& buffer);
// Scalar variables and buffers.
std::vector<Value> parameters_of(const Value& function);
Value main_of(const Value& module);
// The statements directly inside this one. A block's are its init and its body.
std::vector<Value> children_of(const Value& statement);
// As TVMScript.
std::string script_of(const Value& node);

}  // namespace loopsmith::tvm
