#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// The part of TVM's stable C ABI (tvm/ffi/c_api.h, version 0.1) that the worker uses. With these declarations one
// binary builds without TVM, and loads any release.
namespace loopsmith::tvm::abi {

enum TypeIndex : std::int32_t {  // NOLINT(performance-enum-size)
    None = 0,
    Int = 1,
    Bool = 2,
    Float = 3,
    DataTypeValue = 5,
    TensorPointer = 7,
    SmallString = 11,
    FirstObject = 64,
    String = 65,
    Array = 71,
};

struct Version {
    std::uint32_t major, minor, patch;
};

struct Bytes {
    const char* data;
    std::size_t size;

    [[nodiscard]] std::string_view view() const { return {data, size}; }
};

enum class TypeCode : std::uint8_t { Int = 0, UInt = 1, Float = 2, Bool = 6 };

struct DataType {
    TypeCode code;
    std::uint8_t bits;
    std::int16_t lanes;  // negative for a scalable vector
};

struct Any {
    std::int32_t type;
    std::uint32_t small_length;
    union {
        std::int64_t integer;
        double real;
        void* pointer;
        DataType data_type;
        char small[8];
    };
};

// An object's header, and what follows it.
template <typename Content>
struct Object {
    std::uint64_t references;
    std::int32_t type;
    void* deleter;
    Content content;
};

struct Sequence {
    const Any* data;
    std::int64_t size;
};

struct ErrorText {
    Bytes kind, message, backtrace;
};

struct FieldInfo {
    Bytes name, doc, metadata;
    std::int64_t flags, size, alignment, offset;
    int (*getter)(void* field, Any* result);
    void* setter;
    Any default_value;
    std::int32_t static_type;
};

struct TypeInfo {
    std::int32_t type, depth;
    Bytes key;
    const TypeInfo** ancestors;
    std::uint64_t key_hash;
    std::int32_t field_count, method_count;
    const FieldInfo* fields;
};

// DLPack's DLTensor.
struct Tensor {
    void* data;
    std::int32_t device_type = 1;  // the CPU
    std::int32_t device = 0;
    std::int32_t rank;
    DataType type;
    const std::int64_t* shape;
    const std::int64_t* strides = nullptr;
    std::uint64_t byte_offset = 0;
};

}  // namespace loopsmith::tvm::abi
