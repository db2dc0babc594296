#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/program.h"
#include "ir/step_table.h"

namespace loopsmith {

// A pad or fill value, which takes the type of the tensor that it fills.
using Number = std::variant<std::int64_t, double>;

// The number as a value of this type, if the type holds it.
std::optional<Cell> number_as(const Number& number, Scalar type);
Number number_of(Cell cell, Scalar type);

// Absent, an integer, a float, a name or word, or a list. Which ones a parameter takes follows from its ParamKind.
using Arg = std::variant<std::monostate, std::int64_t, double, std::string, std::vector<std::string>,
                         std::vector<std::int64_t>, std::vector<Number>>;

// Plain data: `stage.name(args)`. The accessors take a parameter's name, and throw InternalError on a wrong one.
struct Step {
    std::string stage;
    const StepSpec* spec = nullptr;
    std::vector<Arg> args;  // one per parameter of `spec`
    SourceLine line;
    bool operator==(const Step&) const = default;

    [[nodiscard]] std::string_view name() const { return spec->name; }
    [[nodiscard]] const Arg& arg(std::string_view param) const;
    [[nodiscard]] Arg& arg(std::string_view param);
    [[nodiscard]] bool has(std::string_view param) const;
    [[nodiscard]] std::int64_t integer(std::string_view param) const;
    [[nodiscard]] Number number(std::string_view param) const;
    // An absent word is its first choice, or empty. An absent list is empty.
    [[nodiscard]] std::string word(std::string_view param) const;
    [[nodiscard]] const std::vector<std::string>& words(std::string_view param) const;
    [[nodiscard]] const std::vector<std::int64_t>& integers(std::string_view param) const;
    [[nodiscard]] const std::vector<Number>& numbers(std::string_view param) const;
};

// Arguments go in the order of the parameters, and the rest are absent.
Step make_step(std::string stage, std::string_view name, std::vector<Arg> args = {});

// The compiler that the step, one of its arguments or one of their values belongs to, or empty.
std::string_view owner_of(const Step& step);

}  // namespace loopsmith
