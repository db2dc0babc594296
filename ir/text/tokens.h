#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/step.h"

namespace loopsmith {

enum class TokenKind : std::uint8_t { Name, Integer, Real, Symbol, LineEnd, FileEnd };

struct Token {
    TokenKind kind = TokenKind::LineEnd;
    std::string_view text;
    int line = 1;
};

// A cursor over a case's tokens. A line goes on while a bracket is open. Errors are UserErrors with the line.
class Tokens {
public:
    explicit Tokens(std::string_view text);

    [[nodiscard]] const Token& peek() const { return current_; }
    // The cursor one token further on, to look ahead.
    [[nodiscard]] Tokens after_next() const;
    [[nodiscard]] bool at(std::string_view text) const { return current_.text == text; }
    [[nodiscard]] bool at_line_end() const { return current_.kind >= TokenKind::LineEnd; }

    Token take();
    bool accept(std::string_view text);
    void expect(std::string_view text);
    // Not a reserved word. `what` says what kind of name is due.
    std::string name(std::string_view what);
    // Tokens with no space between them, such as `halide.predicate` or `wrong-value`.
    std::string word(std::string_view what);
    // With an optional sign.
    Number number();
    std::int64_t integer();
    // Calls `item` for each entry of a list with commas, and takes its closing bracket.
    void list_until(std::string_view close, FunctionRef<void()> item);

    [[noreturn]] void fail(const std::string& cause) const;
    [[noreturn]] void fail_expecting(std::string_view what) const;

private:
    void advance();
    void skip_blanks();
    void scan_number();
    void scan_symbol();
    void cut(TokenKind kind, std::size_t length);

    std::string_view rest_;
    Token current_;
    int line_ = 1;
    int open_brackets_ = 0;
    int first_open_line_ = 0;
};

}  // namespace loopsmith
