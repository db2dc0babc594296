#include "oracles/worker/json_reader.h"

#include <fmt/format.h>

#include <limits>

#include "oracles/worker/codec.h"

namespace loopsmith {
namespace {

std::string excerpt(std::string_view text) {
    constexpr std::size_t longest = 80;
    return fmt::format("{:?}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
}

}  // namespace

Json Json::parse(std::string_view line) {
    constexpr std::size_t kept_bytes = std::size_t{1} << 20;
    thread_local simdjson::dom::parser parser;
    // One long line must not hold its memory for the rest of a campaign.
    if (parser.capacity() == 0 || parser.capacity() > kept_bytes) {
        parser = simdjson::dom::parser(protocol_line_bytes);
        if (parser.allocate(kept_bytes / 16, protocol_nesting) != simdjson::SUCCESS) throw std::bad_alloc();
    }
    simdjson::dom::element root;
    if (const simdjson::error_code error = parser.parse(line.data(), line.size()).get(root)) {
        const bool not_finite = line.contains("NaN") || line.contains("Infinity");
        throw ProtocolError(
            fmt::format("the line {} is not JSON ({})", excerpt(line),
                        not_finite ? R"(write "nan", "inf" and "-inf" as strings)" : simdjson::error_message(error)));
    }
    return {root, ""};
}

std::optional<Json> Json::find(std::string_view key) const {
    if (!element_.is_object()) fail("an object");
    simdjson::dom::element member;
    if (element_.at_key(key).get(member) != simdjson::SUCCESS || member.is_null()) return std::nullopt;
    return Json(member, key);
}

Json Json::operator[](std::string_view key) const {
    const std::optional<Json> member = find(key);
    if (!member) fail(fmt::format("an object with the key \"{}\"", key));
    return *member;
}

std::string_view Json::view() const {
    if (!is_text()) fail("a string");
    return element_.get_string().value_unsafe();
}

std::int64_t Json::integer() const {
    if (!is_integer()) fail("an integer");
    return element_.get_int64().value_unsafe();
}

std::int64_t Json::integer_in(std::int64_t low, std::int64_t high) const {
    const std::int64_t value = integer();
    if (value < low || value > high) fail(fmt::format("an integer from {} to {}", low, high));
    return value;
}

double Json::real() const {
    using Limits = std::numeric_limits<double>;
    if (element_.is_number()) return element_.get_double().value_unsafe();
    if (is_text() && view() == "nan") return Limits::quiet_NaN();
    if (is_text() && view() == "inf") return Limits::infinity();
    if (is_text() && view() == "-inf") return -Limits::infinity();
    fail("a number");
}

bool Json::boolean() const {
    if (!is_boolean()) fail("true or false");
    return element_.get_bool().value_unsafe();
}

simdjson::dom::array Json::array() const {
    if (!element_.is_array()) fail("a list");
    return element_.get_array().value_unsafe();
}

std::vector<Json> Json::items() const {
    return list([](Json item) { return item; });
}

std::string Json::text_at(std::string_view key) const {
    const std::optional<Json> member = find(key);
    return member ? member->text() : std::string();
}

bool Json::flag_at(std::string_view key) const {
    const std::optional<Json> member = find(key);
    return member && member->boolean();
}

void Json::fail(std::string_view expected) const {
    constexpr std::size_t longest = 80;
    const std::string found = simdjson::minify(element_);
    throw ProtocolError(fmt::format("{}expected {}, found {}{}", key_.empty() ? "" : fmt::format("in \"{}\": ", key_),
                                    expected, found.substr(0, longest), found.size() > longest ? "..." : ""));
}

}  // namespace loopsmith
