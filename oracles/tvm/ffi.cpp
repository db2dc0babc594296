#include "oracles/tvm/ffi.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <csignal>
#include <utility>

#include "ir/error.h"

namespace loopsmith::tvm {
namespace {

static_assert(sizeof(Value) == sizeof(abi::Any), "arrays of either are read as the other");

struct EntryPoints {
    void (*version)(abi::Version*);
    int (*retain)(void*);
    int (*release)(void*);
    int (*find_function)(const abi::Bytes*, void**);
    int (*call)(void*, const Value*, std::int32_t, Value*);
    void (*take_error)(void**);
    int (*make_string)(const abi::Bytes*, abi::Any*);
    const abi::TypeInfo* (*type_info)(std::int32_t);
} entry;

constexpr std::int32_t function_type = 68;

template <typename Function>
void resolve(Function*& function, const char* name) {
    function = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
    if (function == nullptr) throw UserError(fmt::format("TVM's libraries have no {}", name));
}

template <typename Content>
const Content& content_of(const void* object) {
    return static_cast<const abi::Object<Content>*>(object)->content;
}

[[noreturn]] void throw_raised() {
    void* raised = nullptr;
    entry.take_error(&raised);
    const auto& text = content_of<abi::ErrorText>(raised);
    Error error(text.kind.view(), text.message.view(), text.backtrace.view());
    entry.release(raised);
    // Arguments that do not fit a signature are the caller's fault, as with a release that we do not know.
    if (error.kind == "TypeError" && std::string_view(error.what()).contains("when calling: `")) {
        throw InternalError(error.what());
    }
    throw error;
}

const abi::FieldInfo* find_field(std::int32_t type, std::string_view name) {
    const abi::TypeInfo* own = entry.type_info(type);
    for (int depth = own->depth; depth > 0; --depth) {
        const abi::TypeInfo* info = depth == own->depth ? own : own->ancestors[depth];
        for (const abi::FieldInfo& field : std::span(info->fields, info->field_count)) {
            if (field.name.view() == name) return &field;
        }
    }
    return nullptr;
}

}  // namespace

// Takes the place of TVM's own, which walks the stack and reads 250 MB of symbols for every refused step.
extern "C" const abi::Bytes* TVMFFIBacktrace(const char* path, int line, const char* function, int /*cross*/) {
    thread_local std::string place;
    thread_local abi::Bytes bytes;
    place = path == nullptr ? "" : fmt::format("{}:{}\n{}", path, line, function == nullptr ? "" : function);
    bytes = {place.data(), place.size()};
    return &bytes;
}

void load_libraries(std::span<const std::string> paths) {
    // TVM installs a handler for faults as it loads. The worker's must stay.
    struct sigaction ours{};
    sigaction(SIGSEGV, nullptr, &ours);
    for (const std::string& path : paths) {
        if (dlopen(path.c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr) {
            throw UserError(fmt::format("cannot load TVM: {}", dlerror()));
        }
    }
    sigaction(SIGSEGV, &ours, nullptr);

    resolve(entry.version, "TVMFFIGetVersion");
    abi::Version version{};
    entry.version(&version);
    if (version.major != 0 || version.minor != 1) {
        throw UserError(fmt::format("this TVM has version {}.{} of the C ABI, and Loopsmith knows only 0.1",
                                    version.major, version.minor));
    }
    resolve(entry.retain, "TVMFFIObjectIncRef");
    resolve(entry.release, "TVMFFIObjectDecRef");
    resolve(entry.find_function, "TVMFFIFunctionGetGlobal");
    resolve(entry.call, "TVMFFIFunctionCall");
    resolve(entry.take_error, "TVMFFIErrorMoveFromRaised");
    resolve(entry.make_string, "TVMFFIStringFromByteArray");
    resolve(entry.type_info, "TVMFFIGetTypeInfo");
}

Value::Value(double value) {
    raw_.type = abi::Float;
    raw_.real = value;
}

Value::Value(std::string_view text) {
    const abi::Bytes bytes{text.empty() ? "" : text.data(), text.size()};
    if (entry.make_string(&bytes, &raw_) != 0) throw_raised();
}

Value::Value(const std::vector<Value>& items) : Value(call("ffi.Array", items)) {}

Value::Value(abi::Tensor* tensor) {
    raw_.type = abi::TensorPointer;
    raw_.pointer = tensor;
}

Value::Value(const Value& other) : raw_(other.raw_) {
    if (is_object()) entry.retain(raw_.pointer);
}

Value::Value(Value&& other) noexcept : raw_(std::exchange(other.raw_, {})) {}

Value& Value::operator=(Value other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
}

Value::~Value() {
    if (is_object()) entry.release(raw_.pointer);
}

std::string_view Value::kind() const {
    if (!is_object()) return {};
    const std::string_view key = entry.type_info(raw_.type)->key.view();
    return key.substr(key.rfind('.') + 1);
}

bool Value::has(std::string_view field) const { return is_object() && find_field(raw_.type, field) != nullptr; }

Value Value::operator[](std::string_view field) const {
    const abi::FieldInfo* info = is_object() ? find_field(raw_.type, field) : nullptr;
    if (info == nullptr) throw InternalError(fmt::format("TVM's `{}` has no field `{}`", kind(), field));
    Value result;
    if (info->getter(static_cast<char*>(raw_.pointer) + info->offset, &result.raw_) != 0) throw_raised();
    return result;
}

void Value::require(abi::TypeIndex type) const {
    if (raw_.type == type) return;
    throw InternalError(fmt::format("expected TVM's type {}, and got {} {}", fmt::underlying(type), raw_.type, kind()));
}

std::span<const Value> Value::items() const {
    require(abi::Array);
    const auto& sequence = content_of<abi::Sequence>(raw_.pointer);
    return {reinterpret_cast<const Value*>(sequence.data), static_cast<std::size_t>(sequence.size)};
}

std::int64_t Value::integer() const {
    if (!is_integer()) require(abi::Int);
    return raw_.integer;
}

double Value::real() const {
    require(abi::Float);
    return raw_.real;
}

std::string Value::text() const {
    if (raw_.type == abi::SmallString) return {raw_.small, raw_.small_length};
    require(abi::String);
    return std::string(content_of<abi::Bytes>(raw_.pointer).view());
}

abi::DataType Value::data_type() const {
    require(abi::DataTypeValue);
    return raw_.data_type;
}

Value Value::operator()(std::span<const Value> arguments) const {
    Value result;
    if (entry.call(raw_.pointer, arguments.data(), static_cast<std::int32_t>(arguments.size()), &result) != 0) {
        throw_raised();
    }
    return result;
}

Value Value::function(std::string_view name) {
    const abi::Bytes bytes{name.data(), name.size()};
    Value result;
    if (entry.find_function(&bytes, &result.raw_.pointer) != 0) throw_raised();
    if (result.raw_.pointer != nullptr) result.raw_.type = function_type;
    return result;
}

Value call(std::string_view function, std::span<const Value> arguments) {
    const Value found = Value::function(function);
    if (found.is_none()) {
        throw UserError(fmt::format("this TVM has no function {}. Loopsmith knows releases 0.25 to 0.27", function));
    }
    return found(arguments);
}

}  // namespace loopsmith::tvm
