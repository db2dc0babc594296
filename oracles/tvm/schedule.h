#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "oracles/tvm/ffi.h"
#include "oracles/tvm/python.h"

namespace loopsmith::tvm {

// A value, and the Python that gives it.
struct Argument {
    Value value;
    std::string text;  // empty: Python supplies this value by default

    Argument() = default;
    Argument(Value made, std::string python) : value(std::move(made)), text(std::move(python)) {}
    Argument(std::integral auto number) : value(number), text(std::to_string(number)) {}
    Argument(bool flag) : value(flag), text(flag ? "True" : "False") {}
    Argument(const std::vector<Argument>& items);

    static Argument none() { return {{}, "None"}; }
    static Argument quoted(std::string_view word);
    static Argument implied(Value value) { return {std::move(value), ""}; }
    // One list here, and separate arguments in Python.
    static Argument spread(const std::vector<Argument>& items);
    // Passed by this keyword, and only if it is not what Python assumes.
    static Argument flag(std::string_view keyword, bool value, bool assumed);
};

// A tvm.s_tir.Schedule, and the Python that repeats its history. Every call goes through `apply`, which both makes it
// and writes it down, so that an exported script cannot drift from what was checked.
class Schedule {
public:
    // Sees the script so far just before each call, for calls that never return.
    using Witness = std::function<void(const std::string&)>;

    // What is checked after each step: nothing, that every variable is defined, or all of TVM's own state.
    enum class Checks : std::uint8_t { None, Variables, All };

    // Takes up the function. Throws Error.
    void start(const Value& prim_func, Checks checks, Witness witness = nullptr);

    // Calls the method with this Python name. It returns blocks or loops, whose variables are named after `results`.
    // Throws Error, and then the schedule is as it was, but the script ends with this call until `forget_failure`.
    std::vector<Argument> apply(std::string_view method, const std::vector<Argument>& arguments,
                                const std::vector<std::string>& results = {});
    void forget_failure() { script_.resize(settled_); }

    // The For or SBlock that a handle stands for, or None if a step has removed it.
    [[nodiscard]] Value statement(const Argument& handle) const;
    // The For nodes around a block, outermost first.
    [[nodiscard]] std::vector<Value> loops_around(const Argument& block) const;
    // What a method that changes nothing returns, as statements. It stays out of the script, unless it fails.
    [[nodiscard]] std::vector<Value> peek(std::string_view method, const Argument& handle);
    [[nodiscard]] Value module() const;
    // Lines of Python that start from `main`, and leave `sch`.
    [[nodiscard]] const std::string& script() const { return script_; }

    [[nodiscard]] const std::string& last_method() const { return last_method_; }

private:
    Value invoke(std::string_view method, const std::vector<Argument>& arguments);
    Value rewrite(std::string_view method, const std::vector<Argument>& arguments);
    void require_defined_variables() const;
    void require_copyable();

    Value schedule_;
    Checks checks_ = Checks::None;
    std::string last_method_ = "Schedule";
    Witness witness_;
    PythonNames names_;
    std::string script_;
    std::size_t settled_ = 0;
};

}  // namespace loopsmith::tvm
