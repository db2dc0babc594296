#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ir/function_ref.h"

namespace loopsmith {

// Writes JSON straight into a string. Building a tree first would cost more than checking the kernel does.
class JsonWriter {
public:
    // Bytes that are not UTF-8 become U+FFFD.
    void value(std::string_view text);
    void value(std::int64_t number);
    void value(int number) { value(std::int64_t{number}); }
    // Always with a point or an exponent. One that is not finite is the string "nan", "inf" or "-inf".
    void value(double number);
    void boolean(bool truth);
    JsonWriter& key(std::string_view name);
    // Both throw LimitReached past the protocol's limits on nesting and size.
    void array(FunctionRef<void()> items) { nest('[', items, ']'); }
    void object(FunctionRef<void()> members) { nest('{', members, '}'); }

    void list(const auto& items, auto write) {
        array([&] {
            for (const auto& item : items) write(item);
        });
    }
    void list(const auto& items) {
        list(items, [&](const auto& item) { value(item); });
    }
    void text_if_any(std::string_view name, std::string_view text) {
        if (!text.empty()) key(name).value(text);
    }

    std::string take() { return std::move(text_); }

private:
    void separate();
    void nest(char open, FunctionRef<void()> inside, char close);

    std::string text_;
    int depth_ = 0;
};

}  // namespace loopsmith
