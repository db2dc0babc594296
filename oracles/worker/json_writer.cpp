#include "oracles/worker/json_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "ir/error.h"
#include "oracles/worker/codec.h"

namespace loopsmith {

void JsonWriter::value(std::string_view text) {
    separate();
    if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
        text_ += '"';
        text_ += text;
        text_ += '"';
    } else {
        text_ += nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    }
}

void JsonWriter::value(std::int64_t number) {
    separate();
    const fmt::format_int digits(number);
    text_.append(digits.data(), digits.size());
}

void JsonWriter::value(double number) {
    if (std::isnan(number)) return value("nan");
    if (std::isinf(number)) return value(number > 0 ? "inf" : "-inf");
    separate();
    const std::string digits = fmt::to_string(number);
    text_ += digits;
    if (digits.find_first_of(".e") == std::string::npos) text_ += ".0";
}

void JsonWriter::boolean(bool truth) {
    separate();
    text_ += truth ? "true" : "false";
}

JsonWriter& JsonWriter::key(std::string_view name) {
    value(name);
    text_ += ':';
    return *this;
}

void JsonWriter::separate() {
    if (!text_.empty() && text_.back() != '[' && text_.back() != '{' && text_.back() != ':') text_ += ',';
}

void JsonWriter::nest(char open, FunctionRef<void()> inside, char close) {
    if (++depth_ >= protocol_nesting) throw LimitReached(fmt::format("it nests over {} deep", protocol_nesting));
    separate();
    text_ += open;
    inside();
    text_ += close;
    --depth_;
    if (text_.size() >= protocol_line_bytes) {
        throw LimitReached(fmt::format("it takes over {} MiB to send", protocol_line_bytes >> 20));
    }
}

}  // namespace loopsmith
