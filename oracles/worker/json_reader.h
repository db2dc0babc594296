#pragma once

#include <simdjson.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace loopsmith {

// A value in a message. Every accessor throws ProtocolError, with the nearest key, unless the value has that form.
class Json {
public:
    // It and its parts last until this thread parses again.
    static Json parse(std::string_view line);

    // A member that is null counts as absent.
    [[nodiscard]] std::optional<Json> find(std::string_view key) const;
    [[nodiscard]] Json operator[](std::string_view key) const;

    [[nodiscard]] bool is_text() const { return element_.is_string(); }
    [[nodiscard]] bool is_integer() const { return element_.is_int64(); }
    [[nodiscard]] bool is_boolean() const { return element_.is_bool(); }
    [[nodiscard]] std::string_view view() const;
    [[nodiscard]] std::string text() const { return std::string(view()); }
    [[nodiscard]] std::int64_t integer() const;
    [[nodiscard]] std::int64_t integer_in(std::int64_t low, std::int64_t high) const;
    [[nodiscard]] double real() const;
    [[nodiscard]] bool boolean() const;
    [[nodiscard]] std::vector<Json> items() const;

    // `read` of each item.
    [[nodiscard]] auto list(auto read) const {
        std::vector<std::invoke_result_t<decltype(read), Json>> values;
        const simdjson::dom::array items = array();
        values.reserve(items.size());
        for (const simdjson::dom::element item : items) values.push_back(std::invoke(read, Json(item, key_)));
        return values;
    }
    // Each of these takes an absent member as empty or false.
    [[nodiscard]] auto list_at(std::string_view key, auto read) const {
        const std::optional<Json> member = find(key);
        return member ? member->list(read) : decltype(list(read)){};
    }
    [[nodiscard]] std::string text_at(std::string_view key) const;
    [[nodiscard]] bool flag_at(std::string_view key) const;

    // What `lookup` makes of the string, which must be something.
    [[nodiscard]] auto named(auto lookup, std::string_view expected) const {
        const auto found = lookup(view());
        if (!found) fail(expected);
        return *found;
    }
    [[noreturn]] void fail(std::string_view expected) const;

private:
    Json(simdjson::dom::element element, std::string_view key) : element_(element), key_(key) {}
    [[nodiscard]] simdjson::dom::array array() const;

    simdjson::dom::element element_;
    std::string_view key_;
};

}  // namespace loopsmith
