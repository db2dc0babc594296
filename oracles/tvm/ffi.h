#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "oracles/tvm/abi.h"

// Calls into TVM, and reads its objects, with no Python in between.
namespace loopsmith::tvm {

// What TVM threw.
class Error : public std::runtime_error {
public:
    Error(std::string_view error_kind, std::string_view message, std::string_view thrown_at)
        : std::runtime_error(std::string(message)),
          kind(error_kind),
          place(thrown_at.substr(0, thrown_at.find('\n'))),
          function(thrown_at.substr(place.size())) {}

    std::string kind;      // such as "ScheduleError"
    std::string place;     // the path and line in TVM's source
    std::string function;  // the signature of the one that threw
};

// Any TVM value, owned. A default one is None.
class Value {
public:
    Value() = default;
    template <std::integral Integer>
    Value(Integer value) {
        raw_.type = std::same_as<Integer, bool> ? abi::Bool : abi::Int;
        raw_.integer = static_cast<std::int64_t>(value);
    }
    Value(double value);
    Value(std::string_view text);
    Value(const char* text) : Value(std::string_view(text)) {}
    Value(const std::string& text) : Value(std::string_view(text)) {}
    Value(const std::vector<Value>& items);
    // The tensor must outlive it.
    explicit Value(abi::Tensor* tensor);
    Value(const Value& other);
    Value(Value&& other) noexcept;
    Value& operator=(Value other) noexcept;
    ~Value();

    [[nodiscard]] bool is_none() const { return raw_.type == abi::None; }
    [[nodiscard]] bool is_integer() const { return raw_.type == abi::Int || raw_.type == abi::Bool; }
    // An object's class without its namespace, which moves between releases. Empty for any other value.
    [[nodiscard]] std::string_view kind() const;
    [[nodiscard]] const void* identity() const { return raw_.pointer; }
    [[nodiscard]] bool same_as(const Value& other) const { return identity() == other.identity(); }

    // These throw InternalError for a value of another sort, or for a field that it lacks.
    [[nodiscard]] bool has(std::string_view field) const;
    Value operator[](std::string_view field) const;
    // Valid for as long as anything holds the array.
    [[nodiscard]] std::span<const Value> items() const;
    [[nodiscard]] std::int64_t integer() const;
    [[nodiscard]] double real() const;
    [[nodiscard]] std::string text() const;
    [[nodiscard]] abi::DataType data_type() const;

    // Calls this function. Throws Error.
    Value operator()(std::span<const Value> arguments) const;

    // A registered function, or None.
    static Value function(std::string_view name);

private:
    [[nodiscard]] bool is_object() const { return raw_.type >= abi::FirstObject; }
    void require(abi::TypeIndex type) const;

    abi::Any raw_{};
};

// Loads TVM's libraries in this order, before anything else here is used. Throws UserError.
void load_libraries(std::span<const std::string> paths);

// Calls a registered function. Throws Error, or UserError if this TVM has no such function.
Value call(std::string_view function, std::span<const Value> arguments);
inline Value call(std::string_view function, std::initializer_list<Value> arguments = {}) {
    return call(function, std::span(arguments));
}

inline Value array(std::initializer_list<Value> items = {}) { return call("ffi.Array", items); }
// From keys and values in turn.
inline Value dictionary(std::initializer_list<Value> entries = {}) { return call("ffi.Map", entries); }

}  // namespace loopsmith::tvm
