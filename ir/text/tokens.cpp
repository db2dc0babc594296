#include "ir/text/tokens.h"

#include <fmt/format.h>

#include <array>
#include <charconv>

#include "ir/error.h"
#include "ir/limits.h"
#include "ir/names.h"

namespace loopsmith {
namespace {

constexpr std::array<std::string_view, 10> reserved{"if",  "then",  "else", "and", "or",
                                                    "not", "where", "from", "acc", "root"};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool starts_name(char letter) {
    return letter == '_' || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

}  // namespace

Tokens::Tokens(std::string_view text) : rest_(text) {
    if (rest_.starts_with("\xFF\xFE") || rest_.starts_with("\xFE\xFF") || rest_.substr(0, 2).contains('\0')) {
        fail("the file is UTF-16 or binary; save it as UTF-8");
    }
    if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
    advance();
}

Tokens Tokens::after_next() const {
    Tokens ahead = *this;
    ahead.advance();
    return ahead;
}

Token Tokens::take() {
    const Token taken = current_;
    advance();
    return taken;
}

bool Tokens::accept(std::string_view text) {
    if (!at(text)) return false;
    advance();
    return true;
}

void Tokens::expect(std::string_view text) {
    if (!accept(text)) fail_expecting(fmt::format("`{}`", text));
}

std::string Tokens::name(std::string_view what) {
    if (current_.kind != TokenKind::Name) fail_expecting(what);
    if (has_item(reserved, current_.text))
        fail(fmt::format("`{}` is a reserved word, and cannot be {}", current_.text, what));
    return std::string(take().text);
}

std::string Tokens::word(std::string_view what) {
    if (current_.kind > TokenKind::Real) fail_expecting(what);
    std::string_view joined = take().text;
    while (current_.text.data() == joined.data() + joined.size() &&
           (current_.kind <= TokenKind::Real || at(".") || at("-"))) {
        joined = {joined.data(), joined.size() + take().text.size()};
    }
    return std::string(joined);
}

Number Tokens::number() {
    const std::string sign = accept("-") ? "-" : "";
    if (current_.kind != TokenKind::Integer && current_.kind != TokenKind::Real) fail_expecting("a number");
    const std::string text = sign + std::string(current_.text);
    Number value = current_.kind == TokenKind::Real ? Number(0.0) : Number(std::int64_t{0});
    const auto parsed =
        std::visit([&](auto& held) { return std::from_chars(text.data(), text.data() + text.size(), held); }, value);
    if (parsed.ec != std::errc()) fail(fmt::format("the number {:.40} is out of range", text));
    advance();
    return value;
}

std::int64_t Tokens::integer() {
    const Tokens digits = at("-") ? after_next() : *this;
    if (digits.peek().kind != TokenKind::Integer) digits.fail_expecting("an integer");
    return std::get<std::int64_t>(number());
}

void Tokens::list_until(std::string_view close, FunctionRef<void()> item) {
    while (!accept(close)) {
        item();
        if (!at(close) && !accept(",")) fail_expecting(fmt::format("`,` or `{}`", close));
    }
}

void Tokens::fail(const std::string& cause) const { throw UserError(cause, current_.line); }

void Tokens::fail_expecting(std::string_view what) const {
    const std::string found = at_line_end() ? "the end of the line" : fmt::format("`{:.40}`", current_.text);
    if (open_brackets_ > 0 && first_open_line_ != current_.line) {
        throw UserError(fmt::format("a bracket is still open on line {}, where {} is due but {} stands", current_.line,
                                    what, found),
                        first_open_line_);
    }
    fail(fmt::format("expected {}, but found {}", what, found));
}

void Tokens::cut(TokenKind kind, std::size_t length) {
    current_ = {kind, rest_.substr(0, length), line_};
    rest_.remove_prefix(length);
}

void Tokens::skip_blanks() {
    constexpr std::string_view no_break_space = "\xC2\xA0";
    while (!rest_.empty()) {
        if (rest_.front() == '#') {
            rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
        } else if (rest_.front() == ' ' || rest_.front() == '\t' || rest_.starts_with("\r\n")) {
            rest_.remove_prefix(1);
        } else if (rest_.starts_with(no_break_space)) {
            rest_.remove_prefix(no_break_space.size());
        } else if (open_brackets_ > 0 && (rest_.front() == '\n' || rest_.front() == '\r')) {
            rest_.remove_prefix(1);
            ++line_;
        } else {
            return;
        }
    }
}

void Tokens::advance() {
    skip_blanks();
    if (rest_.empty()) {
        cut(TokenKind::FileEnd, 0);
    } else if (rest_.front() == '\n' || rest_.front() == '\r') {
        cut(TokenKind::LineEnd, 1);
        ++line_;
    } else if (starts_name(rest_.front())) {
        std::size_t length = 1;
        while (length < rest_.size() && (starts_name(rest_[length]) || is_digit(rest_[length]))) ++length;
        cut(TokenKind::Name, length);
    } else if (is_digit(rest_.front())) {
        scan_number();
    } else {
        scan_symbol();
    }
}

void Tokens::scan_number() {
    const auto letter = [&](std::size_t position) { return position < rest_.size() ? rest_[position] : ' '; };
    const auto end_of_digits = [&](std::size_t position) {
        while (is_digit(letter(position))) ++position;
        return position;
    };
    const std::size_t whole = end_of_digits(0);
    std::size_t length = whole;
    if (letter(length) == '.' && is_digit(letter(length + 1))) length = end_of_digits(length + 1);
    if (letter(length) == 'e' || letter(length) == 'E') {
        const std::size_t exponent = length + (letter(length + 1) == '+' || letter(length + 1) == '-' ? 2 : 1);
        if (is_digit(letter(exponent))) length = end_of_digits(exponent);
    }
    cut(length == whole ? TokenKind::Integer : TokenKind::Real, length);
}

void Tokens::scan_symbol() {
    for (const std::string_view pair : {"..", "<=", ">=", "==", "!=", "+=", "-=", "*="}) {
        if (rest_.starts_with(pair)) return cut(TokenKind::Symbol, pair.size());
    }
    cut(TokenKind::Symbol, 1);
    const char symbol = current_.text.front();
    if (symbol < '!' || symbol > '~') {
        fail(fmt::format("the byte 0x{:02X} is not plain ASCII, which is all that may stand outside a comment",
                         static_cast<unsigned char>(symbol)));
    }
    if (symbol == '(' || symbol == '[') {
        if (open_brackets_++ == 0) first_open_line_ = line_;
        if (open_brackets_ > limits::nesting)
            fail(fmt::format("brackets are nested more than {} deep", limits::nesting));
    }
    if ((symbol == ')' || symbol == ']') && open_brackets_ > 0) --open_brackets_;
}

}  // namespace loopsmith
