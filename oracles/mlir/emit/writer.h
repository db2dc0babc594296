#pragma once

#include <fmt/format.h>

#include <map>
#include <string>
#include <string_view>

#include "ir/type.h"

namespace loopsmith::mlir_target {

// "i8" for both I8 and U8: MLIR's integers have no sign.
std::string_view type_name(Scalar type);
// A literal, without its type.
std::string number_text(Scalar type, Cell value);

// The text of one function's body. Its values have numbers for names, so they never clash with a name from the case.
class Writer {
public:
    // Writes `%N = op`, and returns `%N`.
    template <typename... Args>
    std::string value(fmt::format_string<Args...> op, Args&&... args) {
        std::string name = fresh();
        line(name + " = " + fmt::format(op, std::forward<Args>(args)...));
        return name;
    }

    // A line that ends in `{` opens a level of indentation, and one that starts with `}` closes it.
    void line(std::string_view text);
    std::string fresh() { return fmt::format("%{}", next_++); }
    // The value of an op that depends only on arguments. It is written once, at the top.
    std::string hoisted(const std::string& op);
    std::string constant(Scalar type, Cell value);
    std::string index(std::int64_t value);

    [[nodiscard]] std::string text() const { return top_ + body_; }

private:
    std::map<std::string, std::string> hoisted_;
    std::string top_;
    std::string body_;
    std::size_t depth_ = 1;
    int next_ = 0;
};

}  // namespace loopsmith::mlir_target
